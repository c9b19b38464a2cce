// Runs a long function in plain JavaScript on another thread, if its caller is awaited. These threads are apart from the
// pool, whose workers wait in emitted code.

import { messageOf, unavailable } from "../../core/errors.ts";
import { type Suspendable, suspend, unlessAborted } from "../../core/suspension.ts";
import type { Offload, ThreadTask } from "../../core/task.ts";
import { selection } from "../selection.ts";
import { canShareMemory, nameKeeper, type Thread } from "./pool.ts";
import { canStartWorkers, startWorker, YIELD_TO_EVENT_LOOP } from "./workers.node.ts";

/** Each thread keeps as much memory as its largest job needed, so they are few, and end when idle. */
const MAX_THREADS = 16;
const IDLE_MS = 10_000;

interface Reply {
  readonly result: ArrayBufferView;
  readonly failure?: string;
}

const sourceOf = (task: ThreadTask<never, ArrayBufferView>): string => `(data, require, signalReady) => {
  const ${nameKeeper()} = (named) => named;
  ${YIELD_TO_EVENT_LOOP}
  const run = (${task})();
  signalReady();
  return (job) => {
    try {
      const result = run(job);
      return { result, transfer: [result.buffer] };
    } catch (error) {
      return { failure: error.message };
    }
  };
}`;

class TaskThreads<Job, Result extends ArrayBufferView> {
  /** The task on the calling thread. */
  readonly runHere: (job: Job) => Result;
  readonly #source: string;
  readonly #idle = new Map<Thread, ReturnType<typeof setTimeout>>();
  /** In the order of arrival. */
  readonly #waiting = new Set<() => void>();
  #busy = 0;
  #isRefused = false;

  constructor(task: ThreadTask<Job, Result>) {
    this.runHere = task();
    this.#source = sourceOf(task);
  }

  /** An abort rejects at once. A job that has begun keeps its thread until it ends. */
  async run(job: Job, signal?: AbortSignal): Promise<Result> {
    if (this.#isRefused || !canShareMemory() || !canStartWorkers()) return this.runHere(job);
    let start = (): void => {};
    const done = new Promise<Result>((resolve) => {
      start = () => resolve(this.#runOnThread(job));
    });
    this.#waiting.add(start);
    this.#startWaiting();
    return unlessAborted(done, signal).finally(() => this.#waiting.delete(start));
  }

  #startWaiting(): void {
    for (const start of this.#waiting) {
      if (this.#busy >= Math.min(selection().threads, MAX_THREADS)) return;
      this.#waiting.delete(start);
      start();
    }
  }

  async #runOnThread(job: Job): Promise<Result> {
    this.#busy++;
    try {
      const thread = await this.#takeThread();
      if (!thread) return this.runHere(job);
      const { result, failure } = (await thread.ask(job).catch((cause) => {
        throw unavailable(`A worker thread died: ${messageOf(cause)}`, { cause });
      })) as Reply;
      this.#park(thread);
      if (failure !== undefined) throw new Error(failure);
      return result as Result;
    } finally {
      this.#busy--;
      this.#startWaiting();
    }
  }

  /** Gives nothing where threads cannot start, as under a page's policy. */
  async #takeThread(): Promise<Thread | undefined> {
    const parked = [...this.#idle.keys()].at(-1);
    if (parked) return this.#unpark(parked);
    const thread: Thread = startWorker(this.#source, undefined, () => this.#unpark(thread));
    try {
      await thread.ready();
      return thread;
    } catch {
      this.#isRefused = true;
      return undefined;
    }
  }

  #park(thread: Thread): void {
    const timer = setTimeout(() => this.#unpark(thread).stop(), IDLE_MS);
    // A page's timer is a number, and keeps nothing alive.
    timer.unref?.();
    this.#idle.set(thread, timer);
  }

  #unpark(thread: Thread): Thread {
    clearTimeout(this.#idle.get(thread));
    this.#idle.delete(thread);
    return thread;
  }
}

const threadsByTask = new Map<unknown, unknown>();

export const offload: Offload = function* <Job, Result extends ArrayBufferView>(
  task: ThreadTask<Job, Result>,
  job: Job,
  isLong: boolean,
): Suspendable<Result> {
  if (!threadsByTask.has(task)) threadsByTask.set(task, new TaskThreads(task));
  const threads = threadsByTask.get(task) as TaskThreads<Job, Result>;
  const now = (): Result => threads.runHere(job);
  return isLong ? yield* suspend({ what: "A task", now, later: (signal) => threads.run(job, signal) }) : now();
};
