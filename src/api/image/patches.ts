import type { NumericDType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ExtractImagePatches } from "../../ops/nn/patches.ts";
import type { TensorLike } from "../types.ts";

/**
 * The pixels under a sliding window, flattened into the last axis of `[batch, rows, columns, depth]`. The window's
 * `sizes`, its `strides` and the `rates` at which it samples pixels are each `[1, height, width, 1]`.
 */
export function extractPatches<D extends NumericDType | "bool" = "float32">(
  images: TensorLike<D>,
  sizes: readonly number[],
  strides: readonly number[],
  rates: readonly number[],
  padding: "SAME" | "VALID",
): Tensor<D> {
  return ExtractImagePatches({ images }, { ksizes: sizes, strides, rates, padding }) as Tensor<D>;
}
