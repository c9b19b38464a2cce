// Complex numbers and their parts. Real tensors count as complex ones with no imaginary part.

import type { Values } from "../../core/create.ts";
import {
  type DType,
  type InexactDType,
  isComplex,
  type NumericDType,
  realPartOf,
  type SignedDType,
} from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { conj as conjugate, zerosLike } from "../../ops/compose.ts";
import { Abs } from "../../ops/math/arithmetic.ts";
import { Less } from "../../ops/math/comparison.ts";
import { Angle, ComplexAbs, complexOf, imagOf, realOf } from "../../ops/math/complex.ts";
import { SelectV2 } from "../../ops/math/selection.ts";
import type { TensorLike, UncheckedTensor } from "../types.ts";
import { unary } from "./elementwise.ts";
import { operand, operands } from "./operands.ts";

/** The dtype of a complex number's parts. Any other dtype is its own. */
export type PartDType<D extends DType> = D extends "complex64" ? "float32" : D extends "complex128" ? "float64" : D;

/** The complex dtype whose parts have this one. */
export type ComplexDTypeOf<D extends DType> = D extends "float64" ? "complex128" : "complex64";

/** Complex numbers from their parts, with broadcasting. */
export function complex<D extends "float32" | "float64" = "float32">(
  real: Tensor<D> | UncheckedTensor,
  imag: TensorLike<NoInfer<D>>,
): Tensor<ComplexDTypeOf<D>>;
export function complex<D extends "float32" | "float64" = "float32">(
  real: Values<number>,
  imag: TensorLike<D>,
): Tensor<ComplexDTypeOf<D>>;
export function complex(real: TensorLike, imag: TensorLike): Tensor {
  const parts = operands(real, imag);
  return complexOf(parts[0], parts[1]);
}

/** The real part. */
export function real<D extends NumericDType = "float32">(x: TensorLike<D>): Tensor<PartDType<D>> {
  const input = operand(x);
  return (isComplex(input.dtype) ? realOf(input) : input) as Tensor<PartDType<D>>;
}

/** The imaginary part. */
export function imag<D extends NumericDType = "float32">(x: TensorLike<D>): Tensor<PartDType<D>> {
  const input = operand(x);
  return (isComplex(input.dtype) ? imagOf(input) : zerosLike(input)) as Tensor<PartDType<D>>;
}

/** The absolute value, which for a complex number is its magnitude. */
export function abs<D extends InexactDType | SignedDType = "float32">(x: TensorLike<D>): Tensor<PartDType<D>> {
  const input = operand(x);
  const result = isComplex(input.dtype)
    ? ComplexAbs({ x: input }, { Tout: realPartOf(input.dtype) })
    : Abs({ x: input });
  return result as Tensor<PartDType<D>>;
}

/** The angle from the positive real axis, in `[-pi, pi]`. */
export function angle<D extends InexactDType = "float32">(x: TensorLike<D>): Tensor<PartDType<D>> {
  const input = operand(x);
  const result = isComplex(input.dtype)
    ? Angle({ input }, { Tout: realPartOf(input.dtype) })
    : SelectV2({ condition: Less({ x: input, y: 0 }), t: Math.PI, e: zerosLike(input) });
  return result as Tensor<PartDType<D>>;
}

/** The complex conjugate. */
export const conj = unary<NumericDType>(({ x }) => conjugate(operand(x)));
