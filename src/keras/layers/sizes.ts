// Helpers for sizes that may be unknown until a traced layer runs. They are int32 scalars, folded to constants if
// known.

import { ensureShape, reshape, slice } from "../../api/array/index.ts";
import { fromValues } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, normalizeAxis, type Shape, shapesEqual, UNKNOWN, unguardSize } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { shapeOf } from "../../ops/compose.ts";

export type DynamicSize = Tensor<"int32">;

export function sizeAt(x: Tensor, axis: number): DynamicSize {
  const index = normalizeAxis(axis, x.rank);
  return x.dims[index] === UNKNOWN ? (slice(shapeOf(x), index) as DynamicSize) : fromValues(x.dims[index], "int32");
}

/** The sizes of `x`: a number for each known one, and a scalar tensor for the others. */
export const sizesOf = (x: Tensor): (number | DynamicSize)[] =>
  x.dims.map((size, i) => (size === UNKNOWN ? sizeAt(x, i) : size));

/** Sets a static shape that inference could not derive, since the next layer may need it to build its weights. */
export const withShape = (x: Tensor, shape: Shape): Tensor =>
  shapesEqual(x.partialShape, shape) ? x : ensureShape(x, shape);

/** The size of an input axis that a weight's shape depends on. It must be known. */
export function channelsOf(shape: Shape, axis: number): number {
  const channels = unguardSize(shape.at(axis) ?? UNKNOWN);
  if (channels === UNKNOWN || shape.length < 2) {
    throw invalidArgument(
      `the input needs a batch axis and a known number of channels, but its shape is ${formatShape(shape)}.`,
    );
  }
  return channels;
}

/** Normalizes negative axes, and sorts the axes. */
export const sortedAxes = (axes: readonly number[], rank: number): number[] =>
  [...new Set(axes.map((axis) => normalizeAxis(axis, rank)))].sort((a, b) => a - b);

/** Reshapes a weight that has just the sizes of these axes of `x`, so that it broadcasts against `x`. */
export function alongAxes(weight: Tensor, axes: readonly number[], x: Tensor): Tensor {
  if (axes.every((axis, i) => axis === x.rank - axes.length + i)) return weight;
  return reshape(
    weight,
    x.dims.map((_, axis) => (axes.includes(axis) ? weight.dims[axes.indexOf(axis)] : 1)),
  );
}

/** Adds axes of size 1 after the last, up to `rank`. This lines a mask up with its tensor. */
export function withTrailingAxes(mask: Tensor, rank: number): Tensor {
  return mask.rank >= rank ? mask : reshape(mask, [...sizesOf(mask), ...new Array<number>(rank - mask.rank).fill(1)]);
}
