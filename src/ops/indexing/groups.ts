// Sorts slices into groups of equal ones with a hash table. As with `==`, zero equals negative zero and NaN equals nothing.

import { dtypes, isHalf, isHandle, isInexact, reinterpretStorage, type TypedArray } from "../../core/dtypes.ts";
import { numbersOf, stringsOf } from "../../core/elements.ts";
import { unimplemented } from "../../core/errors.ts";
import { sizeOf } from "../../core/shape.ts";
import { HostTensor } from "../../core/tensor.ts";
import { runProgram } from "../programs.ts";
import { groupWords } from "./groups-kernel.ts";

export interface Groups {
  /** The group of each slice. Groups are numbered in the order in which they first occur. */
  readonly memberships: Int32Array;
  /** The first slice of each group. */
  readonly firsts: Int32Array;
}

/** The elements as words that are equal if and only if the elements are. */
function wordsOf(x: HostTensor): Int32Array {
  const { dtype, storage } = x;
  if (isHandle(dtype)) throw unimplemented(`cannot compare ${dtype} handles.`);
  if (dtype === "string") {
    const ids = new Map<string, number>();
    return Int32Array.from(stringsOf(x), (bytes) => {
      const text = bytes.join();
      return ids.get(text) ?? ids.set(text, ids.size).size - 1;
    });
  }
  if (!isInexact(dtype))
    return dtypes[dtype].bytes < 4
      ? new Int32Array(storage as Int16Array)
      : reinterpretStorage(storage as TypedArray, "int32");
  const numbers = numbersOf(x).slice();
  const words = reinterpretStorage(numbers, "int32");
  const width = numbers.BYTES_PER_ELEMENT / 4;
  for (let i = 0; i < numbers.length; i++) {
    // TensorFlow hashes 16-bit floats by their bits, which keeps their two zeros apart.
    if (numbers[i] === 0 && !isHalf(dtype)) numbers[i] = 0;
    // Every NaN gets the same bits, by which the table knows it.
    if (Number.isNaN(numbers[i])) words.fill(-1, i * width, (i + 1) * width);
  }
  return words;
}

/** The words of the slices along an axis, one slice after another. */
function slicesOf(x: HostTensor, axis: number): Int32Array {
  const [words, outer, count] = [wordsOf(x), sizeOf(x.dims.slice(0, axis)), x.dims[axis]];
  if (outer <= 1) return words;
  const [moved, inner] = [new Int32Array(words.length), words.length / outer / count];
  for (let at = 0, block = 0; block < outer; block++)
    for (let slice = 0; slice < count; slice++)
      for (let i = 0; i < inner; i++) moved[(slice * outer + block) * inner + i] = words[at++];
  return moved;
}

function hashOf(words: Int32Array, start: number, end: number): number {
  let hash = 0;
  for (let i = start; i < end; i++) {
    hash = Math.imul(hash ^ words[i], 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return Math.imul(hash, 0x85ebca6b);
}

/** A hash table with open addressing. It grows with the groups, and keeps their words together, so as to stay in the caches. */
class GroupTable {
  readonly #width: number;
  /** At most half full. A slot holds 1 plus a group. */
  #slots = new Int32Array(64);
  readonly #keys: Int32Array;
  size = 0;

  constructor(width: number, mostGroups: number) {
    this.#width = width;
    this.#keys = new Int32Array(width * mostGroups);
  }

  /** The slot of the group with these words, or else the empty one where that belongs. */
  #find(words: Int32Array, start: number): number {
    const slots = this.#slots;
    const keys = this.#keys;
    const width = this.#width;
    let slot = hashOf(words, start, start + width) >>> (Math.clz32(slots.length) + 1);
    for (; slots[slot] !== 0; slot = (slot + 1) & (slots.length - 1)) {
      const other = (slots[slot] - 1) * width;
      let differences = 0;
      for (let i = 0; i < width; i++) differences |= keys[other + i] ^ words[start + i];
      if (differences === 0) break;
    }
    return slot;
  }

  #grow(): void {
    const old = this.#slots;
    this.#slots = new Int32Array(4 * old.length);
    for (let i = 0; i < old.length; i++)
      if (old[i] !== 0) this.#slots[this.#find(this.#keys, (old[i] - 1) * this.#width)] = old[i];
  }

  /** The group of the slice that starts here. It is a new one if no earlier slice is equal. */
  add(words: Int32Array, start: number): number {
    const slot = this.#find(words, start);
    if (this.#slots[slot] !== 0) return this.#slots[slot] - 1;
    for (let i = 0; i < this.#width; i++) this.#keys[this.size * this.#width + i] = words[start + i];
    this.#slots[slot] = ++this.size;
    if (2 * this.size > this.#slots.length) this.#grow();
    return this.size - 1;
  }
}

/** The last word of each float holds its exponent. */
function hasNan(words: Int32Array, start: number, end: number, floatWords: number): boolean {
  for (let i = start + floatWords - 1; i < end; i += floatWords) if (words[i] === -1) return true;
  return false;
}

/** The twin of `groupWords`. */
const twinOf =
  (floatWords: number) =>
  ([{ dims, storage }]: readonly HostTensor[]): HostTensor =>
    new HostTensor("int32", [2 * dims[0] + 1], groupInOrder(storage as Int32Array, dims[0], floatWords));

function groupInOrder(words: Int32Array, count: number, floatWords: number): Int32Array {
  const width = (words.length / count) | 0;
  const [result, table] = [new Int32Array(2 * count + 1), new GroupTable(width, count)];
  for (let slice = 0; slice < count; slice++) {
    const start = slice * width;
    const next = table.size;
    const isAlone = floatWords > 0 && hasNan(words, start, start + width, floatWords);
    result[slice] = isAlone ? table.size++ : table.add(words, start);
    if (table.size > next) result[count + next] = slice;
  }
  result[2 * count] = table.size;
  return result;
}

/** Fewer slices are grouped sooner than kernels are planned for a new number of them. */
const WORTH_A_KERNEL = 2 ** 16;
/** The kernel's table must not have 2^31 bytes. */
const MOST_IN_A_KERNEL = 2 ** 27;

export function groupSlices(x: HostTensor, axis: number): Groups {
  const [words, count] = [slicesOf(x, axis), x.dims[axis]];
  const floatWords = isInexact(x.dtype) ? Math.ceil(dtypes[x.dtype].bytes / dtypes[x.dtype].width / 4) : 0;
  const twin = twinOf(floatWords);
  const slices = [new HostTensor("int32", [count, (words.length / count) | 0], words)];
  const { storage } =
    count >= WORTH_A_KERNEL && count <= MOST_IN_A_KERNEL && words.length > 0
      ? runProgram(`Unique ${floatWords}`, slices, (all) => groupWords(all, floatWords, twin))
      : twin(slices);
  const result = storage as Int32Array;
  return { memberships: result.slice(0, count), firsts: result.subarray(count, count + result[2 * count]) };
}
