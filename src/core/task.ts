// Work in plain JavaScript that may run on another thread. `backends/threads/tasks.ts` runs it.

import type { Suspendable } from "./suspension.ts";

/**
 * Makes the function that runs jobs on one thread. Threads get it as text, so it may use nothing from outside itself.
 * A job is copied to the thread, and a result must have a buffer of its own.
 */
export type ThreadTask<Job, Result extends ArrayBufferView> = () => (job: Job) => Result;

/** Runs a job: on another thread if it is long and the work is awaited. A failure is a plain `Error`. */
export type Offload = <Job, Result extends ArrayBufferView>(
  task: ThreadTask<Job, Result>,
  job: Job,
  isLong: boolean,
) => Suspendable<Result>;
