// Ops that are others, with their axes rearranged.

import { attr } from "../../core/attrs.ts";
import { floatTypes } from "../../core/dtypes.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { indicesUpTo, mergeDims, normalizeAxis, UNKNOWN, withRank } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../array/joins.ts";
import { Pad } from "../array/pads.ts";
import { Transpose } from "../array/reorder.ts";
import { Slice } from "../array/slices.ts";
import { neg, reshape, shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import type { AttrValues } from "../definition.ts";
import { Conv2D, Conv3D } from "./convolution.ts";
import { TopKV2 } from "./top-k.ts";

const topAttrs = {
  k: attr.int(undefined, { minimum: 0 }),
  reduction_dimension: attr.int(-1),
  recall_target: attr.float(0.95),
  is_max_k: attr.bool(true),
  reduction_input_size_override: attr.int(-1),
  aggregate_to_topk: attr.bool(true),
  T: attr.type(["float16", "bfloat16", "float32"]),
};

function exactTop({ input }: { input: Tensor }, { k, reduction_dimension, is_max_k }: AttrValues<typeof topAttrs>) {
  const swap = (x: Tensor): Tensor => {
    if (reduction_dimension === -1) return x;
    const [axis, last] = [normalizeAxis(reduction_dimension, input.rank), input.rank - 1];
    return Transpose({ x, perm: indicesUpTo(input.rank).map((i) => (i === axis ? last : i === last ? axis : i)) });
  };
  const signed = (x: Tensor): Tensor => (is_max_k ? x : neg(x));
  const { values, indices } = TopKV2({ input: signed(swap(input)), k });
  return { values: swap(signed(values)), indices: swap(indices) };
}

/** The result is exact, which meets any `recall_target`. */
export const ApproxTopK = defineOp("ApproxTopK", {
  inputs: { input: "T" },
  outputs: { values: "T", indices: "int32" },
  attrs: topAttrs,
  shape({ input }, { k, reduction_dimension, recall_target, aggregate_to_topk }) {
    if (!aggregate_to_topk) throw unimplemented("aggregate_to_topk must be true.");
    if (!(recall_target > 0 && recall_target <= 1))
      throw invalidArgument(`recall_target must be in (0, 1], but is ${recall_target}.`);
    const shape = input.shape?.map((size, axis, { length }) =>
      axis === normalizeAxis(reduction_dimension, length) ? k : size,
    );
    return { values: shape ?? null, indices: shape ?? null };
  },
  expand: exactTop,
  whenWatched: exactTop,
});

const convAttrs = {
  T: attr.type([...floatTypes, "int32"]),
  strides: attr.ints(),
  padding: attr.oneOf(["SAME", "VALID", "EXPLICIT"]),
  explicit_paddings: attr.ints([]),
  data_format: attr.oneOf(["CHANNELS_FIRST", "CHANNELS_LAST"], "CHANNELS_LAST"),
  dilations: attr.ints([]),
  batch_dims: attr.int(1),
  groups: attr.int(1),
};

/** The stride, dilation and margins of each spatial axis. The lists have entries for one batch axis and the channels. */
function spatialAxes({ strides, dilations, padding, explicit_paddings, data_format }: AttrValues<typeof convAttrs>) {
  const [rank, first] = [strides.length, data_format === "CHANNELS_FIRST" ? 2 : 1];
  if (rank < 4 || rank > 5) throw invalidArgument(`strides must have 4 or 5 entries, but has ${rank}.`);
  mergeDims(dilations.length || rank, rank, "the lengths of dilations and strides");
  mergeDims(
    explicit_paddings.length,
    padding === "EXPLICIT" ? 2 * rank : 0,
    "the length of explicit_paddings and that wanted",
  );
  return indicesUpTo(rank - 2).map((i) => ({
    stride: strides[first + i],
    dilation: dilations[first + i] ?? 1,
    margins: [0, 1].map((side) => explicit_paddings[2 * (first + i) + side] ?? 0),
  }));
}

function convolve({ input, filter }: Record<"input" | "filter", Tensor>, attrs: AttrValues<typeof convAttrs>): Tensor {
  const [axes, isFirst] = [spatialAxes(attrs), attrs.data_format === "CHANNELS_FIRST"];
  const sizes = (x: Tensor, begin: number, size = -1): Tensor =>
    Slice({ input: shapeOf(x), begin: [begin], size: [size] });
  let x = reshape(input, ConcatV2({ values: [[-1], sizes(input, attrs.batch_dims)], axis: 0 }));
  if (isFirst) x = Transpose({ x, perm: [0, ...axes.map((_, i) => i + 2), 1] });
  if (attrs.padding === "EXPLICIT")
    x = Pad({ input: x, paddings: [[0, 0], ...axes.map(({ margins }) => margins), [0, 0]] });
  const listOf = (key: "stride" | "dilation"): number[] => [1, ...axes.map((axis) => axis[key]), 1];
  const window = {
    strides: listOf("stride"),
    dilations: listOf("dilation"),
    padding: attrs.padding === "SAME" ? "SAME" : "VALID",
  } as const;
  x = (axes.length === 2 ? Conv2D : Conv3D)({ input: x, filter }, window);
  if (isFirst) x = Transpose({ x, perm: [0, axes.length + 1, ...axes.map((_, i) => i + 1)] });
  return reshape(x, ConcatV2({ values: [sizes(input, 0, attrs.batch_dims), sizes(x, 1)], axis: 0 }));
}

export const Conv = defineOp("Conv", {
  inputs: { input: "T", filter: "T" },
  outputs: { output: "T" },
  attrs: convAttrs,
  shape({ input, filter }, attrs) {
    const [axes, { batch_dims, groups }, isFirst] = [spatialAxes(attrs), attrs, attrs.data_format === "CHANNELS_FIRST"];
    if (batch_dims < 0 || groups < 1) throw invalidArgument("batch_dims must be 0 or more, and groups 1 or more.");
    const [taps, sizes] = [
      withRank(filter.shape, axes.length + 2, "filter"),
      withRank(input.shape, batch_dims + axes.length + 1, "input"),
    ];
    const [depth, filters] = taps.slice(-2);
    if (depth !== UNKNOWN)
      mergeDims(
        sizes[isFirst ? batch_dims : sizes.length - 1],
        depth * groups,
        "the channels of input and of all the groups",
      );
    const spatial = axes.map(({ stride, dilation, margins }, i) => {
      const size = sizes[batch_dims + Number(isFirst) + i];
      if (size === UNKNOWN || taps[i] === UNKNOWN) return UNKNOWN;
      const lost = attrs.padding === "SAME" ? 0 : (taps[i] - 1) * dilation - margins[0] - margins[1];
      return Math.max(Math.ceil((size - lost) / stride), 0);
    });
    return [...sizes.slice(0, batch_dims), ...(isFirst ? [filters, ...spatial] : [...spatial, filters])];
  },
  expand: convolve,
  whenWatched: convolve,
});
