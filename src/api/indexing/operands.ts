import { fromValues } from "../../core/create.ts";
import type { DType } from "../../core/dtypes.ts";
import { Tensor } from "../../core/tensor.ts";
import type { TensorLike } from "../types.ts";

/** A tensor as it is, or plain values as one. Unlike `convertToTensor`, it leaves a tensor's dtype to the op to check. */
export function toTensor(value: TensorLike, dtype?: DType): Tensor {
  return value instanceof Tensor ? value.operand() : fromValues(value, dtype);
}

/** Two operands as tensors. Plain values take the dtype of the other. */
export function toTensors(x: TensorLike, y: TensorLike): [Tensor, Tensor] {
  const first = toTensor(x, y instanceof Tensor ? y.dtype : undefined);
  return [first, toTensor(y, first.dtype)];
}
