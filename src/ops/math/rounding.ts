// Ops that move a float to a neighbouring value. Ties round to the even neighbour.

import { withSignOf } from "../../compiler/functions.ts";
import { isNan, select } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { floatTypes, inexactTypes, signedTypes } from "../../core/dtypes.ts";
import { broadcastShapes } from "../../core/shape.ts";
import { unbroadcast, zerosLike } from "../compose.ts";
import { defineOp } from "../define.ts";
import { unary } from "./elementwise.ts";

export const Floor = defineOp("Floor", { ...unary(floatTypes), lower: ({ x }) => x.apply("floor"), gradient: null });
export const Ceil = defineOp("Ceil", { ...unary(floatTypes), lower: ({ x }) => x.apply("ceil"), gradient: null });
export const Rint = defineOp("Rint", { ...unary(floatTypes), lower: ({ x }) => x.apply("round"), gradient: null });

export const Round = defineOp("Round", {
  ...unary([...inexactTypes, ...signedTypes]),
  lower: ({ x }) => x.apply("round"),
  gradient: null,
});

export const NextAfter = defineOp("NextAfter", {
  inputs: { x1: "T", x2: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type(["float64", "float32"], "float32") },
  shape: ({ x1, x2 }) => broadcastShapes(x1.shape, x2.shape),
  lower({ x1, x2 }, { T }) {
    // Floats of one sign are ordered like their bits. A zero takes the sign of the direction in which it moves.
    const start = select(x1.eq(0), withSignOf(x2, x1.abs()), x1);
    const bits = start.bitcast(T === "float32" ? "int32" : "int64");
    const next = select(start.lt(x2).eq(bits.ge(0)), bits.add(1), bits.sub(1)).bitcast(T);
    return select(isNan(x1), x1, select(isNan(x2).or(x1.eq(x2)), x2, next));
  },
  gradient: { saves: [], x1: (upstream, { x1 }) => unbroadcast(upstream, x1), x2: (_, { x2 }) => zerosLike(x2) },
});
