// Moving, joining and dropping the entries of sparse tensors.

import type { DType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { indicesUpTo, mergeShapes, normalizeAxis, shapesEqual } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Pad } from "../../ops/array/pads.ts";
import { reshapeLike } from "../../ops/compose.ts";
import { Maximum, SelectV2 } from "../../ops/math/selection.ts";
import { SparseFillEmptyRows } from "../../ops/sparse/fill-rows.ts";
import { SparseConcat, SparseReorder, SparseReshape, SparseSlice, SparseSplit } from "../../ops/sparse/rearrange.ts";
import { operand } from "../math/operands.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import { asInt64, join, positionsOf, take } from "./operands.ts";
import { checkIsSparse, fromOutputs, knownRankOf, partsOf, sparseOf } from "./parts.ts";
import type { SparseTensor } from "./sparse-tensor.ts";

/** The same tensor with its entries in row-major order, which most other functions need. */
export function reorder<D extends DType>(x: SparseTensor<D>): SparseTensor<D> {
  return fromOutputs({ ...SparseReorder(partsOf(x, "input_")), output_shape: x.denseShape });
}

/** The same values in another dense shape, of which one size may be -1. */
export function reshape<D extends DType>(x: SparseTensor<D>, shape: IndexLike): SparseTensor<D> {
  return fromOutputs({
    ...SparseReshape({ ...partsOf(x, "input_"), new_shape: asInt64(shape) }),
    output_values: x.values,
  });
}

/** Inserts an axis of size 1; the last by default. */
export function expandDims<D extends DType>(
  x: SparseTensor<D>,
  options: { readonly axis?: number } = {},
): SparseTensor<D> {
  const { axis = -1 } = checkOptions("sparse.expandDims", options, ["axis"]);
  const rank = knownRankOf(x);
  const order = indicesUpTo(rank).toSpliced(normalizeAxis(axis, rank + 1), 0, rank);
  const indices = Pad({
    input: x.indices,
    paddings: [
      [0, 0],
      [0, 1],
    ],
  });
  return sparseOf(take(indices, order, 1), x.values, take(join([x.denseShape, [1]]), order));
}

/** Axis `i` of the result is axis `perm[i]` of `x`. By default the axes are reversed. */
export function transpose<D extends DType>(
  x: SparseTensor<D>,
  options: { readonly perm?: readonly number[] } = {},
): SparseTensor<D> {
  const { perm } = checkOptions("sparse.transpose", options, ["perm"]);
  const axes = indicesUpTo(knownRankOf(x));
  const order = perm ?? axes.toReversed();
  if (
    !shapesEqual(
      order.toSorted((a, b) => a - b),
      axes,
    )
  ) {
    throw invalidArgument(
      `sparse.transpose: perm must be [${axes.join(", ")}] in some order, but is [${order.join(", ")}].`,
    );
  }
  return reorder(sparseOf<D>(take(x.indices, order, 1), x.values, take(x.denseShape, order)));
}

export interface ConcatOptions {
  /** 0 by default. */
  readonly axis?: number;
  /** Lets the other sizes differ: the result has the largest of each. */
  readonly expandNonconcatDims?: boolean;
}

/** Joins sparse tensors along an axis. */
export function concat<D extends DType>(
  inputs: readonly SparseTensor<D>[],
  options: ConcatOptions = {},
): SparseTensor<D> {
  const { axis = 0, expandNonconcatDims } = checkOptions("sparse.concat", options, ["axis", "expandNonconcatDims"]);
  let shapes: Tensor[] = inputs.map((x) => checkIsSparse(x).denseShape);
  if (inputs.length === 1) return inputs[0];
  if (expandNonconcatDims && inputs.length > 0) {
    const rank = knownRankOf(inputs[0]);
    const isJoined = indicesUpTo(rank).map((i) => i === normalizeAxis(axis, rank));
    const largest = shapes.reduce((x, y) => Maximum({ x, y }));
    shapes = shapes.map((own) => SelectV2({ condition: isJoined, t: own, e: largest }));
  }
  const parts = { indices: inputs.map((x) => x.indices), values: inputs.map((x) => x.values), shapes };
  return fromOutputs(SparseConcat(parts, { concat_dim: axis }));
}

/** The part that begins at `start`, and is at most `size` long on each axis. */
export function slice<D extends DType>(x: SparseTensor<D>, start: IndexLike, size: IndexLike): SparseTensor<D> {
  return fromOutputs(SparseSlice({ ...partsOf(x, ""), start: asInt64(start), size: asInt64(size) }));
}

/** Cuts an axis, 0 by default, into parts. Where they cannot be equal, the first ones are longer by one. */
export function split<D extends DType>(
  x: SparseTensor<D>,
  numSplit: number,
  options: { readonly axis?: IndexLike } = {},
): SparseTensor<D>[] {
  const { axis = 0 } = checkOptions("sparse.split", options, ["axis"]);
  const parts = SparseSplit({ ...partsOf(x, ""), split_dim: asInt64(axis) }, { num_split: numSplit });
  return parts.output_indices.map((indices, i) => sparseOf(indices, parts.output_values[i], parts.output_shape[i]));
}

/** Keeps the entries whose flag is true. `toRetain` has one flag for each entry. */
export function retain<D extends DType>(x: SparseTensor<D>, toRetain: TensorLike<"bool">): SparseTensor<D> {
  const flags = operand(toRetain, "bool");
  mergeShapes(flags.partialShape, checkIsSparse(x).values.partialShape, "sparse.retain: toRetain and the values");
  const kept = positionsOf(reshapeLike(flags, x.values));
  return sparseOf(take(x.indices, kept), take(x.values, kept), x.denseShape);
}

/** Gives each empty row one entry, in its first column, and tells which rows were empty. */
export function fillEmptyRows<D extends DType>(
  x: SparseTensor<D>,
  defaultValue: TensorLike<NoInfer<D>>,
): [filled: SparseTensor<D>, wasEmpty: Tensor<"bool">] {
  const { indices, values, shape } = partsOf(x, "");
  const result = SparseFillEmptyRows({
    indices,
    values,
    dense_shape: shape,
    default_value: defaultValue as TensorLike,
  });
  return [fromOutputs({ ...result, output_shape: shape }), result.empty_row_indicator as Tensor<"bool">];
}
