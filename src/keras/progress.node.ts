import { Writable } from "node:stream";
import { SingleBar } from "cli-progress";

export interface Progress {
  update(done: number, summary: string): void;
  /** Ends the line. `outcome` is absent after a failure. */
  stop(outcome?: { readonly done: number; readonly summary: string }): void;
}

/** The interval between progress lines in a pipe or a log file, where the bar cannot be redrawn. */
const PIPE_REFRESH_MS = 5000;

/** Training must continue when the reader of its output, such as `head`, has exited. */
function ignoreClosedPipe(error: NodeJS.ErrnoException): void {
  if (error.code !== "EPIPE") throw error;
}

/** Forwards whole lines, except the first, which shows no progress yet. */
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
    format: `{title} ${total ? "[{bar}] {value}/{total}" : "step {value}"}  {duration_formatted}  {summary}`,
    barsize: 24,
    stream: process.stdout.isTTY ? process.stdout : toPipe(),
    noTTYOutput: true,
    notTTYSchedule: PIPE_REFRESH_MS,
    // Otherwise the terminal is left without wrapping when the run is interrupted.
    linewrap: true,
  });
  bar.start(total ?? Number.POSITIVE_INFINITY, 0, { title, summary: "" });
  return {
    update: (done, summary) => bar.update(done, { summary }),
    stop(outcome) {
      if (outcome) bar.update(outcome.done, { summary: outcome.summary });
      bar.stop();
    },
  };
}
