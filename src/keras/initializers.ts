// Resolves a layer's initializer option to a function.

import type { FloatDType } from "../core/dtypes.ts";
import type { Shape } from "../core/shape.ts";
import type { Tensor } from "../core/tensor.ts";
import * as builtin from "./builtin/initializers.ts";
import { resolve } from "./builtin/resolve.ts";

export type InitializerName =
  | "zeros"
  | "ones"
  | "constant"
  | "identity"
  | "orthogonal"
  | "random_uniform"
  | "uniform"
  | "random_normal"
  | "normal"
  | "truncated_normal"
  | "variance_scaling"
  | "glorot_uniform"
  | "glorot_normal"
  | "he_uniform"
  | "he_normal"
  | "lecun_uniform"
  | "lecun_normal";

/** An initializer, its name, or a function that makes a weight's first value. */
export type InitializerLike = InitializerName | builtin.Initializer | ((shape: Shape, dtype: FloatDType) => Tensor);

const initializers = (): Record<InitializerName, new () => builtin.Initializer> => ({
  zeros: builtin.Zeros,
  ones: builtin.Ones,
  constant: builtin.Constant,
  identity: builtin.Identity,
  orthogonal: builtin.Orthogonal,
  random_uniform: builtin.RandomUniform,
  uniform: builtin.RandomUniform,
  random_normal: builtin.RandomNormal,
  normal: builtin.RandomNormal,
  truncated_normal: builtin.TruncatedNormal,
  variance_scaling: builtin.VarianceScaling,
  glorot_uniform: builtin.GlorotUniform,
  glorot_normal: builtin.GlorotNormal,
  he_uniform: builtin.HeUniform,
  he_normal: builtin.HeNormal,
  lecun_uniform: builtin.LecunUniform,
  lecun_normal: builtin.LecunNormal,
});

export const toInitializer = (given: InitializerLike) =>
  resolve(given, initializers(), "initializer") as Exclude<InitializerLike, string>;

export function getInitializer(given: InitializerLike): (shape: Shape, dtype: FloatDType) => Tensor {
  const initializer = toInitializer(given);
  return typeof initializer === "function" ? initializer : (shape, dtype) => initializer.apply(shape, dtype);
}
