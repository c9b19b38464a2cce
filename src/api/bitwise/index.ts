// `tf.bitwise`: functions on the bits of integers. Plain numbers are int32.

import type { IntegerDType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import {
  BitwiseAnd,
  BitwiseOr,
  BitwiseXor,
  Invert,
  LeftShift,
  PopulationCount,
  RightShift,
} from "../../ops/bitwise/bits.ts";
import { binary } from "../math/elementwise.ts";
import type { TensorLike } from "../types.ts";

/** `x & y`, with broadcasting. */
export const bitwiseAnd = binary<IntegerDType, never, "int32">(BitwiseAnd);

/** `x | y`, with broadcasting. */
export const bitwiseOr = binary<IntegerDType, never, "int32">(BitwiseOr);

/** `x ^ y`, with broadcasting. */
export const bitwiseXor = binary<IntegerDType, never, "int32">(BitwiseXor);

/** `x << y`. The shift is clamped to less than the width of the dtype. */
export const leftShift = binary<IntegerDType, never, "int32">(LeftShift);

/** `x >> y`, which keeps the sign. The shift is clamped to less than the width of the dtype. */
export const rightShift = binary<IntegerDType, never, "int32">(RightShift);

/** `~x`. */
export function invert<D extends IntegerDType = "int32">(x: TensorLike<D>): Tensor<D> {
  return Invert({ x }) as Tensor<D>;
}

/** How many bits of each element are set. */
export function populationCount(x: TensorLike<IntegerDType>): Tensor<"uint8"> {
  return PopulationCount({ x }) as Tensor<"uint8">;
}
