// Random ops that give new numbers at each run. Each reserves as much of its sequence as TensorFlow does, and draws
// from it as the matching stateless op does.

import { attr } from "../../core/attrs.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { type DType, floatTypes, indexTypes, realTypes } from "../../core/dtypes.ts";
import { type Shape, sizeOf } from "../../core/shape.ts";
import type { HostTensor, Tensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import type { Site } from "../definition.ts";
import { shapeFrom } from "../inference.ts";
import { reserve, type Seeds } from "./generators.ts";
import { categorical, type KeyCounter, RESERVED_PER_VALUE, shuffleRows, swapCount } from "./sampling.ts";
import { categoricalShape, integersShape } from "./shapes.ts";
import {
  PHILOX,
  StatelessRandomNormalV2,
  StatelessRandomUniformIntV2,
  StatelessRandomUniformV2,
  StatelessTruncatedNormalV2,
} from "./stateless.ts";

const seedAttrs = { seed: attr.bigInt(0n), seed2: attr.bigInt(0n) };

type StatelessInputs = KeyCounter & { readonly shape: Shape; readonly alg: number };

function drawNext(
  op: string,
  attrs: Seeds,
  context: Site & { readonly shapes: Shape },
  draw: (inputs: StatelessInputs) => Tensor,
): HostTensor {
  const start = reserve(op, attrs, context, sizeOf(context.shapes) * RESERVED_PER_VALUE);
  return inContext(EAGER, () => draw({ ...start, shape: context.shapes, alg: PHILOX })).host();
}

function defineFloats(name: string, draw: (inputs: StatelessInputs, dtype: DType) => Tensor) {
  return defineOp(name, {
    inputs: { shape: "T" },
    outputs: { output: "dtype" },
    attrs: { ...seedAttrs, dtype: attr.type(floatTypes), T: attr.type(indexTypes) },
    effect: "own",
    symbolic: true,
    shape: ({ shape }) => shapeFrom(shape, "shape"),
    kernel: (_, attrs, context) => drawNext(name, attrs, context, (inputs) => draw(inputs, attrs.dtype)),
    gradient: null,
  });
}

export const RandomUniform = defineFloats("RandomUniform", (inputs, dtype) =>
  StatelessRandomUniformV2(inputs, { dtype, Tshape: "int64" }),
);

export const RandomStandardNormal = defineFloats("RandomStandardNormal", (inputs, dtype) =>
  StatelessRandomNormalV2(inputs, { dtype, Tshape: "int64" }),
);

export const TruncatedNormal = defineFloats("TruncatedNormal", (inputs, dtype) =>
  StatelessTruncatedNormalV2(inputs, { dtype, Tshape: "int64" }),
);

export const RandomUniformInt = defineOp("RandomUniformInt", {
  inputs: { shape: "T", minval: "Tout", maxval: "Tout" },
  outputs: { output: "Tout" },
  attrs: { ...seedAttrs, Tout: attr.type(indexTypes), T: attr.type(indexTypes) },
  effect: "own",
  shape: integersShape,
  kernel: ({ minval, maxval }, attrs, context) =>
    drawNext("RandomUniformInt", attrs, context, (inputs) =>
      StatelessRandomUniformIntV2({ ...inputs, minval, maxval }, { Tshape: "int64" }),
    ),
  gradient: null,
});

export const RandomShuffle = defineOp("RandomShuffle", {
  inputs: { value: "T" },
  outputs: { output: "T" },
  attrs: { ...seedAttrs, T: attr.type() },
  effect: "own",
  shape: ({ value }) => value.shape,
  kernel: ({ value }, attrs, site) =>
    shuffleRows(reserve("RandomShuffle", attrs, site, Math.ceil(swapCount(value) / 4)), value),
});

export const Multinomial = defineOp("Multinomial", {
  inputs: { logits: "T", num_samples: "int32" },
  outputs: { output: "output_dtype" },
  attrs: { ...seedAttrs, T: attr.type(realTypes), output_dtype: attr.type(indexTypes, "int64") },
  effect: "own",
  shape: categoricalShape,
  kernel({ logits }, attrs, context) {
    const [rows, samples] = context.shapes;
    // Two words for each sample, with a row's samples rounded up to a multiple of four.
    const blocks = rows * 2 * 4 * Math.ceil(samples / 4) * RESERVED_PER_VALUE;
    return categorical(reserve("Multinomial", attrs, context, blocks), logits, context.shapes, attrs.output_dtype);
  },
  gradient: null,
});
