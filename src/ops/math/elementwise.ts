// The signatures and shape functions that elementwise ops share.

import { attr } from "../../core/attrs.ts";
import { type DType, inexactTypes } from "../../core/dtypes.ts";
import { broadcastShapes, mergeShapes } from "../../core/shape.ts";
import type { TensorInfo } from "../../core/tensor.ts";

export function unary(types: readonly DType[]) {
  return {
    inputs: { x: "T" },
    outputs: { y: "T" },
    attrs: { T: attr.type(types) },
    shape: ({ x }: { x: TensorInfo }) => x.shape,
  } as const;
}

export function binary(types: readonly DType[]) {
  return {
    inputs: { x: "T", y: "T" },
    outputs: { z: "T" },
    attrs: { T: attr.type(types) },
    shape: ({ x, y }: { x: TensorInfo; y: TensorInfo }) => broadcastShapes(x.shape, y.shape),
  } as const;
}

/** An op that gives a function's gradient from the function's result `y` and the upstream gradient `dy`. */
export const gradientFromResult = {
  inputs: { y: "T", dy: "T" },
  outputs: { z: "T" },
  attrs: { T: attr.type(inexactTypes) },
  shape: ({ y, dy }: { y: TensorInfo; dy: TensorInfo }) => mergeShapes(y.shape, dy.shape, "y and dy"),
} as const;
