// A sparse tensor to and from the names that ops have for its parts.

import { describeValue } from "../../core/create.ts";
import type { DType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { SparseTensor } from "./sparse-tensor.ts";

export function checkIsSparse(x: SparseTensor): SparseTensor {
  if (x instanceof SparseTensor) return x;
  throw invalidArgument(`Expected a SparseTensor, but got ${describeValue(x)}. tf.sparse.fromDense makes one.`);
}

type Parts<Prefix extends string> = Record<`${Prefix}${"indices" | "values" | "shape"}`, Tensor>;

/** `partsOf(x, "a_")` gives `a_indices`, `a_values` and `a_shape`. */
export function partsOf<Prefix extends string>(x: SparseTensor, prefix: Prefix): Parts<Prefix> {
  const { indices, values, denseShape } = checkIsSparse(x);
  return {
    [`${prefix}indices`]: indices,
    [`${prefix}values`]: values,
    [`${prefix}shape`]: denseShape,
  } as Parts<Prefix>;
}

export function sparseOf<D extends DType>(indices: Tensor, values: Tensor, denseShape: Tensor): SparseTensor<D> {
  return new SparseTensor(indices, values as Tensor<D>, denseShape);
}

export function fromOutputs<D extends DType>(outputs: Parts<"output_">): SparseTensor<D> {
  return sparseOf(outputs.output_indices, outputs.output_values, outputs.output_shape);
}

export function knownRankOf(x: SparseTensor): number {
  const shape = checkIsSparse(x).staticShape;
  if (shape) return shape.length;
  throw invalidArgument("The rank of this sparse tensor must be known while tracing, but is not.");
}
