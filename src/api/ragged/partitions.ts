// Conversions between row partitions. They use ops, so that they also work while tracing.

import { indicesUpTo } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Slice, StridedSlice } from "../../ops/array/slices.ts";
import { add, reshape } from "../../ops/compose.ts";
import { UpperBound } from "../../ops/indexing/positions.ts";
import { NotEqual } from "../../ops/math/comparison.ts";
import { Maximum, SelectV2 } from "../../ops/math/selection.ts";
import { RaggedRange } from "../../ops/ragged/range.ts";
import { Any, Max } from "../../ops/reduction/reduce.ts";
import { Cumsum } from "../../ops/reduction/scans.ts";
import { countUpTo, join, sizeAlong } from "../sparse/operands.ts";
import type { IndexLike, TensorLike } from "../types.ts";

export const rowStarts = (splits: Tensor): Tensor =>
  StridedSlice({ input: splits, begin: [0], end: [-1], strides: [1] });
export const rowLimits = (splits: Tensor): Tensor => Slice({ input: splits, begin: [1], size: [-1] });

export const splitsOfLengths = (lengths: Tensor): Tensor => Cumsum({ x: join([[0], lengths]), axis: 0 });

/** The largest of some counts, or 0 when there are none. */
export const largest = (counts: Tensor, axis = 0): Tensor =>
  Maximum({ x: Max({ input: counts, reduction_indices: axis }), y: 0 });

/** For each whole number below `limit`, how many of the rising `marks` are at most that number. */
export function countsUpTo(marks: Tensor, limit: Tensor): Tensor {
  const inputs = { sorted_inputs: reshape(marks, [1, -1]), values: reshape(countUpTo(limit), [1, -1]) };
  return reshape(UpperBound(inputs, { out_type: "int64" }), [-1]);
}

/** The whole numbers from each start up to its limit, joined. */
export const spans = (starts: IndexLike, limits: Tensor): Tensor =>
  RaggedRange({ starts, limits, deltas: 1 }).rt_dense_values;

/** The length of each row of a dense tensor, without the `padding` at its end. */
export function unpaddedLengths(dense: Tensor, padding: TensorLike): Tensor {
  const differs = NotEqual({ x: dense, y: padding });
  const isKept = Any({ input: differs, reduction_indices: indicesUpTo(dense.rank).slice(2) });
  return largest(SelectV2({ condition: isKept, t: add(countUpTo(sizeAlong(dense, 1)), 1), e: 0 }), 1);
}
