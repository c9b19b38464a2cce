// Elementwise ops on two sparse tensors, whose result has the entries of both.

import { attr } from "../../core/attrs.ts";
import type { DType } from "../../core/dtypes.ts";
import { isComplex, numericOrQuantizedTypes, realTypes } from "../../core/dtypes.ts";
import { numbersOf, scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, mergeDims, mergeShapes, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import type { Named } from "../definition.ts";
import { shapeFrom } from "../inference.ts";
import { AddV2 } from "../math/arithmetic.ts";
import { Maximum, Minimum } from "../math/selection.ts";
import { Coordinates, checkSparse, eagerly, sizesOf, sparseResult, takeValues } from "./entries.ts";

const operands = {
  a_indices: "int64",
  a_values: "T",
  a_shape: "int64",
  b_indices: "int64",
  b_values: "T",
  b_shape: "int64",
} as const;

type Operands<T> = Named<typeof operands, T>;

/** The rank that both operands have. */
function checkOperands({ a_indices, a_values, a_shape, b_indices, b_values, b_shape }: Operands<TensorInfo>): number {
  const [a, b] = [checkSparse(a_indices, a_values, a_shape), checkSparse(b_indices, b_values, b_shape)];
  mergeShapes(shapeFrom(a_shape, "a_shape"), shapeFrom(b_shape, "b_shape"), "a and b");
  if (a.rank === 0) throw invalidArgument("a and b must have at least rank 1, but are scalars.");
  return mergeDims(a.rank, b.rank, "the ranks of a and b");
}

interface Union {
  readonly coordinates: Coordinates;
  /** For each entry of the union, the entry of that operand, or -1. */
  readonly fromA: number[];
  readonly fromB: number[];
}

/** Merges two ordered lists of entries. */
function unite(a: Coordinates, b: Coordinates): Union {
  const [fromA, fromB]: number[][] = [[], []];
  for (let i = 0, j = 0; i < a.count || j < b.count; ) {
    const order = i === a.count ? 1 : j === b.count ? -1 : a.compare(i, b, j);
    fromA.push(order <= 0 ? i++ : -1);
    fromB.push(order >= 0 ? j++ : -1);
  }
  const coordinates = Coordinates.build(fromA.length, a.rank, (entry, axis) =>
    fromA[entry] >= 0 ? a.at(fromA[entry], axis) : b.at(fromB[entry], axis),
  );
  return { coordinates, fromA, fromB };
}

/** Applies an op to the union of the entries, with zero for a value that one side lacks. */
function combine(
  { a_indices, a_values, a_shape, b_indices, b_values }: Operands<HostTensor>,
  op: (inputs: { x: Tensor; y: Tensor }) => Tensor,
): Union & { values: HostTensor } {
  const [a, b] = [a_indices, b_indices].map((indices) => Coordinates.of(indices).checkWithin(sizesOf(a_shape)));
  const union = unite(a, b);
  return {
    ...union,
    values: eagerly(() => op({ x: takeValues(a_values, union.fromA), y: takeValues(b_values, union.fromB) })),
  };
}

function magnitudesOf(values: HostTensor): ArrayLike<number> {
  const parts = Float64Array.from(numbersOf(values));
  if (!isComplex(values.dtype)) return parts.map(Math.abs);
  return indicesUpTo(values.size).map((i) => Math.hypot(parts[2 * i], parts[2 * i + 1]));
}

export const SparseAdd = defineOp("SparseAdd", {
  inputs: { ...operands, thresh: "Treal" },
  outputs: { sum_indices: "int64", sum_values: "T", sum_shape: "int64" },
  attrs: { T: attr.type(numericOrQuantizedTypes), Treal: attr.type(realTypes) },
  shape(inputs) {
    withRank(inputs.thresh.shape, 0, "thresh");
    const rank = checkOperands(inputs);
    return { sum_indices: [UNKNOWN, rank], sum_values: [UNKNOWN], sum_shape: [rank] };
  },
  kernel(inputs) {
    const { coordinates, fromA, fromB, values } = combine(inputs, AddV2);
    const [magnitudes, threshold] = [magnitudesOf(values), scalarOf(inputs.thresh)];
    // The threshold applies only where two values were added.
    const kept = indicesUpTo(values.size).filter((i) => fromA[i] < 0 || fromB[i] < 0 || magnitudes[i] >= threshold);
    return {
      sum_indices: coordinates.take(kept).toTensor(),
      sum_values: takeValues(values, kept),
      sum_shape: inputs.a_shape,
    };
  },
  gradient: {
    saves: ["a_indices", "b_indices", "sum_indices"],
    all(upstream, { a_indices, b_indices, sum_indices }) {
      const parts = SparseAddGrad({ backprop_val_grad: upstream.sum_values, a_indices, b_indices, sum_indices });
      return { a_values: parts.a_val_grad, b_values: parts.b_val_grad };
    },
  },
});

export const SparseAddGrad = defineOp("SparseAddGrad", {
  inputs: { backprop_val_grad: "T", a_indices: "int64", b_indices: "int64", sum_indices: "int64" },
  outputs: { a_val_grad: "T", b_val_grad: "T" },
  attrs: { T: attr.type(numericOrQuantizedTypes) },
  shape({ backprop_val_grad, a_indices, b_indices, sum_indices }) {
    const [a, b] = [withRank(a_indices.shape, 2, "a_indices"), withRank(b_indices.shape, 2, "b_indices")];
    const [count] = withRank(backprop_val_grad.shape, 1, "backprop_val_grad");
    const rank = mergeDims(a[1], b[1], "the ranks of a and b");
    mergeShapes(sum_indices.shape, [count, rank], "sum_indices and the indices of backprop_val_grad");
    return { a_val_grad: [a[0]], b_val_grad: [b[0]] };
  },
  kernel({ backprop_val_grad, a_indices, b_indices, sum_indices }) {
    const { coordinates, fromA, fromB } = unite(Coordinates.of(a_indices), Coordinates.of(b_indices));
    const positions = coordinates.positionsIn(Coordinates.of(sum_indices));
    const shareOf = (sources: number[]): HostTensor =>
      takeValues(
        backprop_val_grad,
        positions.filter((_, i) => sources[i] >= 0),
      );
    return { a_val_grad: shareOf(fromA), b_val_grad: shareOf(fromB) };
  },
  gradient: null,
});

function defineExtremum(name: string, types: readonly DType[], op: (inputs: { x: Tensor; y: Tensor }) => Tensor) {
  return defineOp(name, {
    inputs: operands,
    outputs: { output_indices: "int64", output_values: "T" },
    attrs: { T: attr.type(types) },
    shape: (inputs) => sparseResult(checkOperands(inputs)),
    kernel(inputs) {
      const { coordinates, values } = combine(inputs, op);
      return { output_indices: coordinates.toTensor(), output_values: values };
    },
  });
}

export const SparseSparseMaximum = defineExtremum("SparseSparseMaximum", realTypes, (inputs) => Maximum(inputs));
export const SparseSparseMinimum = defineExtremum("SparseSparseMinimum", numericOrQuantizedTypes, (inputs) =>
  Minimum(inputs),
);
