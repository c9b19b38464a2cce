// Arithmetic on sparse tensors. Their entries must be in row-major order; see `reorder`.

import { fromValues } from "../../core/create.ts";
import type { DType, FloatDType, InexactDType, NumericDType, RealDType } from "../../core/dtypes.ts";
import { realPartOf } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import { indicesUpTo } from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { Transpose } from "../../ops/array/reorder.ts";
import { conj } from "../../ops/compose.ts";
import { Cast } from "../../ops/math/cast.ts";
import {
  SparseDenseCwiseDiv,
  SparseDenseCwiseMul,
  SparseTensorDenseAdd,
  SparseTensorDenseMatMul,
} from "../../ops/sparse/dense.ts";
import { SparseAdd, SparseSparseMaximum, SparseSparseMinimum } from "../../ops/sparse/merges.ts";
import {
  SparseReduceMax,
  SparseReduceMaxSparse,
  SparseReduceSum,
  SparseReduceSumSparse,
  SparseSoftmax,
} from "../../ops/sparse/reductions.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import { checkIsSparse, fromOutputs, knownRankOf, partsOf, sparseOf } from "./parts.ts";
import { reorder } from "./rearrange.ts";
import type { SparseLike } from "./sparse-tensor.ts";
import { SparseTensor } from "./sparse-tensor.ts";

/**
 * `a + b`, which is sparse when both are. The shapes must be equal. A sum of two stored values is dropped when its
 * magnitude is below `threshold`.
 */
export function add<D extends NumericDType>(
  a: SparseLike<D>,
  b: SparseLike<NoInfer<D>>,
  options?: { readonly threshold?: number },
): SparseTensor<D>;
export function add<D extends NumericDType>(a: SparseLike<D>, b: TensorLike<NoInfer<D>>): Tensor<D>;
export function add<D extends NumericDType>(a: TensorLike<NoInfer<D>>, b: SparseLike<D>): Tensor<D>;
export function add(
  a: SparseTensor | TensorLike,
  b: SparseTensor | TensorLike,
  options: { readonly threshold?: number } = {},
): SparseTensor | Tensor {
  const { threshold = 0 } = checkOptions("sparse.add", options, ["threshold"]);
  if (!(b instanceof SparseTensor)) return SparseTensorDenseAdd({ ...partsOf(a as SparseTensor, "a_"), b });
  if (!(a instanceof SparseTensor)) return SparseTensorDenseAdd({ ...partsOf(b, "a_"), b: a });
  const thresh = fromValues(threshold, realPartOf(a.dtype));
  const { sum_indices, sum_values } = SparseAdd({ ...partsOf(a, "a_"), ...partsOf(b, "b_"), thresh });
  return sparseOf(sum_indices, sum_values, a.denseShape);
}

/** Multiplies the stored values by the elements of `dense`, which is broadcast to the shape of `x`. */
export function multiply<D extends NumericDType>(x: SparseLike<D>, dense: TensorLike<NoInfer<D>>): SparseTensor<D> {
  return x.withValues(SparseDenseCwiseMul({ ...partsOf(x, "sp_"), dense: dense as TensorLike }) as Tensor<D>);
}

/** Divides the stored values by the elements of `dense`, which is broadcast to the shape of `x`. */
export function divide<D extends InexactDType>(x: SparseLike<D>, dense: TensorLike<NoInfer<D>>): SparseTensor<D> {
  return x.withValues(SparseDenseCwiseDiv({ ...partsOf(x, "sp_"), dense: dense as TensorLike }) as Tensor<D>);
}

/** The larger of each pair of elements. One that is not stored counts as zero. */
export function maximum<D extends RealDType>(a: SparseLike<D>, b: SparseLike<NoInfer<D>>): SparseTensor<D> {
  return fromOutputs({
    ...SparseSparseMaximum({ ...partsOf(a, "a_"), ...partsOf(b, "b_") }),
    output_shape: a.denseShape,
  });
}

/** The smaller of each pair of elements. One that is not stored counts as zero. */
export function minimum<D extends RealDType>(a: SparseLike<D>, b: SparseLike<NoInfer<D>>): SparseTensor<D> {
  return fromOutputs({
    ...SparseSparseMinimum({ ...partsOf(a, "a_"), ...partsOf(b, "b_") }),
    output_shape: a.denseShape,
  });
}

