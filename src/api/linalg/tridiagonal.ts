// Products and systems with tridiagonal matrices, in time proportional to their size.

import { blank } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Pack } from "../../ops/array/joins.ts";
import { Squeeze } from "../../ops/array/shapes.ts";
import { conj } from "../../ops/compose.ts";
import { MatrixDiagPartV3 } from "../../ops/indexing/diagonals.ts";
import { asColumn, transposed } from "../../ops/linalg/algebra.ts";
import { squaresOf } from "../../ops/linalg/shapes.ts";
import { splitDiagonals, TridiagonalMatMul, TridiagonalSolve } from "../../ops/linalg/tridiagonal.ts";
import { operands } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";
import type { MatrixDType } from "./types.ts";

export interface TridiagonalOptions {
  /**
   * "compact", the default, is `[..., 3, n]`: the superdiagonal, the main one and the subdiagonal. The first's last
   * entry and the last's first are ignored. "sequence" is those three in an array, and "matrix" is `[..., n, n]`.
   */
  readonly diagonalsFormat?: "compact" | "sequence" | "matrix";
}

export interface TridiagonalSolveOptions extends TridiagonalOptions {
  readonly transposeRhs?: boolean;
  readonly conjugateRhs?: boolean;
  /** True by default. A diagonally dominant or positive definite matrix does not need it. */
  readonly partialPivoting?: boolean;
  /** Nudges a singular matrix, whose solution is otherwise NaN. */
  readonly perturbSingular?: boolean;
}

/** The compact diagonals, and the right-hand side. */
function systemOf(
  diagonals: TensorLike | readonly TensorLike[],
  rhs: TensorLike,
  { diagonalsFormat = "compact" }: TridiagonalOptions,
): Tensor[] {
  if (diagonalsFormat === "sequence" && Array.isArray(diagonals) && diagonals.length === 3) {
    const [right, ...values] = operands(rhs, ...diagonals);
    return [Pack({ values }, { axis: -2 }), right];
  }
  if (diagonalsFormat !== "compact" && diagonalsFormat !== "matrix") {
    throw invalidArgument(
      'diagonalsFormat must be "compact", "matrix", or "sequence" with an array of three diagonals.',
    );
  }
  const [input, right] = operands(diagonals as TensorLike, rhs);
  if (diagonalsFormat === "compact") return [input, right];
  squaresOf(input.info(), "diagonals");
  return [
    MatrixDiagPartV3({ input, k: [-1, 1], padding_value: blank(input.dtype, []) }, { align: "LEFT_RIGHT" }),
    right,
  ];
}

/** Tridiagonal matrices times `[..., n, k]` matrices. */
export function tridiagonalMatmul<D extends Exclude<MatrixDType, "float16"> = "float32">(
  diagonals: TensorLike<D> | readonly TensorLike<D>[],
  rhs: TensorLike<D>,
  options: TridiagonalOptions = {},
): Tensor<D> {
  checkOptions("linalg.tridiagonalMatmul", options, ["diagonalsFormat"]);
  const [compact, right] = systemOf(diagonals, rhs, options);
  if (compact.partialShape && ![3, -1].includes(compact.dims.at(-2) ?? 0)) {
    throw invalidArgument(`tridiagonalMatmul: compact diagonals must be [..., 3, n], but are [${compact.dims}].`);
  }
  return TridiagonalMatMul({ ...splitDiagonals(compact), rhs: right }) as Tensor<D>;
}

/** Solves tridiagonal systems, for `[..., n]` vectors or `[..., n, k]` matrices on the right. */
export function tridiagonalSolve<D extends Exclude<MatrixDType, "float16"> = "float32">(
  diagonals: TensorLike<D> | readonly TensorLike<D>[],
  rhs: TensorLike<D>,
  options: TridiagonalSolveOptions = {},
): Tensor<D> {
  checkOptions("linalg.tridiagonalSolve", options, [
    "transposeRhs",
    "conjugateRhs",
    "partialPivoting",
    "perturbSingular",
    "diagonalsFormat",
  ]);
  const { transposeRhs, conjugateRhs, partialPivoting, perturbSingular } = options;
  const [compact, right] = systemOf(diagonals, rhs, options);
  const isVector = compact.partialShape !== null && right.partialShape?.length === compact.rank - 1;
  const upright = transposeRhs && !isVector ? transposed(right) : right;
  const columns = isVector ? asColumn(upright) : upright;
  const solution = TridiagonalSolve(
    { diagonals: compact, rhs: conjugateRhs ? conj(columns) : columns },
    { partial_pivoting: partialPivoting, perturb_singular: perturbSingular },
  );
  return (isVector ? Squeeze({ input: solution }, { squeeze_dims: [-1] }) : solution) as Tensor<D>;
}
