// Decompositions and determinants of the matrices in the last two axes.

import { type IndexDType, realPartOf } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { mul, sum } from "../../ops/compose.ts";
import { diagonalOf } from "../../ops/linalg/algebra.ts";
import { Cholesky, LogMatrixDeterminant, Lu, MatrixDeterminant, Qr } from "../../ops/linalg/factorizations.ts";
import { MatrixSquareRoot, SelfAdjointEigV2, Svd } from "../../ops/linalg/spectral.ts";
import { Log } from "../../ops/math/exponential.ts";
import { cast } from "../math/cast.ts";
import type { TensorLike, UnaryFunction } from "../types.ts";
import type { MatrixDType, RealPart } from "./types.ts";

const realPart = (x: Tensor): Tensor => cast(x, realPartOf(x.dtype));

/** The lower triangular `L` of `input = L Lᴴ`, from the lower triangle. It is NaN unless that is positive definite. */
export const cholesky = ((input: TensorLike): Tensor => Cholesky({ input })) as UnaryFunction<MatrixDType>;

/** The determinant. */
export const det = ((input: TensorLike): Tensor => MatrixDeterminant({ input })) as UnaryFunction<MatrixDType>;

/** The principal square root. It is NaN for a real matrix with a negative eigenvalue. */
export const sqrtm = ((input: TensorLike): Tensor => MatrixSquareRoot({ input })) as UnaryFunction<MatrixDType>;

/** The determinant as `sign * exp(logAbsDeterminant)`, which does not overflow. */
export function slogdet<D extends MatrixDType = "float32">(
  input: TensorLike<D>,
): { sign: Tensor<D>; logAbsDeterminant: Tensor<D> } {
  const { sign, log_abs_determinant } = LogMatrixDeterminant({ input });
  return { sign: sign as Tensor<D>, logAbsDeterminant: log_abs_determinant as Tensor<D> };
}

/** The logarithm of the determinant of a Hermitian positive definite matrix. */
export function logdet<D extends MatrixDType = "float32">(matrix: TensorLike<D>): Tensor<RealPart<D>> {
  const pivots = realPart(diagonalOf(Cholesky({ input: matrix })));
  return mul(sum(Log({ x: pivots }), -1), 2) as Tensor<RealPart<D>>;
}

/** The input's rows in the order `p` are `L U`. `lu` has `U`, and below the diagonal `L`, whose own diagonal is ones. */
export function lu<D extends MatrixDType = "float32", I extends IndexDType = "int32">(
  input: TensorLike<D>,
  options: { readonly outputIdxType?: I } = {},
): { lu: Tensor<D>; p: Tensor<I> } {
  const { outputIdxType } = checkOptions("linalg.lu", options, ["outputIdxType"]);
  return Lu({ input }, { output_idx_type: outputIdxType }) as { lu: Tensor<D>; p: Tensor<I> };
}

export interface FullMatricesOptions {
  /** Makes the orthonormal factors square. By default they have as many columns as the input's shorter side. */
  readonly fullMatrices?: boolean;
}

/** `input = q r`, where `q` has orthonormal columns and `r` is upper triangular. */
export function qr<D extends MatrixDType = "float32">(
  input: TensorLike<D>,
  options: FullMatricesOptions = {},
): { q: Tensor<D>; r: Tensor<D> } {
  const { fullMatrices } = checkOptions("linalg.qr", options, ["fullMatrices"]);
  return Qr({ input }, { full_matrices: fullMatrices }) as Record<"q" | "r", Tensor<D>>;
}

/**
 * `tensor = u diag(s) vᴴ`, with `s` descending; or `s` alone when `computeUv` is false. Each pair of vectors is
 * defined only up to a sign or phase, which may differ from TensorFlow's.
 */
export function svd<D extends MatrixDType = "float32">(
  tensor: TensorLike<D>,
  options?: FullMatricesOptions & { readonly computeUv?: true },
): { s: Tensor<RealPart<D>>; u: Tensor<D>; v: Tensor<D> };
export function svd<D extends MatrixDType = "float32">(
  tensor: TensorLike<D>,
  options: { readonly computeUv: false },
): Tensor<RealPart<D>>;
export function svd(
  tensor: TensorLike,
  options: FullMatricesOptions & { readonly computeUv?: boolean } = {},
): Tensor | Record<"s" | "u" | "v", Tensor> {
  const { fullMatrices, computeUv = true } = checkOptions("linalg.svd", options, ["fullMatrices", "computeUv"]);
  const { s, u, v } = Svd({ input: tensor }, { compute_uv: computeUv, full_matrices: fullMatrices });
  return computeUv ? { s: realPart(s), u, v } : realPart(s);
}

/**
 * The ascending eigenvalues `e`, and the eigenvectors as columns of `v`, of a Hermitian matrix. Only the lower triangle
 * is read. Each vector is defined only up to a sign or phase, which may differ from TensorFlow's.
 */
export function eigh<D extends MatrixDType = "float32">(tensor: TensorLike<D>): { e: Tensor<D>; v: Tensor<D> } {
  return SelfAdjointEigV2({ input: tensor }) as Record<"e" | "v", Tensor<D>>;
}

/** The ascending eigenvalues of a Hermitian matrix. Only the lower triangle is read. */
export const eigvalsh = ((input: TensorLike): Tensor =>
  SelfAdjointEigV2({ input }, { compute_v: false }).e) as UnaryFunction<MatrixDType>;
