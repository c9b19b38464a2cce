import type { DType } from "../../core/dtypes.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import { bytesOf } from "../ir/casts.ts";
import type { Int, Vec } from "../ir/instructions.ts";
import { multiplyHigh } from "../ir/trigonometry.ts";
import { PHILOX_KEY_STEPS, PHILOX_MULTIPLIERS, PHILOX_ROUNDS } from "../philox.ts";
import { loadAt, type OperandCursor, startOf, storeAt, sweep } from "./sweep.ts";
import { transposeSquare } from "./transpose.ts";

/** A unit of work is one block of four words. Each lane works on a counter of its own. */
export interface PhiloxSpec {
  readonly template: "philox";
}

const WORD = { dtype: "uint32" } as const;

/** A counter of several words plus `count`. */
export function skipAhead(k: KernelBuilder, counter: readonly Vec[], count: Vec): Vec[] {
  const words = [k.add(counter[0], count)];
  let carry = k.lt(words[0], count);
  for (let i = 1; i < counter.length; i++) {
    if (i > 1) carry = k.and(carry, k.eq(counter[i - 1], -1));
    words.push(k.add(counter[i], k.keep(k.like(count, 1), carry)));
  }
  return words;
}

/** A counter plus `count` ranges of `2 ** bits` blocks. */
export function skipRanges(k: KernelBuilder, [low, ...rest]: readonly Vec[], count: Vec, bits: number): Vec[] {
  return skipAhead(k, [low, ...skipAhead(k, rest, k.shift("shr", count, 32 - bits))], k.shift("shl", count, bits));
}

/** The four random words of a counter. `key` is the address of the key. */
export function philoxBlock(k: KernelBuilder, key: Int, [a, b, c, d]: readonly Vec[]): Vec[] {
  const [first, second] = PHILOX_MULTIPLIERS;
  const keys = indicesUpTo(2).map((word) => k.load("u32", { base: key, offset: 4 * word }, "single"));
  k.repeat(PHILOX_ROUNDS, () => {
    const mixed = [
      k.xor(k.xor(multiplyHigh(k, c, second), b), keys[0]),
      k.xor(k.xor(multiplyHigh(k, a, first), d), keys[1]),
    ];
    k.binary("mul", c, second, b);
    k.binary("mul", a, first, d);
    k.copy(mixed[0], a);
    k.copy(mixed[1], c);
    for (const [word, step] of PHILOX_KEY_STEPS.entries()) k.binary("add", keys[word], step, keys[word]);
  });
  return [a, b, c, d];
}

const BLOCK_SIZE = 16;

export const counterAt = (k: KernelBuilder, base: Int): Vec[] =>
  indicesUpTo(4).map((word) => k.load("u32", { base, offset: 4 * word }, "single"));

/** Fills 16 bytes of the result for each unit. `draw` takes the words of the starting counter and the units' numbers. */
export function sweepBlocks(
  k: KernelBuilder,
  dtype: DType,
  counter: Int,
  result: Int,
  draw: (start: readonly Vec[], unit: Vec) => Vec[],
): void {
  const [first, step, bytes] = [k.add(result, k.mul(k.firstUnit, BLOCK_SIZE)), k.set(BLOCK_SIZE), bytesOf(dtype)];
  const outputs = indicesUpTo(BLOCK_SIZE / bytes).map(
    (i): OperandCursor => ({ spec: { dtype, along: "strided" }, at: k.add(first, i * bytes), step }),
  );
  const numbers: OperandCursor = { spec: { dtype: "iota", along: "dense" }, at: k.firstUnit, step: 1 };
  sweep(k, k.sub(k.endUnit, k.firstUnit), [numbers, ...outputs], 1, ([number, ...targets], [lanes]) => {
    for (const [i, value] of draw(counterAt(k, counter), k.unsigned(loadAt(k, number, lanes))).entries())
      storeAt(k, targets[i], lanes, value);
  });
}

/**
 * Writes the words of whole vectors of blocks from the `first` on, at least `count` of them, and moves `first` and `to`
 * past them. Lanes take their blocks in the order that two exchanges turn into dense vectors.
 */
export function writeBlocks(k: KernelBuilder, key: Int, counter: Int, first: Int, count: Int, to: Int): void {
  const lane = k.constant("u32", 0, 1);
  const order = k.add(k.mul(k.and(lane, 3), k.lanes / 4), k.shift("shr", lane, 2));
  k.range(0, count, k.lanes, () => {
    const block = k.add(k.unsigned(k.splat(first)), order);
    const words = philoxBlock(k, key, skipAhead(k, counterAt(k, counter), block));
    for (const [i, vector] of transposeSquare(k, words).entries())
      k.store({ base: to, offset: i * k.target.vectorBytes }, vector);
    k.advance(first, k.lanes);
    k.advance(to, BLOCK_SIZE * k.lanes);
  });
}

export function emitPhilox(k: KernelBuilder): void {
  const [key, counter, result] = ["key", "counter", "result"].map((name) => startOf(k, name, WORD));
  const whole = k.int("and", k.sub(k.endUnit, k.firstUnit), -k.lanes);
  writeBlocks(k, key, counter, k.firstUnit, whole, k.add(result, k.mul(k.firstUnit, BLOCK_SIZE)));
  sweepBlocks(k, WORD.dtype, counter, result, (start, unit) => philoxBlock(k, key, skipAhead(k, start, unit)));
}
