// Reductions of chosen rows by sorted segment ids, as embedding lookups use them. Each kind comes as four ops: one
// that is told the number of segments, one that takes it from the last id, and a dense and a sparse gradient.

import { checked, checkedIndices, gather, scatter } from "../../compiler/builders.ts";
import { type Value, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { type DType, floatTypes, indexTypes, realTypes } from "../../core/dtypes.ts";
import { blank, fromNumbers, scalarOf } from "../../core/elements.ts";
import {
  mergeShapes,
  type PartialShape,
  type Shape,
  sizeOf,
  UNKNOWN,
  withRank,
  withRankAtLeast,
} from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import type { Gradient } from "../definition.ts";
import { IndexedSlices } from "../indexed-slices.ts";
import { rowCountOf } from "../indexing/sizes.ts";
import { indicesWithin } from "../indexing/slices.ts";
import { Unique } from "../indexing/unique.ts";
import { segmentCount, sortedSegmentCount, unsortedIdError } from "./counts.ts";

type Kind = "Sum" | "Mean" | "SqrtN";
type Selection<T> = Readonly<Record<"indices" | "segment_ids", T>>;

/** `count` rows, each like a row of the input `name`. */
function rowsLike(
  { shape }: TensorInfo,
  name: string,
  count: number,
  { indices, segment_ids }: Selection<TensorInfo>,
): PartialShape {
  mergeShapes(
    withRank(indices.shape, 1, "indices"),
    withRank(segment_ids.shape, 1, "segment_ids"),
    "indices and segment_ids",
  );
  return withRankAtLeast(shape, 1, name)?.with(0, count) ?? null;
}

/** Divides each segment's row by its size, or by the root of that. */
function scaled(kind: Kind, rows: Value, ids: Value): Value {
  if (kind === "Sum") return rows;
  const counts = scatter("add", zeros("int32", [rows.shape[0]]), ids, ids.like(1).broadcastTo(ids.shape));
  const sizes = counts
    .max(1)
    .cast(rows.dtype)
    .reshape(rows.shape.map((size, axis) => (axis === 0 ? size : 1)));
  return rows.div(kind === "Mean" ? sizes : sizes.sqrt());
}

/** The ids as int32. The run fails unless they are sorted and in `[0, count)`. */
function checkedSortedIds(segmentIds: Value, count: number): Value {
  const ids = checkedIndices(segmentIds, count, "segment_ids");
  if (ids.size < 2) return ids;
  const [earlier, later] = [0, 1].map((start) => ids.sliceAxis(0, start, ids.size - 1));
  return checked(ids, later.lt(earlier), later, (badIndices, position) =>
    unsortedIdError(badIndices.elementAt(position), position + 1),
  );
}

/** An empty result is never computed, so its indices are checked here and not in the lowering. */
function emptyResult(
  dtype: DType,
  shape: Shape,
  { indices, segment_ids }: Selection<HostTensor>,
  rows: number,
  segments: number,
): HostTensor {
  indicesWithin(indices, 0, rows, "indices");
  indicesWithin(segment_ids, 0, segments, "segment_ids");
  return blank(dtype, shape);
}

function defineFamily(kind: Kind, allowed: readonly DType[]) {
  const [T, index] = [attr.type(allowed), attr.type(indexTypes, "int32")];

  const gradientOp = defineOp(`SparseSegment${kind}Grad`, {
    inputs: { grad: "T", indices: "Tidx", segment_ids: "Tsegmentids", output_dim0: "int32" },
    outputs: { output: "T" },
    attrs: { T: attr.type(floatTypes), Tidx: index, Tsegmentids: index },
    shape: (inputs) => rowsLike(inputs.grad, "grad", segmentCount(inputs.output_dim0, "output_dim0"), inputs),
    constantInputs: ["output_dim0"],
    lower({ grad, indices, segment_ids }, _, { shapes }) {
      if (sizeOf(shapes) === 0) return undefined;
      const ids = checkedIndices(segment_ids, grad.shape[0], "segment_ids");
      const rows = checkedIndices(indices, shapes[0], "indices");
      return scatter("add", zeros(grad.dtype, shapes), rows, gather(scaled(kind, grad, ids), ids));
    },
    kernel: (inputs, _, { dtypes, shapes }) => emptyResult(dtypes, shapes, inputs, shapes[0], inputs.grad.dims[0]),
  });

  // As the gradient, with only the rows that were chosen.
  defineOp(`SparseSegment${kind}GradV2`, {
    inputs: { grad: "T", indices: "Tidx", segment_ids: "Tsegmentids", dense_output_dim0: "int32" },
    outputs: { output: "T", sorted_unique_indices: "Tidx" },
    attrs: { T: attr.type(floatTypes), Tidx: index, Tsegmentids: index },
    shape(inputs) {
      segmentCount(inputs.dense_output_dim0, "dense_output_dim0");
      return { output: rowsLike(inputs.grad, "grad", UNKNOWN, inputs), sorted_unique_indices: [UNKNOWN] };
    },
    kernel({ grad, indices, segment_ids, dense_output_dim0 }, { Tidx }) {
      const rows = indicesWithin(indices, 0, scalarOf(dense_output_dim0), "indices");
      const used = Int32Array.from(new Set(rows)).sort();
      const places = new Map(Array.from(used, (row, place) => [row, place]));
      const compact = fromNumbers(
        "int32",
        indices.dims,
        Int32Array.from(rows, (row) => places.get(row) as number),
      );
      const operands = { grad, indices: compact, segment_ids, output_dim0: used.length };
      return {
        output: inContext(EAGER, () => gradientOp(operands).host()),
        sorted_unique_indices: fromNumbers(Tidx, [used.length], used),
      };
    },
  });

  function dataGradient(
    grad: Tensor,
    { data, indices, segment_ids }: Selection<Tensor> & { readonly data: Tensor },
    { sparse_gradient }: { readonly sparse_gradient: boolean },
  ): Gradient {
    if (!sparse_gradient) return gradientOp({ grad, indices, segment_ids, output_dim0: rowCountOf(data) });
    const { y: used, idx } = Unique({ x: indices });
    const values = gradientOp({ grad, indices: idx, segment_ids, output_dim0: rowCountOf(used) });
    return new IndexedSlices(values, used, shapeOf(data));
  }

  const counted = defineOp(`SparseSegment${kind}WithNumSegments`, {
    inputs: { data: "T", indices: "Tidx", segment_ids: "Tsegmentids", num_segments: "Tnumsegments" },
    outputs: { output: "T" },
    attrs: { T, Tidx: index, Tnumsegments: index, Tsegmentids: index, sparse_gradient: attr.bool(false) },
    shape: (inputs) => rowsLike(inputs.data, "data", segmentCount(inputs.num_segments, "num_segments"), inputs),
    constantInputs: ["num_segments"],
    lower({ data, indices, segment_ids }, _, { shapes }) {
      if (sizeOf(shapes) === 0) return undefined;
      const ids = checkedSortedIds(segment_ids, shapes[0]);
      const rows = gather(data, checkedIndices(indices, data.shape[0], "indices"));
      return scaled(kind, scatter("add", zeros(data.dtype, shapes), ids, rows), ids);
    },
    kernel: (inputs, _, { dtypes, shapes }) => emptyResult(dtypes, shapes, inputs, inputs.data.dims[0], shapes[0]),
    gradient: { saves: ["indices", "segment_ids"], data: dataGradient },
  });

  const plain = defineOp(`SparseSegment${kind}`, {
    inputs: { data: "T", indices: "Tidx", segment_ids: "Tsegmentids" },
    outputs: { output: "T" },
    attrs: { T, Tidx: index, Tsegmentids: index, sparse_gradient: attr.bool(false) },
    shape: (inputs) => rowsLike(inputs.data, "data", sortedSegmentCount(inputs.segment_ids), inputs),
    kernel: (inputs, _, { shapes }) => inContext(EAGER, () => counted({ ...inputs, num_segments: shapes[0] }).host()),
    gradient: { saves: ["indices", "segment_ids"], data: dataGradient },
  });

  return [plain, counted, gradientOp] as const;
}

export const [SparseSegmentSum, SparseSegmentSumWithNumSegments, SparseSegmentSumGrad] = defineFamily("Sum", realTypes);
export const [SparseSegmentMean, SparseSegmentMeanWithNumSegments, SparseSegmentMeanGrad] = defineFamily(
  "Mean",
  floatTypes,
);
export const [SparseSegmentSqrtN, SparseSegmentSqrtNWithNumSegments, SparseSegmentSqrtNGrad] = defineFamily(
  "SqrtN",
  floatTypes,
);
