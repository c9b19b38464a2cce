// Functions that give bools, element by element. Those of two tensors broadcast them.

import type { DType, FloatDType, RealDType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import {
  Equal,
  Greater,
  GreaterEqual,
  IsFinite,
  IsInf,
  IsNan,
  Less,
  LessEqual,
  LogicalAnd,
  LogicalNot,
  LogicalOr,
  NotEqual,
} from "../../ops/math/comparison.ts";
import type { TensorLike } from "../types.ts";
import { binary } from "./elementwise.ts";

/** `x == y`, for any dtype. NaN equals nothing. */
export const equal = binary<DType, "bool">(Equal);

/** `x != y`, for any dtype. */
export const notEqual = binary<DType, "bool">(NotEqual);

/** `x < y`. */
export const less = binary<RealDType, "bool">(Less);

/** `x <= y`. */
export const lessEqual = binary<RealDType, "bool">(LessEqual);

/** `x > y`. */
export const greater = binary<RealDType, "bool">(Greater);

/** `x >= y`. */
export const greaterEqual = binary<RealDType, "bool">(GreaterEqual);

/** `x && y`. */
export const logicalAnd = binary<"bool", "bool", "bool">(LogicalAnd);

/** `x || y`. */
export const logicalOr = binary<"bool", "bool", "bool">(LogicalOr);

/** Whether exactly one of `x` and `y` is true. */
export const logicalXor = binary<"bool", "bool", "bool">((inputs) =>
  LogicalAnd({ x: LogicalOr(inputs), y: LogicalNot({ x: LogicalAnd(inputs) }) }),
);

/** `!x`. */
export const logicalNot = (x: TensorLike<"bool">): Tensor<"bool"> => LogicalNot({ x }) as Tensor<"bool">;

/** Which elements are NaN. */
export const isNan = (x: TensorLike<FloatDType>): Tensor<"bool"> => IsNan({ x }) as Tensor<"bool">;

/** Which elements are infinite. */
export const isInf = (x: TensorLike<FloatDType>): Tensor<"bool"> => IsInf({ x }) as Tensor<"bool">;

/** Which elements are neither infinite nor NaN. */
const finite = (x: TensorLike<FloatDType>): Tensor<"bool"> => IsFinite({ x }) as Tensor<"bool">;

export { finite as isFinite };
