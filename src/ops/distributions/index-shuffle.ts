// A permutation that is computed for one index at a time: a few rounds of the Simon cipher, repeated until the result
// is in range (Black and Rogaway, 2002).

import { attr } from "../../core/attrs.ts";
import { fromValues } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { broadcastShapes, formatShape, mergeDims, sizeOf } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { wordTypes } from "../random/stateless.ts";

const SMALLEST_HALF_BITS = 8;
/** The constants of Simon's key schedule. */
const [ROUND_CONSTANT, ROUND_BITS] = [0xfffffffc, 0x7369f885192c0ef5n];

function shuffled(index: bigint, seed: readonly bigint[], last: bigint, rounds: number): bigint {
  const width = Math.max(Math.ceil(Math.log2(Number(last)) / 2), SMALLEST_HALF_BITS);
  const [shift, mask] = [BigInt(width), 2 ** width - 1];
  const turn = (x: number, bits: number): number => ((x << bits) | (x >>> (width - bits))) & mask;
  const half = (value: bigint): number => Number(BigInt.asUintN(width, value));
  const keys = seed.map(half);
  for (let i = 3; i < rounds; i++) {
    const bit = i - 3 < width ? Number((ROUND_BITS >> BigInt(i - 3)) & 1n) : 0;
    keys.push(
      (ROUND_CONSTANT ^ bit ^ keys[i - 3] ^ turn(keys[i - 1], width - 3) ^ turn(keys[i - 1], width - 4)) & mask,
    );
  }
  for (let [high, low] = [half(index >> shift), half(index)]; ; ) {
    for (const key of keys) [high, low] = [low, high ^ (turn(low, 1) & turn(low, 8)) ^ turn(low, 2) ^ key];
    const result = (BigInt(high >>> 0) << shift) | BigInt(low >>> 0);
    if (result <= last) return result;
  }
}

const bigIntsOf = ({ storage }: HostTensor): bigint[] => Array.from(storage as ArrayLike<number | bigint>, BigInt);

export const RandomIndexShuffle = defineOp("RandomIndexShuffle", {
  inputs: { index: "dtype", seed: "Tseed", max_index: "dtype" },
  outputs: { output: "dtype" },
  attrs: { rounds: attr.int(4), dtype: attr.type(wordTypes), Tseed: attr.type(wordTypes) },
  shape({ index, seed, max_index }, { rounds }) {
    if (rounds < 4 || rounds > 64 || rounds % 2 !== 0)
      throw invalidArgument(`rounds must be even and from 4 to 64, but is ${rounds}.`);
    if (seed.shape) mergeDims(seed.shape.at(-1) ?? 1, 3, "the last size of seed and 3");
    const shape = broadcastShapes(broadcastShapes(index.shape, max_index.shape), seed.shape?.slice(0, -1) ?? null);
    if (shape && shape.length > 1)
      throw invalidArgument(`the indices must be a scalar or a vector, but have shape ${formatShape(shape)}.`);
    return shape;
  },
  kernel({ index, seed, max_index }, { rounds, dtype }, { shapes }) {
    const [indices, seeds, lasts] = [index, seed, max_index].map(bigIntsOf);
    const results = Array.from({ length: sizeOf(shapes) }, (_, i) => {
      const [one, start, last] = [indices[i % indices.length], (3 * i) % seeds.length, lasts[i % lasts.length]];
      if (one < 0n || one > last) throw invalidArgument(`index must be in [0, ${last}], but is ${one}.`);
      return shuffled(one, seeds.slice(start, start + 3), last, rounds);
    });
    return fromValues(results, dtype, shapes);
  },
  gradient: null,
});
