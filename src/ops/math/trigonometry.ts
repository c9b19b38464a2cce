// The circular functions and their inverses.

import { mapComplex, mapNumbers } from "../../compiler/builders.ts";
import * as complex from "../../compiler/interpreter/complex.ts";
import { select, type Value } from "../../compiler/value.ts";
import { floatTypes, inexactTypes, isComplex } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, conj, div, mul, neg, sub, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Square } from "./arithmetic.ts";
import { binary, unary } from "./elementwise.ts";
import { Sqrt } from "./exponential.ts";
import { hasSignBit, sign, withSignOf } from "./formulas.ts";

export const Sin = defineOp("Sin", {
  ...unary(inexactTypes),
  lower: ({ x }) => x.apply("sin"),
  gradient: { saves: ["x"], x: (upstream, { x }) => mul(upstream, Cos({ x: conj(x) })) },
});

export const Cos = defineOp("Cos", {
  ...unary(inexactTypes),
  lower: ({ x }) => x.apply("cos"),
  gradient: { saves: ["x"], x: (upstream, { x }) => mul(neg(upstream), Sin({ x: conj(x) })) },
});

export const Tan = defineOp("Tan", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? mapComplex([x], complex.tan) : x.apply("sin").div(x.apply("cos"))),
  gradient: { saves: ["x"], x: (upstream, { x }) => div(upstream, Square({ x: Cos({ x: conj(x) }) })) },
});

/** Up to tan(pi / 8), this many terms of the arctangent's Taylor series leave a relative error below 1e-8. */
const ARCTANGENT_TERMS = 9;

/** The arctangent of float32 values in [0, 1]. */
function unitArctangent(slope: Value): Value {
  const isSteep = slope.gt(Math.tan(Math.PI / 8));
  const reduced = select(isSteep, slope.sub(1).div(slope.add(1)), slope);
  const square = reduced.square();
  let series = slope.like(0);
  for (let k = ARCTANGENT_TERMS - 1; k > 0; k--) series = series.add((-1) ** k / (2 * k + 1)).mul(square);
  const angle = reduced.add(reduced.mul(series));
  return select(isSteep, angle.add(Math.PI / 4), angle);
}

function atan2(y: Value, x: Value): Value {
  if (x.dtype !== "float32") return mapNumbers([y, x], Math.atan2);
  const [rise, run] = [y.abs(), x.abs()];
  // Equal sides are a special case, because 0 / 0 and Infinity / Infinity are NaN.
  const slope = select(rise.eq(run), sign(rise), rise.min(run).div(rise.max(run)));
  const inOctant = unitArctangent(slope);
  const inQuadrant = select(rise.gt(run), inOctant.neg().add(Math.PI / 2), inOctant);
  return withSignOf(y, select(hasSignBit(x), inQuadrant.neg().add(Math.PI), inQuadrant));
}

/** `sqrt(1 - x * x)`, without cancellation near 1. */
const otherLeg = (x: Value): Value => x.like(1).sub(x).mul(x.add(1)).sqrt();

const arcsineGradient = (upstream: Tensor, x: Tensor): Tensor =>
  div(upstream, Sqrt({ x: sub(1, Square({ x: conj(x) })) }));

export const Asin = defineOp("Asin", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? mapComplex([x], complex.asin) : atan2(x, otherLeg(x))),
  gradient: { saves: ["x"], x: (upstream, { x }) => arcsineGradient(upstream, x) },
});

export const Acos = defineOp("Acos", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? mapComplex([x], complex.acos) : atan2(otherLeg(x), x)),
  gradient: { saves: ["x"], x: (upstream, { x }) => arcsineGradient(neg(upstream), x) },
});

export const Atan = defineOp("Atan", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? mapComplex([x], complex.atan) : atan2(x, x.like(1))),
  gradient: { saves: ["x"], x: (upstream, { x }) => div(upstream, add(Square({ x: conj(x) }), 1)) },
});

const squaredRadius = (y: Tensor, x: Tensor): Tensor => add(Square({ x: y }), Square({ x }));

export const Atan2 = defineOp("Atan2", {
  ...binary(floatTypes),
  inputs: { y: "T", x: "T" },
  lower: ({ y, x }) => atan2(y, x),
  gradient: {
    saves: ["y", "x"],
    y: (upstream, { y, x }) => unbroadcast(mul(x, div(upstream, squaredRadius(y, x))), y),
    x: (upstream, { y, x }) => unbroadcast(mul(neg(y), div(upstream, squaredRadius(y, x))), x),
  },
});
