// Sorts slices into groups of equal ones with a hash table. As with `==`, zero equals negative zero and NaN equals nothing.

import { dtypes, isHalf, isHandle, isInexact, reinterpretStorage, type TypedArray } from "../../core/dtypes.ts";
import { numbersOf, stringsOf } from "../../core/elements.ts";
import { unimplemented } from "../../core/errors.ts";
import { sizeOf } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";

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

export function groupSlices(x: HostTensor, axis: number): Groups {
  const [words, count] = [slicesOf(x, axis), x.dims[axis]];
  const width = words.length / count;
  // The last word of a float holds its exponent.
  const floatWords = isInexact(x.dtype) ? Math.ceil(dtypes[x.dtype].bytes / dtypes[x.dtype].width / 4) : 0;
  const hasNan = (start: number): boolean => {
    for (let i = start + floatWords - 1; i < start + width; i += floatWords) if (words[i] === -1) return true;
    return false;
  };
  const [memberships, firsts] = [new Int32Array(count), new Int32Array(count)];
  // Open addressing, at most half full. A slot holds 1 plus a group.
  const shift = Math.clz32(count) - 1;
  const slots = new Int32Array(2 ** (32 - shift));
  let groups = 0;
  for (let slice = 0; slice < count; slice++) {
    const start = slice * width;
    let group = groups;
    if (floatWords === 0 || !hasNan(start)) {
      let slot = hashOf(words, start, start + width) >>> shift;
      for (; slots[slot] !== 0; slot = (slot + 1) & (slots.length - 1)) {
        const other = firsts[slots[slot] - 1] * width;
        let same = 0;
        while (same < width && words[other + same] === words[start + same]) same++;
        if (same === width) break;
      }
      slots[slot] ||= groups + 1;
      group = slots[slot] - 1;
    }
    if (group === groups) firsts[groups++] = slice;
    memberships[slice] = group;
  }
  return { memberships, firsts: firsts.subarray(0, groups) };
}
