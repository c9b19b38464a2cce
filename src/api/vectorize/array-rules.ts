// Rules for the ops that move elements, and for reductions.

import { fromValues } from "../../core/create.ts";
import type { DType } from "../../core/dtypes.ts";
import { ConcatV2, Pack, Split, SplitV, Unpack } from "../../ops/array/joins.ts";
import { MirrorPad, MirrorPadGrad, Pad, PadV2 } from "../../ops/array/pads.ts";
import { ReverseV2, Roll, Tile, Transpose } from "../../ops/array/reorder.ts";
import { BroadcastTo, ExpandDims, Fill, Rank, Reshape, Shape, Size, Squeeze } from "../../ops/array/shapes.ts";
import { Slice, StridedSlice, StridedSliceGrad } from "../../ops/array/slices.ts";
import { reshape } from "../../ops/compose.ts";
import { GatherV2 } from "../../ops/indexing/gather.ts";
import { OneHot } from "../../ops/indexing/positions.ts";
import { Cast } from "../../ops/math/cast.ts";
import { RandomStandardNormal, RandomUniform, RandomUniformInt, TruncatedNormal } from "../../ops/random/stateful.ts";
import { ArgMax, ArgMin } from "../../ops/reduction/positions.ts";
import { All, Any, EuclideanNorm, Max, Mean, Min, Prod, Sum } from "../../ops/reduction/reduce.ts";
import { Cumprod, Cumsum, CumulativeLogsumexp } from "../../ops/reduction/scans.ts";
import { UnsortedSegmentSum } from "../../ops/segment/unsorted.ts";
import { ResourceGather } from "../../ops/state/slices.ts";
import {
  aligned,
  join,
  moveAxis,
  type Rule,
  type RuleTable,
  rowShapeOf,
  shifted,
  shiftedAttr,
  withCount,
} from "./rule.ts";

/** An op whose input `axes` names axes of its input `data`. */
const along = (data: string, axes: string): Rule => ({
  takes: [data],
  convert: (operands, { call }) => call({ [axes]: shifted(operands[axes].tensor) }),
});

const alongAttr = (data: string): Rule => ({
  takes: [data],
  convert: (_, { call, attrs }) => call({}, { axis: shiftedAttr(attrs.axis) }),
});

/** An op whose other inputs have an entry for each axis. `entries` has those for the new axis. */
const perAxis = (data: string, entries: Readonly<Record<string, number | number[]>>): Rule => ({
  takes: [data],
  convert: (operands, { call }) =>
    call(
      Object.fromEntries(
        Object.entries(entries).map(([name, entry]) => [name, join([entry] as number[], operands[name].tensor)]),
      ),
    ),
});

const SLICE_MASKS = ["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"];

/** Adds a whole first axis to a strided slice. */
const stridedSlice = (data: string): Rule => ({
  takes: [data],
  convert: ({ begin, end, strides, shape }, { call, attrs, count }) =>
    call(
      {
        begin: join([0], begin.tensor),
        end: join([0], end.tensor),
        strides: join([1], strides.tensor),
        ...(shape && { shape: withCount(count, shape.tensor) }),
      },
      Object.fromEntries(SLICE_MASKS.map((mask, i) => [mask, 2 * Number(attrs[mask]) + Number(i < 2)])),
    ),
});

const ofShape = (convert: Rule["convert"]): Rule => ({ takes: ["input"], isShared: true, convert });

const gather: Rule = {
  takes: ["params", "indices"],
  accepts: (_, { batch_dims }) => batch_dims === 0,
  convert({ params, indices, axis }, { call }, outputRank) {
    if (!indices.isStacked) return call({ indices: indices.tensor, axis: shifted(axis.tensor) });
    const known = axis.tensor.info().value;
    if (params.isStacked || !known) return call({ axis: shifted(axis.tensor) }, { batch_dims: 1 });
    const [gathered] = call({ params: params.tensor });
    return [moveAxis(gathered, outputRank + 1, (Number(known.item()) + params.rank) % params.rank, 0)];
  },
};

export const ARRAY_RULES: RuleTable = [
  [[Sum, Mean, Prod, Max, Min, All, Any, EuclideanNorm], along("input", "reduction_indices")],
  [[ArgMax, ArgMin], along("input", "dimension")],
  [[Cumsum, Cumprod, CumulativeLogsumexp], along("x", "axis")],
  [[ReverseV2], along("tensor", "axis")],
  [[Roll], along("input", "axis")],
  [[ExpandDims], along("input", "dim")],
  [[ConcatV2], along("values", "axis")],
  [[Split, SplitV], along("value", "split_dim")],
  [[Pack], alongAttr("values")],
  [[Unpack], alongAttr("value")],
  [[OneHot], alongAttr("indices")],
  [[Tile], perAxis("input", { multiples: 1 })],
  [[Slice], perAxis("input", { begin: 0, size: -1 })],
  [[Pad, PadV2, MirrorPad, MirrorPadGrad], perAxis("input", { paddings: [0, 0] })],
  [[StridedSlice], stridedSlice("input")],
  [[StridedSliceGrad], stridedSlice("dy")],
  [[GatherV2], gather],
  [[ResourceGather], { takes: ["indices"], accepts: (_, { batch_dims }) => batch_dims === 0 }],
  [[Transpose], { takes: ["x"], convert: ({ perm }, { call }) => call({ perm: join([0], shifted(perm.tensor)) }) }],
  [
    [Squeeze],
    {
      takes: ["input"],
      accepts: (_, { squeeze_dims }) => (squeeze_dims as number[]).length > 0,
      convert: (_, { call, attrs }) => call({}, { squeeze_dims: (attrs.squeeze_dims as number[]).map(shiftedAttr) }),
    },
  ],
  [
    [Reshape],
    {
      takes: ["tensor"],
      convert: ({ shape }, { call, count }) => call({ shape: withCount(count, reshape(shape.tensor, [-1])) }),
    },
  ],
  [
    [BroadcastTo, Fill],
    {
      takes: ["input", "value"],
      convert({ input, value, shape, dims }, { count }, outputRank) {
        const sizes = (shape ?? dims).tensor;
        return [BroadcastTo({ input: aligned(input ?? value, outputRank), shape: withCount(count, sizes) })];
      },
    },
  ],
  [
    [UnsortedSegmentSum],
    {
      takes: ["data"],
      convert({ data, segment_ids }, { call }) {
        const [sums] = call({ data: moveAxis(data.tensor, data.rank + 1, 0, segment_ids.rank) });
        return [moveAxis(sums, data.rank - segment_ids.rank + 2, 1, 0)];
      },
    },
  ],
  [
    [RandomUniform, RandomUniformInt, RandomStandardNormal, TruncatedNormal],
    { takes: [], convert: ({ shape }, { call, count }) => call({ shape: withCount(count, shape.tensor) }) },
  ],
  [
    [Shape],
    ofShape(({ input }, { attrs }) => [Cast({ x: rowShapeOf(input.tensor) }, { DstT: attrs.out_type as DType })]),
  ],
  [[Rank], ofShape(({ input }) => [fromValues(input.rank, "int32")])],
  [
    [Size],
    ofShape(({ input }, { attrs }) => {
      const sizes = Cast({ x: rowShapeOf(input.tensor) }, { DstT: attrs.out_type as DType });
      return [Prod({ input: sizes, reduction_indices: 0 })];
    }),
  ],
];
