// Operators that move, pick or make values without arithmetic.

import { fromValues } from "../../../core/create.ts";
import { blank } from "../../../core/elements.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { BatchToSpaceND, DepthToSpace, SpaceToBatchND, SpaceToDepth } from "../../../ops/array/blocks.ts";
import { Bitcast } from "../../../ops/array/identities.ts";
import { ConcatV2, Pack, Split, SplitV, Unpack } from "../../../ops/array/joins.ts";
import { MirrorPad, PadV2 } from "../../../ops/array/pads.ts";
import { ReverseV2, Tile, Transpose } from "../../../ops/array/reorder.ts";
import {
  BroadcastArgs,
  BroadcastTo,
  ExpandDims,
  Fill,
  Rank,
  Shape,
  Squeeze,
  ZerosLike,
} from "../../../ops/array/shapes.ts";
import { Slice, StridedSlice } from "../../../ops/array/slices.ts";
import { XlaDynamicUpdateSlice } from "../../../ops/array/updates.ts";
import { add, mul, reshape, sub } from "../../../ops/compose.ts";
import { MatrixDiag, MatrixSetDiag } from "../../../ops/indexing/diagonals.ts";
import { GatherNd, GatherV2, ReverseSequence } from "../../../ops/indexing/gather.ts";
import { OneHot, Where } from "../../../ops/indexing/positions.ts";
import { ScatterNd } from "../../../ops/indexing/scatter.ts";
import { Unique } from "../../../ops/indexing/unique.ts";
import { FloorMod } from "../../../ops/math/division.ts";
import { Select, SelectV2 } from "../../../ops/math/selection.ts";
import { Range } from "../../../ops/math/sequences.ts";
import { SparseToDense } from "../../../ops/sparse/dense.ts";
import { cast, fromSteps, isQuantized, roundAway, scaleOf, zeroPointOf } from "../quantization.ts";
import { activate, type OperatorSite, type OperatorTable, onStored, sizesOf } from "../site.ts";

/** Some files store an axis or a count as a vector of one. */
const scalar = (x: Tensor): Tensor => reshape(x, []);

/** What stands for zero in the output. */
function zeroOf({ output }: OperatorSite): Tensor {
  return isQuantized(output) ? fromValues(zeroPointOf(output), output.dtype) : blank(output.dtype, []);
}

/** An input of a concatenation, in the output's scale. */
function inOutputScale(site: OperatorSite, index: number): Tensor {
  const [x, info, { output }] = [site.input(index), site.info(index), site];
  if (!isQuantized(info) || !isQuantized(output)) return x;
  if (scaleOf(info) === scaleOf(output) && zeroPointOf(info) === zeroPointOf(output)) return x;
  const factor = Math.fround(scaleOf(info) * Math.fround(1 / scaleOf(output)));
  return fromSteps(roundAway(add(mul(cast(x, "float32"), factor), -zeroPointOf(info) * factor)), output);
}

function pad(site: OperatorSite): Tensor {
  const constant_values = site.has(2) ? scalar(site.input(2)) : zeroOf(site);
  return PadV2({ input: site.input(0), paddings: site.input(1), constant_values });
}

/** Puts `gaps[axis]` copies of `filler` between neighbours along each axis. */
export function spread(x: Tensor, gaps: readonly Tensor[], filler: Tensor): Tensor {
  return gaps.reduce((input, gap, axis) => {
    const sizes = gaps.map((_, other) => sizesOf(input, other));
    const withSize = (size: Tensor): Tensor => Pack({ values: sizes.with(axis, size) });
    const after = Array.from({ length: gaps.length + 1 }, (_, other) => [0, Number(other === axis + 1)]);
    const padded = PadV2({
      input: ExpandDims({ input, dim: axis + 1 }),
      paddings: mul(gap, after),
      constant_values: filler,
    });
    const length = mul(sizes[axis], add(gap, 1));
    return Slice({
      input: reshape(padded, withSize(length)),
      begin: gaps.map(() => 0),
      size: withSize(sub(length, gap)),
    });
  }, x);
}

