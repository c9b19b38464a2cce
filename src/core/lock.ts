import { checkSignal, unlessAborted } from "./suspension.ts";

/** Lets awaited work take turns, in the order in which it asked. */
export class Lock {
  #last: Promise<void> = Promise.resolve();

  /** Waits for a turn, and gives the function that ends it. An abort gives up the place in the line. */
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

  /** Runs `task` in its turn. An abort rejects at once, but the turn lasts until the task has ended. */
  async run<T>(task: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const release = await this.acquire(signal);
    return unlessAborted(task().finally(release), signal);
  }
}
