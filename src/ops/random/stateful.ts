// Random ops that give new numbers at each run. Each reserves as much of its sequence as TensorFlow does, and draws
// from it as the matching stateless op does.

import { computationOf } from "../../backends/computation.ts";
import { Placeable } from "../../backends/placer.ts";
import { input } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { type DType, floatTypes, indexTypes, realTypes } from "../../core/dtypes.ts";
import { LruCache } from "../../core/lru.ts";
import { type Shape, sizeOf } from "../../core/shape.ts";
import type { HostTensor, Tensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import type { Site } from "../definition.ts";
import { shapeFrom } from "../inference.ts";
import { positionOfKey } from "./distributions.ts";
import { reserve, type Seeds, seedAttrs } from "./generators.ts";
import { type KeyCounter, RESERVED_PER_VALUE, shuffleRows, swapCount } from "./sampling.ts";
import { categorical } from "./sampling-kernels.ts";
import { categoricalShape, integersShape } from "./shapes.ts";
import {
  PHILOX,
  StatelessRandomNormalV2,
  StatelessRandomUniformIntV2,
  StatelessRandomUniformV2,
  StatelessTruncatedNormalV2,
} from "./stateless.ts";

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

/** No stateless op draws classes from a key and a counter, so `Multinomial` keeps programs of its own. */
const samplers = new LruCache<string, Placeable>(64);

function samplerFor({ dtype, dims }: HostTensor, shape: Shape, indexType: DType): Placeable {
  const cacheKey = `${dtype} ${dims} ${shape} ${indexType}`;
  const known = samplers.get(cacheKey);
  if (known) return known;
  const [key, counter, logits] = [input("uint64", [1]), input("uint64", [2]), input(dtype, dims)];
  const outputs = [categorical(positionOfKey(key, counter), logits, shape, indexType)];
  return samplers.set(
    cacheKey,
    new Placeable(computationOf({ inputs: [key, counter, logits], outputs }, () => "Multinomial")),
  );
}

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
    const { key, counter } = reserve("Multinomial", attrs, context, blocks);
    return samplerFor(logits, context.shapes, attrs.output_dtype).place().run([key, counter, logits])[0];
  },
  gradient: null,
});
