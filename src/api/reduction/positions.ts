// Where the largest and smallest elements lie.

import type { IndexDType, RealDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ArgMax, ArgMin } from "../../ops/reduction/positions.ts";
import type { IndexLike, TensorLike } from "../types.ts";

export interface ArgReduceOptions<D extends IndexDType = IndexDType> {
  /** The axis to search; 0 by default. */
  readonly axis?: IndexLike;
  /** The dtype of the positions; int64 by default. */
  readonly outputType?: D;
}

/** The position of the largest element along an axis. Of equal ones, the first wins. */
export function argMax<D extends IndexDType = "int64">(
  x: TensorLike<RealDType | "bool">,
  options?: ArgReduceOptions<D>,
): Tensor<NoInfer<D>> {
  const { axis = 0, outputType } = checkOptions("argMax", options, ["axis", "outputType"]);
  return ArgMax({ input: x, dimension: axis }, { output_type: outputType }) as Tensor<D>;
}

/** The position of the smallest element along an axis. Of equal ones, the first wins. */
export function argMin<D extends IndexDType = "int64">(
  x: TensorLike<RealDType | "bool">,
  options?: ArgReduceOptions<D>,
): Tensor<NoInfer<D>> {
  const { axis = 0, outputType } = checkOptions("argMin", options, ["axis", "outputType"]);
  return ArgMin({ input: x, dimension: axis }, { output_type: outputType }) as Tensor<D>;
}
