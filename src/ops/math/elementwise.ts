// The signatures and shape functions that elementwise ops share.

import type { SizedInfo } from "../../compiler/sized-info.ts";
import { attr } from "../../core/attrs.ts";
import { type DType, inexactTypes } from "../../core/dtypes.ts";
import { broadcastShapes, mergeShapes } from "../../core/shape.ts";

export function unary(types: readonly DType[]) {
  return {
    inputs: { x: "T" },
    outputs: { y: "T" },
    attrs: { T: attr.type(types) },
    symbolic: true,
    isElementwise: true,
    shape: ({ x }: { x: SizedInfo }) => x.shape,
  } as const;
}

export function binary(types: readonly DType[]) {
  return {
    inputs: { x: "T", y: "T" },
    outputs: { z: "T" },
    attrs: { T: attr.type(types) },
    symbolic: true,
    isElementwise: true,
    shape: ({ x, y }: { x: SizedInfo; y: SizedInfo }) => broadcastShapes(x.shape, y.shape),
  } as const;
}

/** An op that gives a function's gradient from the function's result `y` and the upstream gradient `dy`. */
export const gradientFromResult = {
  inputs: { y: "T", dy: "T" },
  outputs: { z: "T" },
  attrs: { T: attr.type(inexactTypes) },
  symbolic: true,
  isElementwise: true,
  shape: ({ y, dy }: { y: SizedInfo; dy: SizedInfo }) => mergeShapes(y.shape, dy.shape, "y and dy"),
} as const;
