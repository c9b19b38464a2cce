// Max pooling. Its `Grad` ops send values to the position of each window's maximum, and its `GradGrad` ops read them
// from there.

import { maxPool, routeToMatches, routeToWinners, takeFromWinners, winningTaps } from "../../compiler/pooling.ts";
import type { SizedInfo } from "../../compiler/sized-info.ts";
import type { Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { type DType, finiteRange, floatTypes, realTypes, signedTypes } from "../../core/dtypes.ts";
import { intsOf } from "../../core/elements.ts";
import { unimplemented } from "../../core/errors.ts";
import { type Dims, mergeShapes, type PartialDims, UNKNOWN, withRank } from "../../core/shape.ts";
import { pin } from "../../core/size.ts";
import type { HostTensor, Tensor } from "../../core/tensor.ts";
import { zerosLike } from "../compose.ts";
import { defineOp } from "../define.ts";
import { knownInts } from "../inference.ts";
import { channelAxis, forwardAxes, imageShape, imageSizes } from "./geometry.ts";
import { overWindows, type PoolAttrs, pool2DAttrs, pool3DAttrs, pooledShape } from "./pooling-geometry.ts";

type Operands<T> = Record<"orig_input" | "orig_output" | "grad", T>;
type WindowInputs<T> = Record<"ksize" | "strides", T>;
type Placement = Omit<PoolAttrs, "ksize" | "strides">;

/** How many channels a 2-D window covers. One that covers several must cover nothing else, and tile them. */
function channelWindow(input: Dims, { ksize, strides, data_format }: PoolAttrs): number {
  const axis = channelAxis(4, data_format);
  const size = ksize[axis];
  if (ksize.length !== 4 || size <= 1) return 1;
  const alone = ksize.every((taps, i) => (i === axis || taps === 1) && strides[i] === taps);
  if (!alone || (input[axis] !== UNKNOWN && pin(input[axis]) % size !== 0)) {
    throw unimplemented(
      `a window across channels must divide them, equal its stride and span no other axis, ` +
        `but ksize is [${ksize.join(", ")}] and strides is [${strides.join(", ")}].`,
    );
  }
  return size;
}

function maxima2DShape(given: PartialDims, attrs: PoolAttrs): Dims {
  const input = withRank(given, 4, "input");
  const [axis, size] = [channelAxis(4, attrs.data_format), channelWindow(input, attrs)];
  if (size === 1) return pooledShape(input, 4, attrs);
  return input.with(axis, input[axis] === UNKNOWN ? UNKNOWN : pin(input[axis]) / size);
}

function maxima2D(input: Value, attrs: PoolAttrs, dtype: DType): Value {
  const [axis, size] = [channelAxis(4, attrs.data_format), channelWindow(input.dims, attrs)];
  // TensorFlow's search starts from the least finite value, so it never finds minus infinity.
  if (size === 1) return overWindows(input.dims, [input], attrs, (axes, x) => maxPool(x, axes, finiteRange(dtype)[0]));
  return input.reshape(input.dims.toSpliced(axis, 1, pin(input.dims[axis]) / size, size)).reduce("max", [axis + 1]);
}

function routedShape({ orig_input, orig_output, grad }: Operands<SizedInfo>, rank: number, pooled: Dims): Dims {
  mergeShapes(orig_output.shape, pooled, "orig_output and the pooled input");
  mergeShapes(grad.shape, pooled, "grad and the pooled input");
  return withRank(orig_input.shape, rank, "orig_input");
}

function takenShape({ orig_input, orig_output, grad }: Operands<SizedInfo>, pooled: Dims): PartialDims {
  mergeShapes(grad.shape, orig_input.shape, "grad and orig_input");
  return mergeShapes(orig_output.shape, pooled, "orig_output and the pooled input");
}

// Like TensorFlow's CPU kernels, these two find the maxima from the input alone, whatever `orig_output` holds.

function routed({ orig_input, grad }: Operands<Value>, attrs: PoolAttrs): Value {
  return overWindows(orig_input.dims, [orig_input, grad], attrs, (axes, x, upstream) =>
    routeToWinners(x.dims, winningTaps(x, axes, finiteRange(x.dtype)[0]), upstream, axes),
  );
}

function taken({ orig_input, grad }: Operands<Value>, attrs: PoolAttrs): Value {
  return overWindows(orig_input.dims, [orig_input, grad], attrs, (axes, x, upstream) =>
    takeFromWinners(upstream, winningTaps(x, axes), axes),
  );
}

const gradientSignature = {
  inputs: { orig_input: "T", orig_output: "T", grad: "T" },
  outputs: { output: "T" },
} as const;

/** A small change in the input does not move any maximum. */
const constantWinners = {
  orig_input: (_: Tensor, { orig_input }: Operands<Tensor>) => zerosLike(orig_input),
  orig_output: (_: Tensor, { orig_output }: Operands<Tensor>) => zerosLike(orig_output),
};

const poolableTypes = attr.type([...floatTypes, ...signedTypes, "uint8", "uint16", "qint8"], "float32");
const anyFormat = attr.oneOf(["NHWC", "NCHW", "NCHW_VECT_C"], "NHWC");
const explicitPoolAttrs = {
  ksize: pool2DAttrs.ksize,
  strides: pool2DAttrs.strides,
  padding: attr.oneOf(["SAME", "VALID", "EXPLICIT"]),
  explicit_paddings: attr.ints([]),
};

/** Only the forward ops declare NCHW_VECT_C, and they refuse it. */
const plainFormat = (format: string): "NHWC" | "NCHW" => (format === "NCHW" ? format : "NHWC");

export const MaxPool = defineOp("MaxPool", {
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: { T: poolableTypes, ...explicitPoolAttrs, data_format: anyFormat },
  symbolic: true,
  shape: ({ input }, attrs) => maxima2DShape(input.shape, attrs),
  lower: ({ input }, attrs) => maxima2D(input, attrs, attrs.T),
  gradient: {
    saves: ["input", "output"],
    input: (grad, { input, output }, attrs) =>
      MaxPoolGrad(
        { orig_input: input, orig_output: output, grad },
        { ...attrs, data_format: plainFormat(attrs.data_format) },
      ),
  },
});

export const MaxPoolGrad = defineOp("MaxPoolGrad", {
  ...gradientSignature,
  attrs: { ...explicitPoolAttrs, data_format: pool2DAttrs.data_format, T: attr.type(realTypes, "float32") },
  symbolic: true,
  shape: (inputs, attrs) => routedShape(inputs, 4, pooledShape(inputs.orig_input.shape, 4, attrs)),
  lower: routed,
  gradient: {
    saves: ["orig_input", "orig_output"],
    ...constantWinners,
    grad(grad, { orig_input, orig_output }, { padding, explicit_paddings: _, ...attrs }) {
      if (padding === "EXPLICIT") throw unimplemented("MaxPoolGradGrad does not take EXPLICIT padding.");
      return MaxPoolGradGrad({ orig_input, orig_output, grad }, { ...attrs, padding });
    },
  },
});

export const MaxPoolGradGrad = defineOp("MaxPoolGradGrad", {
  ...gradientSignature,
  attrs: { ...pool2DAttrs, T: attr.type(realTypes) },
  symbolic: true,
  shape: (inputs, attrs) => takenShape(inputs, pooledShape(inputs.orig_input.shape, 4, attrs)),
  lower: taken,
  gradient: {
    saves: ["orig_input", "orig_output"],
    ...constantWinners,
    grad: (grad, { orig_input, orig_output }, attrs) => MaxPoolGrad({ orig_input, orig_output, grad }, attrs),
  },
});

// The V2 ops take their window as tensors.

function withWindow({ ksize, strides }: WindowInputs<HostTensor>, attrs: Placement): PoolAttrs {
  return { ...attrs, ksize: intsOf(ksize), strides: intsOf(strides) };
}

function pooledShapeV2(input: PartialDims, window: WindowInputs<SizedInfo>, attrs: Placement): Dims {
  withRank(window.ksize.shape, 1, "ksize");
  withRank(window.strides.shape, 1, "strides");
  const [ksize, strides] = [knownInts(window.ksize), knownInts(window.strides)];
  if (ksize && strides) return maxima2DShape(input, { ...attrs, ksize, strides });
  const { batch } = imageSizes(input, 4, attrs.data_format, "input");
  return imageShape({ batch, spatial: [UNKNOWN, UNKNOWN], channels: UNKNOWN }, attrs.data_format);
}

const gradientSignatureV2 = {
  inputs: { ...gradientSignature.inputs, ksize: "int32", strides: "int32" },
  outputs: { output: "T" },
  constantInputs: ["ksize", "strides"],
} as const;

export const MaxPoolV2 = defineOp("MaxPoolV2", {
  inputs: { input: "T", ksize: "int32", strides: "int32" },
  outputs: { output: "T" },
  attrs: { T: poolableTypes, padding: pool2DAttrs.padding, data_format: anyFormat },
  symbolic: true,
  shape: (inputs, attrs) => pooledShapeV2(inputs.input.shape, inputs, attrs),
  constantInputs: ["ksize", "strides"],
  lower: (inputs, attrs) => maxima2D(inputs.input, withWindow(inputs, attrs), attrs.T),
  gradient: {
    saves: ["input", "output", "ksize", "strides"],
    input: (grad, { input, output, ksize, strides }, { padding, data_format }) =>
      MaxPoolGradV2(
        { orig_input: input, orig_output: output, grad, ksize, strides },
        { padding, data_format: plainFormat(data_format) },
      ),
  },
});

export const MaxPoolGradV2 = defineOp("MaxPoolGradV2", {
  ...gradientSignatureV2,
  attrs: { padding: pool2DAttrs.padding, data_format: pool2DAttrs.data_format, T: attr.type(realTypes, "float32") },
  symbolic: true,
  shape: (inputs, attrs) => routedShape(inputs, 4, pooledShapeV2(inputs.orig_input.shape, inputs, attrs)),
  lower: (inputs, attrs) => routed(inputs, withWindow(inputs, attrs)),
  gradient: {
    saves: ["orig_input", "orig_output", "ksize", "strides"],
    ...constantWinners,
    grad: (grad, forward, attrs) => MaxPoolGradGradV2({ ...forward, grad }, attrs),
  },
});

export const MaxPoolGradGradV2 = defineOp("MaxPoolGradGradV2", {
  ...gradientSignatureV2,
  attrs: { padding: pool2DAttrs.padding, data_format: pool2DAttrs.data_format, T: attr.type(realTypes) },
  symbolic: true,
  shape: (inputs, attrs) => takenShape(inputs, pooledShapeV2(inputs.orig_input.shape, inputs, attrs)),
  lower: (inputs, attrs) => taken(inputs, withWindow(inputs, attrs)),
});

/**
 * TensorFlow's 3-D gradient does not break ties: every input this close to its window's maximum gets the whole
 * gradient.
 */
const TIE_TOLERANCE_3D = 1e-5;

const types3D = ["float16", "bfloat16", "float32"] as const;

export const MaxPool3D = defineOp("MaxPool3D", {
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: { ...pool3DAttrs, T: attr.type(types3D) },
  symbolic: true,
  shape: ({ input }, attrs) => pooledShape(input.shape, 5, attrs),
  lower: ({ input }, attrs) =>
    overWindows(input.dims, [input], attrs, (axes, x) => maxPool(x, forwardAxes(axes, attrs))),
  gradient: {
    saves: ["input", "output"],
    input: (grad, { input, output }, attrs) => MaxPool3DGrad({ orig_input: input, orig_output: output, grad }, attrs),
  },
});

export const MaxPool3DGrad = defineOp("MaxPool3DGrad", {
  inputs: { orig_input: "TInput", orig_output: "TInput", grad: "T" },
  outputs: { output: "T" },
  attrs: { ...pool3DAttrs, T: attr.type(types3D, "float32"), TInput: attr.type(types3D, "float32") },
  symbolic: true,
  shape: (inputs, attrs) => routedShape(inputs, 5, pooledShape(inputs.orig_input.shape, 5, attrs)),
  lower: ({ orig_input, orig_output, grad }, attrs) =>
    overWindows(orig_input.dims, [orig_input, orig_output, grad], attrs, (axes, x, largest, upstream) =>
      routeToMatches(x, largest, upstream, axes, TIE_TOLERANCE_3D),
    ),
  gradient: {
    saves: ["orig_input", "orig_output"],
    ...constantWinners,
    grad: (grad, { orig_input, orig_output }, { TInput: _, ...attrs }) =>
      MaxPool3DGradGrad({ orig_input, orig_output, grad }, attrs),
  },
});

export const MaxPool3DGradGrad = defineOp("MaxPool3DGradGrad", {
  ...gradientSignature,
  attrs: { ...pool3DAttrs, T: attr.type(realTypes) },
  symbolic: true,
  shape: (inputs, attrs) => takenShape(inputs, pooledShape(inputs.orig_input.shape, 5, attrs)),
  lower: taken,
  gradient: {
    saves: ["orig_input", "orig_output"],
    ...constantWinners,
    grad: (grad, { orig_input, orig_output }, attrs) => MaxPool3DGrad({ orig_input, orig_output, grad }, attrs),
  },
});
