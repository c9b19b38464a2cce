// Lets a function of a batch of images take a single image too.

import type { Values } from "../../core/create.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2, Pack } from "../../ops/array/joins.ts";
import { ExpandDims, Squeeze } from "../../ops/array/shapes.ts";
import { StridedSlice } from "../../ops/array/slices.ts";
import { reshape, shapeOf } from "../../ops/compose.ts";
import { operand } from "../math/operands.ts";

/** The sizes of `x` from axis `start` up to `end`, or to the last. Both may count from the end. */
export function sizesOf(x: Tensor, start: number, end?: number): Tensor {
  const slice = { input: shapeOf(x), begin: [start], end: [end ?? 0], strides: [1] };
  return StridedSlice(slice, { end_mask: end === undefined ? 1 : 0 });
}

/** `[height, width]` as an int32 tensor. */
export const pairOf = (height: Tensor | Values, width: Tensor | Values): Tensor =>
  Pack({ values: [operand(height, "int32"), operand(width, "int32")] });

export const joinSizes = (...parts: (Tensor | number[])[]): Tensor =>
  ConcatV2({ values: parts.map((part) => operand(part, "int32")), axis: 0 });

/**
 * Computes sizes in floats. A trace folds only integer constants, so known sizes are computed eagerly to keep shapes
 * static.
 */
export function deriveSizes(sizes: readonly Tensor[], compute: (...sizes: Tensor[]) => Tensor): Tensor {
  const values = sizes.flatMap((size) => size.info().value ?? []);
  return values.length === sizes.length ? inContext(EAGER, () => compute(...values)) : compute(...sizes);
}

/** Applies a function of `[batch, height, width, channels]` to images with or without the batch axis. */
export function overBatch(caller: string, images: Tensor | Values, apply: (batch: Tensor) => Tensor): Tensor {
  const input = operand(images);
  const shape = input.partialShape;
  if (!shape) {
    const results = apply(reshape(input, joinSizes([-1], reshape(sizesOf(input, -3), [3]))));
    return reshape(results, joinSizes(sizesOf(input, 0, -3), sizesOf(results, 1)));
  }
  if (shape.length === 4) return apply(input);
  if (shape.length === 3) return Squeeze({ input: apply(ExpandDims({ input, dim: 0 })) }, { squeeze_dims: [0] });
  throw invalidArgument(`${caller}: images must have rank 3 or 4, but have shape ${formatShape(shape)}.`);
}
