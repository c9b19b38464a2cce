// Norms of vectors and matrices.

import type { InexactDType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { indicesUpTo, normalizeAxis } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Transpose } from "../../ops/array/reorder.ts";
import { ExpandDims, Squeeze } from "../../ops/array/shapes.ts";
import { conj, div, mul, rankOf, sum } from "../../ops/compose.ts";
import { Svd } from "../../ops/linalg/spectral.ts";
import { Pow, Sqrt } from "../../ops/math/exponential.ts";
import { Range } from "../../ops/math/sequences.ts";
import { Max } from "../../ops/reduction/reduce.ts";
import { cast } from "../math/cast.ts";
import { abs } from "../math/complex.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";

export interface NormOptions {
  /**
   * "euclidean", the default, is the root of the sum of squares. Vectors also take any positive number and
   * `Infinity`. Matrices take "fro", which is the same as "euclidean", and the induced norms 1, 2 and `Infinity`.
   */
  readonly ord?: number | "euclidean" | "fro";
  /** One axis holds vectors, and two hold matrices. By default the whole tensor is one vector. */
  readonly axis?: number | readonly [number, number];
  /** Keeps the reduced axes, with size 1. */
  readonly keepDims?: boolean;
}

type Order = NonNullable<NormOptions["ord"]>;

const largest = (input: Tensor, axes: Tensor | number, keepDims = true): Tensor =>
  Max({ input, reduction_indices: axes }, { keep_dims: keepDims });

const euclidean = (x: Tensor, axes: Tensor | number | readonly number[], keepDims: boolean): Tensor =>
  Sqrt({ x: sum(mul(x, conj(x)), axes, keepDims) });

function vectorNorm(x: Tensor, ord: Order, axes: Tensor | number, keepDims: boolean): Tensor {
  if (ord === "euclidean" || ord === 2) return euclidean(x, axes, keepDims);
  if (typeof ord !== "number" || !(ord > 0)) {
    throw invalidArgument(`norm: ord must be "euclidean" or a positive number for vectors, but is ${ord}.`);
  }
  if (ord === Infinity) return largest(abs(x), axes, keepDims);
  if (ord === 1) return sum(abs(x), axes, keepDims);
  return Pow({ x: sum(Pow({ x: abs(x), y: ord }), axes, keepDims), y: 1 / ord });
}

function spectralNorm(x: Tensor, pair: readonly number[]): Tensor {
  const [first, second] = pair.map((axis) => normalizeAxis(axis, x.rank)).sort((a, b) => a - b);
  const perm = [...indicesUpTo(x.rank).filter((axis) => axis !== first && axis !== second), first, second];
  const values = largest(abs(Svd({ input: Transpose({ x, perm }) }, { compute_uv: false }).s), -1, false);
  return ExpandDims({ input: ExpandDims({ input: values, dim: first }), dim: second });
}

/** It keeps the two axes. */
function matrixNorm(x: Tensor, ord: Order, pair: readonly number[]): Tensor {
  const axes = x.partialShape ? pair.map((axis) => normalizeAxis(axis, x.rank)) : pair;
  if (axes.length !== 2 || axes[0] === axes[1])
    throw invalidArgument(`norm: a matrix needs two axes, but got [${pair}].`);
  if (ord === "euclidean" || ord === "fro") return euclidean(x, axes, true);
  if (ord === 2) return spectralNorm(x, axes);
  if (ord === 1) return largest(sum(abs(x), axes[0], true), axes[1]);
  if (ord === Infinity) return largest(sum(abs(x), axes[1], true), axes[0]);
  throw invalidArgument(`norm: ord must be "euclidean", "fro", 1, 2 or Infinity for matrices, but is ${ord}.`);
}

/** The norm of a tensor, or of each vector or matrix in it. As in TensorFlow, that of a complex tensor is complex. */
export function norm<D extends InexactDType = "float32">(tensor: TensorLike<D>, options: NormOptions = {}): Tensor<D> {
  checkOptions("norm", options, ["ord", "axis", "keepDims"]);
  const { ord = "euclidean", axis, keepDims = false } = options;
  const x = operand(tensor);
  if (typeof axis !== "object") {
    const axes = axis ?? Range({ start: 0, limit: rankOf(x), delta: 1 });
    return cast(vectorNorm(x, ord, axes, keepDims), x.dtype) as Tensor<D>;
  }
  const kept = matrixNorm(x, ord, axis);
  return cast(keepDims ? kept : Squeeze({ input: kept }, { squeeze_dims: axis }), x.dtype) as Tensor<D>;
}

/** The tensor divided by its `norm`, and that norm with its axes kept. */
export function normalize<D extends InexactDType = "float32">(
  tensor: TensorLike<D>,
  options: Omit<NormOptions, "keepDims"> = {},
): { normalized: Tensor<D>; norm: Tensor<D> } {
  checkOptions("linalg.normalize", options, ["ord", "axis"]);
  const x = operand(tensor) as Tensor<D>;
  const length = norm<D>(x, { ...options, keepDims: true });
  return { normalized: div(x, length) as Tensor<D>, norm: length };
}
