// Counting values in bins.

import type { Values } from "../../core/create.ts";
import type { IndexDType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, reshape } from "../../ops/compose.ts";
import { Bucketize, DenseBincount, HistogramFixedWidth } from "../../ops/math/counting.ts";
import { Maximum, Minimum } from "../../ops/math/selection.ts";
import { Max } from "../../ops/reduction/reduce.ts";
import type { IndexLike, TensorLike, UncheckedTensor } from "../types.ts";
import { cast } from "./cast.ts";
import { operand } from "./operands.ts";

/** The dtypes that can be counted in, and binned. */
export type CountDType = IndexDType | "float32" | "float64";

export interface BincountOptions<D extends CountDType = CountDType> {
  /** What each value adds to its bin, in place of 1. It has the shape of the values. */
  readonly weights?: Tensor<D> | UncheckedTensor | Values<number | bigint>;
  /** The least number of bins. */
  readonly minLength?: IndexLike;
  /** The most bins. Values beyond the last are dropped. */
  readonly maxLength?: IndexLike;
  /** The dtype of the result: by default that of the weights, or int32 when there are none. */
  readonly dtype?: D;
  /** -1 counts each row of a matrix on its own. 0, the default, counts all the values together. */
  readonly axis?: 0 | -1;
  /** Gives 1 for each value that occurs, however often it does. */
  readonly binaryOutput?: boolean;
}

/** How often each whole number occurs, from 0 up to the largest of `values`. */
export function bincount<D extends CountDType = "float32">(
  values: IndexLike,
  options: BincountOptions<D> & { readonly weights: object },
): Tensor<D>;
export function bincount<D extends CountDType = "int32">(values: IndexLike, options?: BincountOptions<D>): Tensor<D>;
export function bincount(values: IndexLike, options: BincountOptions = {}): Tensor {
  checkOptions("bincount", options, ["weights", "minLength", "maxLength", "dtype", "axis", "binaryOutput"]);
  const { weights, minLength = 0, maxLength, dtype, axis = 0, binaryOutput = false } = options;
  if (axis !== 0 && axis !== -1) throw invalidArgument(`bincount: axis must be 0 or -1, but is ${axis}.`);
  if (weights !== undefined && binaryOutput) throw invalidArgument("bincount: weights cannot go with binaryOutput.");
  const input = operand(values, "int32");
  const flat = reshape(input, [-1]);
  const needed = add(Max({ input: flat, reduction_indices: 0 }), 1);
  const length = Maximum({ x: needed, y: cast(minLength, input.dtype) });
  const size = maxLength === undefined ? length : Minimum({ x: length, y: cast(maxLength, input.dtype) });
  const amounts = weights === undefined ? operand([], dtype ?? "int32") : operand(weights, dtype);
  const inputs = axis === 0 ? { input: flat, weights: reshape(amounts, [-1]) } : { input, weights: amounts };
  return cast(DenseBincount({ ...inputs, size }, { binary_output: binaryOutput }), dtype ?? amounts.dtype);
}

export interface HistogramOptions<D extends IndexDType = IndexDType> {
  /** The number of bins: 100 by default. */
  readonly nbins?: TensorLike<"int32">;
  /** The dtype of the counts: int32 by default. */
  readonly dtype?: D;
}

/** Counts values in bins of equal width that span `valueRange`. Values outside it go to the bins at the ends. */
export function histogramFixedWidth<V extends CountDType = "float32", D extends IndexDType = "int32">(
  values: TensorLike<V>,
  valueRange: TensorLike<NoInfer<V>>,
  options: HistogramOptions<D> = {},
): Tensor<D> {
  const { nbins = 100, dtype } = checkOptions("histogramFixedWidth", options, ["nbins", "dtype"]);
  return HistogramFixedWidth({ values, value_range: valueRange, nbins }, { dtype }) as Tensor<D>;
}

/** For each value, how many of the sorted `boundaries` are at most that value. */
export function bucketize(values: TensorLike<CountDType>, boundaries: readonly number[]): Tensor<"int32"> {
  return Bucketize({ input: values }, { boundaries }) as Tensor<"int32">;
}
