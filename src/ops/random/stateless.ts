// Random ops that are pure functions: of a seed, or, in their V2 forms, of a key and a counter.

import type { SizedInfo } from "../../compiler/sized-info.ts";
import { attr } from "../../core/attrs.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { floatTypes, indexTypes, realTypes } from "../../core/dtypes.ts";
import { fromNumbers } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, type PartialDims, shapesCompatible, UNKNOWN, withRank } from "../../core/shape.ts";
import { lessThan } from "../../core/size.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { knownScalar, shapeFrom } from "../inference.ts";
import { normal, positionOfKey, positionOfSeed, randomBits, uniform, uniformIntegers } from "./distributions.ts";
import { type KeyCounter, shuffleRows } from "./sampling.ts";
import { categorical, truncatedNormal } from "./sampling-kernels.ts";
import { categoricalShape, integersShape } from "./shapes.ts";

/** TensorFlow's numbers for its algorithms. On a CPU, the automatic choice is Philox. */
export const PHILOX = 1;
const AUTO_SELECT = 3;

export const wordTypes = [...indexTypes, "uint32", "uint64"] as const;

export function checkSeed({ shape, dtype }: SizedInfo): void {
  if (!shapesCompatible(shape, [2])) throw invalidArgument(`seed must have shape [2], but has ${formatShape(shape)}.`);
  if (dtype !== "int32" && dtype !== "int64") throw invalidArgument(`seed must be int32 or int64, but is ${dtype}.`);
}

type KeyInputs = Record<"key" | "counter" | "alg", SizedInfo>;

export function checkAlgorithm(alg: SizedInfo): void {
  const algorithm = knownScalar(alg, "alg") ?? PHILOX;
  if (algorithm !== PHILOX && algorithm !== AUTO_SELECT) {
    throw invalidArgument(`alg must be ${PHILOX} (Philox) or ${AUTO_SELECT} (automatic), but is ${algorithm}.`);
  }
}

export function checkKey({ key, counter, alg }: KeyInputs): void {
  checkAlgorithm(alg);
  if (!shapesCompatible(key.shape, [1])) {
    throw invalidArgument(`key must have shape [1], but has ${formatShape(key.shape)}.`);
  }
  const [length] = withRank(counter.shape, 1, "counter");
  if (length !== UNKNOWN && lessThan(length, 2))
    throw invalidArgument(`counter must have at least 2 elements, but has ${length}.`);
}

export const StatelessRandomGetKeyCounter = defineOp("StatelessRandomGetKeyCounter", {
  inputs: { seed: "Tseed" },
  outputs: { key: "uint64", counter: "uint64" },
  attrs: { Tseed: attr.type(indexTypes, "int64") },
  shape({ seed }) {
    checkSeed(seed);
    return { key: [1], counter: [2] };
  },
  lower({ seed }) {
    const { key, counter } = positionOfSeed(seed);
    return { key: key.reshape([1, 2]).bitcast("uint64"), counter: counter.reshape([2, 2]).bitcast("uint64") };
  },
  gradient: null,
});

export const StatelessRandomGetAlg = defineOp("StatelessRandomGetAlg", {
  inputs: {},
  outputs: { alg: "int32" },
  attrs: {},
  shape: () => [],
  partialValue: () => [PHILOX],
  kernel: () => fromNumbers("int32", [], [PHILOX]),
  gradient: null,
});

export const StatelessRandomGetKeyCounterAlg = defineOp("StatelessRandomGetKeyCounterAlg", {
  inputs: { seed: "Tseed" },
  outputs: { key: "uint64", counter: "uint64", alg: "int32" },
  attrs: { Tseed: attr.type(indexTypes, "int64") },
  shape({ seed }) {
    checkSeed(seed);
    return { key: [1], counter: [2], alg: [] };
  },
  expand: ({ seed }) => ({ ...StatelessRandomGetKeyCounter({ seed }), alg: StatelessRandomGetAlg({}) }),
  gradient: null,
});

const seeded = {
  inputs: { shape: "T", seed: "Tseed" },
  outputs: { output: "dtype" },
  attrs: {
    dtype: attr.type(floatTypes, "float32"),
    T: attr.type(indexTypes, "int32"),
    Tseed: attr.type(indexTypes, "int64"),
  },
  symbolic: true,
  shape({ shape, seed }: Record<"shape" | "seed", SizedInfo>): PartialDims {
    checkSeed(seed);
    return shapeFrom(shape, "shape");
  },
  constantInputs: ["shape"],
  gradient: null,
} as const;

export const StatelessRandomUniform = defineOp("StatelessRandomUniform", {
  ...seeded,
  lower: ({ seed }, { dtype }, { dims }) => uniform(positionOfSeed(seed), dims, dtype),
});

export const StatelessRandomNormal = defineOp("StatelessRandomNormal", {
  ...seeded,
  lower: ({ seed }, { dtype }, { dims }) => normal(positionOfSeed(seed), dims, dtype),
});

