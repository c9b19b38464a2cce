// Kernels that move, pick and count elements.

import * as tfjs from "@tensorflow/tfjs-core";
import { fromValues } from "../../core/create.ts";
import { blank } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { BatchToSpaceND, DepthToSpace, SpaceToBatchND } from "../../ops/array/blocks.ts";
import { ConcatV2, Pack, SplitV, Unpack } from "../../ops/array/joins.ts";
import { MirrorPad, PadV2 } from "../../ops/array/pads.ts";
import { ReverseV2, Tile, Transpose } from "../../ops/array/reorder.ts";
import { BroadcastTo } from "../../ops/array/shapes.ts";
import { Slice, StridedSlice } from "../../ops/array/slices.ts";
import { onesLike, reshape, zerosLike } from "../../ops/compose.ts";
import { Diag } from "../../ops/indexing/diagonals.ts";
import { GatherNd, GatherV2 } from "../../ops/indexing/gather.ts";
import { LowerBound, OneHot, UpperBound } from "../../ops/indexing/positions.ts";
import { ScatterNd, TensorScatterUpdate } from "../../ops/indexing/scatter.ts";
import { Less } from "../../ops/math/comparison.ts";
import { SelectV2 } from "../../ops/math/selection.ts";
import { TopKV2 } from "../../ops/nn/top-k.ts";
import { UnsortedSegmentSum } from "../../ops/segment/unsorted.ts";
import { cast, type KernelInputs, type Kernels, numeric, upcast } from "./kernel.ts";

const axesOf = (axis: number | number[], x: Tensor): number[] => tfjs.util.parseAxisParam(axis, [...x.dims]);
const infoOf = ({ dims, dtype }: Tensor) => ({ shape: [...dims], dtype }) as tfjs.TensorInfo;

function searchSorted({ sortedSequence, values }: KernelInputs, side: "left" | "right"): Tensor {
  const [sorted_inputs, sought] = upcast(sortedSequence, values);
  return (side === "left" ? LowerBound : UpperBound)({ sorted_inputs, values: sought });
}

