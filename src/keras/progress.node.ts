import { SingleBar } from "cli-progress";

export interface Progress {
  update(done: number, figures: () => string): void;
  /** Ends the line, also after a failure. */
  stop(figures?: string): void;
}

const REFRESH_MS = 100;
/** In a pipe or a log file, the bar cannot be redrawn, so a line is written this seldom. */
const PIPE_REFRESH_MS = 5000;

export function startProgress(title: string, total: number): Progress {
  const bar = new SingleBar({
    format: "{title} [{bar}] {value}/{total}  {duration_formatted}  {figures}",
    barsize: 24,
    stream: process.stdout,
    noTTYOutput: true,
    notTTYSchedule: PIPE_REFRESH_MS,
    // Otherwise the terminal is left without wrapping when the run is interrupted.
    linewrap: true,
  });
  bar.start(total, 0, { title, figures: "" });
  let shownAt = 0;
  return {
    update(done, figures) {
      if (performance.now() - shownAt < REFRESH_MS) return;
      shownAt = performance.now();
      bar.update(done, { figures: figures() });
    },
    stop(figures) {
      if (figures !== undefined) bar.update(total, { figures });
      bar.stop();
    },
  };
}
