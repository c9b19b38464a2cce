// Real functions in primitives, which lowerings and complex arithmetic share.

import { dtypes } from "../core/dtypes.ts";
import { select, type Value } from "./value.ts";

/** Whether a float's sign bit is set, as it is for -0. */
function hasSignBit(x: Value): Value {
  return x.bitcast(dtypes[x.dtype].bytes === 4 ? "int32" : "int64").lt(0);
}

/** `magnitude`, negated where the sign bit of `x` is set. */
export function withSignOf(x: Value, magnitude: Value): Value {
  return select(hasSignBit(x), magnitude.neg(), magnitude);
}

// sinh and cosh work from exp(|x| / 2), since exp(|x|) overflows before they do.

export function sinh(x: Value): Value {
  const rootLessOne = x.abs().mul(0.5).apply("expm1");
  const root = rootLessOne.add(1);
  const inverse = root.reciprocal();
  return withSignOf(x, rootLessOne.mul(inverse.add(1)).mul(root.add(inverse).mul(0.5)));
}

export function cosh(x: Value): Value {
  const root = x.abs().mul(0.5).exp();
  return root.mul(root.mul(0.5)).add(root.reciprocal().square().mul(0.5));
}

/** From here on, asinh and acosh equal log(2x) even in float64, and their formulas would go on to overflow. */
const LOGARITHMIC_FROM = 1e9;

const orLogarithm = (x: Value, formula: Value): Value => select(x.gt(LOGARITHMIC_FROM), x.log().add(Math.LN2), formula);

export function asinh(x: Value): Value {
  const excess = x.square().div(x.square().add(1).sqrt().add(1));
  return withSignOf(x, orLogarithm(x.abs(), x.abs().add(excess).apply("log1p")));
}

export function acosh(x: Value): Value {
  const root = x.sub(1).sqrt().mul(x.add(1).sqrt());
  return orLogarithm(x, x.sub(1).add(root).apply("log1p"));
}

export function atanh(x: Value): Value {
  const ratio = x.abs().div(x.like(1).sub(x.abs()));
  return withSignOf(x, ratio.mul(2).apply("log1p").mul(0.5));
}
