// Inverses and linear systems, for the matrices in the last two axes.

import type { InexactDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../../ops/array/joins.ts";
import { BroadcastArgs, BroadcastTo } from "../../ops/array/shapes.ts";
import { div, mul, onesLike, shapeOf, sum } from "../../ops/compose.ts";
import { MatrixSetDiag } from "../../ops/indexing/diagonals.ts";
import { GatherV2 } from "../../ops/indexing/gather.ts";
import { asColumn, asRow, diagonalOf, sliceAlong, timesAdjoint } from "../../ops/linalg/algebra.ts";
import { epsilonOf } from "../../ops/linalg/shapes.ts";
import {
  MatrixInverse,
  MatrixSolve,
  MatrixSolveLs,
  MatrixTriangularSolve,
  solveWithCholesky,
} from "../../ops/linalg/solvers.ts";
import { Svd } from "../../ops/linalg/spectral.ts";
import { Greater } from "../../ops/math/comparison.ts";
import { SelectV2 } from "../../ops/math/selection.ts";
import { Max } from "../../ops/reduction/reduce.ts";
import { cast } from "../math/cast.ts";
import { operand, operands } from "../math/operands.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import type { MatrixDType, PairFunction } from "./types.ts";

export interface AdjointOptions {
  /** Uses the matrix's conjugate transpose in its place. */
  readonly adjoint?: boolean;
}

/** The inverse. A matrix that is found to be singular raises INVALID_ARGUMENT. */
export function inv<D extends MatrixDType = "float32">(input: TensorLike<D>, options: AdjointOptions = {}): Tensor<D> {
  const { adjoint } = checkOptions("linalg.inv", options, ["adjoint"]);
  return MatrixInverse({ input }, { adjoint }) as Tensor<D>;
}

/** The `x` of `matrix x = rhs`. A matrix that is found to be singular raises INVALID_ARGUMENT. */
export const solve = ((matrix: TensorLike, rhs: TensorLike, options?: AdjointOptions): Tensor => {
  const { adjoint } = checkOptions("linalg.solve", options, ["adjoint"]);
  return MatrixSolve({ matrix, rhs }, { adjoint });
}) as PairFunction<MatrixDType, [options?: AdjointOptions]>;

export interface TriangularSolveOptions extends AdjointOptions {
  /** Whether to read the lower triangle, which is the default, or the upper. */
  readonly lower?: boolean;
}

/** The `x` of `matrix x = rhs`, reading only one triangle of the matrix. The batches broadcast. */
export const triangularSolve = ((matrix: TensorLike, rhs: TensorLike, options?: TriangularSolveOptions): Tensor => {
  const { lower, adjoint } = checkOptions("linalg.triangularSolve", options, ["lower", "adjoint"]);
  return MatrixTriangularSolve({ matrix, rhs }, { lower, adjoint });
}) as PairFunction<InexactDType, [options?: TriangularSolveOptions]>;

/** The `x` of `a x = rhs`, given `cholesky(a)`. */
export const choleskySolve = ((chol: TensorLike, rhs: TensorLike): Tensor => {
  const [factor, right] = operands(chol, rhs);
  return solveWithCholesky(factor, right);
}) as PairFunction<MatrixDType>;

/** The `x` of `a x = rhs`, given the two results of `lu(a)`. The batches broadcast. */
export function luSolve<D extends MatrixDType = "float32">(
  lowerUpper: TensorLike<D>,
  perm: IndexLike,
  rhs: TensorLike<NoInfer<D>>,
): Tensor<D> {
  const [factors, right] = operands(lowerUpper, rhs);
  const order = perm instanceof Tensor ? perm : operand(perm, "int32");
  // Each matrix of the right side gets its own copy of the order, and the reverse.
  const batch = BroadcastArgs({ s0: sliceAlong(shapeOf(right), -1, 0, -1), s1: shapeOf(order) });
  const params = BroadcastTo({
    input: right,
    shape: ConcatV2({ values: [batch, sliceAlong(shapeOf(right), -1, -1)], axis: 0 }),
  });
  const indices = BroadcastTo({ input: order, shape: batch });
  const permuted = GatherV2({ params, indices, axis: -2 }, { batch_dims: -1 });
  const lower = MatrixSetDiag({ input: factors, diagonal: onesLike(diagonalOf(factors)) });
  const halfway = MatrixTriangularSolve({ matrix: lower, rhs: permuted });
  return MatrixTriangularSolve({ matrix: factors, rhs: halfway }, { lower: false }) as Tensor<D>;
}

export interface LstsqOptions {
  /** Adds this times the solution's squared length to the error. Only the fast method uses it. */
  readonly l2Regularizer?: TensorLike<"float64">;
  /** True by default, which needs a matrix of full rank or a regulariser. False takes any, but has no gradient. */
  readonly fast?: boolean;
}

/** The `x` that minimises `|matrix x - rhs|`; the shortest, if there are several. */
export const lstsq = ((matrix: TensorLike, rhs: TensorLike, options?: LstsqOptions): Tensor => {
  const { l2Regularizer = 0, fast } = checkOptions("linalg.lstsq", options, ["l2Regularizer", "fast"]);
  return MatrixSolveLs({ matrix, rhs, l2_regularizer: l2Regularizer }, { fast });
}) as PairFunction<MatrixDType, [options?: LstsqOptions]>;

const largestOf = (input: Tensor): Tensor => Max({ input, reduction_indices: -1 });

/** The rounding error in a singular value that should be zero, relative to the largest one. */
const roundingLevel = (a: Tensor): Tensor =>
  mul(cast(largestOf(sliceAlong(shapeOf(a), -1, -2)), a.dtype), epsilonOf(a.dtype));

/** The Moore-Penrose pseudo-inverse. Singular values up to `rcond` times the largest count as zero. */
export function pinv<D extends "float32" | "float64" = "float32">(
  a: TensorLike<D>,
  options: { readonly rcond?: TensorLike<NoInfer<D>> } = {},
): Tensor<D> {
  const { rcond } = checkOptions("linalg.pinv", options, ["rcond"]);
  const input = operand(a);
  const { s, u, v } = Svd({ input });
  const cutoff = mul(largestOf(s), rcond ?? mul(roundingLevel(input), 10));
  const divisors = SelectV2({ condition: Greater({ x: s, y: asColumn(cutoff) }), t: s, e: Infinity });
  return timesAdjoint(div(v, asRow(divisors)), u) as Tensor<D>;
}

/** How many singular values exceed `tol`, which by default is the size of rounding errors. */
export function matrixRank<D extends "float32" | "float64" = "float32">(
  a: TensorLike<D>,
  options: { readonly tol?: TensorLike<NoInfer<D>> } = {},
): Tensor<"int32"> {
  const { tol } = checkOptions("linalg.matrixRank", options, ["tol"]);
  const input = operand(a);
  const { s } = Svd({ input }, { compute_uv: false });
  const counted = Greater({ x: s, y: tol ?? asColumn(mul(largestOf(s), roundingLevel(input))) });
  return sum(cast(counted, "int32"), -1) as Tensor<"int32">;
}
