// Special functions, element by element. Those of two tensors broadcast them.

import type { FloatDType, NumericDType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul, sub, sum, zerosLike } from "../../ops/compose.ts";
import {
  BesselI0,
  BesselI0e,
  BesselI1,
  BesselI1e,
  Betainc,
  Dawsn,
  Digamma,
  Erfinv,
  Expint,
  Igamma,
  Igammac,
  Lgamma,
  Ndtri,
  Polygamma,
  Spence,
  Zeta,
} from "../../ops/math/special.ts";
import {
  BesselJ0,
  BesselJ1,
  BesselK0,
  BesselK0e,
  BesselK1,
  BesselK1e,
  BesselY0,
  BesselY1,
  FresnelCos,
  FresnelSin,
} from "../../ops/special/index.ts";
import type { TensorLike } from "../types.ts";
import { binary, unary } from "./elementwise.ts";
import { operand, operands } from "./operands.ts";

/** The inverse of `erf`. */
export const erfinv = unary<FloatDType>(Erfinv);

/** The inverse of `erfc`. */
export const erfcinv = unary<FloatDType>(({ x }) => mul(Ndtri({ x: mul(x, 0.5) }), -Math.SQRT1_2));

/** The quantile function of the standard normal distribution. */
export const ndtri = unary<FloatDType>(Ndtri);

/** The logarithm of the gamma function's absolute value. */
export const lgamma = unary<FloatDType>(Lgamma);

/** The derivative of `lgamma`. */
export const digamma = unary<FloatDType>(Digamma);

/** `polygamma(n, x)` is the derivative of `digamma` of the whole order `n`. */
export const polygamma = binary<"float32" | "float64">(({ x: a, y: x }) => Polygamma({ a, x }));

/** `zeta(x, q)` is Hurwitz's zeta function: the sum of `(q + k) ** -x` over all whole `k` from 0. */
export const zeta = binary<"float32" | "float64">(({ x, y: q }) => Zeta({ x, q }));

/** `igamma(a, x)` is the regularised lower incomplete gamma function. */
export const igamma = binary<FloatDType>(({ x: a, y: x }) => Igamma({ a, x }));

/** `igammac(a, x)` is the regularised upper incomplete gamma function, `1 - igamma(a, x)`. */
export const igammac = binary<FloatDType>(({ x: a, y: x }) => Igammac({ a, x }));

/** The regularised incomplete beta function. Each argument is a scalar or has the shape of the result. */
export function betainc<D extends "float32" | "float64" = "float32">(
  a: TensorLike<D>,
  b: TensorLike<D>,
  x: TensorLike<D>,
): Tensor<D> {
  return Betainc({ a, b, x }) as Tensor<D>;
}

/** The logarithm of the multivariate beta function of the last axis, which it removes. */
export const lbeta = unary<FloatDType>((inputs) => {
  const x = operand(inputs.x);
  return sub(sum(Lgamma({ x }), -1), Lgamma({ x: sum(x, -1) }));
});

/** The modified Bessel function of the first kind, of order 0. */
export const besselI0 = unary<FloatDType>(BesselI0);

/** `exp(-abs(x)) * besselI0(x)`, which does not overflow. */
export const besselI0e = unary<FloatDType>(BesselI0e);

/** The modified Bessel function of the first kind, of order 1. */
export const besselI1 = unary<FloatDType>(BesselI1);

/** `exp(-abs(x)) * besselI1(x)`, which does not overflow. */
export const besselI1e = unary<FloatDType>(BesselI1e);

/** The Bessel function of the first kind, of order 0. */
export const besselJ0 = unary<FloatDType>(BesselJ0);

/** The Bessel function of the first kind, of order 1. */
export const besselJ1 = unary<FloatDType>(BesselJ1);

/** The Bessel function of the second kind, of order 0. */
export const besselY0 = unary<FloatDType>(BesselY0);

/** The Bessel function of the second kind, of order 1. */
export const besselY1 = unary<FloatDType>(BesselY1);

/** The modified Bessel function of the second kind, of order 0. */
export const besselK0 = unary<FloatDType>(BesselK0);

/** The modified Bessel function of the second kind, of order 1. */
export const besselK1 = unary<FloatDType>(BesselK1);

/** `exp(x) * besselK0(x)`, which does not underflow. */
export const besselK0e = unary<FloatDType>(BesselK0e);

/** `exp(x) * besselK1(x)`, which does not underflow. */
export const besselK1e = unary<FloatDType>(BesselK1e);

/** The integral of `cos(πt² / 2)` from 0 to `x`. */
export const fresnelCos = unary<FloatDType>(FresnelCos);

/** The integral of `sin(πt² / 2)` from 0 to `x`. */
export const fresnelSin = unary<FloatDType>(FresnelSin);

/** Dawson's integral. */
export const dawsn = unary<FloatDType>(Dawsn);

/** The exponential integral Ei, for positive `x`. */
export const expint = unary<FloatDType>(Expint);

/** Spence's integral, which is the dilogarithm of `1 - x`. */
export const spence = unary<FloatDType>(Spence);

/** The polynomial with these coefficients, the highest power's first, at `x`. */
export function polyval<D extends NumericDType = "float32">(
  coefficients: readonly TensorLike<D>[],
  x: TensorLike<D>,
): Tensor<D> {
  const [point, leading = zerosLike(point), ...rest] = operands(x, ...coefficients);
  return rest.reduce((value, coefficient) => add(coefficient, mul(value, point)), leading) as Tensor<D>;
}
