import type { FloatDType, RealDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul } from "../../ops/compose.ts";
import { Erfc } from "../../ops/math/erf.ts";
import { Sigmoid } from "../../ops/math/exponential.ts";
import { Tanh } from "../../ops/math/hyperbolic.ts";
import { Elu, LeakyRelu, Relu, Relu6, Selu, Softplus, Softsign } from "../../ops/nn/activations.ts";
import { LogSoftmax, Softmax } from "../../ops/nn/softmax.ts";
import { unary } from "../math/elementwise.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";
import { moveAxis } from "./axes.ts";
import type { AxisOptions } from "./options.ts";

export { sigmoid, tanh } from "../math/elementary.ts";

/** `max(x, 0)`. */
export const relu = unary<RealDType>(({ x }) => Relu({ features: x }));

/** `min(max(x, 0), 6)`. */
export const relu6 = unary<RealDType>(({ x }) => Relu6({ features: x }));

/** `exp(x) - 1` below zero, and `x` elsewhere. */
export const elu = unary<FloatDType>(({ x }) => Elu({ features: x }));

/** `elu`, scaled so that it keeps a mean of 0 and a variance of 1 from layer to layer. */
export const selu = unary<FloatDType>(({ x }) => Selu({ features: x }));

/** `log(1 + exp(x))`. */
export const softplus = unary<FloatDType>(({ x }) => Softplus({ features: x }));

/** `x / (1 + abs(x))`. */
export const softsign = unary<FloatDType>(({ x }) => Softsign({ features: x }));

/** `alpha * x` below zero, and `x` elsewhere. `alpha` is 0.2 by default. */
export function leakyRelu<D extends FloatDType = "float32">(
  features: TensorLike<D>,
  options: { readonly alpha?: number } = {},
): Tensor<D> {
  const { alpha } = checkOptions("nn.leakyRelu", options, ["alpha"]);
  return LeakyRelu({ features }, { alpha }) as Tensor<D>;
}

/** From Hendrycks and Gimpel, "Gaussian Error Linear Units". */
const GELU_CUBIC = 0.044715;

/** `x` times the probability that a standard normal number is below it. `approximate` uses the form with `tanh`. */
export function gelu<D extends FloatDType = "float32">(
  features: TensorLike<D>,
  options: { readonly approximate?: boolean } = {},
): Tensor<D> {
  const { approximate = false } = checkOptions("nn.gelu", options, ["approximate"]);
  const x = operand(features);
  const twiceBelow = approximate
    ? add(Tanh({ x: mul(add(x, mul(mul(mul(x, x), x), GELU_CUBIC)), Math.sqrt(2 / Math.PI)) }), 1)
    : Erfc({ x: mul(x, -Math.SQRT1_2) });
  return mul(mul(x, 0.5), twiceBelow) as Tensor<D>;
}

/** `x * sigmoid(beta * x)`. `beta` is 1 by default. */
export function silu<D extends FloatDType = "float32">(
  features: TensorLike<D>,
  options: { readonly beta?: TensorLike<NoInfer<D>> } = {},
): Tensor<D> {
  const { beta } = checkOptions("nn.silu", options, ["beta"]);
  const x = operand(features);
  return mul(x, Sigmoid({ x: beta === undefined ? x : mul(x, beta) })) as Tensor<D>;
}

/** Another name for `silu`. */
export const swish = silu;

/** Probabilities from logits: `exp(x) / sum(exp(x))` along an axis. */
export function softmax<D extends FloatDType = "float32">(logits: TensorLike<D>, options: AxisOptions = {}): Tensor<D> {
  const { axis = -1 } = checkOptions("nn.softmax", options, ["axis"]);
  return moveAxis(Softmax({ logits: moveAxis(operand(logits), axis, -1) }), -1, axis) as Tensor<D>;
}

/** The logarithm of `softmax`, without its underflow. */
export function logSoftmax<D extends FloatDType = "float32">(
  logits: TensorLike<D>,
  options: AxisOptions = {},
): Tensor<D> {
  const { axis = -1 } = checkOptions("nn.logSoftmax", options, ["axis"]);
  return moveAxis(LogSoftmax({ logits: moveAxis(operand(logits), axis, -1) }), -1, axis) as Tensor<D>;
}
