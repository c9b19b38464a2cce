// The hyperbolic functions and their inverses.

import { mapComplex } from "../../compiler/builders.ts";
import * as complex from "../../compiler/interpreter/complex.ts";
import { select, type Value } from "../../compiler/value.ts";
import { inexactTypes, isComplex } from "../../core/dtypes.ts";
import { conj, div, mul, sub } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Square } from "./arithmetic.ts";
import { gradientFromResult, unary } from "./elementwise.ts";
import { withSignOf } from "./formulas.ts";

// sinh and cosh work from exp(|x| / 2), since exp(|x|) overflows before they do.

function sinh(x: Value): Value {
  const rootLessOne = x.abs().mul(0.5).apply("expm1");
  const root = rootLessOne.add(1);
  const inverse = root.reciprocal();
  return withSignOf(x, rootLessOne.mul(inverse.add(1)).mul(root.add(inverse).mul(0.5)));
}

function cosh(x: Value): Value {
  const root = x.abs().mul(0.5).exp();
  return root.mul(root.mul(0.5)).add(root.reciprocal().square().mul(0.5));
}

/** From here on, asinh and acosh equal log(2x) even in float64, and their formulas would go on to overflow. */
const LOGARITHMIC_FROM = 1e9;

const orLogarithm = (x: Value, formula: Value): Value => select(x.gt(LOGARITHMIC_FROM), x.log().add(Math.LN2), formula);

function asinh(x: Value): Value {
  const excess = x.square().div(x.square().add(1).sqrt().add(1));
  return withSignOf(x, orLogarithm(x.abs(), x.abs().add(excess).apply("log1p")));
}

function acosh(x: Value): Value {
  const root = x.sub(1).sqrt().mul(x.add(1).sqrt());
  return orLogarithm(x, x.sub(1).add(root).apply("log1p"));
}

function atanh(x: Value): Value {
  const ratio = x.abs().div(x.like(1).sub(x.abs()));
  return withSignOf(x, ratio.mul(2).apply("log1p").mul(0.5));
}

export const Sinh = defineOp("Sinh", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? mapComplex([x], complex.sinh) : sinh(x)),
  gradient: { saves: ["x"], x: (upstream, { x }) => mul(upstream, Cosh({ x: conj(x) })) },
});

export const Cosh = defineOp("Cosh", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? mapComplex([x], complex.cosh) : cosh(x)),
  gradient: { saves: ["x"], x: (upstream, { x }) => mul(upstream, Sinh({ x: conj(x) })) },
});

export const Asinh = defineOp("Asinh", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? mapComplex([x], complex.asinh) : asinh(x)),
  gradient: { saves: ["y"], x: (upstream, { y }) => div(upstream, Cosh({ x: conj(y) })) },
});

export const Acosh = defineOp("Acosh", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? mapComplex([x], complex.acosh) : acosh(x)),
  gradient: { saves: ["y"], x: (upstream, { y }) => div(upstream, Sinh({ x: conj(y) })) },
});

export const Atanh = defineOp("Atanh", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? mapComplex([x], complex.atanh) : atanh(x)),
  gradient: { saves: ["x"], x: (upstream, { x }) => div(upstream, sub(1, Square({ x: conj(x) }))) },
});

export const Tanh = defineOp("Tanh", {
  ...unary(inexactTypes),
  lower: ({ x }) => x.apply("tanh"),
  gradient: { saves: ["y"], x: (dy, { y }) => TanhGrad({ y: conj(y), dy }) },
});

export const TanhGrad = defineOp("TanhGrad", {
  ...gradientFromResult,
  lower: ({ y, dy }) => dy.mul(y.like(1).sub(y.square())),
  gradient: {
    saves: ["y", "dy"],
    y: (upstream, { y, dy }) => mul(mul(upstream, -2), conj(mul(dy, y))),
    dy: (upstream, { y }) => TanhGrad({ y: conj(y), dy: upstream }),
  },
});
