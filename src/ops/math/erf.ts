import { floatTypes } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { mul, neg } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Square } from "./arithmetic.ts";
import { unary } from "./elementwise.ts";
import { Exp } from "./exponential.ts";

export const erfSlope = (x: Tensor): Tensor => mul(Exp({ x: neg(Square({ x })) }), 2 / Math.sqrt(Math.PI));

export const Erf = defineOp("Erf", {
  ...unary(floatTypes),
  lower: ({ x }) => x.apply("erf"),
  gradient: { saves: ["x"], x: (upstream, { x }) => mul(upstream, erfSlope(x)) },
});

export const Erfc = defineOp("Erfc", {
  ...unary(floatTypes),
  lower: ({ x }) => x.apply("erfc"),
  gradient: { saves: ["x"], x: (upstream, { x }) => mul(neg(upstream), erfSlope(x)) },
});
