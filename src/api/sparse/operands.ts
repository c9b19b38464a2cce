// The arguments of sparse and ragged functions, as the tensors that their ops need.

import { fromValues } from "../../core/create.ts";
import type { DType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { Tensor } from "../../core/tensor.ts";
import { Cast } from "../../ops/math/cast.ts";
import type { IndexLike, TensorLike } from "../types.ts";

/** A tensor as it is. Plain values take `dtype`, or else the one that they imply. */
export function asTensor<D extends DType>(value: TensorLike, dtype?: D): Tensor<D> {
  return (value instanceof Tensor ? value.operand() : fromValues(value, dtype)) as Tensor<D>;
}

export function asInt64(indices: IndexLike): Tensor<"int64"> {
  const tensor: Tensor = asTensor(indices, "int64");
  if (tensor.dtype === "int32") return Cast({ x: tensor }, { DstT: "int64" }) as Tensor<"int64">;
  if (tensor.dtype !== "int64") throw invalidArgument(`Indices must be int32 or int64, but are ${tensor.dtype}.`);
  return tensor as Tensor<"int64">;
}
