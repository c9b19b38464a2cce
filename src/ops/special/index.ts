// The rarer special functions, which run as plain JavaScript.

import { floatTypes } from "../../core/dtypes.ts";
import { fromNumbers, numbersOf } from "../../core/elements.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, neg, sub } from "../compose.ts";
import { defineOp } from "../define.ts";
import type { OpFunction } from "../definition.ts";
import { unary } from "../math/elementwise.ts";
import { withLimit } from "../math/special.ts";
import { Cos, Sin } from "../math/trigonometry.ts";
import { besselJ, besselY, fresnel, scaledBesselK } from "./numbers.ts";

type UnaryOp = OpFunction<{ x: "T" }, { y: "T" }, ReturnType<typeof unary>["attrs"]>;

function define(name: string, compute: (x: number) => number, slope: (x: Tensor, y: Tensor) => Tensor): UnaryOp {
  return defineOp(name, {
    ...unary(floatTypes),
    kernel: ({ x }) => fromNumbers(x.dtype, x.dims, Float64Array.from(numbersOf(x), compute)),
    gradient: { saves: ["x", "y"], x: (upstream, { x, y }) => mul(upstream, slope(x, y)) },
  });
}

const phase = (x: Tensor): Tensor => mul(mul(x, x), Math.PI / 2);

export const BesselJ0: UnaryOp = define(
  "BesselJ0",
  (x) => besselJ(0, x),
  (x) => neg(BesselJ1({ x })),
);
export const BesselJ1: UnaryOp = define(
  "BesselJ1",
  (x) => besselJ(1, x),
  (x, y) => withLimit(sub(BesselJ0({ x }), div(y, x)), x, 0, 0.5),
);
export const BesselY0: UnaryOp = define(
  "BesselY0",
  (x) => besselY(0, x),
  (x) => neg(BesselY1({ x })),
);
export const BesselY1: UnaryOp = define(
  "BesselY1",
  (x) => besselY(1, x),
  (x, y) => sub(BesselY0({ x }), div(y, x)),
);
export const BesselK0: UnaryOp = define(
  "BesselK0",
  (x) => scaledBesselK(0, x) * Math.exp(-x),
  (x) => neg(BesselK1({ x })),
);
export const BesselK1: UnaryOp = define(
  "BesselK1",
  (x) => scaledBesselK(1, x) * Math.exp(-x),
  (x, y) => neg(add(BesselK0({ x }), div(y, x))),
);
export const BesselK0e: UnaryOp = define(
  "BesselK0e",
  (x) => scaledBesselK(0, x),
  (x, y) => sub(y, BesselK1e({ x })),
);
export const BesselK1e: UnaryOp = define(
  "BesselK1e",
  (x) => scaledBesselK(1, x),
  (x, y) => sub(sub(y, div(y, x)), BesselK0e({ x })),
);
export const FresnelCos = define(
  "FresnelCos",
  (x) => fresnel(x).cos,
  (x) => Cos({ x: phase(x) }),
);
export const FresnelSin = define(
  "FresnelSin",
  (x) => fresnel(x).sin,
  (x) => Sin({ x: phase(x) }),
);
