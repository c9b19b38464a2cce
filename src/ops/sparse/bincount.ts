// Counting the values in each row of a sparse or ragged tensor.

import { attr } from "../../core/attrs.ts";
import { fromValues } from "../../core/create.ts";
import { checkElementCount, indexTypes } from "../../core/dtypes.ts";
import { fromNumbers, numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Shape } from "../../core/shape.ts";
import { mergeShapes, partialSizeOf, sizeOf, withRankAtLeast } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { shapeFrom } from "../inference.ts";
import { Minimum } from "../math/selection.ts";
import { checkedSplits, rowCountOf, rowIdsOf } from "../ragged/splits.ts";
import { UnsortedSegmentSum } from "../segment/unsorted.ts";
import { Coordinates, checkSparse, eagerly, filled, knownCount } from "./entries.ts";

const attrs = {
  Tidx: attr.type(indexTypes),
  T: attr.type([...indexTypes, "float32", "float64"]),
  binary_output: attr.bool(false),
};

/** Empty weights stand for ones. */
export function checkWeights(values: TensorInfo, weights: TensorInfo): void {
  if (partialSizeOf(weights.shape) > 0) mergeShapes(values.shape, weights.shape, "values and weights");
}

/** The last axis of `shape` has the bins. A value beyond them is not counted. */
function countBins(
  rows: ArrayLike<number>,
  values: HostTensor,
  weights: HostTensor,
  shape: Shape,
  isBinary: boolean,
): HostTensor {
  const binCount = shape[shape.length - 1];
  checkElementCount(sizeOf(shape));
  const cells = Int32Array.from(numbersOf(values), (bin, i) => {
    if (bin < 0) throw invalidArgument(`values must not be negative, but values[${i}] is ${bin}.`);
    return bin < binCount ? rows[i] * binCount + bin : -1;
  });
  return countCells(cells, weights, shape, isBinary);
}

/** `cells` has each value's flat position in the result, or -1. */
export function countCells(cells: Int32Array, weights: HostTensor, shape: Shape, isBinary: boolean): HostTensor {
  return eagerly(() => {
    const data =
      isBinary || weights.size === 0
        ? filled([cells.length], fromValues(1, weights.dtype))
        : weights.withShape([cells.length]);
    const totals = UnsortedSegmentSum({
      data,
      segment_ids: fromNumbers("int32", [cells.length], cells),
      num_segments: sizeOf(shape),
    });
    return isBinary ? Minimum({ x: totals, y: 1 }) : totals;
  }).withShape(shape);
}

export const SparseBincount = defineOp("SparseBincount", {
  inputs: { indices: "int64", values: "Tidx", dense_shape: "int64", size: "Tidx", weights: "T" },
  outputs: { output: "T" },
  attrs,
  shape({ indices, values, dense_shape, size, weights }) {
    checkSparse(indices, values, dense_shape);
    checkWeights(values, weights);
    const [shape, bins] = [shapeFrom(dense_shape, "dense_shape"), knownCount(size, "size")];
    withRankAtLeast(shape, 1, "the sparse tensor");
    return shape && (shape.length === 1 ? [bins] : [shape[0], bins]);
  },
  kernel({ indices, values, weights }, { binary_output }, { shapes }) {
    const rows =
      shapes.length === 1
        ? new Int32Array(values.size)
        : Coordinates.of(indices).takeAxes([0]).checkWithin([shapes[0]]).flat;
    return countBins(rows, values, weights, shapes, binary_output);
  },
});

export const RaggedBincount = defineOp("RaggedBincount", {
  inputs: { splits: "int64", values: "Tidx", size: "Tidx", weights: "T" },
  outputs: { output: "T" },
  attrs,
  shape({ splits, values, size, weights }) {
    checkWeights(values, weights);
    return [rowCountOf(splits), knownCount(size, "size")];
  },
  kernel: ({ splits, values, weights }, { binary_output }, { shapes }) =>
    countBins(rowIdsOf(checkedSplits(splits, values.size)), values, weights, shapes, binary_output),
});
