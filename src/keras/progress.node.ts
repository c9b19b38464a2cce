import { Writable } from "node:stream";
import { SingleBar } from "cli-progress";

export interface Progress {
  update(done: number, figures: string): void;
  /** Ends the line. After a failure there is no outcome to show. */
  stop(outcome?: { readonly done: number; readonly figures: string }): void;
}

/** In a pipe or a log file, the bar cannot be redrawn, so a line is written this seldom. */
const PIPE_REFRESH_MS = 5000;

/** A run must outlive the reader of its output, such as `head`. */
function ignoreClosedPipe(error: NodeJS.ErrnoException): void {
  if (error.code !== "EPIPE") throw error;
}

/** Passes on whole lines, apart from the first, in which nothing has happened yet. */
function toPipe(): Writable {
  process.stdout.off("error", ignoreClosedPipe).on("error", ignoreClosedPipe);
  let count = 0;
  return new Writable({
    write(chunk, _encoding, done) {
      const line = String(chunk).trimEnd();
      if (line && count++ > 0) process.stdout.write(`${line}\n`);
      done();
    },
  });
}

/** `total` is the number of steps, where it is known. */
export function startProgress(title: string, total: number | undefined): Progress {
  const bar = new SingleBar({
    format: `{title} ${total ? "[{bar}] {value}/{total}" : "step {value}"}  {duration_formatted}  {figures}`,
    barsize: 24,
    stream: process.stdout.isTTY ? process.stdout : toPipe(),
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
