import { checkSignal, PAUSE, type Suspendable, unlessAborted } from "./suspension.ts";

/** An async mutex. Waiters acquire it in the order in which they asked. */
export class Lock {
  #last: Promise<void> = Promise.resolve();

  /** Waits for the lock, and returns the function that releases it. An abort removes the caller from the queue. */
  async acquire(signal?: AbortSignal): Promise<() => void> {
    const earlier = this.#last;
    let release = (): void => {};
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    this.#last = earlier.then(() => released);
    try {
      await unlessAborted(earlier, signal);
      checkSignal(signal);
      return release;
    } catch (error) {
      release();
      throw error;
    }
  }

  /** Runs `task` while holding the lock. An abort rejects at once, but the lock is held until the task has ended. */
  async run<T>(task: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const release = await this.acquire(signal);
    return unlessAborted(task().finally(release), signal);
  }

  /** Holds the lock during some work, if that is awaited. Synchronous work cannot wait, so it runs without the lock. */
  *hold<T>(work: Suspendable<T>): Suspendable<T> {
    let release: (() => void) | undefined;
    const acquire = async (signal?: AbortSignal): Promise<void> => {
      release = await this.acquire(signal);
    };
    try {
      yield { ...PAUSE, later: acquire, keepsOrder: true };
      yield PAUSE;
      return yield* work;
    } finally {
      release?.();
    }
  }
}
