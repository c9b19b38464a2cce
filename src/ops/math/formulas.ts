// Elementwise functions in primitives, for any lowering to use. In float32 they are all vectorised.
// This file imports no op.

import { select, uniformConstant, type Value } from "../../compiler/value.ts";
import { isComplex } from "../../core/dtypes.ts";
import { scalarOf } from "../../core/elements.ts";

/** Real values are left as they are. */
export function conjugate(x: Value): Value {
  return isComplex(x.dtype) ? x.apply("conj") : x;
}

/** -1, 0 or 1 for real values. NaN stays NaN. */
export function sign(x: Value): Value {
  return select(x.gt(0), 1, select(x.lt(0), -1, x.abs()));
}

export const rsqrt = (x: Value): Value => x.sqrt().reciprocal();

export const sigmoid = (x: Value): Value =>
  isComplex(x.dtype) ? x.neg().exp().add(1).reciprocal() : x.apply("logistic");

/** `log(1 + exp(x))`, without overflow. */
export const softplus = (x: Value): Value => x.max(0).add(x.abs().neg().exp().apply("log1p"));

/** `gradient`, but zero wherever the upstream gradient `dy` is, even at a point where the slope is infinite. */
export const flowingBack = (dy: Value, gradient: Value): Value => select(dy.eq(0), 0, gradient);

/** The single real number that fills a value, if it is known at compile time. */
export function knownNumber(value: Value): number | undefined {
  const tensor = uniformConstant(value);
  return tensor && !isComplex(tensor.dtype) ? scalarOf(tensor) : undefined;
}

/** Each multiplication rounds, so larger exponents are left to `pow`. */
const LARGEST_MULTIPLIED_EXPONENT = 8;

function wholePower(base: Value, exponent: number): Value {
  if (exponent <= 1) return exponent === 1 ? base : base.like(1).broadcastTo(base.dims);
  const even = wholePower(base, exponent >> 1).square();
  return exponent % 2 === 0 ? even : even.mul(base);
}

/** `base ** exponent`. A small whole exponent that is a constant costs only multiplications. */
export function power(base: Value, exponent: Value): Value {
  const general = base.combine("pow", exponent);
  const known = knownNumber(exponent);
  if (known === undefined || !Number.isInteger(known) || Math.abs(known) > LARGEST_MULTIPLIED_EXPONENT) return general;
  return wholePower(known < 0 ? base.reciprocal() : base, Math.abs(known)).broadcastTo(general.dims);
}
