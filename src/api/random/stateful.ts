// Draws that give new numbers at each call, also inside `tf.function`.

import { type DType, type FloatDType, type IndexDType, isInteger } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import { draw } from "./draw.ts";
import {
  type CategoricalOptions,
  integerBounds,
  type NormalOptions,
  rescale,
  type SeedOptions,
  stretch,
  type UniformOptions,
} from "./options.ts";

/** Numbers spread evenly over `[minval, maxval)`. */
export function uniform<D extends FloatDType | IndexDType = "float32">(
  shape: IndexLike,
  options: UniformOptions<D> & SeedOptions = {},
): Tensor<D> {
  checkOptions("random.uniform", options, ["dtype", "minval", "maxval", "seed"]);
  const { dtype = "float32", seed } = options;
  if (!isInteger(dtype)) return stretch(draw("RandomUniform", [shape], { dtype }, seed), options);
  const { minval, maxval } = integerBounds(options);
  return draw("RandomUniformInt", [shape, minval, maxval], { Tout: dtype }, seed);
}

/** Numbers from a normal distribution. */
export function normal<D extends FloatDType = "float32">(
  shape: IndexLike,
  options: NormalOptions<D> & SeedOptions = {},
): Tensor<D> {
  checkOptions("random.normal", options, ["dtype", "mean", "stddev", "seed"]);
  const { dtype = "float32", seed } = options;
  return rescale(draw("RandomStandardNormal", [shape], { dtype }, seed), options);
}

/** Numbers from a normal distribution. Those more than two `stddev` from the mean are drawn again. */
export function truncatedNormal<D extends FloatDType = "float32">(
  shape: IndexLike,
  options: NormalOptions<D> & SeedOptions = {},
): Tensor<D> {
  checkOptions("random.truncatedNormal", options, ["dtype", "mean", "stddev", "seed"]);
  const { dtype = "float32", seed } = options;
  return rescale(draw("TruncatedNormal", [shape], { dtype }, seed), options);
}

/** The slices along the first axis, in a random order. */
export function shuffle<D extends DType = "float32">(value: TensorLike<D>, options: SeedOptions = {}): Tensor<D> {
  const { seed } = checkOptions("random.shuffle", options, ["seed"]);
  return draw("RandomShuffle", [value], {}, seed);
}

/** `[batch, numSamples]` class indices, drawn by the unnormalised log probabilities in `[batch, classes]` logits. */
export function categorical<D extends IndexDType = "int64">(
  logits: TensorLike<FloatDType>,
  numSamples: TensorLike<"int32">,
  options: CategoricalOptions<D> & SeedOptions = {},
): Tensor<D> {
  const { dtype, seed } = checkOptions("random.categorical", options, ["dtype", "seed"]);
  return draw("Multinomial", [logits, numSamples], { output_dtype: dtype }, seed);
}
