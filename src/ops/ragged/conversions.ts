// Ragged tensors to dense and sparse ones.

import { attr } from "../../core/attrs.ts";
import { allocate, indexTypes } from "../../core/dtypes.ts";
import { copyElements, numbersOf, scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { PartialShape, Shape } from "../../core/shape.ts";
import {
  broadcastShapes,
  formatShape,
  mergeDims,
  mergeShapes,
  partialSizeOf,
  shapesCompatible,
  sizeOf,
  UNKNOWN,
  unknownShape,
  withRank,
  withRankAtLeast,
} from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { BroadcastTo } from "../array/shapes.ts";
import { Slice } from "../array/slices.ts";
import { add, reshapeLike, shapeOf, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { GatherV2 } from "../indexing/gather.ts";
import { partialInts } from "../inference.ts";
import { Range } from "../math/sequences.ts";
import { UnsortedSegmentSum } from "../segment/unsorted.ts";
import { eagerly, filled, int64Vector, knownCount } from "../sparse/entries.ts";
import type { Splits } from "./splits.ts";
import {
  boundingShape,
  checkedNestedSplits,
  checkedSplits,
  rowCountOf,
  rowIdsOf,
  sparseLayout,
  splitsFromRowIds,
  uniformLevels,
} from "./splits.ts";

export const RaggedTensorToSparse = defineOp("RaggedTensorToSparse", {
  inputs: { rt_nested_splits: "RAGGED_RANK * Tsplits", rt_dense_values: "T" },
  outputs: { sparse_indices: "int64", sparse_values: "T", sparse_dense_shape: "int64" },
  attrs: { RAGGED_RANK: attr.int(undefined, { minimum: 1 }), T: attr.type(), Tsplits: attr.type(indexTypes, "int64") },
  shape({ rt_nested_splits, rt_dense_values }, { RAGGED_RANK }) {
    for (const splits of rt_nested_splits) rowCountOf(splits);
    const shape = withRankAtLeast(rt_dense_values.shape, 1, "rt_dense_values");
    const [count, rank] = [partialSizeOf(shape), shape ? RAGGED_RANK + shape.length : UNKNOWN];
    return { sparse_indices: [count, rank], sparse_values: [count], sparse_dense_shape: [rank] };
  },
  kernel({ rt_nested_splits, rt_dense_values: values }) {
    const nested = checkedNestedSplits(rt_nested_splits, values.dims[0]);
    const inner = values.dims.slice(1);
    return {
      sparse_indices: sparseLayout([...nested, ...uniformLevels(values.dims)]).indices,
      sparse_values: values.withShape([values.size]),
      sparse_dense_shape: int64Vector([...boundingShape(nested), ...inner]),
    };
  },
  gradient: {
    saves: [],
    rt_dense_values: (upstream, { rt_dense_values }) => reshapeLike(upstream.sparse_values, rt_dense_values),
  },
});

const FIRST_DIM_SIZE = "FIRST_DIM_SIZE";

/** The number of ragged dimensions that the partitions describe. */
function checkPartitions(partitions: readonly TensorInfo[], types: readonly string[]): number {
  mergeDims(partitions.length, types.length, "the numbers of row_partition_tensors and of row_partition_types");
  const levels = types[0] === FIRST_DIM_SIZE ? types.slice(1) : types;
  if (
    types[0] === "VALUE_ROWIDS" ||
    levels.length === 0 ||
    levels.some((type) => type !== "ROW_SPLITS" && type !== "VALUE_ROWIDS")
  ) {
    throw invalidArgument(
      "row_partition_types must be ROW_SPLITS or VALUE_ROWIDS, with FIRST_DIM_SIZE before a leading VALUE_ROWIDS, " +
        `but are [${types.join(", ")}].`,
    );
  }
  for (const [i, type] of types.entries()) {
    if (type === FIRST_DIM_SIZE) knownCount(partitions[i], type);
    else if (type === "ROW_SPLITS") rowCountOf(partitions[i]);
    else withRank(partitions[i].shape, 1, type);
  }
  return levels.length;
}

/** Every partition as row splits. */
function splitsOfPartitions(partitions: readonly HostTensor[], types: readonly string[], valueCount: number): Splits[] {
  const nested: Splits[] = [];
  let count = types[0] === FIRST_DIM_SIZE ? scalarOf(partitions[0]) : partitions[0].size - 1;
  for (const [i, type] of types.entries()) {
    if (type === FIRST_DIM_SIZE) continue;
    const splits =
      type === "ROW_SPLITS" ? checkedSplits(partitions[i], UNKNOWN) : splitsFromRowIds(numbersOf(partitions[i]), count);
    mergeDims(splits.length - 1, count, `the numbers of rows that partition ${i} has and that those before it need`);
    nested.push(splits);
    count = splits[count];
  }
  mergeDims(count, valueCount, "the numbers of values that the partitions need and that were given");
  return nested;
}

/** The requested shape, with -1 for each size that the data decides. A scalar lets the data decide them all. */
function wantedShape(shape: TensorInfo): PartialShape {
  const sizes = partialInts(shape);
  if (sizes?.some((size) => size !== null && (size < -1 || (shape.shape?.length === 0 && size !== -1)))) {
    throw invalidArgument(`shape must be -1, or a vector of sizes and -1s, but is [${sizes.join(", ")}].`);
  }
  if (!shape.shape?.length) return null;
  withRank(shape.shape, 1, "shape");
  return sizes?.map((size) => size ?? UNKNOWN) ?? null;
}

/** For each value, its position within the leading axes of `shape`, or -1 if it is cut off. */
function cellsOf(nested: readonly Splits[], shape: Shape): Int32Array {
  const rows = allocate("int32", nested[0].length - 1).map((_, row) => (row < shape[0] ? row : -1));
  return nested.reduce<Int32Array>((parents, splits, level) => {
    const width = shape[level + 1];
    return rowIdsOf(splits).map((row, i) =>
      parents[row] >= 0 && i - splits[row] < width ? parents[row] * width + i - splits[row] : -1,
    );
  }, rows);
}

export const RaggedTensorToTensor = defineOp("RaggedTensorToTensor", {
  inputs: {
    shape: "Tshape",
    values: "T",
    default_value: "T",
    row_partition_tensors: "num_row_partition_tensors * Tindex",
  },
  outputs: { result: "T" },
  attrs: {
    T: attr.type(),
    Tindex: attr.type(indexTypes),
    Tshape: attr.type(indexTypes),
    num_row_partition_tensors: attr.int(undefined, { minimum: 1 }),
    row_partition_types: attr.strings(),
  },
  shape({ shape, values, default_value, row_partition_tensors }, { row_partition_types }) {
    const raggedRank = checkPartitions(row_partition_tensors, row_partition_types);
    const inner = withRankAtLeast(values.shape, 1, "values")?.slice(1) ?? null;
    if (!shapesCompatible(broadcastShapes(default_value.shape, inner), inner)) {
      throw invalidArgument(
        `default_value ${formatShape(default_value.shape)} cannot be broadcast to ${formatShape(inner)}.`,
      );
    }
    return mergeShapes(
      wantedShape(shape),
      inner && [...unknownShape(raggedRank + 1), ...inner],
      "shape and the ragged tensor",
    );
  },
  kernel({ values, default_value, row_partition_tensors }, { row_partition_types }, { shapes }) {
    const nested = splitsOfPartitions(row_partition_tensors, row_partition_types, values.dims[0]);
    const [bounds, inner] = [boundingShape(nested), values.dims.slice(1)];
    const shape = shapes.map((size, axis) => (size === UNKNOWN ? bounds[axis] : size));
    const fill =
      default_value.size === 1 ? default_value : eagerly(() => BroadcastTo({ input: default_value, shape: inner }));
    const [result, width] = [filled(shape, fill), sizeOf(inner)];
    for (const [i, cell] of cellsOf(nested, shape).entries()) {
      if (cell >= 0) copyElements(values, i * width, result, cell * width, width);
    }
    return result;
  },
  gradient: {
    saves: ["row_partition_tensors"],
    // Converting the numbers 1 to n, padded with 0, shows which value each position came from.
    all(upstream, { values, default_value, row_partition_tensors }, { row_partition_types }) {
      const raggedRank = row_partition_types.filter((type) => type !== FIRST_DIM_SIZE).length;
      const count = add(GatherV2({ params: shapeOf(values), indices: 0, axis: 0 }), 1);
      const shape = Slice({ input: shapeOf(upstream), begin: [0], size: [raggedRank + 1] });
      const numbers = Range({ start: 1, limit: count, delta: 1 });
      const origins = RaggedTensorToTensor(
        { shape, values: numbers, default_value: 0, row_partition_tensors },
        { row_partition_types },
      );
      const totals = UnsortedSegmentSum({ data: upstream, segment_ids: origins, num_segments: count });
      return {
        values: GatherV2({ params: totals, indices: numbers, axis: 0 }),
        default_value: unbroadcast(GatherV2({ params: totals, indices: 0, axis: 0 }), default_value),
      };
    },
  },
});
