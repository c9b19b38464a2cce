import { Writable } from "node:stream";
import { SingleBar } from "cli-progress";

export interface Progress {
  update(done: number, figures: string): void;
  /** Ends the line. After a failure there is no outcome to show. */
  stop(outcome?: { readonly done: number; readonly figures: string }): void;
}

/** In a pipe or a log file, the bar cannot be redrawn, so a line is written this seldom. */
const PIPE_REFRESH_MS = 5000;

/** Whole lines go to the console, which does not fail once a pipe's reader has gone. */
const linesToConsole = (): Writable =>
  new Writable({
    write(chunk, _encoding, done) {
      const line = String(chunk).trimEnd();
      if (line) console.log("%s", line);
      done();
    },
  });

/** `total` is the number of steps, where it is known. */
export function startProgress(title: string, total: number | undefined): Progress {
  const bar = new SingleBar({
    format: `{title} ${total ? "[{bar}] {value}/{total}" : "step {value}"}  {duration_formatted}  {figures}`,
    barsize: 24,
    stream: process.stdout.isTTY ? process.stdout : linesToConsole(),
    noTTYOutput: true,
    notTTYSchedule: PIPE_REFRESH_MS,
    // Otherwise the terminal is left without wrapping when the run is interrupted.
    linewrap: true,
  });
  bar.start(total ?? Number.POSITIVE_INFINITY, 0, { title, figures: "" });
  return {
    update: (done, figures) => bar.update(done, { figures }),
    stop(outcome) {
      if (outcome) bar.update(outcome.done, { figures: outcome.figures });
      bar.stop();
    },
  };
}
