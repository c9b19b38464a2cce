import { releaseBuffer } from "../../backends/free-list.ts";
import type { TypedArray } from "../../core/dtypes.ts";

/**
 * Counts the holders of a buffer that the program has never seen: variables, and calls that are running. When the last
 * one lets go, the memory serves another result. A buffer that may be anywhere else is left to the garbage collector.
 */
export class Lease {
  readonly #storage: TypedArray | undefined;
  #holders = 1;
  #hasEscaped = false;

  constructor(storage?: TypedArray) {
    this.#storage = storage;
  }

  /** Whether so many holders, and nothing else, can see the buffer. */
  isHeldOnlyBy(holders: number): boolean {
    return !this.#hasEscaped && this.#holders === holders;
  }

  hold(): this {
    this.#holders++;
    return this;
  }

  release(): void {
    if (--this.#holders === 0 && !this.#hasEscaped && this.#storage) releaseBuffer(this.#storage);
  }

  /** Says that the buffer is, or may be, held by something that is not counted. */
  escape(): void {
    this.#hasEscaped = true;
  }
}
