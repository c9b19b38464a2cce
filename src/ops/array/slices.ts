// Ops that read a box of a tensor, and those that write one back.

import { type SizedInfo, sizedInfoOf, sizesIn } from "../../compiler/sized-info.ts";
import { scalar, select, sliceOf } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { blank, fromNumbers } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  type Dims,
  dimsCompatible,
  formatShape,
  isFullyKnown,
  mergeShapes,
  type PartialDims,
  type PartialShape,
  type Shape,
  UNKNOWN,
} from "../../core/shape.ts";
import { lessThan, minus, pin, plus } from "../../core/size.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { reshapeLike, shapeOf, sub, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { knownInts, knownSizes, shapeFrom } from "../inference.ts";
import { Cast } from "../math/cast.ts";
import { partsOf, perAxis, viewedParts } from "./inference.ts";
import { Pack } from "./joins.ts";
import { Pad } from "./pads.ts";
import { type Masks, maskAttrs, masksOf, planSlice, type SliceBounds, type SlicePlan, spreadSlice } from "./strided.ts";

function slicedShape({ input, begin, size }: Record<"input" | "begin" | "size", SizedInfo>): PartialDims {
  const starts = perAxis(input.shape, begin, "begin");
  const sizes = perAxis(starts?.shape ?? null, size, "size");
  if (!sizes) return null;
  return sizes.shape.map((length, axis) => {
    const [start, given] = [starts?.entries[axis] ?? null, sizes.entries[axis]];
    const wanted = given !== null && lessThan(given, 0) ? pin(given) : given;
    const end = plus(start ?? 0, wanted === -1 ? 0 : (wanted ?? 0));
    if (lessThan(start ?? 0, 0) || lessThan(wanted ?? 0, -1) || (length !== UNKNOWN && lessThan(length, end))) {
      throw invalidArgument(
        `begin ${start ?? "?"} and size ${wanted ?? "?"} do not fit axis ${axis}, whose size is ${length}.`,
      );
    }
    if (wanted !== -1) return wanted ?? UNKNOWN;
    return start === null || length === UNKNOWN ? UNKNOWN : minus(length, start);
  });
}

/** Pads the gradient of a slice with zeros, to the shape of the original tensor. */
function padLike(upstream: Tensor, input: Tensor, begin: Tensor): Tensor {
  const starts = knownInts(begin.info());
  if (starts && isFullyKnown(input.partialShape) && isFullyKnown(upstream.partialShape)) {
    const margins = starts.flatMap((start, axis) => [start, input.dims[axis] - upstream.dims[axis] - start]);
    return Pad({ input: upstream, paddings: fromNumbers("int32", [starts.length, 2], margins) });
  }
  const after = sub(sub(shapeOf(input, begin.dtype), shapeOf(upstream, begin.dtype)), begin);
  return reshapeLike(Pad({ input: upstream, paddings: Pack({ values: [begin, after] }, { axis: 1 }) }), input);
}

export const Slice = defineOp("Slice", {
  inputs: { input: "T", begin: "Index", size: "Index" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Index: attr.type(indexTypes) },
  symbolic: true,
  shape: slicedShape,
  partialValue(inputs) {
    const [parts, starts] = [partsOf(inputs.input), knownSizes(inputs.begin)];
    if (!parts || !starts || !knownSizes(inputs.size)) return undefined;
    return viewedParts(parts, sliceOf(inputs.input.shape as Shape, starts, slicedShape(inputs) as Shape));
  },
  constantInputs: ["begin", "size"],
  movesOnly: true,
  lower: ({ input, begin }, _, { dims }) => input.slice(sizesIn(begin), dims),
  gradient: { saves: ["begin"], input: (upstream, { input, begin }) => padLike(upstream, input, begin) },
});

/** The plan of a slice whose shape and bounds are all known. */
function exactPlan(shape: Dims, { begin, end, strides }: SliceBounds<HostTensor>, masks: Masks): SlicePlan {
  return planSlice(
    shape,
    { begin: sizedInfoOf(begin), end: sizedInfoOf(end), strides: sizedInfoOf(strides) },
    masks,
  ) as SlicePlan;
}

/** Applies the slice of the forward op to `input`. */
const sliceAgain = (input: Tensor, { begin, end, strides }: SliceBounds<Tensor>, masks: Masks): Tensor =>
  StridedSlice({ input, begin, end, strides }, masksOf(masks));

