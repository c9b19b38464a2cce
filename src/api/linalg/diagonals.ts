// Identities, diagonals and bands of the matrices in the last two axes.

import { fromValues } from "../../core/create.ts";
import type { DType, NumericDType } from "../../core/dtypes.ts";
import { blank } from "../../core/elements.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2, Pack } from "../../ops/array/joins.ts";
import { Fill } from "../../ops/array/shapes.ts";
import { sum } from "../../ops/compose.ts";
import {
  Diag,
  DiagPart,
  MatrixBandPart,
  MatrixDiagPartV3,
  MatrixDiagV3,
  MatrixSetDiagV3,
} from "../../ops/indexing/diagonals.ts";
import { diagonalOf } from "../../ops/linalg/algebra.ts";
import { Minimum } from "../../ops/math/selection.ts";
import { operand } from "../math/operands.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import type { PairFunction } from "./types.ts";

export interface EyeOptions<D extends NumericDType | "bool" = "float32"> {
  /** As many as the rows by default. */
  readonly numColumns?: TensorLike<"int32">;
  /** Leading axes, along which the matrix repeats. */
  readonly batchShape?: TensorLike<"int32">;
  /** float32 by default. */
  readonly dtype?: D;
}

/** A matrix with ones on its diagonal and zeros elsewhere. */
export function eye<D extends NumericDType | "bool" = "float32">(
  numRows: TensorLike<"int32">,
  options: EyeOptions<D> = {},
): Tensor<D> {
  checkOptions("eye", options, ["numColumns", "batchShape", "dtype"]);
  const { numColumns = numRows, batchShape = [], dtype = "float32" } = options;
  const [rows, columns, batch] = [numRows, numColumns, batchShape].map((size) => operand(size, "int32"));
  const filled = (sizes: Tensor[], value: Tensor): Tensor =>
    Fill({ dims: ConcatV2({ values: [batch, Pack({ values: sizes })], axis: 0 }), value });
  const diagonal = filled([Minimum({ x: rows, y: columns })], fromValues(dtype === "bool" ? true : 1, dtype));
  return MatrixSetDiagV3({ input: filled([rows, columns], blank(dtype, [])), diagonal, k: 0 }) as Tensor<D>;
}

export interface BandOptions {
  /** A diagonal, or the lowest and highest of a band. 0, the default, is the main one, and those above are positive. */
  readonly k?: TensorLike<"int32">;
  /** To which side a band's shorter superdiagonals, and then its subdiagonals, are pushed. "RIGHT_LEFT" by default. */
  readonly align?: "LEFT_RIGHT" | "RIGHT_LEFT" | "LEFT_LEFT" | "RIGHT_RIGHT";
}

export interface DiagPartOptions<D extends DType = "float32"> extends BandOptions {
  /** What fills the places that no diagonal reaches; zero by default. */
  readonly paddingValue?: TensorLike<NoInfer<D>>;
}

export interface DiagOptions<D extends DType = "float32"> extends DiagPartOptions<D> {
  /** By default the matrix is the smallest square that holds the diagonals. */
  readonly numRows?: TensorLike<"int32">;
  readonly numCols?: TensorLike<"int32">;
}

/** Matrices with the given diagonals. */
export function diag<D extends DType = "float32">(diagonal: TensorLike<D>, options: DiagOptions<D> = {}): Tensor<D> {
  checkOptions("linalg.diag", options, ["numRows", "numCols", "paddingValue", "k", "align"]);
  const values = operand(diagonal);
  const { k = 0, numRows = -1, numCols = -1, paddingValue = blank(values.dtype, []), align } = options;
  const inputs = { diagonal: values, k, num_rows: numRows, num_cols: numCols, padding_value: paddingValue };
  return MatrixDiagV3(inputs, { align }) as Tensor<D>;
}

/** The main diagonal of each matrix, or other diagonals. */
export function diagPart<D extends DType = "float32">(
  input: TensorLike<D>,
  options: DiagPartOptions<D> = {},
): Tensor<D> {
  checkOptions("linalg.diagPart", options, ["paddingValue", "k", "align"]);
  const matrices = operand(input);
  const { k = 0, paddingValue = blank(matrices.dtype, []), align } = options;
  return MatrixDiagPartV3({ input: matrices, k, padding_value: paddingValue }, { align }) as Tensor<D>;
}

/** The matrices with their main diagonal, or other diagonals, replaced. */
export const setDiag = ((input: TensorLike, diagonal: TensorLike, options?: BandOptions): Tensor => {
  const { k = 0, align } = checkOptions("linalg.setDiag", options, ["k", "align"]);
  return MatrixSetDiagV3({ input, diagonal, k }, { align });
}) as PairFunction<DType, [options?: BandOptions]>;

/** Keeps this many diagonals below and above the main one, and zeroes the rest. A negative count keeps all. */
export function bandPart<D extends DType = "float32">(
  input: TensorLike<D>,
  numLower: IndexLike,
  numUpper: IndexLike,
): Tensor<D> {
  return MatrixBandPart({ input, num_lower: numLower, num_upper: numUpper }) as Tensor<D>;
}

/** The sum of each matrix's main diagonal. */
export function trace<D extends NumericDType = "float32">(x: TensorLike<D>): Tensor<D> {
  return sum(diagonalOf(operand(x)), -1) as Tensor<D>;
}

/** A tensor of twice the rank, with `diagonal[i, j, ...]` at `[i, j, ..., i, j, ...]` and zeros elsewhere. */
export function tensorDiag<D extends NumericDType = "float32">(diagonal: TensorLike<D>): Tensor<D> {
  return Diag({ diagonal }) as Tensor<D>;
}

/** The inverse of `tensorDiag`. */
export function tensorDiagPart<D extends NumericDType = "float32">(input: TensorLike<D>): Tensor<D> {
  return DiagPart({ input }) as Tensor<D>;
}
