// The draws that are sequential, or that take a varying number of random words, in plain TypeScript.
// sampling-kernels.ts has the vector code of those that are large.

import { philoxInPlace, philoxWords } from "../../compiler/philox.ts";
import { allocate, type DType, reinterpretStorage, type TypedArray } from "../../core/dtypes.ts";
import { fromNumbers, numbersOf, takeSlices } from "../../core/elements.ts";
import { type Shape, sizeOf } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";

/** A position in Philox's sequence: uint64 tensors with one element of key and two of counter. */
export interface KeyCounter {
  readonly key: HostTensor;
  readonly counter: HostTensor;
}

/** Box-Muller takes a logarithm, so smaller uniform numbers are raised to this. */
export const SMALLEST_UNIFORM = 1e-7;

/** TensorFlow sets aside this many words for each truncated normal number, and blocks for each stateful one. */
export const RESERVED_PER_VALUE = 256;

const wordsOf = ({ storage }: HostTensor): Uint32Array => reinterpretStorage(storage as TypedArray, "uint32");

/** Philox's words, one at a time. */
export class WordStream {
  readonly #key: Uint32Array;
  readonly #start: Uint32Array;
  readonly #words = new Uint32Array(4);
  #used = 4;
  #block = 0;

  constructor({ key, counter }: KeyCounter) {
    this.#key = wordsOf(key);
    this.#start = wordsOf(counter);
  }

  /** Continues from this block of four words, counted from the start. */
  seek(block: number): void {
    this.#block = block;
    this.#used = this.#words.length;
  }

  word(): number {
    if (this.#used === this.#words.length) {
      for (let i = 0, carry = this.#block++; i < 4; i++) {
        this.#words[i] = this.#start[i] + carry;
        carry = Math.floor((this.#start[i] + carry) / 2 ** 32);
      }
      philoxInPlace(this.#key, this.#words, 0);
      this.#used = 0;
    }
    return this.#words[this.#used++];
  }

  float32(): number {
    return (this.word() & 0x7fffff) * 2 ** -23;
  }

  float64(): number {
    return (this.word() & 0xfffff) * 2 ** -20 + this.word() * 2 ** -52;
  }

  /** A whole number below `limit`, without bias. It takes one word at each try, or two if `isWide`. */
  below(limit: number, isWide = false): number {
    const [range, values] = [BigInt(limit), isWide ? 2n ** 64n : 2n ** 32n];
    for (;;) {
      const drawn = BigInt(this.word()) + (isWide ? BigInt(this.word()) << 32n : 0n);
      if (drawn >= values % range) return Number(drawn % range);
    }
  }

  /** Two standard normal numbers, by the Box-Muller transform. */
  normalPair(isDouble: boolean): [number, number] {
    const round = (x: number): number => (isDouble ? x : Math.fround(x));
    const draw = (): number => (isDouble ? this.float64() : this.float32());
    const radius = round(Math.sqrt(-2 * round(Math.log(Math.max(draw(), round(SMALLEST_UNIFORM))))));
    const angle = round(2 * Math.PI * draw());
    return [round(round(Math.sin(angle)) * radius), round(round(Math.cos(angle)) * radius)];
  }
}

/** How many truncated normal numbers share one range of the sequence. */
export const groupSizeOf = (dtype: DType): number => (dtype === "float64" ? 2 : 4);

/** Standard normal numbers, drawn again until they lie within two deviations. */
export function drawTruncatedNormal(start: KeyCounter, shape: Shape, dtype: DType): HostTensor {
  const stream = new WordStream(start);
  const isDouble = dtype === "float64";
  const values = allocate(isDouble ? "float64" : "float32", sizeOf(shape));
  // Each group has its own range of the sequence, so that rejections in one do not shift the next.
  const groupSize = groupSizeOf(dtype);
  for (let at = 0; at < values.length; ) {
    stream.seek((at * RESERVED_PER_VALUE) / 4);
    for (const end = Math.min(at + groupSize, values.length); at < end; ) {
      const [first, second] = stream.normalPair(isDouble);
      if (Math.abs(first) < 2) values[at++] = first;
      if (Math.abs(second) < 2 && at < end) values[at++] = second;
    }
  }
  return fromNumbers(dtype, shape, values);
}

/** How many swaps, of one random word each, shuffle a tensor's rows. */
export const swapCount = ({ size, shape }: HostTensor): number => (size <= 1 ? 0 : shape[0] - 1);

/** The rows in an order chosen by the Fisher-Yates shuffle. */
export function shuffleRows(start: KeyCounter, value: HostTensor): HostTensor {
  if (swapCount(value) === 0) return value;
  const rows = value.dims[0];
  const words = philoxWords(wordsOf(start.key), wordsOf(start.counter), Math.ceil(rows / 4));
  const order = new Int32Array(rows);
  for (let row = 0; row < rows; row++) order[row] = row;
  for (let row = 0; row < rows; row++) {
    // The engine takes the remainder of an unsigned word as that of a float, which is several times slower.
    const other = row + words[row] - Math.floor(words[row] / (rows - row)) * (rows - row);
    const chosen = order[other];
    order[other] = order[row];
    order[row] = chosen;
  }
  return takeSlices(value, order);
}

/** The first position in an ascending list whose entry exceeds `target`. */
function upperBound(ascending: Float64Array, target: number): number {
  let [low, high] = [0, ascending.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (ascending[middle] > target) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The class at which each uniform number falls in its row's cumulative distribution. */
export function drawClasses(logits: HostTensor, uniforms: HostTensor): HostTensor {
  const [[rows, classes], samples] = [logits.dims, uniforms.dims[1]];
  const [numbers, fractions] = [numbersOf(logits), numbersOf(uniforms)];
  const [drawn, cumulative] = [allocate("int32", rows * samples), new Float64Array(classes)];
  for (let row = 0; row < rows; row++) {
    let [largest, total] = [-Number.MAX_VALUE, 0];
    for (let i = row * classes; i < (row + 1) * classes; i++)
      if (Number.isFinite(numbers[i])) largest = Math.max(largest, numbers[i]);
    for (let i = 0; i < classes; i++) {
      const logit = numbers[row * classes + i];
      if (Number.isFinite(logit)) total += Math.exp(logit - largest);
      cumulative[i] = total;
    }
    for (let i = row * samples; i < (row + 1) * samples; i++) drawn[i] = upperBound(cumulative, fractions[i] * total);
  }
  return fromNumbers("int32", uniforms.dims, drawn);
}
