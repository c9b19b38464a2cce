// Ops between complex numbers and their real parts.

import { argument, joinParts, modulus, splitParts } from "../../compiler/complex.ts";
import { attr } from "../../core/attrs.ts";
import { complexTypes, type DType, realPartOf } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { broadcastShapes } from "../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../core/tensor.ts";
import { div, mul, neg, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { DivNoNan } from "./division.ts";

const partTypes = ["float32", "float64"] as const;

function checkPrecision(whole: DType, part: DType): void {
  if (realPartOf(whole) !== part) throw invalidArgument(`the parts of ${whole} are ${realPartOf(whole)}, not ${part}.`);
}

// These call the ops with the `Tout` that goes with the input's precision.

export const realOf = (input: Tensor): Tensor => Real({ input }, { Tout: realPartOf(input.dtype) });
export const imagOf = (input: Tensor): Tensor => Imag({ input }, { Tout: realPartOf(input.dtype) });

export function complexOf(real: Tensor | number, imag: Tensor | number): Tensor {
  const isDouble = [real, imag].some((part) => typeof part !== "number" && part.dtype === "float64");
  return Complex({ real, imag }, { Tout: isDouble ? "complex128" : "complex64" });
}

export const Complex = defineOp("Complex", {
  isElementwise: true,
  inputs: { real: "T", imag: "T" },
  outputs: { out: "Tout" },
  attrs: { T: attr.type(partTypes, "float32"), Tout: attr.type(complexTypes, "complex64") },
  shape({ real, imag }, { T, Tout }) {
    checkPrecision(Tout, T);
    return broadcastShapes(real.shape, imag.shape);
  },
  lower: joinParts,
  gradient: {
    saves: [],
    real: (upstream, { real }) => unbroadcast(realOf(upstream), real),
    imag: (upstream, { imag }) => unbroadcast(imagOf(upstream), imag),
  },
});

const toReal = {
  isElementwise: true,
  inputs: { input: "T" },
  outputs: { output: "Tout" },
  attrs: { T: attr.type(complexTypes, "complex64"), Tout: attr.type(partTypes, "float32") },
  shape({ input }: { input: TensorInfo }, { T, Tout }: { T: DType; Tout: DType }) {
    checkPrecision(T, Tout);
    return input.shape;
  },
} as const;

export const Real = defineOp("Real", {
  ...toReal,
  lower: ({ input }) => splitParts(input).real,
  gradient: { saves: [], input: (upstream) => complexOf(upstream, 0) },
});

export const Imag = defineOp("Imag", {
  ...toReal,
  lower: ({ input }) => splitParts(input).imag,
  gradient: { saves: [], input: (upstream) => complexOf(0, upstream) },
});

export const Angle = defineOp("Angle", {
  ...toReal,
  lower: ({ input }) => argument(splitParts(input)),
  gradient: {
    saves: ["input"],
    input: (upstream, { input }) => div(complexOf(neg(upstream), 0), complexOf(imagOf(input), realOf(input))),
  },
});

export const ComplexAbs = defineOp("ComplexAbs", {
  isElementwise: true,
  inputs: { x: "T" },
  outputs: { y: "Tout" },
  attrs: toReal.attrs,
  shape: ({ x }, attrs) => toReal.shape({ input: x }, attrs),
  lower: ({ x }) => modulus(splitParts(x)),
  gradient: {
    saves: ["x", "y"],
    x: (upstream, { x, y }) => DivNoNan({ x: mul(complexOf(upstream, 0), x), y: complexOf(y, 0) }),
  },
});
