// Keras 2's CuDNNLSTM and CuDNNGRU keep each gate's matrices transposed, and have two biases.

import { concat, reshape, split, transpose } from "../../api/array/index.ts";
import { reduceSum } from "../../api/reduction/index.ts";
import { shapesEqual } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { Variable } from "../../ops/state/variable.ts";

/** Converts each recurrent cell whose stored bias has cuDNN's size. Other values are returned as they are. */
export function fromCudnn(variables: readonly Variable[], stored: readonly Tensor[]): Tensor[] {
  const values = [...stored];
  for (const [i, { name, dims }] of variables.entries()) {
    const [kernel, recurrent, bias] = stored.slice(Math.max(i - 1, 0));
    const isCudnn =
      name.endsWith("/recurrent_kernel") &&
      bias &&
      shapesEqual(bias.dims, [2 * dims[1]]) &&
      shapesEqual(recurrent.dims, dims) &&
      kernel.dims[1] === dims[1];
    if (!isCudnn) continue;
    const [units, width] = dims;
    const convert = (matrix: Tensor): Tensor =>
      concat(
        split(matrix, width / units, { axis: 1 }).map((gate) => transpose(reshape(gate, [units, -1]))),
        1,
      );
    const biases = reshape(bias, [2, width]);
    values.splice(
      i - 1,
      3,
      convert(kernel),
      convert(recurrent),
      variables[i + 1]?.rank === 2 ? biases : reduceSum(biases, { axis: 0 }),
    );
  }
  return values;
}
