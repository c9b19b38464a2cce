// What the sparse and ragged functions share: their indices are int64, and their sizes may be unknown while tracing.

import type { DType } from "../../core/dtypes.ts";
import { blank } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../../ops/array/joins.ts";
import { reshape, shapeOf } from "../../ops/compose.ts";
import { GatherV2 } from "../../ops/indexing/gather.ts";
import { Where } from "../../ops/indexing/positions.ts";
import { Cast } from "../../ops/math/cast.ts";
import { Range } from "../../ops/math/sequences.ts";
import { operand } from "../math/operands.ts";
import type { IndexLike, TensorLike } from "../types.ts";

export function asInt64(indices: IndexLike): Tensor<"int64"> {
  const tensor = operand(indices, "int64");
  if (tensor.dtype === "int32") return Cast({ x: tensor }, { DstT: "int64" }) as Tensor<"int64">;
  if (tensor.dtype !== "int64") throw invalidArgument(`Indices must be int32 or int64, but are ${tensor.dtype}.`);
  return tensor as Tensor<"int64">;
}

/** Plain values take `dtype`, and no value at all is zero, false or the empty string. */
export const fillValue = (value: TensorLike | undefined, dtype: DType): Tensor =>
  operand(value ?? blank(dtype, []), dtype);

export const take = (params: Tensor, indices: IndexLike, axis = 0): Tensor => GatherV2({ params, indices, axis });

/** The size of an axis, as an int64 scalar. */
export const sizeAlong = (x: Tensor, axis: number): Tensor => take(shapeOf(x, "int64"), axis);

/** The int64 numbers from 0 up to `limit`. */
export const countUpTo = (limit: IndexLike): Tensor => Range({ start: 0n, limit: asInt64(limit), delta: 1n });

export const join = (values: readonly TensorLike[], axis = 0): Tensor =>
  values.length === 1 ? operand(values[0]) : ConcatV2({ values, axis });

/** The positions of the true elements of a vector. */
export const positionsOf = (condition: Tensor): Tensor => reshape(Where({ input: condition }), [-1]);
