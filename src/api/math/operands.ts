// Turns arguments into tensors, for functions that look at a dtype or a shape before they choose an op.

import { fromValues, impliedDType, type Values } from "../../core/create.ts";
import type { DType } from "../../core/dtypes.ts";
import { Tensor } from "../../core/tensor.ts";

type Operand = Tensor | Values;

/** Plain values take `dtype`, if it is given. A variable is read once. */
export function operand(x: Operand, dtype?: DType): Tensor {
  return x instanceof Tensor ? x.operand() : fromValues(x, dtype);
}

/** Plain values take the dtype of the first tensor among them, or else the one that they imply. */
export function operands(...values: readonly Operand[]): Tensor[] {
  const dtype = values.find((value) => value instanceof Tensor)?.dtype ?? values.map(impliedDType).find(Boolean);
  return values.map((value) => operand(value, dtype));
}
