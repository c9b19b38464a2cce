// WebAssembly's memory: the pool's own words and code, a cache of resident arrays, and above that the current workspace.
// Tensors never change and keep their own storage, so dropping the cache loses nothing.

import type { TypedArray } from "../../core/dtypes.ts";
import { internal, resourceExhausted } from "../../core/errors.ts";
import { alignUp, type Workspace } from "../machine.ts";
import { MAX_PAGES } from "./emit.ts";

const PAGE_BYTES = 65536;
/** Smaller arrays are copied on every run, which costs less than keeping track of them. */
const MIN_RESIDENT_BYTES = 4096;
/** The cache may always grow to this size, or to twice what a single run has needed of it. */
const CACHE_BYTES = 64 * 2 ** 20;
const MAX_CACHE_BYTES = 2 ** 31;
/** The start of the memory, which is never dropped. */
const PERMANENT_BYTES = PAGE_BYTES;

const bytesOf = ({ buffer, byteOffset, byteLength }: TypedArray): Uint8Array =>
  new Uint8Array(buffer, byteOffset, byteLength);

export class Heap {
  readonly memory = new WebAssembly.Memory({ initial: 1, maximum: MAX_PAGES, shared: true });
  #words = new Int32Array(this.memory.buffer);
  #resident = new WeakMap<TypedArray, number>();
  readonly #seen = new WeakSet<TypedArray>();
  /** Grows whenever the cache is dropped, and the addresses in it with it. */
  version = 0;
  /** Not 0, which stands for no address. */
  #permanentTop = alignUp(1);
  #top = PERMANENT_BYTES;
  #limit = CACHE_BYTES;
  #leaseCount = 0;
  /** The places of leases that have ended below `#top`. Workspaces use them again. */
  #gaps: { readonly address: number; readonly bytes: number }[] = [];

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
    this.#words = new Int32Array(this.memory.buffer);
  }

  addressOf(array: TypedArray): number | undefined {
    return this.#resident.get(array);
  }

  /** Makes an array resident, and gives its address. */
  keep(array: TypedArray): number {
    const address = this.#resident.get(array) ?? this.#top;
    if (this.#resident.has(array)) return address;
    this.#growTo(address + array.byteLength);
    this.write(address, array);
    this.#resident.set(array, address);
    this.#top += alignUp(array.byteLength);
    return address;
  }

  /** The inputs of a run that are worth keeping: those that an earlier run had too, as weights are. It may drop all else. */
  admit(inputs: readonly TypedArray[]): TypedArray[] {
    const large = inputs.filter((array) => array.byteLength >= MIN_RESIDENT_BYTES);
    const returning = large.filter((array) => this.#seen.has(array));
    for (const array of large) this.#seen.add(array);
    const needed = returning.reduce((sum, array) => sum + array.byteLength, 0);
    this.#limit = Math.min(MAX_CACHE_BYTES, Math.max(this.#limit, 2 * needed));
    if (this.#top <= this.#limit) return returning.filter((array) => !this.#resident.has(array));
    if (this.#leaseCount > 0) return [];
    [this.#resident, this.#top, this.#gaps] = [new WeakMap(), PERMANENT_BYTES, []];
    this.version++;
    return returning;
  }

  /** Keeps other runs out of a workspace, and the cache from being dropped, until the returned function is called. */
  lease({ address }: Workspace, bytes: number): () => void {
    const place = this.#gaps.find((gap) => gap.address === address) ?? { address, bytes: alignUp(bytes) };
    this.#gaps = this.#gaps.filter((gap) => gap !== place);
    this.#top = Math.max(this.#top, address + place.bytes);
    this.#leaseCount++;
    return () => {
      this.#leaseCount--;
      this.#gaps = [...this.#gaps, place].sort((a, b) => b.address - a.address);
      while (this.#gaps[0] && this.#gaps[0].address + this.#gaps[0].bytes === this.#top)
        [{ address: this.#top }, ...this.#gaps] = this.#gaps;
    };
  }

  #workspaceAt(address: number, bytes: number): Workspace {
    this.#growTo(address + bytes);
    return { address, words: this.#words, byteOffset: address };
  }

  reserve(bytes: number): Workspace {
    return this.#workspaceAt(this.#gaps.find((gap) => gap.bytes >= bytes)?.address ?? this.#top, bytes);
  }

  reservePermanently(bytes: number): Workspace {
    const address = this.#permanentTop;
    this.#permanentTop += alignUp(bytes);
    if (this.#permanentTop > PERMANENT_BYTES) throw internal("The pool's code and words do not fit their page.");
    return this.#workspaceAt(address, bytes);
  }

  write(address: number, array: TypedArray): void {
    new Uint8Array(this.#words.buffer, address, array.byteLength).set(bytesOf(array));
  }

  read(address: number, array: TypedArray): void {
    bytesOf(array).set(new Uint8Array(this.#words.buffer, address, array.byteLength));
  }
}
