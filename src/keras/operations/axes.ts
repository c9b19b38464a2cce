// Helpers that treat axes as NumPy does.

import * as array from "../../api/array/index.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, normalizeAxis, UNKNOWN } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { sizesOf, sortedAxes } from "../layers/sizes.ts";

export const flatten = (x: Tensor): Tensor => array.reshape(x, [-1]);

/** Applies `fn` along an axis, or to the flattened tensor if there is no axis. */
export const along = (x: Tensor, axis: number | undefined, fn: (x: Tensor, axis: number) => Tensor): Tensor =>
  axis === undefined ? array.reshape(fn(flatten(x), 0), sizesOf(x)) : fn(x, axis);

export function expandDims(x: Tensor, axes: readonly number[]): Tensor {
  return sortedAxes(axes, x.rank + axes.length).reduce((result, axis) => array.expandDims(result, axis), x);
}

export function moveAxes(x: Tensor, source: number | number[], destination: number | number[]): Tensor {
  const [from, to] = [source, destination].map((axes) => [axes].flat().map((axis) => normalizeAxis(axis, x.rank)));
  const others = indicesUpTo(x.rank).filter((axis) => !from.includes(axis));
  const perm = indicesUpTo(x.rank).map((axis) => from[to.indexOf(axis)] ?? others.shift());
  return array.transpose(x, { perm });
}

export const sliceAlong = (x: Tensor, axis: number, index: array.SliceIndex): Tensor =>
  array.slice(x, ...new Array<array.SliceIndex>(normalizeAxis(axis, x.rank)).fill(":"), index);

/** The size of an axis, for a function whose structure depends on it. */
export function knownSize(x: Tensor, axis: number): number {
  const size = x.dims[normalizeAxis(axis, x.rank)];
  if (size === UNKNOWN) throw invalidArgument(`the size of axis ${axis} must be known.`);
  return size;
}
