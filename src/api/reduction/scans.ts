// Running totals along an axis.

import type { DType, FloatDType, NumericDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Cumprod, Cumsum, CumulativeLogsumexp } from "../../ops/reduction/scans.ts";
import type { IndexLike, TensorLike } from "../types.ts";

export interface CumulativeOptions {
  /** The axis to run along; 0 by default. */
  readonly axis?: IndexLike;
  /** Leaves each element out of its own total. */
  readonly exclusive?: boolean;
  /** Runs from the last element to the first. */
  readonly reverse?: boolean;
}

/** A running total over a tensor of the dtypes `A`, whose result has its dtype and shape. */
type CumulativeFunction<A extends DType> = <D extends A = Extract<"float32", A>>(
  x: TensorLike<D>,
  options?: CumulativeOptions,
) => Tensor<D>;

function cumulative<A extends DType>(caller: string, op: typeof Cumsum): CumulativeFunction<A> {
  return (x, options) => {
    const { axis = 0, exclusive, reverse } = checkOptions(caller, options, ["axis", "exclusive", "reverse"]);
    return op({ x, axis }, { exclusive, reverse }) as never;
  };
}

/** Running sums: `[a, b, c]` gives `[a, a + b, a + b + c]`. */
export const cumsum = cumulative<NumericDType>("cumsum", Cumsum);

/** Running products: `[a, b, c]` gives `[a, a * b, a * b * c]`. */
export const cumprod = cumulative<NumericDType>("cumprod", Cumprod);

/** `log(cumsum(exp(x)))`, without overflow or underflow. */
export const cumulativeLogSumExp = cumulative<FloatDType>("cumulativeLogSumExp", CumulativeLogsumexp);
