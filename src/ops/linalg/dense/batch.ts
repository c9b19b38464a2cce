// Runs a function of matrices over tensors whose last two axes are matrices.

import { allocate, dtypes, isComplex } from "../../../core/dtypes.ts";
import { fromNumbers, numbersOf } from "../../../core/elements.ts";
import { type Shape, sizeOf } from "../../../core/shape.ts";
import type { HostTensor } from "../../../core/tensor.ts";
import { DenseMatrix } from "./matrix.ts";

/** A copy of the matrix whose first entry is at `start`. */
export function readMatrix(
  numbers: ArrayLike<number>,
  start: number,
  rows: number,
  columns: number,
  hasImag: boolean,
): DenseMatrix {
  const [matrix, width] = [new DenseMatrix(rows, columns, hasImag), hasImag ? 2 : 1];
  for (let i = 0, at = start * width; i < matrix.real.length; i++, at += width) {
    matrix.real[i] = numbers[at];
    if (matrix.imag) matrix.imag[i] = numbers[at + 1];
  }
  return matrix;
}

export function writeMatrix({ real, imag }: DenseMatrix, numbers: Float64Array, start: number, width: number): void {
  for (let i = 0, at = start * width; i < real.length; i++, at += width) {
    numbers[at] = real[i];
    if (imag) numbers[at + 1] = imag[i];
  }
}

/** `compute` is called for each matrix of the inputs, which have one batch. It may change its arguments. */
export function mapEach(
  inputs: readonly HostTensor[],
  shape: Shape,
  compute: (...matrices: DenseMatrix[]) => DenseMatrix,
): HostTensor {
  const [{ dtype }, given, entries] = [inputs[0], inputs.map(numbersOf), sizeOf(shape.slice(-2))];
  const numbers = allocate(isComplex(dtype) ? "complex128" : "float64", sizeOf(shape));
  for (let index = 0; index * entries < sizeOf(shape); index++) {
    const matrices = inputs.map(({ dims }, i) => {
      const [rows, columns] = dims.slice(-2);
      return readMatrix(given[i], index * rows * columns, rows, columns, isComplex(dtype));
    });
    writeMatrix(compute(...matrices), numbers, index * entries, dtypes[dtype].width);
  }
  return fromNumbers(dtype, shape, numbers);
}
