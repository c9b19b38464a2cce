// The options that stateful and stateless draws share, and how they are applied.

import type { DType, FloatDType, IndexDType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul, sub } from "../../ops/compose.ts";
import { convertToTensor } from "../tensors.ts";
import type { TensorLike } from "../types.ts";

/** The dtypes of gamma and bounded normal numbers. */
export type RateDType = "float16" | "float32" | "float64";
/** The dtypes of Poisson and binomial counts, and of their parameters. */
export type DiscreteDType = RateDType | IndexDType;

export interface SeedOptions {
  /** With the global seed, this picks the sequence. Each call still takes the next numbers of it. */
  readonly seed?: number;
}

export interface UniformOptions<D extends FloatDType | IndexDType = "float32"> {
  /** float32 by default. */
  readonly dtype?: D;
  /** The least value; 0 by default. Float bounds broadcast with the shape, and integer ones are scalars. */
  readonly minval?: TensorLike<NoInfer<D>>;
  /** All values are below this. It is 1 by default for floats, and must be given for integers. */
  readonly maxval?: TensorLike<NoInfer<D>>;
}

export interface NormalOptions<D extends FloatDType = "float32"> {
  /** float32 by default. */
  readonly dtype?: D;
  /** 0 by default. It broadcasts with the shape. */
  readonly mean?: TensorLike<NoInfer<D>>;
  /** 1 by default. It broadcasts with the shape. */
  readonly stddev?: TensorLike<NoInfer<D>>;
}

export interface CategoricalOptions<D extends IndexDType = "int64"> {
  /** int64 by default. */
  readonly dtype?: D;
}

type Parameters<Name extends string> = Partial<Record<Name, TensorLike>>;

/** Standard numbers, scaled and shifted. Defaults add no op. */
export function rescale<D extends DType>(
  standard: Tensor,
  { mean = 0, stddev = 1 }: Parameters<"mean" | "stddev">,
): Tensor<D> {
  const scaled = stddev === 1 ? standard : mul(standard, stddev);
  return (mean === 0 ? scaled : add(scaled, mean)) as Tensor<D>;
}

/** Numbers in `[0, 1)`, moved to `[minval, maxval)`. */
export function stretch<D extends DType>(
  unit: Tensor,
  { minval = 0, maxval = 1 }: Parameters<"minval" | "maxval">,
): Tensor<D> {
  const width = minval === 0 ? maxval : sub(convertToTensor(maxval, { dtype: unit.dtype }), minval);
  return rescale(unit, { mean: minval, stddev: width });
}

export function integerBounds({
  minval = 0,
  maxval,
}: Parameters<"minval" | "maxval">): Record<"minval" | "maxval", TensorLike> {
  if (maxval === undefined) throw invalidArgument("Uniform integers need a maxval.");
  return { minval, maxval };
}
