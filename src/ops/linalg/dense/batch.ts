// Runs a function of matrices over tensors whose last two axes are matrices.

import { positionsOf } from "../../../compiler/view.ts";
import { allocate, type DType, dtypes, isComplex } from "../../../core/dtypes.ts";
import { fromNumbers, numbersOf } from "../../../core/elements.ts";
import { broadcastShapes, type Shape, sizeOf, stridesOf } from "../../../core/shape.ts";
import type { HostTensor } from "../../../core/tensor.ts";
import { DenseMatrix } from "./matrix.ts";

/** Gives a copy of the tensor's matrix at each flat index of the batch, to which the tensor is broadcast. */
function reader(tensor: HostTensor, batch: Shape): (index: number) => DenseMatrix {
  const shape = [...new Array<number>(batch.length + 2 - tensor.rank).fill(1), ...tensor.dims];
  const strides = stridesOf(shape).map((stride, axis) => (shape[axis] === 1 ? 0 : stride));
  const starts = positionsOf({ shape: batch, strides, offset: 0 });
  const [numbers, { width }] = [numbersOf(tensor), dtypes[tensor.dtype]];
  return (index) => {
    const matrix = new DenseMatrix(shape[batch.length], shape[batch.length + 1], isComplex(tensor.dtype));
    for (let i = 0, at = starts[index] * width; i < matrix.real.length; i++, at += width) {
      matrix.real[i] = numbers[at];
      if (matrix.imag) matrix.imag[i] = numbers[at + 1];
    }
    return matrix;
  };
}

function write({ real, imag }: DenseMatrix, numbers: Float64Array, index: number, width: number): void {
  for (let i = 0, at = index * real.length * width; i < real.length; i++, at += width) {
    numbers[at] = real[i];
    if (imag) numbers[at + 1] = imag[i];
  }
}

/**
 * `compute` is called for each matrix of the batch and returns the entries of each output. It may change its arguments.
 */
export function decomposeEach<Name extends string>(
  inputs: readonly HostTensor[],
  context: { readonly shapes: Record<Name, Shape>; readonly dtypes: Record<Name, DType> },
  compute: (...matrices: DenseMatrix[]) => Partial<Record<Name, DenseMatrix>>,
): Record<Name, HostTensor> {
  const outputs = (Object.keys(context.shapes) as Name[]).map((name) => {
    const [dtype, shape] = [context.dtypes[name], context.shapes[name]];
    return { name, dtype, shape, numbers: allocate(isComplex(dtype) ? "complex128" : "float64", sizeOf(shape)) };
  });
  if (outputs.some(({ numbers }) => numbers.length > 0)) {
    const batch = inputs.map(({ shape }): Shape => shape.slice(0, -2)).reduce((a, b) => broadcastShapes(a, b));
    const readers = inputs.map((input) => reader(input, batch));
    for (let index = 0; index < sizeOf(batch); index++) {
      const results = compute(...readers.map((read) => read(index)));
      for (const { name, dtype, numbers } of outputs) {
        if (results[name]) write(results[name], numbers, index, dtypes[dtype].width);
      }
    }
  }
  const entries = outputs.map(({ name, dtype, shape, numbers }) => [name, fromNumbers(dtype, shape, numbers)]);
  return Object.fromEntries(entries);
}

/** As `decomposeEach`, for one output of the inputs' dtype. */
export function mapEach(
  inputs: readonly HostTensor[],
  shape: Shape,
  compute: (...matrices: DenseMatrix[]) => DenseMatrix,
): HostTensor {
  const context = { shapes: { output: shape }, dtypes: { output: inputs[0].dtype } };
  return decomposeEach(inputs, context, (...matrices) => ({ output: compute(...matrices) })).output;
}
