import { floatTypes, inexactTypes, signedTypes } from "../../core/dtypes.ts";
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
