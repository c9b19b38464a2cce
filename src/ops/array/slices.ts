// Ops that read a box of a tensor, and those that write one back.

import { scalar, select, sliceOf } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { blank, fromNumbers, intsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  dimsCompatible,
  formatShape,
  isFullyKnown,
  mergeShapes,
  type PartialShape,
  type Shape,
  UNKNOWN,
} from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { reshapeLike, shapeOf, sub, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { knownInts, shapeFrom } from "../inference.ts";
import { Cast } from "../math/cast.ts";
import { partsOf, perAxis, viewedParts } from "./inference.ts";
import { Pack } from "./joins.ts";
import { Pad } from "./pads.ts";
import { type Masks, maskAttrs, masksOf, planSlice, type SliceBounds, type SlicePlan, spreadSlice } from "./strided.ts";

function slicedShape({ input, begin, size }: Record<"input" | "begin" | "size", TensorInfo>): PartialShape {
  const starts = perAxis(input.shape, begin, "begin");
  const sizes = perAxis(starts?.shape ?? null, size, "size");
  if (!sizes) return null;
  return sizes.shape.map((length, axis) => {
    const [start, wanted] = [starts?.entries[axis] ?? null, sizes.entries[axis]];
    const end = (start ?? 0) + Math.max(wanted ?? 0, 0);
    if ((start ?? 0) < 0 || (wanted ?? 0) < -1 || (length !== UNKNOWN && end > length)) {
      throw invalidArgument(
        `begin ${start ?? "?"} and size ${wanted ?? "?"} do not fit axis ${axis}, whose size is ${length}.`,
      );
    }
    if (wanted !== -1) return wanted ?? UNKNOWN;
    return start === null || length === UNKNOWN ? UNKNOWN : length - start;
  });
}

/** Surrounds the gradient of a slice with zeros, up to the shape of what it was cut from. */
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
  shape: slicedShape,
  partialValue(inputs) {
    const [parts, starts] = [partsOf(inputs.input), knownInts(inputs.begin)];
    if (!parts || !starts || !knownInts(inputs.size)) return undefined;
    return viewedParts(parts, sliceOf(inputs.input.shape as Shape, starts, slicedShape(inputs) as Shape));
  },
  constantInputs: ["begin", "size"],
  movesOnly: true,
  lower: ({ input, begin }, _, { shapes }) => input.slice(intsOf(begin), shapes),
  gradient: { saves: ["begin"], input: (upstream, { input, begin }) => padLike(upstream, input, begin) },
});

/** The plan of a slice of which everything is known. */
function exactPlan(shape: Shape, { begin, end, strides }: SliceBounds<HostTensor>, masks: Masks): SlicePlan {
  return planSlice(shape, { begin: begin.info(), end: end.info(), strides: strides.info() }, masks) as SlicePlan;
}

/** Takes from `input` the slice that a forward op described. */
const sliceAgain = (input: Tensor, { begin, end, strides }: SliceBounds<Tensor>, masks: Masks): Tensor =>
  StridedSlice({ input, begin, end, strides }, masksOf(masks));

export const StridedSlice = defineOp("StridedSlice", {
  inputs: { input: "T", begin: "Index", end: "Index", strides: "Index" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Index: attr.type([...indexTypes, "int16"]), ...maskAttrs },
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
    const { starts, sizes, steps, shape } = exactPlan(inputs.input.shape, inputs, masks);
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
  shape(inputs, masks) {
    const shape = shapeFrom(inputs.shape, "shape");
    mergeShapes(inputs.dy.shape, planSlice(shape, inputs, masks)?.shape ?? null, "dy and the slice");
    return shape;
  },
  constantInputs: ["shape", "begin", "end", "strides"],
  movesOnly: true,
  lower: (inputs, masks, { shapes }) => spreadSlice(inputs.dy, exactPlan(shapes, inputs, masks), shapes),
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
    const plan = exactPlan(input.shape, inputs, masks);
    const updates = value.reshape(value.shape.slice(Math.max(value.rank - plan.shape.length, 0)));
    const [inside, placed] = [scalar(true, "bool"), updates].map((part) =>
      spreadSlice(part.broadcastTo(plan.shape), plan, input.shape),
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
