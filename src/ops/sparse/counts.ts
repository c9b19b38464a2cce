// Counting the values in each row, with a sparse result. Unlike `bincount.ts`, it needs no bound on the values.

import { attr } from "../../core/attrs.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import type { AttrValues } from "../definition.ts";
import { checkedSplits, rowIdsOf } from "../ragged/splits.ts";
import { checkWeights, countCells } from "./bincount.ts";
import { Coordinates, checkSparse, exactNumbers, int64Vector, sizesOf } from "./entries.ts";

const signature = {
  outputs: { output_indices: "int64", output_values: "output_type", output_dense_shape: "int64" },
  attrs: {
    T: attr.type(indexTypes),
    minlength: attr.int(-1, { minimum: -1 }),
    maxlength: attr.int(-1, { minimum: -1 }),
    binary_output: attr.bool(),
    output_type: attr.type([...indexTypes, "float32", "float64"]),
  },
} as const;

type Counted<T> = Readonly<Record<"values" | "weights", T>>;

function countShapes({ values, weights }: Counted<TensorInfo>, givenRank: number) {
  checkWeights(values, weights);
  if (givenRank === 0) throw invalidArgument("the input must have at least one axis.");
  const rank = Math.min(givenRank, 2);
  return { output_indices: [UNKNOWN, rank], output_values: [UNKNOWN], output_dense_shape: [rank] };
}

/** `rows` has the row of each value. A vector has none. */
function countSparsely(
  { values, weights }: Counted<HostTensor>,
  rows: { readonly count: number; readonly ids: ArrayLike<number> } | undefined,
  { minlength, maxlength, binary_output }: AttrValues<typeof signature.attrs>,
) {
  const bins = exactNumbers(values);
  const negative = bins.findIndex((bin) => bin < 0);
  if (negative >= 0)
    throw invalidArgument(`values must not be negative, but values[${negative}] is ${bins[negative]}.`);
  const kept = indicesUpTo(bins.length).filter((i) => maxlength < 0 || bins[i] < maxlength);
  const { groups, ids } = Coordinates.build(kept.length, rows ? 2 : 1, (i, axis) =>
    rows && axis === 0 ? rows.ids[kept[i]] : bins[kept[i]],
  ).group();
  const cells = new Int32Array(bins.length).fill(-1);
  for (const [i, position] of kept.entries()) cells[position] = ids[i];
  const length =
    maxlength >= 0 ? maxlength : kept.reduce((most, i) => Math.max(most, bins[i] + 1), Math.max(minlength, 1));
  return {
    output_indices: groups.toTensor(),
    output_values: countCells(cells, weights, [groups.count], binary_output),
    output_dense_shape: int64Vector(rows ? [rows.count, length] : [length]),
  };
}

export const DenseCountSparseOutput = defineOp("DenseCountSparseOutput", {
  ...signature,
  inputs: { values: "T", weights: "output_type" },
  shape(inputs) {
    const rank = inputs.values.shape?.length ?? UNKNOWN;
    if (rank > 2) throw invalidArgument(`values must have one or two axes, but has ${rank}.`);
    return countShapes(inputs, rank);
  },
  kernel(inputs, attrs) {
    const { rank, dims, size } = inputs.values;
    const ids = indicesUpTo(size).map((i) => Math.floor(i / dims[1]));
    return countSparsely(inputs, rank === 1 ? undefined : { count: dims[0], ids }, attrs);
  },
});

export const SparseCountSparseOutput = defineOp("SparseCountSparseOutput", {
  ...signature,
  inputs: { indices: "int64", values: "T", dense_shape: "int64", weights: "output_type" },
  shape: (inputs) => countShapes(inputs, checkSparse(inputs.indices, inputs.values, inputs.dense_shape).rank),
  kernel(inputs, attrs) {
    const shape = sizesOf(inputs.dense_shape);
    const { flat } = Coordinates.of(inputs.indices).checkWithin(shape).takeAxes([0]);
    return countSparsely(inputs, shape.length === 1 ? undefined : { count: shape[0], ids: flat }, attrs);
  },
});

export const RaggedCountSparseOutput = defineOp("RaggedCountSparseOutput", {
  ...signature,
  inputs: { splits: "int64", values: "T", weights: "output_type" },
  shape(inputs) {
    withRank(inputs.splits.shape, 1, "splits");
    return countShapes(inputs, 2);
  },
  kernel(inputs, attrs) {
    const ids = rowIdsOf(checkedSplits(inputs.splits, inputs.values.size));
    return countSparsely(inputs, { count: inputs.splits.size - 1, ids }, attrs);
  },
});
