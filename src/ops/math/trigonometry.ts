// The circular functions and their inverses.

import type { Value } from "../../compiler/value.ts";
import { floatTypes, inexactTypes, isComplex } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, conj, div, mul, neg, sub, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Square } from "./arithmetic.ts";
import { binary, unary } from "./elementwise.ts";
import { Sqrt } from "./exponential.ts";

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
  lower: ({ x }, { T }) => (isComplex(T) ? x.apply("tan") : x.apply("sin").div(x.apply("cos"))),
  gradient: { saves: ["x"], x: (upstream, { x }) => div(upstream, Square({ x: Cos({ x: conj(x) }) })) },
});

const atan2 = (y: Value, x: Value): Value => y.combine("atan2", x);

/** `sqrt(1 - x * x)`, without cancellation near 1. */
const otherLeg = (x: Value): Value => x.like(1).sub(x).mul(x.add(1)).sqrt();

const arcsineGradient = (upstream: Tensor, x: Tensor): Tensor =>
  div(upstream, Sqrt({ x: sub(1, Square({ x: conj(x) })) }));

export const Asin = defineOp("Asin", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? x.apply("asin") : atan2(x, otherLeg(x))),
  gradient: { saves: ["x"], x: (upstream, { x }) => arcsineGradient(upstream, x) },
});

export const Acos = defineOp("Acos", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? x.apply("acos") : atan2(otherLeg(x), x)),
  gradient: { saves: ["x"], x: (upstream, { x }) => arcsineGradient(neg(upstream), x) },
});

export const Atan = defineOp("Atan", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? x.apply("atan") : atan2(x, x.like(1))),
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
