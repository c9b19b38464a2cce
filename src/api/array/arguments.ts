// Converts users' shapes, axes and options to the inputs of ops.

import { fromValues, impliedDType } from "../../core/create.ts";
import type { DType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo } from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { Pack } from "../../ops/array/joins.ts";
import { rankOf } from "../../ops/compose.ts";
import { Cast } from "../../ops/math/cast.ts";
import { Range } from "../../ops/math/sequences.ts";
import type { IndexLike } from "../types.ts";

/** Sizes or axes: an integer tensor, or arrays that may mix numbers and scalar tensors, such as `[batch, 28, 28]`. */
export type SizesLike = IndexLike | readonly SizesLike[];

const leavesOf = (sizes: unknown): unknown[] => (Array.isArray(sizes) ? sizes.flatMap(leavesOf) : [sizes]);

/** int64 if any part is, else int32. */
export function indexDTypeOf(sizes: SizesLike): DType {
  const isWide = (leaf: unknown): boolean => (leaf instanceof Tensor ? leaf.dtype : impliedDType(leaf)) === "int64";
  return leavesOf(sizes).some(isWide) ? "int64" : "int32";
}

/** The sizes as one tensor. An int32 part is widened where `dtype` asks for it. */
export function toSizes(sizes: SizesLike, dtype = indexDTypeOf(sizes)): Tensor {
  if (sizes instanceof Tensor) {
    return sizes.dtype === "int32" && dtype === "int64" ? Cast({ x: sizes }, { DstT: dtype }) : sizes.operand();
  }
  if (!leavesOf(sizes).some((leaf) => leaf instanceof Tensor)) return fromValues(sizes, dtype);
  return Pack({ values: (sizes as readonly SizesLike[]).map((part) => toSizes(part, dtype)) });
}

/** The sizes as tensors of one dtype. */
export function toMatchingSizes(...lists: readonly SizesLike[]): Tensor[] {
  const dtype = indexDTypeOf(lists);
  return lists.map((sizes) => toSizes(sizes, dtype));
}

export function allAxes(x: Tensor): Tensor {
  return x.partialShape ? fromValues(indicesUpTo(x.rank), "int32") : Range({ start: 0, limit: rankOf(x), delta: 1 });
}

export function listOf<T>(caller: string, values: readonly T[]): readonly T[] {
  if (Array.isArray(values) && values.length > 0) return values;
  throw invalidArgument(`${caller}: needs an array of at least one tensor.`);
}
