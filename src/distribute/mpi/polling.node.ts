// MPI moves a collective on only while it is asked about it, so waiting is polling.

import type { Request } from "./library.node.ts";

/** A timer sleeps for a millisecond or more, which is much of a small step. So a waiter first polls without one. */
export class Poller {
  #waiters = 0;
  #spinsSince = 0;
  #wake: (() => void) | undefined;

  /** Tells whether the request ended in time. It polls slowly, and leaves the core to others, until somebody waits. */
  async finish(request: Request, timeoutMs: number, spinMs: number): Promise<boolean> {
    const deadline = performance.now() + timeoutMs;
    this.#spinsSince = performance.now();
    for (let lateness = 0; !request(); ) {
      // Past the deadline, a few more turns are due: it may be this process that was too busy to poll.
      if (performance.now() > deadline && ++lateness > 100) return false;
      await this.#pause(spinMs);
    }
    return true;
  }

  #pause(spinMs: number): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = resolve;
      if (this.#waiters > 0 && performance.now() < this.#spinsSince + spinMs) setImmediate(resolve);
      else setTimeout(resolve, 1);
    });
  }

  /** Polls eagerly until the promise has settled. */
  async hurry<T>(promise: Promise<T>): Promise<T> {
    this.#waiters++;
    this.#spinsSince = performance.now();
    this.#wake?.();
    try {
      return await promise;
    } finally {
      this.#waiters--;
    }
  }
}

/** As `Poller.finish`, where nothing can be awaited any more. */
export function finishBlocking(request: Request, timeoutMs: number): boolean {
  const [deadline, never] = [performance.now() + timeoutMs, new Int32Array(new SharedArrayBuffer(4))];
  while (!request()) {
    if (performance.now() > deadline) return false;
    Atomics.wait(never, 0, 0, 1);
  }
  return true;
}