export const arrayKernels: Kernels = {
  BatchToSpaceND: ({ x }, { blockShape, crops }: tfjs.BatchToSpaceNDAttrs) =>
    BatchToSpaceND({ input: x, block_shape: blockShape, crops }),
  BroadcastTo: ({ x }, { shape }: tfjs.BroadCastToAttrs) => BroadcastTo({ input: x, shape }),
  Concat(inputs, { axis }: tfjs.ConcatAttrs) {
    const all = Object.values(inputs);
    const [along] = axesOf(axis, all[0]);
    tfjs.backend_util.assertParamsConsistent(
      all.map((x) => [...x.dims]),
      along,
    );
    // A program may start from `tf.tensor([])`, whose float32 must not spread.
    const filled = all.filter(({ size }) => size > 0);
    if (filled.length === 1) return filled[0];
    return ConcatV2({ values: upcast(...(filled.length > 0 ? filled : all)), axis: along });
  },
  DepthToSpace: ({ x }, { blockSize, dataFormat }: tfjs.DepthToSpaceAttrs) =>
    DepthToSpace({ input: x }, { block_size: blockSize, data_format: dataFormat }),
  Diag: ({ x }) => cast(reshape(Diag({ diagonal: reshape(numeric(x), [-1]) }), [...x.dims, ...x.dims]), x.dtype),
  GatherNd: ({ params, indices }) => GatherNd({ params, indices }),
  GatherV2({ x, indices }, { axis, batchDims = 0 }: tfjs.GatherV2Attrs) {
    const [along] = axesOf(axis, x);
    // It checks the batch axes, in the words that programs expect.
    tfjs.backend_util.segment_util.collectGatherOpShapeInfo(infoOf(x), infoOf(indices), along, batchDims);
    return GatherV2({ params: x, indices, axis: along }, { batch_dims: batchDims });
  },
  LowerBound: (inputs) => searchSorted(inputs, "left"),
  MirrorPad: ({ x }, { paddings, mode }: tfjs.MirrorPadAttrs) =>
    MirrorPad({ input: x, paddings }, { mode: mode === "reflect" ? "REFLECT" : "SYMMETRIC" }),
  OneHot: ({ indices }, { depth, onValue, offValue, dtype }: tfjs.OneHotAttrs) =>
    cast(OneHot({ indices, depth, on_value: onValue, off_value: offValue }, { T: "float32" }), dtype),
  OnesLike({ x }) {
    if (x.dtype === "string") throw invalidArgument("onesLike is not supported for string tensors");
    return onesLike(x);
  },
  Pack: (inputs, { axis }: tfjs.PackAttrs) => Pack({ values: Object.values(inputs) }, { axis }),
  PadV2: ({ x }, { paddings, constantValue }: tfjs.PadV2Attrs) =>
    PadV2({ input: x, paddings, constant_values: cast(fromValues(constantValue, "float64"), x.dtype) }),
  Reverse: ({ x }, { dims }: tfjs.ReverseAttrs) =>
    x.rank === 0 ? x : ReverseV2({ tensor: x, axis: [...new Set(axesOf(dims, x))] }),
  ScatterNd: ({ indices, updates }, { shape }: tfjs.ScatterNdAttrs) =>
    cast(ScatterNd({ ...scattered(indices, numeric(updates), shape), shape }), updates.dtype),
  SearchSorted: (inputs, { side }: tfjs.SearchSortedAttrs) => searchSorted(inputs, side),
  Slice({ x }, attrs: tfjs.SliceAttrs) {
    const [begin, size] = tfjs.slice_util.parseSliceParams(infoOf(x), attrs.begin, attrs.size);
    tfjs.slice_util.assertParamsValid(infoOf(x), begin, size);
    // Programs pass computed fractions, which TF.js's wasm and native back ends truncate.
    return Slice({ input: x, begin: Int32Array.from(begin), size: Int32Array.from(size) });
  },
  SpaceToBatchND: ({ x }, { blockShape, paddings }: tfjs.SpaceToBatchNDAttrs) =>
    SpaceToBatchND({ input: x, block_shape: blockShape, paddings }),
  SplitV({ x }, { numOrSizeSplits, axis }: tfjs.SplitVAttrs) {
    const [along] = axesOf(axis, x);
    const sizes = tfjs.backend_util.prepareSplitSize(infoOf(x), numOrSizeSplits, along);
    return SplitV({ value: x, size_splits: sizes, split_dim: along }, { num_split: sizes.length });
  },
  StridedSlice({ x }, attrs: tfjs.StridedSliceAttrs) {
    const { beginMask, endMask, ellipsisMask, newAxisMask, shrinkAxisMask } = attrs;
    const masks = [beginMask, endMask, ellipsisMask, newAxisMask, shrinkAxisMask] as const;
    const given = attrs.strides ?? attrs.begin.map(() => 1);
    const { begin, end, strides, finalShape } = tfjs.slice_util.sliceInfo(
      [...x.dims],
      attrs.begin,
      attrs.end,
      given,
      ...masks,
    );
    if (finalShape.includes(0)) return blank(x.dtype, finalShape);
    // An end of -1 here lies before the first element, and not at the last.
    const end_mask = end.reduce((mask, at, axis) => (at < 0 ? mask | (1 << axis) : mask), 0);
    const [from, to, step] = [begin, end, strides].map((list) => Int32Array.from(list));
    return reshape(StridedSlice({ input: x, begin: from, end: to, strides: step }, { end_mask }), finalShape);
  },
  TensorScatterUpdate: ({ tensor, indices, updates }) =>
    TensorScatterUpdate({ tensor, ...scattered(indices, updates, tensor.dims) }),
  Tile: ({ x }, { reps }: tfjs.TileAttrs) => Tile({ input: x, multiples: Int32Array.from(reps) }),
  TopK({ x }, { k, sorted }: tfjs.TopKAttrs) {
    const { values, indices } = TopKV2({ input: numeric(x), k }, { sorted });
    return [cast(values, x.dtype), indices];
  },
  Transpose: ({ x }, { perm }: tfjs.TransposeAttrs) => Transpose({ x, perm }),
  Unpack: ({ value }, { axis }: tfjs.UnpackAttrs) => Unpack({ value }, { axis, num: value.dims.at(axis) }),
  // TF.js ignores the ids that are too large, as TensorFlow does negative ones.
  UnsortedSegmentSum: ({ x, segmentIds }, { numSegments }: tfjs.UnsortedSegmentSumAttrs) =>
    UnsortedSegmentSum({
      data: numeric(x),
      segment_ids: SelectV2({ condition: Less({ x: segmentIds, y: numSegments }), t: segmentIds, e: -1 }),
      num_segments: numSegments,
    }),
  UpperBound: (inputs) => searchSorted(inputs, "right"),
  ZerosLike({ x }) {
    if (x.dtype === "string") throw invalidArgument("zerosLike is not supported for string tensors");
    return zerosLike(x);
  },
};

/** The operands of a scatter with one row for each update. TF.js also takes a plain vector of indices. */
function scattered(indices: Tensor, updates: Tensor, shape: readonly number[]): Record<"indices" | "updates", Tensor> {
  const depth = indices.rank > 1 ? indices.dims[indices.rank - 1] : 1;
  const count = indices.size / depth;
  return { indices: reshape(indices, [count, depth]), updates: reshape(updates, [count, ...shape.slice(depth)]) };
}
