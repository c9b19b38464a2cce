// Helpers for the definitions of matrix ops. This file imports no op, so they may use it as they load.

import { attr } from "../../core/attrs.ts";
import { complexTypes, type DType, realPartOf } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  dimsCompatible,
  formatShape,
  mergeDims,
  mergeShapes,
  type PartialShape,
  UNKNOWN,
  withRankAtLeast,
} from "../../core/shape.ts";
import type { TensorInfo } from "../../core/tensor.ts";

export const matrixType = attr.type([...complexTypes, "float64", "float32", "float16"]);

/** The gap between 1 and the next number of a float or complex dtype. */
export function epsilonOf(dtype: DType): number {
  const fractionBits: Partial<Record<DType, number>> = { float64: 52, float32: 23, float16: 10 };
  return 2 ** -(fractionBits[realPartOf(dtype)] ?? 7);
}

export interface Matrices {
  readonly batch: PartialShape;
  readonly rows: number;
  readonly columns: number;
}

export function matricesOf({ shape }: TensorInfo, name: string): Matrices {
  const [rows, columns] = withRankAtLeast(shape, 2, name)?.slice(-2) ?? [UNKNOWN, UNKNOWN];
  return { batch: shape?.slice(0, -2) ?? null, rows, columns };
}

export function squaresOf(info: TensorInfo, name: string): Matrices {
  const { batch, rows, columns } = matricesOf(info, name);
  if (!dimsCompatible(rows, columns)) {
    throw invalidArgument(`${name} must hold square matrices, but has shape ${formatShape(info.shape)}.`);
  }
  const size = Math.max(rows, columns);
  return { batch, rows: size, columns: size };
}

export const inBatch = (batch: PartialShape, ...sizes: number[]): PartialShape => batch && [...batch, ...sizes];

/** The shape function of an op from square matrices to others of their size. */
export function sameSquares({ input }: { readonly input: TensorInfo }): PartialShape {
  const { batch, rows } = squaresOf(input, "input");
  return inBatch(batch, rows, rows);
}

export const sameBatch = (a: PartialShape, b: PartialShape): PartialShape => mergeShapes(a, b, "the inputs' batches");

/** The shape of the `x` in `matrix x = rhs`. */
export function solutionShape(matrix: Matrices, rhs: TensorInfo, combineBatches = sameBatch): PartialShape {
  const { batch, rows, columns } = matricesOf(rhs, "rhs");
  mergeDims(matrix.rows, rows, "the numbers of rows in the matrix and in rhs");
  return inBatch(combineBatches(matrix.batch, batch), matrix.columns, columns);
}