export const StridedSlice = defineOp("StridedSlice", {
  inputs: { input: "T", begin: "Index", end: "Index", strides: "Index" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Index: attr.type([...indexTypes, "int16"]), ...maskAttrs },
  symbolic: true,
  shape: (inputs, masks) => planSlice(inputs.input.shape, inputs, masks)?.shape ?? null,
  partialValue(inputs, masks) {
    const parts = partsOf(inputs.input);
    const plan = parts && planSlice(inputs.input.shape, inputs, masks);
    if (!parts || !plan || !isFullyKnown(plan.sizes)) return undefined;
    return viewedParts(parts, sliceOf(inputs.input.shape as Shape, plan.starts, plan.sizes, plan.steps));
  },
  constantInputs: ["begin", "end", "strides"],
  movesOnly: true,
  lower(inputs, masks) {
    const { starts, sizes, steps, shape } = exactPlan(inputs.input.dims, inputs, masks);
    return inputs.input.slice(starts, sizes, steps).reshape(shape);
  },
  gradient: {
    saves: ["begin", "end", "strides"],
    input(dy, forward, attrs) {
      // StridedSliceGrad takes no int16.
      const [begin, end, strides] = [forward.begin, forward.end, forward.strides].map((x) =>
        x.dtype === "int16" ? Cast({ x }, { DstT: "int32" }) : x,
      );
      return StridedSliceGrad({ shape: shapeOf(forward.input, begin.dtype), begin, end, strides, dy }, masksOf(attrs));
    },
  },
});

export const StridedSliceGrad = defineOp("StridedSliceGrad", {
  inputs: { shape: "Index", begin: "Index", end: "Index", strides: "Index", dy: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Index: attr.type(indexTypes), ...maskAttrs },
  symbolic: true,
  shape(inputs, masks) {
    const shape = shapeFrom(inputs.shape, "shape");
    mergeShapes(inputs.dy.shape, planSlice(shape, inputs, masks)?.shape ?? null, "dy and the slice");
    return shape;
  },
  constantInputs: ["shape", "begin", "end", "strides"],
  movesOnly: true,
  lower: (inputs, masks, { dims }) => spreadSlice(inputs.dy, exactPlan(dims, inputs, masks), dims),
  gradient: { saves: ["begin", "end", "strides"], dy: sliceAgain },
});

/** The shape of what a slice is assigned to. As in NumPy, the value may have more axes than the slice, of size 1. */
export function assignedShape(
  target: PartialShape,
  inputs: SliceBounds<TensorInfo> & { readonly value: TensorInfo },
  masks: Masks,
): PartialShape {
  const [from, to] = [inputs.value.shape, planSlice(target, inputs, masks)?.shape];
  if (from && to && !from.every((size, axis) => size === 1 || dimsCompatible(size, to.at(axis - from.length) ?? 1))) {
    throw invalidArgument(`value ${formatShape(from)} cannot be broadcast to the slice's shape ${formatShape(to)}.`);
  }
  return target;
}

export const TensorStridedSliceUpdate = defineOp("TensorStridedSliceUpdate", {
  inputs: { input: "T", begin: "Index", end: "Index", strides: "Index", value: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Index: attr.type(indexTypes), ...maskAttrs },
  shape: (inputs, masks) => assignedShape(inputs.input.shape, inputs, masks),
  constantInputs: ["begin", "end", "strides"],
  movesOnly: true,
  lower(inputs, masks) {
    const { input, value } = inputs;
    const plan = exactPlan(input.dims, inputs, masks);
    const updates = value.reshape(value.dims.slice(Math.max(value.rank - plan.shape.length, 0)));
    const [inside, placed] = [scalar(true, "bool"), updates].map((part) =>
      spreadSlice(part.broadcastTo(plan.shape), plan, input.dims),
    );
    return select(inside, placed, input);
  },
  gradient: {
    saves: ["begin", "end", "strides"],
    input: (upstream, { begin, end, strides }, attrs) =>
      TensorStridedSliceUpdate({ input: upstream, begin, end, strides, value: blank(attrs.T, []) }, masksOf(attrs)),
    value: (upstream, forward, attrs) => unbroadcast(sliceAgain(upstream, forward, attrs), forward.value),
  },
});
