// Limits on values and on norms, as used to clip gradients.

import type { DType, FloatDType, RealDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import { mergeShapes } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, reshape, sub, sum } from "../../ops/compose.ts";
import { IndexedSlices } from "../../ops/indexed-slices.ts";
import { AddN, Square } from "../../ops/math/arithmetic.ts";
import { Greater } from "../../ops/math/comparison.ts";
import { Sqrt } from "../../ops/math/exponential.ts";
import { Maximum, Minimum, SelectV2 } from "../../ops/math/selection.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import { operand, operands } from "./operands.ts";

/** `x` with each element brought into `[min, max]`. The limits broadcast to the shape of `x`. */
export function clipByValue<D extends RealDType = "float32">(
  x: TensorLike<D>,
  min: TensorLike<NoInfer<D>>,
  max: TensorLike<NoInfer<D>>,
): Tensor<D> {
  const [values, low, high] = operands(x, min, max);
  const clipped = Maximum({ x: Minimum({ x: values, y: high }), y: low });
  mergeShapes(values.partialShape, clipped.partialShape, "clipByValue: x and its broadcast with the limits");
  return clipped as Tensor<D>;
}

export interface ClipByNormOptions {
  /** The axes that each norm is taken over. All, by default. */
  readonly axes?: IndexLike;
}

function sumOfSquares(x: Tensor, axes?: IndexLike): Tensor {
  const squares = Square({ x });
  return axes === undefined ? sum(reshape(squares, [-1]), 0) : sum(squares, axes, true);
}

/** `x`, scaled down if need be so that its L2 norm is at most `clipNorm`. */
export function clipByNorm<D extends FloatDType = "float32">(
  x: TensorLike<D>,
  clipNorm: TensorLike<NoInfer<D>>,
  options: ClipByNormOptions = {},
): Tensor<D> {
  const { axes } = checkOptions("clipByNorm", options, ["axes"]);
  const [values, limit] = operands(x, clipNorm);
  const total = sumOfSquares(values, axes);
  // The square root has no gradient at zero, so that case is selected out.
  const condition = Greater({ x: total, y: 0 });
  const norm = SelectV2({ condition, t: Sqrt({ x: SelectV2({ condition, t: total, e: 1 }) }), e: total });
  return div(mul(values, limit), Maximum({ x: norm, y: limit })) as Tensor<D>;
}

/** A gradient as a tape gives it: dense, in slices, or `null` where there is none. */
export type Clippable<D extends DType = FloatDType> = Tensor<D> | IndexedSlices<D> | null;

/** The entries of a clipped list: each of the kind that went in, except that a variable gives a tensor. */
type Clipped<T> = T extends Tensor<infer D> ? Tensor<D> : T;

/** The L2 norm of all the elements of all the tensors. A `null` is skipped. */
export function globalNorm<D extends DType = "float32">(tensors: readonly Clippable<D>[]): Tensor<D> {
  const totals = tensors.flatMap((entry) =>
    entry ? [sumOfSquares(entry instanceof IndexedSlices ? entry.values : entry)] : [],
  );
  return Sqrt({ x: totals.length > 0 ? AddN({ inputs: totals }) : 0 }) as Tensor<D>;
}

export interface ClipByGlobalNormOptions {
  /** The global norm, if it has been computed already. */
  readonly useNorm?: TensorLike<FloatDType>;
}

/**
 * Scales all the tensors by one factor, so that their global norm is at most `clipNorm`. Gives them and the norm that
 * they had. If that is not finite, every element becomes NaN.
 */
export function clipByGlobalNorm<T extends Clippable<DType>>(
  tensors: readonly T[],
  clipNorm: TensorLike<FloatDType>,
  options: ClipByGlobalNormOptions = {},
): [clipped: Clipped<T>[], globalNorm: Tensor] {
  const { useNorm } = checkOptions("clipByGlobalNorm", options, ["useNorm"]);
  const dtype = tensors.find(Boolean)?.dtype;
  const [norm, limit] = [operand(useNorm ?? globalNorm<DType>(tensors), dtype), operand(clipNorm, dtype)];
  // `norm - norm` is NaN for an infinite norm, which would otherwise scale everything to zero unnoticed.
  const scale = add(div(limit, Maximum({ x: norm, y: limit })), sub(norm, norm));
  const clipped = tensors.map((entry: Clippable<DType>) =>
    entry instanceof IndexedSlices
      ? new IndexedSlices(mul(entry.values, scale), entry.indices, entry.denseShape)
      : entry && mul(entry, scale),
  );
  return [clipped as Clipped<T>[], norm];
}
