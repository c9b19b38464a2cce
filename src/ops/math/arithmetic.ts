import { mapComplex } from "../../compiler/builders.ts";
import { attr } from "../../core/attrs.ts";
import { complexTypes, inexactTypes, numericOrQuantizedTypes, numericTypes, signedTypes } from "../../core/dtypes.ts";
import { mergeShapes, type PartialShape } from "../../core/shape.ts";
import { conj, div, mul, neg, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { binary, unary } from "./elementwise.ts";

export const AddV2 = defineOp("AddV2", {
  ...binary(numericTypes),
  lower: ({ x, y }) => x.add(y),
  gradient: {
    saves: [],
    x: (upstream, { x }) => unbroadcast(upstream, x),
    y: (upstream, { y }) => unbroadcast(upstream, y),
  },
});

export const Sub = defineOp("Sub", {
  ...binary(numericTypes),
  lower: ({ x, y }) => x.sub(y),
  gradient: {
    saves: [],
    x: (upstream, { x }) => unbroadcast(upstream, x),
    y: (upstream, { y }) => unbroadcast(neg(upstream), y),
  },
});

export const Mul = defineOp("Mul", {
  ...binary(numericTypes),
  lower: ({ x, y }) => x.mul(y),
  gradient: {
    saves: ["x", "y"],
    x: (upstream, { x, y }) => unbroadcast(mul(upstream, conj(y)), x),
    y: (upstream, { x, y }) => unbroadcast(mul(conj(x), upstream), y),
  },
});

export const RealDiv = defineOp("RealDiv", {
  ...binary(numericTypes),
  lower: ({ x, y }) => x.div(y),
  gradient: {
    saves: ["x", "y"],
    x: (upstream, { x, y }) => unbroadcast(div(upstream, conj(y)), x),
    y: (upstream, { x, y }) => unbroadcast(mul(upstream, conj(div(div(neg(x), y), y))), y),
  },
});

export const Neg = defineOp("Neg", {
  ...unary([...inexactTypes, ...signedTypes]),
  lower: ({ x }) => x.neg(),
  gradient: { saves: [], x: (upstream) => neg(upstream) },
});

export const Conj = defineOp("Conj", {
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type([...complexTypes, "variant"], "complex64") },
  shape: ({ input }) => input.shape,
  lower: ({ input }) => mapComplex([input], ({ real, imag }) => ({ real, imag: -imag })),
  gradient: { saves: [], input: (upstream) => conj(upstream) },
});

export const AddN = defineOp("AddN", {
  inputs: { inputs: "N * T" },
  outputs: { sum: "T" },
  attrs: { N: attr.int(undefined, { minimum: 1 }), T: attr.type([...numericOrQuantizedTypes, "variant"]) },
  shape: ({ inputs }) =>
    inputs.reduce<PartialShape>((sofar, { shape }) => mergeShapes(sofar, shape, "all inputs"), null),
  lower: ({ inputs }) => inputs.reduce((total, term) => total.add(term)),
  gradient: { saves: [], inputs: (upstream, { inputs }) => inputs.map(() => upstream) },
});
