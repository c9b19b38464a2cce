// Fits, moments and losses that are short compositions.

import type { FloatDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../../ops/array/joins.ts";
import { add, mul, neg, reshape, reshapeLike, sub, sum, zerosLike } from "../../ops/compose.ts";
import { Greater } from "../../ops/math/comparison.ts";
import { Exp, Log } from "../../ops/math/exponential.ts";
import { SelectV2 } from "../../ops/math/selection.ts";
import { Relu } from "../../ops/nn/activations.ts";
import { ApproxTopK } from "../../ops/nn/any-axes.ts";
import { IsotonicRegression } from "../../ops/nn/isotonic.ts";
import { divideNoNan } from "../math/arithmetic.ts";
import { operand, operands } from "../math/operands.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import { lastSize, moveAxis } from "./axes.ts";
import type { AxisOptions } from "./options.ts";

/** The nearest values that never rise along an axis, or never fall, and the number of each one's level stretch. */
export function isotonicRegression<D extends FloatDType = "float32">(
  inputs: TensorLike<D>,
  options: AxisOptions & { readonly decreasing?: boolean } = {},
): { output: Tensor<D>; segments: Tensor<"int32"> } {
  const { axis = -1, decreasing = true } = checkOptions("nn.isotonicRegression", options, ["axis", "decreasing"]);
  const [x, signed] = [moveAxis(operand(inputs), axis, -1), (t: Tensor): Tensor => (decreasing ? t : neg(t))];
  const input = signed(reshape(x, ConcatV2({ values: [[-1], lastSize(x)], axis: 0 })));
  const { output, segments } = IsotonicRegression({ input }, { output_dtype: x.dtype });
  const restore = (rows: Tensor): Tensor => moveAxis(reshapeLike(rows, x), -1, axis);
  return { output: restore(signed(output)) as Tensor<D>, segments: restore(segments) as Tensor<"int32"> };
}

/** The `k` best values along an axis, and their positions. They are exact, which meets any `recallTarget`. */
export type ApproxK = <D extends "float16" | "bfloat16" | "float32" = "float32">(
  operand: TensorLike<D>,
  k: number,
  options?: { readonly reductionDimension?: number; readonly recallTarget?: number },
) => { values: Tensor<D>; indices: Tensor<"int32"> };

function approxK(caller: string, is_max_k: boolean): ApproxK {
  return (input, k, options = {}) => {
    const { reductionDimension, recallTarget } = checkOptions(caller, options, ["reductionDimension", "recallTarget"]);
    return ApproxTopK(
      { input },
      { k, is_max_k, reduction_dimension: reductionDimension, recall_target: recallTarget },
    ) as never;
  };
}

/** The largest values. */
export const approxMaxK = /* @__PURE__ */ approxK("nn.approxMaxK", true);

/** The smallest values. */
export const approxMinK = /* @__PURE__ */ approxK("nn.approxMinK", false);

/** The positive parts and then the negative parts, joined along an axis. */
export function crelu<D extends FloatDType = "float32">(features: TensorLike<D>, options: AxisOptions = {}): Tensor<D> {
  const [{ axis = -1 }, x] = [checkOptions("nn.crelu", options, ["axis"]), operand(features)];
  return Relu({ features: ConcatV2({ values: [x, neg(x)], axis }) }) as Tensor<D>;
}

/** The negative log likelihood of counts under the rate `exp(logInput)`. `computeFullLoss` adds Stirling's `log(targets!)`. */
export function logPoissonLoss<D extends FloatDType = "float32">(
  targets: TensorLike<NoInfer<D>>,
  logInput: TensorLike<D>,
  options: { readonly computeFullLoss?: boolean } = {},
): Tensor<D> {
  const { computeFullLoss } = checkOptions("nn.logPoissonLoss", options, ["computeFullLoss"]);
  const [z, x] = operands(targets, logInput);
  const loss = sub(Exp({ x }), mul(z, x));
  if (!computeFullLoss) return loss as Tensor<D>;
  const stirling = add(sub(mul(z, Log({ x: z })), z), mul(Log({ x: mul(z, 2 * Math.PI) }), 0.5));
  return add(loss, SelectV2({ condition: Greater({ x: z, y: 1 }), t: stirling, e: 0 })) as Tensor<D>;
}

/** The mean and the variance over some axes, with a weight for each value. */
export function weightedMoments<D extends FloatDType = "float32">(
  x: TensorLike<D>,
  axes: IndexLike,
  frequencyWeights: TensorLike<NoInfer<D>>,
  options: { readonly keepDims?: boolean } = {},
): { mean: Tensor<D>; variance: Tensor<D> } {
  const { keepDims = false } = checkOptions("nn.weightedMoments", options, ["keepDims"]);
  const [values, weights] = operands(x, frequencyWeights);
  const average = (terms: Tensor, keeps: boolean): Tensor =>
    divideNoNan(sum(mul(weights, terms), axes, keeps), sum(add(weights, zerosLike(values)), axes, keeps));
  const deviations = sub(values, average(values, true));
  return { mean: average(values, keepDims), variance: average(mul(deviations, deviations), keepDims) } as never;
}
