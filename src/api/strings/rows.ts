// Applies string ops, which work on vectors, to tensors of any rank and to ragged tensors.

import type { DType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Slice } from "../../ops/array/slices.ts";
import { add, mul, reshape, shapeOf } from "../../ops/compose.ts";
import { Range } from "../../ops/math/sequences.ts";
import { RaggedTensor } from "../ragged/ragged-tensor.ts";
import { sizeAlong } from "../sparse/operands.ts";
import { convertToTensor } from "../tensors.ts";
import type { TensorLike } from "../types.ts";
import type { SameStructure } from "./types.ts";

/** Applies an elementwise op to a tensor, or to the values of a ragged one. */
export function mapValues<T extends TensorLike | RaggedTensor, D extends DType>(
  input: T,
  op: (values: TensorLike) => Tensor,
): SameStructure<T, D> {
  const result = input instanceof RaggedTensor ? input.withFlatValues(op(input.flatValues)) : op(input);
  return result as SameStructure<T, D>;
}

/** The row splits of `count` rows of one length. */
export function evenSplits(count: Tensor, length: Tensor | number): Tensor<"int64"> {
  return mul(Range({ start: 0, limit: add(count, 1), delta: 1 }), length) as Tensor<"int64">;
}

/** For each axis, the number of positions along it and all the axes before it. */
function countsThrough(tensor: Tensor, axes: number): Tensor[] {
  const counts = [sizeAlong(tensor, 0)];
  for (let axis = 1; axis < axes; axis++) counts.push(mul(counts[axis - 1], sizeAlong(tensor, axis)));
  return counts;
}

/** A tensor as its flat values, and the splits that cut those into the rows of its last axis. */
export function lastAxisRows(tensor: Tensor, name: string): { values: Tensor; splits: Tensor; outerShape: Tensor } {
  const last = tensor.rank - 1;
  if (last < 0) throw invalidArgument(`${name} must have at least rank 1, but is a scalar.`);
  const count = last === 0 ? convertToTensor(1, { dtype: "int64" }) : countsThrough(tensor, last)[last - 1];
  return {
    values: reshape(tensor, [-1]),
    splits: evenSplits(count, sizeAlong(tensor, last)),
    outerShape: Slice({ input: shapeOf(tensor), begin: [0], size: [last] }),
  };
}

/**
 * Turns each string into a row, for each of several results. `expand` does so for a vector of strings. A scalar gives
 * its one row as a plain vector.
 */
export function expandStrings(
  input: TensorLike<"string"> | RaggedTensor<"string">,
  expand: (strings: Tensor) => RaggedTensor[],
): (Tensor | RaggedTensor)[] {
  if (input instanceof RaggedTensor) {
    return expandStrings(input.values, expand).map((rows) => RaggedTensor.fromRowSplits(rows, input.rowSplits));
  }
  const strings = convertToTensor(input, { dtype: "string" });
  const results = expand(reshape(strings, [-1]));
  if (strings.rank === 0) return results.map(({ values }) => values);
  if (strings.rank === 1) return results;
  const nestedSplits = countsThrough(strings, strings.rank - 1).map((count, axis) =>
    evenSplits(count, sizeAlong(strings, axis + 1)),
  );
  return results.map((rows) =>
    nestedSplits.reduceRight((inner, splits) => RaggedTensor.fromRowSplits(inner, splits), rows),
  );
}