/** Applies a function to the stored values, and leaves the other elements as they are. */
export function mapValues<D extends DType, E extends DType>(
  change: (values: Tensor<D>) => Tensor<E>,
  x: SparseTensor<D>,
): SparseTensor<E> {
  return checkIsSparse(x).withValues(change(x.values));
}

/** The softmax of the stored values along the last axis. The other elements take no part. */
export function softmax<D extends Exclude<FloatDType, "bfloat16">>(x: SparseLike<D>): SparseTensor<D> {
  // The op gives its results in row-major order.
  const ordered = reorder<DType>(x);
  return ordered.withValues(SparseSoftmax(partsOf(ordered, "sp_")) as Tensor<D>);
}

export interface SparseReduceOptions {
  /** The axis or axes to reduce; all of them by default. */
  readonly axis?: IndexLike;
  readonly keepDims?: boolean;
  /** Gives a sparse result, through which no gradient flows. */
  readonly outputIsSparse?: boolean;
}

/** A reduction of the stored values. The result is dense unless `outputIsSparse` is set. */
export interface SparseReduction<A extends DType> {
  <D extends A>(x: SparseLike<D>, options: SparseReduceOptions & { readonly outputIsSparse: true }): SparseTensor<D>;
  <D extends A>(x: SparseLike<D>, options?: SparseReduceOptions & { readonly outputIsSparse?: false }): Tensor<D>;
  <D extends A>(x: SparseLike<D>, options?: SparseReduceOptions): Tensor<D> | SparseTensor<D>;
}

function reduce(
  dense: typeof SparseReduceSum,
  sparse: typeof SparseReduceSumSparse,
  x: SparseTensor,
  options?: SparseReduceOptions,
): Tensor | SparseTensor {
  const { axis, keepDims, outputIsSparse } = checkOptions("A sparse reduction", options, [
    "axis",
    "keepDims",
    "outputIsSparse",
  ]);
  const axes = axis ?? indicesUpTo(knownRankOf(x));
  const inputs = {
    ...partsOf(x, "input_"),
    reduction_axes: axes instanceof Tensor ? Cast({ x: axes }, { DstT: "int32" }) : axes,
  };
  return outputIsSparse ? fromOutputs(sparse(inputs, { keep_dims: keepDims })) : dense(inputs, { keep_dims: keepDims });
}

/** Sums along axes. */
export const reduceSum = ((x: SparseTensor, options?: SparseReduceOptions) =>
  reduce(SparseReduceSum, SparseReduceSumSparse, x, options)) as SparseReduction<NumericDType>;

/** The largest stored value along axes, or zero where none is stored. */
export const reduceMax = ((x: SparseTensor, options?: SparseReduceOptions) =>
  reduce(SparseReduceMax, SparseReduceMaxSparse, x, options)) as SparseReduction<RealDType>;

export interface SparseMatmulOptions {
  /** Uses the conjugate transpose of `a`. */
  readonly adjointA?: boolean;
  readonly adjointB?: boolean;
}

/** The dense product of two matrices, of which one is sparse. */
export function sparseDenseMatmul<D extends NumericDType>(
  a: SparseLike<D>,
  b: TensorLike<NoInfer<D>>,
  options?: SparseMatmulOptions,
): Tensor<D>;
export function sparseDenseMatmul<D extends NumericDType>(
  a: TensorLike<NoInfer<D>>,
  b: SparseLike<D>,
  options?: SparseMatmulOptions,
): Tensor<D>;
export function sparseDenseMatmul(
  a: SparseTensor | TensorLike,
  b: SparseTensor | TensorLike,
  options: SparseMatmulOptions = {},
): Tensor {
  const { adjointA = false, adjointB = false } = checkOptions("sparse.sparseDenseMatmul", options, [
    "adjointA",
    "adjointB",
  ]);
  if (!(b instanceof SparseTensor)) {
    return SparseTensorDenseMatMul(
      { ...partsOf(a as SparseTensor, "a_"), b },
      { adjoint_a: adjointA, adjoint_b: adjointB },
    );
  }
  // A product is the adjoint of the product of the adjoints, the other way round.
  const adjoint = SparseTensorDenseMatMul(
    { ...partsOf(b, "a_"), b: a as TensorLike },
    { adjoint_a: !adjointB, adjoint_b: !adjointA },
  );
  return conj(Transpose({ x: adjoint, perm: [1, 0] }));
}