export const ARRAY_OPERATORS: OperatorTable = {
  BATCH_TO_SPACE_ND: onStored(BatchToSpaceND),
  BITCAST: onStored(Bitcast, ({ output }) => ({ type: output.dtype })),
  BROADCAST_ARGS: onStored(BroadcastArgs),
  BROADCAST_TO: onStored(BroadcastTo),
  CAST: (site) => cast(site.input(0), site.output.dtype),
  CONCATENATION(site) {
    const { axis, activation } = site.options("Concatenation");
    const values = site.inputs.map((_, index) => inOutputScale(site, index));
    const joined = values.length === 1 ? values[0] : ConcatV2({ values, axis });
    return isQuantized(site.output) ? joined : activate(joined, activation);
  },
  // Sparse constants are made dense as they are read.
  DENSIFY: (site) => site.input(0),
  DEPTH_TO_SPACE: onStored(DepthToSpace, "DepthToSpace"),
  DILATE: (site) =>
    spread(site.input(0), Unpack({ value: sub(site.input(1), 1) }, { num: site.rank(0) }), scalar(site.input(2))),
  DYNAMIC_UPDATE_SLICE: onStored(XlaDynamicUpdateSlice),
  EXPAND_DIMS: (site) => ExpandDims({ input: site.input(0), dim: scalar(site.input(1)) }),
  FILL: onStored(Fill),
  GATHER(site) {
    const { axis, batch_dims } = site.options("Gather");
    return GatherV2({ params: site.input(0), indices: site.input(1), axis }, { batch_dims });
  },
  GATHER_ND: (site) =>
    GatherNd({
      params: site.input(0),
      indices: cast(site.input(1), site.info(1).dtype === "int64" ? "int64" : "int32"),
    }),
  MATRIX_DIAG: onStored(MatrixDiag),
  MATRIX_SET_DIAG: onStored(MatrixSetDiag),
  MIRROR_PAD: onStored(MirrorPad, "MirrorPad"),
  ONE_HOT({ inputs: [indices, ...rest], operator }) {
    const [depth, on_value, off_value] = rest.map(scalar);
    return OneHot({ indices, depth, on_value, off_value }, operator.options("OneHot"));
  },
  PACK: (site) => Pack({ values: site.inputs }, { axis: site.options("Pack").axis }),
  PAD: pad,
  PADV2: pad,
  RANGE: (site) => Range({ start: scalar(site.input(0)), limit: scalar(site.input(1)), delta: scalar(site.input(2)) }),
  RANK: onStored(Rank),
  RESHAPE(site) {
    if (site.has(1) && site.rank(1) === 1) return reshape(site.input(0), site.input(1));
    const { newShape } = site.options("Reshape");
    // The oldest converter wrote a scalar's shape as [0].
    return reshape(site.input(0), fromValues(newShape.length === 1 && newShape[0] === 0 ? [] : newShape, "int32"));
  },
  REVERSE_SEQUENCE: onStored(ReverseSequence, "ReverseSequence"),
  REVERSE_V2: onStored(ReverseV2),
  SCATTER_ND: onStored(ScatterNd),
  SELECT: onStored(Select),
  SELECT_V2: onStored(SelectV2),
  SHAPE: onStored(Shape, ({ output }) => ({ out_type: output.dtype })),
  SLICE: onStored(Slice),
  SPACE_TO_BATCH_ND(site) {
    const [input, block_shape, paddings] = site.inputs;
    if (zeroPointOf(site.output) === 0) return SpaceToBatchND({ input, block_shape, paddings });
    // The op would pad with 0, and not with the zero point.
    const around = PadV2({
      input: paddings,
      paddings: [
        [1, site.rank(0) - 1 - site.info(1).shape[0]],
        [0, 0],
      ],
      constant_values: 0,
    });
    const padded = PadV2({ input, paddings: around, constant_values: zeroOf(site) });
    return SpaceToBatchND({ input: padded, block_shape, paddings: ZerosLike({ x: paddings }) });
  },
  SPACE_TO_DEPTH: onStored(SpaceToDepth, "SpaceToDepth"),
  SPARSE_TO_DENSE: onStored(SparseToDense, () => ({ validate_indices: false })),
  SPLIT: (site) =>
    Split({ split_dim: scalar(site.input(0)), value: site.input(1) }, { num_split: site.operator.outputs.length }),
  SPLIT_V: (site) =>
    SplitV(
      { value: site.input(0), size_splits: site.input(1), split_dim: scalar(site.input(2)) },
      { num_split: site.operator.outputs.length },
    ),
  SQUEEZE: onStored(Squeeze, "Squeeze"),
  STRIDED_SLICE(site) {
    const { offset, ...masks } = site.options("StridedSlice");
    const [input, begin, end, strides] = site.inputs;
    return StridedSlice({ input, begin, end: offset ? add(begin, end) : end, strides }, masks);
  },
  TILE: onStored(Tile),
  TRANSPOSE: (site) =>
    Transpose({ x: site.input(0), perm: FloorMod({ x: site.input(1), y: Math.max(1, site.rank(0)) }) }),
  UNIQUE: onStored(Unique, ({ operator }) => ({ out_idx: operator.outputs[1]?.dtype })),
  UNPACK: (site) =>
    Unpack({ value: site.input(0) }, { num: site.operator.outputs.length, axis: site.options("Unpack").axis }),
  WHERE: onStored(Where),
  ZEROS_LIKE: onStored(ZerosLike),
};
