// The hyperbolic functions and their inverses.

import { acosh, asinh, atanh, cosh, sinh } from "../../compiler/functions.ts";
import { inexactTypes, isComplex } from "../../core/dtypes.ts";
import { conj, div, mul, sub } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Square } from "./arithmetic.ts";
import { gradientFromResult, unary } from "./elementwise.ts";

export const Sinh = defineOp("Sinh", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? x.apply("sinh") : sinh(x)),
  gradient: { saves: ["x"], x: (upstream, { x }) => mul(upstream, Cosh({ x: conj(x) })) },
});

export const Cosh = defineOp("Cosh", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? x.apply("cosh") : cosh(x)),
  gradient: { saves: ["x"], x: (upstream, { x }) => mul(upstream, Sinh({ x: conj(x) })) },
});

export const Asinh = defineOp("Asinh", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? x.apply("asinh") : asinh(x)),
  gradient: { saves: ["y"], x: (upstream, { y }) => div(upstream, Cosh({ x: conj(y) })) },
});

export const Acosh = defineOp("Acosh", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? x.apply("acosh") : acosh(x)),
  gradient: { saves: ["y"], x: (upstream, { y }) => div(upstream, Sinh({ x: conj(y) })) },
});

export const Atanh = defineOp("Atanh", {
  ...unary(inexactTypes),
  lower: ({ x }, { T }) => (isComplex(T) ? x.apply("atanh") : atanh(x)),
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
