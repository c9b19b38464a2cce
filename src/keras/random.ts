// `tf.keras.random`. For the same seed, the numbers are Keras's.

import { stack, zerosLike } from "../api/array/index.ts";
import { gather, where } from "../api/indexing/index.ts";
import { cast, exp, greaterEqual } from "../api/math/index.ts";
import {
  statelessBinomial,
  statelessCategorical,
  statelessNormal,
  statelessTruncatedNormal,
  statelessUniform,
} from "../api/random/index.ts";
import { argsort } from "../api/sorting.ts";
import { fromValues } from "../core/create.ts";
import type { FloatDType, IntegerDType } from "../core/dtypes.ts";
import { checkOptions } from "../core/options.ts";
import type { Tensor } from "../core/tensor.ts";
import { div } from "../ops/compose.ts";
import { floatx } from "./dtype-policy.ts";
import { betaVariates, LayerRandom, logGammaVariates, randomSeed } from "./layers/seed-generator.ts";
import { sizeAt, sizesOf } from "./layers/sizes.ts";
import { checkCount, uniqueName } from "./names.ts";
import { checkFraction } from "./ranges.ts";

/** Gives another seed for each draw, also inside a compiled step. */
export class SeedGenerator {
  readonly #seeds: LayerRandom;

  constructor(seed?: number) {
    this.#seeds = new LayerRandom({ name: uniqueName("seed_generator"), computeDtype: "float32" }, seed);
  }

  next(): Tensor<"int64"> {
    return this.#seeds.next();
  }
}

export interface KerasSeedOptions {
  /** A number gives the same values at every call. By default the seed is drawn from `tf.random`. */
  readonly seed?: number | SeedGenerator;
}

export interface KerasNormalOptions extends KerasSeedOptions {
  readonly mean?: number;
  readonly stddev?: number;
  readonly dtype?: FloatDType;
}

type Sizes = readonly (number | Tensor<"int32">)[];

/** Checks the options, and separates the seed from the others. */
function draw<T extends KerasSeedOptions>(
  name: string,
  given: T,
  known: readonly string[],
): [Tensor<"int64">, Omit<T, "seed">] {
  const { seed, ...options } = checkOptions(`keras.random.${name}`, given, [...known, "seed"]);
  if (seed instanceof SeedGenerator) return [seed.next(), options];
  return [seed === undefined ? randomSeed() : fromValues([checkCount(seed, "seed", 0), 0], "int64"), options];
}

const toShape = (sizes: Sizes): Tensor<"int32"> =>
  sizes.every((size) => typeof size === "number") ? fromValues(sizes, "int32") : stack(sizes);

export function normal(shape: Sizes, options: KerasNormalOptions = {}): Tensor {
  const [seed, settings] = draw("normal", options, ["mean", "stddev", "dtype"]);
  return statelessNormal(toShape(shape), seed, { dtype: floatx(), ...settings });
}

/** As `normal`, but within two standard deviations. */
export function truncatedNormal(shape: Sizes, options: KerasNormalOptions = {}): Tensor {
  const [seed, settings] = draw("truncatedNormal", options, ["mean", "stddev", "dtype"]);
  return statelessTruncatedNormal(toShape(shape), seed, { dtype: floatx(), ...settings });
}

export function uniform(
  shape: Sizes,
  options: KerasSeedOptions & { readonly minval?: number; readonly maxval?: number; readonly dtype?: FloatDType } = {},
): Tensor {
  const [seed, settings] = draw("uniform", options, ["minval", "maxval", "dtype"]);
  return statelessUniform(toShape(shape), seed, { dtype: floatx(), ...settings });
}

/** Whole numbers from `minval` up to, but without, `maxval`. */
export function randint(
  shape: Sizes,
  minval: number,
  maxval: number,
  options: KerasSeedOptions & { readonly dtype?: IntegerDType } = {},
): Tensor {
  const [seed, { dtype = "int32" }] = draw("randint", options, ["dtype"]);
  return cast(
    statelessUniform(toShape(shape), seed, { minval, maxval, dtype: dtype === "int32" ? dtype : "int64" }),
    dtype,
  );
}

/** `numSamples` classes for each row of logits. */
export function categorical(
  logits: Tensor,
  numSamples: number,
  options: KerasSeedOptions & { readonly dtype?: IntegerDType } = {},
): Tensor {
  const [seed, { dtype = "int32" }] = draw("categorical", options, ["dtype"]);
  return cast(statelessCategorical(logits, numSamples, seed), dtype);
}

/** Zeroes each element with the probability `rate`, and scales the others up. A `null` in `noiseShape` is the input's size. */
export function dropout(
  x: Tensor,
  rate: number,
  options: KerasSeedOptions & { readonly noiseShape?: readonly (number | null)[] } = {},
): Tensor {
  checkOptions("keras.random.dropout", options, ["noiseShape", "seed"]);
  if (checkFraction(rate, "rate") === 0) return x;
  if (rate === 1) return zerosLike(x);
  const [seed, { noiseShape }] = draw("dropout", options, ["noiseShape"]);
  const shape = toShape(noiseShape?.map((size, axis) => size ?? sizeAt(x, axis)) ?? sizesOf(x));
  return where(
    greaterEqual(statelessUniform(shape, seed, { dtype: x.dtype as FloatDType }), rate),
    div(x, 1 - rate),
    0,
  );
}

/** Reorders an axis, which is the first by default. */
export function shuffle(x: Tensor, options: KerasSeedOptions & { readonly axis?: number } = {}): Tensor {
  const [seed, { axis = 0 }] = draw("shuffle", options, ["axis"]);
  return gather(x, argsort(statelessUniform(toShape([sizeAt(x, axis)]), seed)), { axis });
}

/** How many of `counts` trials succeed. */
export function binomial(
  shape: Sizes,
  counts: number | Tensor,
  probabilities: number | Tensor,
  options: KerasSeedOptions & { readonly dtype?: FloatDType | IntegerDType } = {},
): Tensor {
  const [seed, { dtype = floatx() }] = draw("binomial", options, ["dtype"]);
  const [trials, chances] = [counts, probabilities] as Tensor<"float32">[];
  return cast(statelessBinomial(toShape(shape), seed, trials, chances, { outputDtype: "float64" }), dtype);
}

/** Gamma variates with a scale of 1. They have Keras's distribution, but are not its numbers. */
export function gamma(
  shape: Sizes,
  alpha: number | Tensor,
  options: KerasSeedOptions & { readonly dtype?: FloatDType } = {},
): Tensor {
  const [seed, { dtype = floatx() }] = draw("gamma", options, ["dtype"]);
  return exp(logGammaVariates(toShape(shape), alpha, seed, dtype));
}

/** Beta variates. They have Keras's distribution, but are not its numbers. */
export function beta(
  shape: Sizes,
  alpha: number | Tensor,
  beta: number | Tensor,
  options: KerasSeedOptions & { readonly dtype?: FloatDType } = {},
): Tensor {
  const [seed, { dtype = floatx() }] = draw("beta", options, ["dtype"]);
  return betaVariates(toShape(shape), alpha, beta, seed, dtype);
}
