// Draws that give new numbers at each call, also inside `tf.function`.

import { type DType, type FloatDType, type IndexDType, isInteger } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import {
  Multinomial,
  RandomShuffle,
  RandomStandardNormal,
  RandomUniform,
  RandomUniformInt,
  TruncatedNormal,
} from "../../ops/random/stateful.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import {
  type CategoricalOptions,
  integerBounds,
  type NormalOptions,
  rescale,
  type SeedOptions,
  stretch,
  type UniformOptions,
} from "./options.ts";
import { seedsFor } from "./seeds.ts";

/** Numbers spread evenly over `[minval, maxval)`. */
export function uniform<D extends FloatDType | IndexDType = "float32">(
  shape: IndexLike,
  options: UniformOptions<D> & SeedOptions = {},
): Tensor<D> {
  const { dtype = "float32", seed } = options;
  if (!isInteger(dtype)) return stretch(RandomUniform({ shape }, { dtype, ...seedsFor(seed) }), options);
  return RandomUniformInt({ shape, ...integerBounds(options) }, { Tout: dtype, ...seedsFor(seed) }) as Tensor<D>;
}

/** Numbers from a normal distribution. */
export function normal<D extends FloatDType = "float32">(
  shape: IndexLike,
  options: NormalOptions<D> & SeedOptions = {},
): Tensor<D> {
  const { dtype = "float32", seed } = options;
  return rescale(RandomStandardNormal({ shape }, { dtype, ...seedsFor(seed) }), options);
}

/** Numbers from a normal distribution. Those more than two `stddev` from the mean are drawn again. */
export function truncatedNormal<D extends FloatDType = "float32">(
  shape: IndexLike,
  options: NormalOptions<D> & SeedOptions = {},
): Tensor<D> {
  const { dtype = "float32", seed } = options;
  return rescale(TruncatedNormal({ shape }, { dtype, ...seedsFor(seed) }), options);
}

/** The slices along the first axis, in a random order. */
export function shuffle<D extends DType = "float32">(value: TensorLike<D>, { seed }: SeedOptions = {}): Tensor<D> {
  return RandomShuffle({ value }, seedsFor(seed)) as Tensor<D>;
}

/** `[batch, numSamples]` class indices, drawn by the unnormalised log probabilities in `[batch, classes]` logits. */
export function categorical<D extends IndexDType = "int64">(
  logits: TensorLike<FloatDType>,
  numSamples: TensorLike<"int32">,
  { dtype, seed }: CategoricalOptions<D> & SeedOptions = {},
): Tensor<D> {
  return Multinomial({ logits, num_samples: numSamples }, { output_dtype: dtype, ...seedsFor(seed) }) as Tensor<D>;
}
