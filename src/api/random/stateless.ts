// Draws that are pure functions of a seed of two integers.

import { type DType, type FloatDType, type IndexDType, isInteger } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import { Tensor } from "../../core/tensor.ts";
import {
  PHILOX,
  StatelessMultinomial,
  StatelessRandomGetKeyCounter,
  StatelessRandomNormal,
  StatelessRandomUniform,
  StatelessRandomUniformFullInt,
  StatelessRandomUniformInt,
  StatelessShuffle,
  StatelessTruncatedNormal,
} from "../../ops/random/stateless.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import {
  type CategoricalOptions,
  integerBounds,
  type NormalOptions,
  rescale,
  stretch,
  type UniformOptions,
} from "./options.ts";

/** As `uniform`, but the same for the same seed of two integers. Integers without bounds cover their whole dtype. */
export function statelessUniform<D extends FloatDType | IndexDType = "float32">(
  shape: IndexLike,
  seed: IndexLike,
  options: UniformOptions<D> = {},
): Tensor<D> {
  checkOptions("random.statelessUniform", options, ["dtype", "minval", "maxval"]);
  const { dtype = "float32", minval, maxval } = options;
  if (!isInteger(dtype)) return stretch(StatelessRandomUniform({ shape, seed }, { dtype }), options);
  if ((minval ?? maxval) === undefined) return StatelessRandomUniformFullInt({ shape, seed }, { dtype }) as Tensor<D>;
  return StatelessRandomUniformInt({ shape, seed, ...integerBounds(options) }, { dtype }) as Tensor<D>;
}

/** As `normal`, but the same for the same seed of two integers. */
export function statelessNormal<D extends FloatDType = "float32">(
  shape: IndexLike,
  seed: IndexLike,
  options: NormalOptions<D> = {},
): Tensor<D> {
  checkOptions("random.statelessNormal", options, ["dtype", "mean", "stddev"]);
  return rescale(StatelessRandomNormal({ shape, seed }, { dtype: options.dtype }), options);
}

/** As `truncatedNormal`, but the same for the same seed of two integers. */
export function statelessTruncatedNormal<D extends FloatDType = "float32">(
  shape: IndexLike,
  seed: IndexLike,
  options: NormalOptions<D> = {},
): Tensor<D> {
  checkOptions("random.statelessTruncatedNormal", options, ["dtype", "mean", "stddev"]);
  return rescale(StatelessTruncatedNormal({ shape, seed }, { dtype: options.dtype }), options);
}

/** As `shuffle`, but the same for the same seed of two integers. */
export function statelessShuffle<D extends DType = "float32">(value: TensorLike<D>, seed: IndexLike): Tensor<D> {
  return StatelessShuffle({ value, ...StatelessRandomGetKeyCounter({ seed }), alg: PHILOX }) as Tensor<D>;
}

/** As `categorical`, but the same for the same seed of two integers. */
export function statelessCategorical<D extends IndexDType = "int64">(
  logits: TensorLike<FloatDType>,
  numSamples: TensorLike<"int32">,
  seed: IndexLike,
  options: CategoricalOptions<D> = {},
): Tensor<D> {
  const { dtype } = checkOptions("random.statelessCategorical", options, ["dtype"]);
  return StatelessMultinomial({ logits, num_samples: numSamples, seed }, { output_dtype: dtype }) as Tensor<D>;
}

/** `[num, 2]` independent seeds from one; two of them by default. */
export function split<D extends IndexDType = "int32">(
  seed: TensorLike<D>,
  options: { readonly num?: number } = {},
): Tensor<D> {
  const { num = 2 } = checkOptions("random.split", options, ["num"]);
  const dtype = seed instanceof Tensor ? seed.dtype : "int32";
  return StatelessRandomUniformFullInt({ shape: [num, 2], seed }, { dtype }) as Tensor<D>;
}
