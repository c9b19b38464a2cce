// What the decompositions do to their operands and results with ordinary primitives.

import { gather, iota } from "../../../compiler/builders.ts";
import { modulus, splitParts } from "../../../compiler/complex.ts";
import { select, type Value } from "../../../compiler/value.ts";
import { isComplex, realPartOf } from "../../../core/dtypes.ts";
import { largestColumns } from "../../nn/top-k-kernel.ts";

export const sidesOf = (a: Value): [rows: number, columns: number] => [a.shape[a.rank - 2], a.shape[a.rank - 1]];
export const realPart = (x: Value): Value => x.cast(realPartOf(x.dtype));
export const magnitude = (x: Value): Value => (isComplex(x.dtype) ? modulus(splitParts(x)) : x.abs());
export const conjugated = (x: Value): Value => (isComplex(x.dtype) ? x.apply("conj") : x);
export const adjointValue = (a: Value): Value => conjugated(a.moveAxis(a.rank - 1, a.rank - 2));

/** How far below the diagonal each entry of a matrix is. */
export const depthIn = ([rows, columns]: readonly number[]): Value => iota([rows, 1]).sub(iota([1, columns]));

/** The number of modulus 1 that points the same way; 1 for zero. */
export function phase(x: Value): Value {
  const length = magnitude(x);
  return select(length.eq(0), 1, isComplex(x.dtype) ? x.apply("sign") : x.div(length));
}

/** The first row of each matrix. */
export const onlyRow = (a: Value): Value => a.pick(a.rank - 2, 0);

/** A 1 by 1 matrix that a kernel has set to 0 or 1. */
export const flagOf = (a: Value): Value => realPart(a).ne(0);

/**
 * The power of two at or below the largest magnitude along these axes, or 1 if that is about zero. Dividing by it is exact,
 * and keeps squares from overflowing or vanishing. It is infinite if an entry is not finite.
 */
export function scaleOf(a: Value, axes: readonly number[]): Value {
  const largest = magnitude(a).reduce("max", axes, true).max(0);
  const bits = largest.bitcast(largest.dtype === "float32" ? "int32" : "int64");
  const power = bits.and(bits.dtype === "int32" ? 0xff << 23 : 0x7ffn << 52n).bitcast(largest.dtype);
  return select(power.eq(0), 1, power);
}

/** The order of descending keys, as a function that applies it to the keys or to the rows of a matrix. */
export function descendingBy(keys: Value): (x: Value) => Value {
  const axis = keys.rank - 1;
  const order = largestColumns(keys, keys.shape[axis]);
  return (x) => gather(x, order, axis, axis);
}

/** What TensorFlow gives where the answer is undefined, in the dtype of `x`. */
export const notANumber = (x: Value): Value =>
  x.like(isComplex(x.dtype) ? { real: Number.NaN, imag: Number.NaN } : Number.NaN);
