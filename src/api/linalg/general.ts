// Eigenvalues and logarithms of matrices without symmetry, and banded systems.

import { type ComplexDType, realPartOf } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { BandedTriangularSolve } from "../../ops/linalg/banded.ts";
import { Eig, MatrixLogarithm } from "../../ops/linalg/spectral.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";
import type { MatrixDType } from "./types.ts";

/** The complex dtype of the same precision. */
export type ComplexFor<D> = D extends "float64" | "complex128" ? "complex128" : "complex64";

function decompose(tensor: TensorLike, compute_v: boolean): Record<"e" | "v", Tensor> {
  const input = operand(tensor);
  return Eig({ input }, { compute_v, Tout: realPartOf(input.dtype) === "float64" ? "complex128" : "complex64" });
}

/** The eigenvalues `e` by rising modulus, and eigenvectors of length 1 as the columns of `v`. */
export function eig<D extends Exclude<MatrixDType, "float16"> = "float32">(
  tensor: TensorLike<D>,
): { e: Tensor<ComplexFor<D>>; v: Tensor<ComplexFor<D>> } {
  return decompose(tensor, true) as never;
}

/** The eigenvalues, by rising modulus. */
export function eigvals<D extends Exclude<MatrixDType, "float16"> = "float32">(
  tensor: TensorLike<D>,
): Tensor<ComplexFor<D>> {
  return decompose(tensor, false).e as Tensor<ComplexFor<D>>;
}

/** The principal logarithm, which `expm` undoes. It is NaN for a singular matrix, and has no gradient. */
export function logm<D extends ComplexDType = "complex64">(input: TensorLike<D>): Tensor<D> {
  return MatrixLogarithm({ input }) as Tensor<D>;
}

/** Solves a triangular system whose diagonals are the rows of `bands`, from the uppermost. It is lower by default. */
export function bandedTriangularSolve<D extends MatrixDType = "float32">(
  bands: TensorLike<D>,
  rhs: TensorLike<NoInfer<D>>,
  options: { readonly lower?: boolean; readonly adjoint?: boolean } = {},
): Tensor<D> {
  const { lower, adjoint } = checkOptions("linalg.bandedTriangularSolve", options, ["lower", "adjoint"]);
  return BandedTriangularSolve({ matrix: bands, rhs }, { lower, adjoint }) as Tensor<D>;
}
