// Waits for MPI requests by polling, since MPI advances a collective only while it is being tested.

import type { MpiRequest } from "./library.node.ts";

/** Polls requests. A timer takes at least a millisecond, which is much of a small step, so a waiter first spins. */
export class Poller {
  #waiters = 0;
  #spinsSince = 0;
  #wake: (() => void) | undefined;

  /**
   * Returns whether the request finished in time. It polls slowly, leaving the core to others, until a caller is
   * waiting.
   */
  async finish(request: MpiRequest, timeoutMs: number, spinMs: number): Promise<boolean> {
    const deadline = performance.now() + timeoutMs;
    this.#spinsSince = performance.now();
    for (let lateness = 0; !request(); ) {
      // Polls a few more times after the deadline, since this process may have been too busy to poll.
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
  async pollEagerly<T>(promise: Promise<T>): Promise<T> {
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

/** The synchronous form of `Poller.finish`, for use at exit. */
export function finishBlocking(request: MpiRequest, timeoutMs: number): boolean {
  const [deadline, never] = [performance.now() + timeoutMs, new Int32Array(new SharedArrayBuffer(4))];
  while (!request()) {
    if (performance.now() > deadline) return false;
    Atomics.wait(never, 0, 0, 1);
  }
  return true;
}
