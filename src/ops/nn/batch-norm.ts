// Fused batch normalization and its gradient. The three versions differ only in dtypes and in spare outputs.

import type { SizeConstantBuilder } from "../../compiler/primitives.ts";
import type { SizedInfo } from "../../compiler/sized-info.ts";
import { sizeConstant, type Value, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { fromValues } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  formatShape,
  indicesUpTo,
  mergeDims,
  mergeShapes,
  type PartialDims,
  sizeOf,
  UNKNOWN,
  withRank,
} from "../../core/shape.ts";
import type { Size } from "../../core/size.ts";
import type { Tensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { batchNormCurvature } from "./batch-norm-curvature.ts";
import { channelAxis } from "./geometry.ts";

type Inputs<T> = Record<"x" | "scale" | "offset" | "mean" | "variance", T>;
type GradientInputs<T> = Record<"y_backprop" | "x" | "scale" | "reserve_space_1" | "reserve_space_2", T>;

interface GradientAttrs {
  readonly epsilon: number;
  readonly data_format: string;
  readonly is_training: boolean;
}

interface Attrs extends GradientAttrs {
  readonly exponential_avg_factor: number;
}

/** Checks that each vector has an entry for every channel of `x`, and gives their number. */
function channelCount(x: PartialDims, format: string, vectors: Record<string, SizedInfo>): Size {
  if (x && x.length !== 4 && x.length !== 5)
    throw invalidArgument(`x must have rank 4 or 5, but has shape ${formatShape(x)}.`);
  return Object.entries(vectors).reduce(
    (count: Size, [name, { shape }]) =>
      mergeDims(count, withRank(shape, 1, name)[0], `the channels of x and the length of ${name}`),
    x ? x[channelAxis(x.length, format)] : UNKNOWN,
  );
}

/** Conversions between a tensor like `x` and a vector with an entry for each channel. */
function byChannel(x: Value, format: string) {
  const axis = channelAxis(x.rank, format);
  return {
    count: sizeOf(x.dims.toSpliced(axis, 1)),
    total: (value: Value): Value => value.sum(indicesUpTo(x.rank).toSpliced(axis, 1)),
    spread: (vector: Value): Value => vector.reshape(x.dims.map((): Size => 1).with(axis, vector.count)),
  };
}

function normalizedShapes({ x, scale, offset, mean, variance }: Inputs<SizedInfo>, attrs: Attrs) {
  withRank(mean.shape, 1, "mean");
  withRank(variance.shape, 1, "variance");
  const readsAverages = !attrs.is_training || attrs.exponential_avg_factor !== 1;
  const vector = [
    channelCount(x.shape, attrs.data_format, { scale, offset, ...(readsAverages && { mean, variance }) }),
  ];
  return {
    y: x.shape,
    batch_mean: vector,
    batch_variance: vector,
    reserve_space_1: vector,
    reserve_space_2: vector,
    reserve_space_3: [],
  };
}

const besselCorrection: SizeConstantBuilder = ([count], dtype) => fromValues(count / Math.max(count - 1, 1), dtype);

/** The first two reserve spaces hold the mean and variance that were used, for the gradient. */
function normalized(
  inputs: Inputs<Value>,
  { epsilon, data_format, is_training, exponential_avg_factor: factor }: Attrs,
) {
  const { x, scale, offset } = inputs;
  const { count, total, spread } = byChannel(x, data_format);
  const mean = is_training ? total(x).div(count) : inputs.mean;
  const centered = x.sub(spread(mean));
  const variance = is_training ? total(centered.square()).div(count) : inputs.variance;
  const averaged = (old: Value, fresh: Value): Value => {
    if (!is_training) return old;
    return factor === 1 ? fresh : old.mul(1 - factor).add(fresh.mul(factor));
  };
  return {
    y: centered.mul(spread(scale.div(variance.add(epsilon).sqrt()))).add(spread(offset)),
    batch_mean: averaged(inputs.mean, mean),
    // The running variance has Bessel's correction; the one that normalizes does not.
    batch_variance: averaged(
      inputs.variance,
      variance.mul(sizeConstant(variance.dtype, [], [count], besselCorrection)),
    ),
    reserve_space_1: mean,
    reserve_space_2: variance,
    reserve_space_3: zeros(mean.dtype, []),
  };
}

function gradientShapes(inputs: GradientInputs<SizedInfo>, { data_format }: GradientAttrs) {
  const { y_backprop, x, scale, reserve_space_1, reserve_space_2 } = inputs;
  const shape = mergeShapes(x.shape, y_backprop.shape, "x and y_backprop");
  const vector = [channelCount(shape, data_format, { scale, reserve_space_1, reserve_space_2 })];
  return {
    x_backprop: shape,
    scale_backprop: vector,
    offset_backprop: vector,
    reserve_space_3: [0],
    reserve_space_4: [0],
    reserve_space_5: [0],
  };
}

function gradients(inputs: GradientInputs<Value>, { epsilon, data_format, is_training }: GradientAttrs) {
  const { y_backprop: upstream, x, scale, reserve_space_1: mean, reserve_space_2: variance } = inputs;
  const { count, total, spread } = byChannel(x, data_format);
  const precision = variance.add(epsilon).sqrt().reciprocal();
  const centered = x.sub(spread(mean));
  const [scale_backprop, offset_backprop] = [total(upstream.mul(centered)).mul(precision), total(upstream)];
  // In training the statistics depend on x, which removes the parts of the gradient that only shift or scale it.
  const remaining = is_training
    ? upstream
        .sub(spread(offset_backprop.div(count)))
        .sub(centered.mul(spread(scale_backprop.mul(precision).div(count))))
    : upstream;
  const unused = zeros("float32", [0]);
  return {
    x_backprop: remaining.mul(spread(scale.mul(precision))),
    scale_backprop,
    offset_backprop,
    reserve_space_3: unused,
    reserve_space_4: unused,
    reserve_space_5: unused,
  };
}

type Backprops = Record<"x_backprop" | "scale_backprop" | "offset_backprop", Tensor>;

/** As in TensorFlow, a gradient flows back from `y` alone, and not to the running averages. */
function backpropagate(y_backprop: Tensor | null, run: (y_backprop: Tensor) => Backprops) {
  if (!y_backprop) return {};
  const { x_backprop, scale_backprop, offset_backprop } = run(y_backprop);
  return { x: x_backprop, scale: scale_backprop, offset: offset_backprop };
}

const epsilon = attr.float(1e-4);
const exponential_avg_factor = attr.float(1);
const is_training = attr.bool(true);
const imageFormat = attr.oneOf(["NHWC", "NCHW"], "NHWC");
const anyFormat = attr.oneOf(["NHWC", "NCHW", "NDHWC", "NCDHW"], "NHWC");
const onlyFloat = attr.type(["float32"]);
const floatOrHalf = attr.type(["float16", "bfloat16", "float32"]);

const mixedInputs = { x: "T", scale: "U", offset: "U", mean: "U", variance: "U" } as const;
const mixedOutputs = {
  y: "T",
  batch_mean: "U",
  batch_variance: "U",
  reserve_space_1: "U",
  reserve_space_2: "U",
} as const;
const saved = ["x", "scale", "reserve_space_1", "reserve_space_2"] as const;

export const FusedBatchNorm = defineOp("FusedBatchNorm", {
  inputs: { x: "T", scale: "T", offset: "T", mean: "T", variance: "T" },
  outputs: { y: "T", batch_mean: "T", batch_variance: "T", reserve_space_1: "T", reserve_space_2: "T" },
  attrs: { T: onlyFloat, epsilon, exponential_avg_factor, data_format: imageFormat, is_training },
  symbolic: true,
  shape: normalizedShapes,
  lower: normalized,
  gradient: {
    saves: saved,
    keepsMissingUpstream: true,
    all: ({ y }, forward, { exponential_avg_factor: _, ...attrs }) =>
      backpropagate(y, (y_backprop) => FusedBatchNormGrad({ ...forward, y_backprop }, attrs)),
  },
});

export const FusedBatchNormV2 = defineOp("FusedBatchNormV2", {
  inputs: mixedInputs,
  outputs: mixedOutputs,
  attrs: { T: floatOrHalf, U: onlyFloat, epsilon, exponential_avg_factor, data_format: imageFormat, is_training },
  symbolic: true,
  shape: normalizedShapes,
  lower: normalized,
  gradient: {
    saves: saved,
    keepsMissingUpstream: true,
    all: ({ y }, forward, { exponential_avg_factor: _, ...attrs }) =>
      backpropagate(y, (y_backprop) => FusedBatchNormGradV2({ ...forward, y_backprop }, attrs)),
  },
});

export const FusedBatchNormV3 = defineOp("FusedBatchNormV3", {
  inputs: mixedInputs,
  outputs: { ...mixedOutputs, reserve_space_3: "U" },
  attrs: {
    T: floatOrHalf,
    U: attr.type(["bfloat16", "float32"]),
    epsilon,
    exponential_avg_factor,
    data_format: anyFormat,
    is_training,
  },
  symbolic: true,
  shape: normalizedShapes,
  lower: normalized,
  gradient: {
    saves: [...saved, "reserve_space_3"],
    keepsMissingUpstream: true,
    all: ({ y }, forward, { exponential_avg_factor: _, ...attrs }) =>
      backpropagate(y, (y_backprop) => FusedBatchNormGradV3({ ...forward, y_backprop }, attrs)),
  },
});

const mixedGradientInputs = {
  y_backprop: "T",
  x: "T",
  scale: "float32",
  reserve_space_1: "U",
  reserve_space_2: "U",
} as const;
const mixedBackprops = { x_backprop: "T", scale_backprop: "U", offset_backprop: "U" } as const;

const gradientBehaviour = {
  symbolic: true,
  shape: gradientShapes,
  lower: gradients,
  gradient: {
    saves: ["y_backprop", ...saved],
    all: (upstream: Backprops, forward: GradientInputs<Tensor>, attrs: GradientAttrs) =>
      batchNormCurvature(upstream, forward, attrs),
  },
} as const;

export const FusedBatchNormGrad = defineOp("FusedBatchNormGrad", {
  inputs: { y_backprop: "T", x: "T", scale: "T", reserve_space_1: "T", reserve_space_2: "T" },
  outputs: { x_backprop: "T", scale_backprop: "T", offset_backprop: "T", reserve_space_3: "T", reserve_space_4: "T" },
  attrs: { T: onlyFloat, epsilon, data_format: imageFormat, is_training },
  ...gradientBehaviour,
});

export const FusedBatchNormGradV2 = defineOp("FusedBatchNormGradV2", {
  inputs: mixedGradientInputs,
  outputs: { ...mixedBackprops, reserve_space_3: "U", reserve_space_4: "U" },
  attrs: { T: floatOrHalf, U: onlyFloat, epsilon, data_format: imageFormat, is_training },
  ...gradientBehaviour,
});

export const FusedBatchNormGradV3 = defineOp("FusedBatchNormGradV3", {
  inputs: { ...mixedGradientInputs, reserve_space_3: "U" },
  outputs: { ...mixedBackprops, reserve_space_4: "U", reserve_space_5: "U" },
  attrs: { T: floatOrHalf, U: onlyFloat, epsilon, data_format: anyFormat, is_training },
  ...gradientBehaviour,
});
