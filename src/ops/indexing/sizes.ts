// Arithmetic on a shape held in an int32 tensor, for gradients where even the rank is unknown.

import type { DType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../array/joins.ts";
import { Fill } from "../array/shapes.ts";
import { Slice } from "../array/slices.ts";
import { rankOf, reshape, shapeOf, sub } from "../compose.ts";
import { Cast } from "../math/cast.ts";
import { Prod } from "../reduction/reduce.ts";

type Axis = Tensor | number;

/** The sizes from axis `start` up to `end`, or to the last. */
export function sizesOf(shape: Tensor, start: Axis, end?: Axis): Tensor {
  const vector = (axis: Axis): Tensor | number[] => (typeof axis === "number" ? [axis] : reshape(axis, [1]));
  const head = end === undefined ? shape : Slice({ input: shape, begin: [0], size: vector(end) });
  return Slice({ input: head, begin: vector(start), size: [-1] });
}

/** The product of those sizes, as a scalar. */
export function lengthOf(shape: Tensor, start: Axis, end?: Axis): Tensor {
  return Prod({ input: sizesOf(shape, start, end), reduction_indices: 0 });
}

export const joinSizes = (...values: (Tensor | number[])[]): Tensor => ConcatV2({ values, axis: 0 }, { T: "int32" });

/** The size of the first axis, as a scalar. */
export const rowCountOf = (x: Tensor): Tensor => reshape(sizesOf(shapeOf(x), 0, 1), []);

/** `x` with axes of size 1 added at the end, so that it broadcasts along the later axes of `like`. */
export function alignedWith(x: Tensor, like: Tensor): Tensor {
  const ones = Fill({ dims: reshape(sub(rankOf(like), rankOf(x)), [1]), value: 1 }, { T: "int32" });
  return reshape(x, joinSizes(shapeOf(x), ones));
}

export const castTo = (x: Tensor, dtype: DType): Tensor => (x.dtype === dtype ? x : Cast({ x }, { DstT: dtype }));
