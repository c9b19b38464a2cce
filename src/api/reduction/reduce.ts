// Reducing any set of axes to one value.

import {
  type DType,
  type FloatDType,
  type InexactDType,
  isComplex,
  isInexact,
  type NumericDType,
  type RealDType,
} from "../../core/dtypes.ts";
import { blank } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { StopGradient } from "../../ops/basic.ts";
import { add, conj, mul, reshapeLike, sub, sum } from "../../ops/compose.ts";
import { Square } from "../../ops/math/arithmetic.ts";
import { Cast } from "../../ops/math/cast.ts";
import { IsFinite, NotEqual } from "../../ops/math/comparison.ts";
import { Exp, Log, Sqrt } from "../../ops/math/exponential.ts";
import { SelectV2 } from "../../ops/math/selection.ts";
import { All, Any, EuclideanNorm, Max, Mean, Min, Prod } from "../../ops/reduction/reduce.ts";
import { allAxes, type SizesLike, toSizes } from "../array/arguments.ts";
import { type PartDType, real } from "../math/complex.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";

export interface ReduceOptions {
  /** The axis or axes to reduce; all of them by default. */
  readonly axis?: SizesLike | null;
  /** Leaves each reduced axis in place, with size 1. */
  readonly keepDims?: boolean;
}

/** A reduction of a tensor of the dtypes `A`, whose result has its dtype. */
type ReduceFunction<A extends DType, Default extends A = Extract<"float32", A>> = <D extends A = Default>(
  x: TensorLike<D>,
  options?: ReduceOptions,
) => Tensor<D>;

type Reducer = (input: Tensor, axes: Tensor, keepDims: boolean) => Tensor;

function reduceWith(caller: string, reducer: Reducer, x: TensorLike, options?: ReduceOptions): Tensor {
  const { axis, keepDims = false } = checkOptions(caller, options, ["axis", "keepDims"]);
  const input = operand(x);
  return reducer(input, axis === undefined || axis === null ? allAxes(input) : toSizes(axis), keepDims);
}

function reduction<A extends DType, Default extends A = Extract<"float32", A>>(
  caller: string,
  reducer: Reducer,
): ReduceFunction<A, Default> {
  return (x, options) => reduceWith(caller, reducer, x, options) as never;
}

const byOp =
  (op: typeof Mean | typeof All): Reducer =>
  (input, reduction_indices, keep_dims) =>
    op({ input, reduction_indices }, { keep_dims });

const [mean, max] = [byOp(Mean), byOp(Max)];

/** The sum of the elements along some axes. */
export const reduceSum = reduction<NumericDType>("reduceSum", sum);

/** The mean of the elements along some axes. For integers it is rounded towards zero. */
export const reduceMean = reduction<NumericDType>("reduceMean", mean);

/** The product of the elements along some axes. */
export const reduceProd = reduction<NumericDType>("reduceProd", byOp(Prod));

/** The largest element along some axes, or NaN if there is one. */
export const reduceMax = reduction<RealDType>("reduceMax", max);

/** The smallest element along some axes, or NaN if there is one. */
export const reduceMin = reduction<RealDType>("reduceMin", byOp(Min));

/** Whether every element along some axes is true. */
export const reduceAll = reduction<"bool", "bool">("reduceAll", byOp(All));

/** Whether any element along some axes is true. */
export const reduceAny = reduction<"bool", "bool">("reduceAny", byOp(Any));

/** The square root of the sum of the squared magnitudes along some axes. */
export const reduceEuclideanNorm = reduction<NumericDType>("reduceEuclideanNorm", byOp(EuclideanNorm));

/** `log(sum(exp(x)))` along some axes, without overflow or underflow. */
export const reduceLogSumExp = reduction<FloatDType>("reduceLogSumExp", (x, axes, keepDims) => {
  const largest = StopGradient({ input: max(x, axes, true) });
  const shift = SelectV2({ condition: IsFinite({ x: largest }), t: largest, e: 0 });
  const logarithm = Log({ x: sum(Exp({ x: sub(x, shift) }), axes, keepDims) });
  return add(logarithm, reshapeLike(shift, logarithm));
});

function varianceOf(caller: string, x: TensorLike, options?: ReduceOptions): Tensor {
  const variance: Reducer = (input, axes, keepDims) => {
    if (!isInexact(input.dtype)) throw invalidArgument(`${caller}: x must be float or complex, but is ${input.dtype}.`);
    const deviation = sub(input, mean(input, axes, true));
    const squares = isComplex(input.dtype) ? real(mul(conj(deviation), deviation)) : Square({ x: deviation });
    return mean(squares, axes, keepDims);
  };
  return reduceWith(caller, variance, x, options);
}

/** The mean squared distance from the mean along some axes. It divides by `n`, not `n - 1`. */
export function reduceVariance<D extends InexactDType = "float32">(
  x: TensorLike<D>,
  options?: ReduceOptions,
): Tensor<PartDType<D>> {
  return varianceOf("reduceVariance", x, options) as Tensor<PartDType<D>>;
}

/** The standard deviation along some axes: the square root of `reduceVariance`. */
export function reduceStd<D extends InexactDType = "float32">(
  x: TensorLike<D>,
  options?: ReduceOptions,
): Tensor<PartDType<D>> {
  return Sqrt({ x: varianceOf("reduceStd", x, options) }) as Tensor<PartDType<D>>;
}

export interface CountNonzeroOptions<D extends RealDType = RealDType> extends ReduceOptions {
  /** The dtype of the counts; int64 by default. */
  readonly dtype?: D;
}

/** How many elements along some axes are not zero, `false` or the empty string. */
export function countNonzero<D extends RealDType = "int64">(
  x: TensorLike,
  options?: CountNonzeroOptions<D>,
): Tensor<NoInfer<D>> {
  const { dtype = "int64", ...reduced } = checkOptions("countNonzero", options, ["dtype", "axis", "keepDims"]);
  const count: Reducer = (input, axes, keepDims) => {
    // No tensor has more elements than int32 can count.
    const flags = Cast({ x: NotEqual({ x: input, y: blank(input.dtype, []) }) }, { DstT: "int32" });
    return Cast({ x: sum(flags, axes, keepDims) }, { DstT: dtype });
  };
  return reduceWith("countNonzero", count, x, reduced) as Tensor<D>;
}
