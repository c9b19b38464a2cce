// Conversion between dtypes.

import { fromValues, impliedDType } from "../../core/create.ts";
import { type DType, finiteRange, isFloat, isInteger, type RealDType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { Tensor } from "../../core/tensor.ts";
import { Cast } from "../../ops/math/cast.ts";
import { GreaterEqual, LessEqual } from "../../ops/math/comparison.ts";
import { SelectV2 } from "../../ops/math/selection.ts";
import type { TensorLike } from "../types.ts";

const sourceOf = (x: TensorLike): Tensor =>
  x instanceof Tensor ? x.operand() : fromValues(x, impliedDType(x) ?? "float64");

/**
 * `x` as another dtype. Floats become integers by rounding towards zero, integers that do not fit wrap, and complex
 * numbers lose their imaginary part. Plain numbers start as float64, so that they are rounded only once.
 */
export function cast<D extends DType>(x: TensorLike, dtype: D): Tensor<D> {
  const source = sourceOf(x);
  return (source.dtype === dtype ? source : Cast({ x: source }, { DstT: dtype })) as Tensor<D>;
}

function rangeOf(dtype: DType): readonly [number | bigint, number | bigint] {
  if (isFloat(dtype) || isInteger(dtype)) return finiteRange(dtype);
  throw invalidArgument(`saturateCast: the dtypes must be floats or integers, but one is ${dtype}.`);
}

/** As `cast`, but a value beyond the range of `dtype` becomes the nearest one within it. */
export function saturateCast<D extends RealDType>(x: TensorLike<RealDType>, dtype: D): Tensor<D> {
  const source = sourceOf(x);
  const [[lowest, highest], [low, high]] = [rangeOf(source.dtype), rangeOf(dtype)];
  // The limits go in after the cast, since the source's dtype may not hold them exactly.
  let result: Tensor = cast(source, dtype);
  if (lowest < low) result = SelectV2({ condition: LessEqual({ x: source, y: low }), t: low, e: result });
  if (highest > high) result = SelectV2({ condition: GreaterEqual({ x: source, y: high }), t: high, e: result });
  return result as Tensor<D>;
}
