import { inexactTypes } from "../../core/dtypes.ts";
import { conj, mul } from "../compose.ts";
import { defineOp } from "../define.ts";
import { gradientFromResult, unary } from "./elementwise.ts";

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
