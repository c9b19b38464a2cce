// Arithmetic, element by element. Functions of two tensors broadcast them.

import type { Values } from "../../core/create.ts";
import {
  dtypes,
  type FloatDType,
  type IndexDType,
  type InexactDType,
  isInteger,
  type NumericDType,
  type RealDType,
  type SignedDType,
} from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import {
  Add,
  AddN,
  AddV2,
  Mul,
  MulNoNan,
  Neg,
  RealDiv,
  Sign,
  Square,
  SquaredDifference,
  Sub,
} from "../../ops/math/arithmetic.ts";
import { Cast } from "../../ops/math/cast.ts";
import { DivNoNan, FloorDiv, FloorMod, Reciprocal, TruncateDiv, TruncateMod, Xdivy } from "../../ops/math/division.ts";
import { Ceil, Floor, NextAfter, Rint, Round } from "../../ops/math/rounding.ts";
import { Maximum, Minimum } from "../../ops/math/selection.ts";
import type { ListEntryLike, QuotientDType, ScalarLike, TensorLike, UncheckedTensor } from "../types.ts";
import { binary, unary } from "./elementwise.ts";
import { operands } from "./operands.ts";

/** `x + y`, with broadcasting. Strings are joined. */
export const add = binary<NumericDType | "string">((inputs) => {
  const [x, y] = operands(inputs.x, inputs.y);
  return x.dtype === "string" ? Add({ x, y }) : AddV2({ x, y });
});

/** `x - y`, with broadcasting. */
export const subtract = binary<NumericDType>(Sub);

/** `x * y`, with broadcasting. */
export const multiply = binary<NumericDType>(Mul);

/** `x * y`, but 0 where `y` is 0, even if `x` is NaN or infinite. */
export const multiplyNoNan = binary<InexactDType>(MulNoNan);

function widenForDivision(x: Tensor): Tensor {
  return isInteger(x.dtype) ? Cast({ x }, { DstT: dtypes[x.dtype].bytes <= 2 ? "float32" : "float64" }) : x;
}

/** `x / y`, with broadcasting. Integers give floats, as in Python; `floorDiv` and `truncateDiv` keep them whole. */
export function divide<D extends NumericDType = "float32">(
  x: Tensor<D> | UncheckedTensor,
  y: TensorLike<NoInfer<D>>,
): Tensor<QuotientDType<D>>;
export function divide<D extends NumericDType = "float32">(
  x: Values<ScalarLike<NumericDType>>,
  y: TensorLike<D>,
): Tensor<QuotientDType<D>>;
export function divide(x: TensorLike, y: TensorLike): Tensor {
  const [dividend, divisor] = operands(x, y);
  // Mixed dtypes are left as they are, for the op to refuse.
  if (dividend.dtype !== divisor.dtype) return RealDiv({ x: dividend, y: divisor });
  return RealDiv({ x: widenForDivision(dividend), y: widenForDivision(divisor) });
}

/** `x / y` for floats and complex numbers. Unlike `divide`, it always keeps the dtype. */
export const realDiv = binary<InexactDType>(RealDiv);

/** `x / y`, but 0 where `y` is 0. */
export const divideNoNan = binary<InexactDType>(DivNoNan);

/** `x / y`, but 0 where `x` is 0. */
export const xdivy = binary<InexactDType>(Xdivy);

/** `x / y`, rounded down. An integer divisor of 0 is an error. */
export const floorDiv = binary<RealDType>(FloorDiv);

/** The remainder of `floorDiv`, which has the sign of `y`. */
export const floorMod = binary<RealDType>(FloorMod);

/** `x / y`, rounded towards zero. An integer divisor of 0 is an error. */
export const truncateDiv = binary<RealDType>(TruncateDiv);

/** The remainder of `truncateDiv`, which has the sign of `x`, like JavaScript's `%`. */
export const truncateMod = binary<FloatDType | IndexDType>(TruncateMod);

/** `-x`. */
export const negative = unary<InexactDType | SignedDType>(Neg);

/** `1 / x`. */
export const reciprocal = unary<InexactDType>(Reciprocal);

/** `1 / x`, but 0 where `x` is 0. */
export const reciprocalNoNan = unary<InexactDType>(({ x }) => DivNoNan({ x: 1, y: x }));

/** -1, 0 or 1, by the sign of `x`. A complex number gives `x / abs(x)`. */
export const sign = unary<InexactDType | SignedDType>(Sign);

/** `x * x`. */
export const square = unary<NumericDType>(Square);

/** `(x - y) ** 2`, with broadcasting. Complex numbers give the squared magnitude. */
export const squaredDifference = binary<InexactDType | IndexDType>(SquaredDifference);

/** The larger of `x` and `y`, with broadcasting. It is NaN if either is. */
export const maximum = binary<RealDType>(Maximum);

/** The smaller of `x` and `y`, with broadcasting. It is NaN if either is. */
export const minimum = binary<RealDType>(Minimum);

/** Rounds down. */
export const floor = unary<FloatDType>(Floor);

/** Rounds up. */
export const ceil = unary<FloatDType>(Ceil);

/** Rounds to the nearest whole number. Unlike `Math.round`, it takes ties to the even one. */
export const round = unary<FloatDType | SignedDType>(Round);

/** Rounds floats as `round` does. */
export const rint = unary<FloatDType>(Rint);

/** The next float after `x` in the direction of `y`. */
export const nextafter = binary<"float32" | "float64">(({ x, y }) => NextAfter({ x1: x, x2: y }));

/** The sum of tensors of one shape. */
export function addN<D extends NumericDType = "float32">(inputs: readonly ListEntryLike<D>[]): Tensor<D> {
  return AddN({ inputs }) as Tensor<D>;
}

export { divide as div, floorMod as mod, multiply as mul, negative as neg, subtract as sub };
