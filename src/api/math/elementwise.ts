// Gives elementwise ops the positional arguments and the types of public functions.

import type { DType } from "../../core/dtypes.ts";
import { checkNoOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { BinaryFunction, TensorLike, UnaryFunction } from "../types.ts";

export function unary<A extends DType>(op: (inputs: { x: TensorLike }) => Tensor): UnaryFunction<A> {
  return ((x: TensorLike, extra?: unknown): Tensor => {
    checkNoOptions("An elementwise function", extra);
    return op({ x });
  }) as UnaryFunction<A>;
}

export function binary<A extends DType, R extends DType = never, Default extends A = Extract<"float32", A>>(
  op: (inputs: { x: TensorLike; y: TensorLike }) => Tensor,
): BinaryFunction<A, R, Default> {
  return ((x: TensorLike, y: TensorLike, extra?: unknown): Tensor => {
    checkNoOptions("An elementwise function", extra);
    return op({ x, y });
  }) as BinaryFunction<A, R, Default>;
}