export const StatelessTruncatedNormal = defineOp("StatelessTruncatedNormal", {
  ...seeded,
  lower: ({ seed }, { dtype }, { dims }) => truncatedNormal(positionOfSeed(seed), dims, dtype),
});

export const StatelessRandomUniformFullInt = defineOp("StatelessRandomUniformFullInt", {
  ...seeded,
  attrs: { ...seeded.attrs, dtype: attr.type(wordTypes, "uint64"), Tseed: attr.type(wordTypes, "int64") },
  lower: ({ seed }, { dtype }, { dims }) => randomBits(positionOfSeed(seed), dims, dtype),
});

export const StatelessRandomUniformInt = defineOp("StatelessRandomUniformInt", {
  ...seeded,
  inputs: { ...seeded.inputs, minval: "dtype", maxval: "dtype" },
  attrs: { ...seeded.attrs, dtype: attr.type(indexTypes), T: attr.type(indexTypes) },
  shape(inputs) {
    checkSeed(inputs.seed);
    return integersShape(inputs);
  },
  lower: ({ seed, minval, maxval }, _, { dims }) => uniformIntegers(positionOfSeed(seed), dims, minval, maxval),
});

export const StatelessMultinomial = defineOp("StatelessMultinomial", {
  inputs: { logits: "T", num_samples: "int32", seed: "Tseed" },
  outputs: { output: "output_dtype" },
  attrs: {
    T: attr.type(realTypes),
    Tseed: attr.type(indexTypes, "int64"),
    output_dtype: attr.type(indexTypes, "int64"),
  },
  shape(inputs) {
    checkSeed(inputs.seed);
    return categoricalShape(inputs);
  },
  constantInputs: ["num_samples"],
  lower: ({ logits, seed }, { output_dtype }, { shapes }) =>
    categorical(positionOfSeed(seed), logits, shapes, output_dtype),
  gradient: null,
});

const keyed = {
  inputs: { shape: "Tshape", key: "uint64", counter: "uint64", alg: "int32" },
  outputs: { output: "dtype" },
  attrs: { dtype: attr.type(floatTypes, "float32"), Tshape: attr.type(indexTypes, "int32") },
  symbolic: true,
  shape(inputs: KeyInputs & { shape: SizedInfo }): PartialDims {
    checkKey(inputs);
    return shapeFrom(inputs.shape, "shape");
  },
  constantInputs: ["shape", "alg"],
  gradient: null,
} as const;

export const StatelessRandomUniformV2 = defineOp("StatelessRandomUniformV2", {
  ...keyed,
  lower: ({ key, counter }, { dtype }, { dims }) => uniform(positionOfKey(key, counter), dims, dtype),
});

export const StatelessRandomNormalV2 = defineOp("StatelessRandomNormalV2", {
  ...keyed,
  lower: ({ key, counter }, { dtype }, { dims }) => normal(positionOfKey(key, counter), dims, dtype),
});

export const StatelessTruncatedNormalV2 = defineOp("StatelessTruncatedNormalV2", {
  ...keyed,
  lower: ({ key, counter }, { dtype }, { dims }) => truncatedNormal(positionOfKey(key, counter), dims, dtype),
});

export const StatelessRandomUniformFullIntV2 = defineOp("StatelessRandomUniformFullIntV2", {
  ...keyed,
  attrs: { ...keyed.attrs, dtype: attr.type(wordTypes, "uint64") },
  lower: ({ key, counter }, { dtype }, { dims }) => randomBits(positionOfKey(key, counter), dims, dtype),
});

export const StatelessRandomUniformIntV2 = defineOp("StatelessRandomUniformIntV2", {
  ...keyed,
  inputs: { ...keyed.inputs, minval: "dtype", maxval: "dtype" },
  attrs: { ...keyed.attrs, dtype: attr.type(wordTypes) },
  shape(inputs) {
    checkKey(inputs);
    return integersShape(inputs);
  },
  lower: ({ key, counter, minval, maxval }, _, { dims }) =>
    uniformIntegers(positionOfKey(key, counter), dims, minval, maxval),
});

export const StatelessShuffle = defineOp("StatelessShuffle", {
  inputs: { value: "T", key: "uint64", counter: "uint64", alg: "int32" },
  outputs: { output: "T" },
  attrs: { T: attr.type() },
  shape(inputs) {
    checkKey(inputs);
    return inputs.value.shape;
  },
  kernel: (inputs) => shuffleRows(inputs, inputs.value),
});

/** Where a seed's sequence starts, for a kernel that draws in plain TypeScript. */
export function positionOf(seed: HostTensor): KeyCounter {
  const { key, counter } = inContext(EAGER, () => StatelessRandomGetKeyCounter({ seed }));
  return { key: key.host(), counter: counter.host() };
}
