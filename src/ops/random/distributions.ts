// The distributions that take a fixed number of random words for each value, in primitives.

import { checked, concat, philox } from "../../compiler/builders.ts";
import { constant, type Value } from "../../compiler/value.ts";
import { type DType, dtypes, isBig } from "../../core/dtypes.ts";
import { fromNumbers } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { type Dims, sizeOf } from "../../core/shape.ts";
import { ceilDiv, times } from "../../core/size.ts";
import { SMALLEST_UNIFORM } from "./sampling.ts";

/** A position in Philox's sequence, as int32 words: 2 of key and 4 of counter. */
export interface Position {
  readonly key: Value;
  readonly counter: Value;
}

/** The fixed key with which TensorFlow scrambles a seed. */
const SCRAMBLING_KEY = [0x3ec8f720, 0x02461e29];

/** The starting position for a seed of two integers. Similar seeds give unrelated positions. */
export function positionOfSeed(seed: Value): Position {
  const key = constant(fromNumbers("int32", [2], SCRAMBLING_KEY));
  const mixed = philox(key, seed.cast("int64").bitcast("int32"), 4);
  const zero = mixed.like(0).broadcastTo([2]);
  return { key: mixed.sliceAxis(0, 0, 2), counter: concat([zero, mixed.sliceAxis(0, 2, 2)], 0) };
}

/** The position that a uint64 key and counter specify. Only the first two elements of the counter are used. */
export function positionOfKey(key: Value, counter: Value): Position {
  return { key: key.bitcast("int32"), counter: counter.bitcast("int32").sliceAxis(0, 0, 2) };
}

/** Integers of 32 or 64 bits, with every bit random. */
export function randomBits({ key, counter }: Position, shape: Dims, dtype: DType): Value {
  const words = philox(key, counter, times(sizeOf(shape), dtypes[dtype].bytes / 4));
  return words.reshape(isBig(dtype) ? [...shape, 2] : shape).bitcast(dtype);
}

/** Integers in `[low, high)`. As in TensorFlow, a range that does not divide 2^32 or 2^64 is slightly biased. */
export function uniformIntegers(position: Position, shape: Dims, low: Value, high: Value): Value {
  const unsigned = isBig(low.dtype) ? "uint64" : "uint32";
  const limit = checked(high, high.le(low), high, (given) =>
    invalidArgument(`maxval must be greater than minval, but is ${given.elementAt(0)}.`),
  );
  const offsets = randomBits(position, shape, unsigned).combine("rem", limit.sub(low).bitcast(unsigned));
  return offsets.bitcast(low.dtype).add(low);
}

const FRACTION_BITS: Partial<Record<DType, number>> = { bfloat16: 7, float16: 10, float32: 23 };

/** Floats in `[0, 1)`, with as many random bits as the dtype's fraction has. 16-bit ones come as float32. */
export function uniform(position: Position, shape: Dims, dtype: DType): Value {
  const bits = FRACTION_BITS[dtype];
  if (bits !== undefined) {
    const fractions = randomBits(position, shape, "int32").and(2 ** bits - 1);
    return fractions.cast("float32").mul(2 ** -bits);
  }
  // The first word of a pair gives the high 20 bits of a float64.
  const words = randomBits(position, [...shape, 2], "uint32");
  const high = words.pick(shape.length, 0).and(0xfffff).cast("float64");
  const low = words.pick(shape.length, 1).cast("float64");
  return high.mul(2 ** -20).add(low.mul(2 ** -52));
}

/** Standard normal numbers by the Box-Muller transform, which turns two uniform numbers into two of them. */
export function normal(position: Position, shape: Dims, dtype: DType): Value {
  const pairs = ceilDiv(sizeOf(shape), 2);
  const numbers = uniform(position, [pairs, 2], dtype === "float64" ? dtype : "float32");
  const radius = numbers.sliceAxis(1, 0, 1).max(SMALLEST_UNIFORM).log().mul(-2).sqrt();
  const angle = numbers.sliceAxis(1, 1, 1).mul(2 * Math.PI);
  return concat([angle.apply("sin").mul(radius), angle.apply("cos").mul(radius)], 1)
    .reshape([times(2, pairs)])
    .sliceAxis(0, 0, sizeOf(shape))
    .reshape(shape);
}
