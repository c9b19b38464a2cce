// WebAssembly's memory: a cache of arrays that stay resident, and above it the workspace of the current run.
// Tensors never change and keep their own storage, so dropping the cache loses nothing.

import type { TypedArray } from "../../core/dtypes.ts";
import { resourceExhausted } from "../../core/errors.ts";
import { alignUp, type Workspace } from "../machine.ts";
import { MAX_PAGES } from "./emit.ts";

const PAGE_BYTES = 65536;
/** Smaller arrays are copied on every run, which costs less than keeping track of them. */
const MIN_RESIDENT_BYTES = 4096;
/** The cache may always grow to this size, or to twice what a single run has needed of it. */
const CACHE_BYTES = 64 * 2 ** 20;
const MAX_CACHE_BYTES = 2 ** 31;

const bytesOf = ({ buffer, byteOffset, byteLength }: TypedArray): Uint8Array =>
  new Uint8Array(buffer, byteOffset, byteLength);

export class Heap {
  readonly memory = new WebAssembly.Memory({ initial: 1, maximum: MAX_PAGES, shared: true });
  #words = new Uint32Array(this.memory.buffer);
  #resident = new WeakMap<TypedArray, number>();
  readonly #seen = new WeakSet<TypedArray>();
  #top = 0;
  #limit = CACHE_BYTES;
  #isLent = false;

  #growTo(bytes: number): void {
    const missing = bytes - this.#words.byteLength;
    if (missing <= 0) return;
    try {
      this.memory.grow(Math.ceil(missing / PAGE_BYTES));
    } catch (cause) {
      throw resourceExhausted(`This needs ${bytes} bytes of WebAssembly's memory, which holds at most 4 GiB.`, {
        cause,
      });
    }
    this.#words = new Uint32Array(this.memory.buffer);
  }

  addressOf(array: TypedArray): number | undefined {
    return this.#resident.get(array);
  }

  keep(array: TypedArray): void {
    if (this.#resident.has(array)) return;
    const { address } = this.reserve(array.byteLength);
    this.write(address, array);
    this.#resident.set(array, address);
    this.#top += alignUp(array.byteLength);
  }

  /** The inputs of a run that are worth keeping: those that an earlier run had too, as weights are. It may drop all else. */
  admit(inputs: readonly TypedArray[]): TypedArray[] {
    if (this.#isLent) return [];
    const large = inputs.filter((array) => array.byteLength >= MIN_RESIDENT_BYTES);
    const returning = large.filter((array) => this.#seen.has(array));
    for (const array of large) this.#seen.add(array);
    const needed = returning.reduce((sum, array) => sum + array.byteLength, 0);
    this.#limit = Math.min(MAX_CACHE_BYTES, Math.max(this.#limit, 2 * needed));
    if (this.#top > this.#limit) [this.#resident, this.#top] = [new WeakMap(), 0];
    return returning;
  }

  /** Sets the workspace aside for a run on other threads. Until the returned function is called, nothing is dropped. */
  lend(bytes: number): () => void {
    const [start, end] = [this.#top, this.#top + alignUp(bytes)];
    [this.#top, this.#isLent] = [end, true];
    return () => {
      this.#isLent = false;
      // Code that was kept in the meantime lies above it, and leaves a gap until the cache is next dropped.
      if (this.#top === end) this.#top = start;
    };
  }

  reserve(bytes: number): Workspace {
    this.#growTo(this.#top + bytes);
    return { address: this.#top, words: this.#words, byteOffset: this.#top };
  }

  write(address: number, array: TypedArray): void {
    new Uint8Array(this.#words.buffer, address, array.byteLength).set(bytesOf(array));
  }

  read(address: number, array: TypedArray): void {
    bytesOf(array).set(new Uint8Array(this.#words.buffer, address, array.byteLength));
  }
}
