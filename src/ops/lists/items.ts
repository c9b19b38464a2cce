// Cutting a tensor into items and joining them again, for lists and for TF1's arrays. This file imports no op.

import { getOp } from "../../core/dispatch.ts";
import { type DType, dtypes } from "../../core/dtypes.ts";
import { blank, copyElements, fromNumbers, intsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  formatShape,
  isFullyKnown,
  mergeShapes,
  type PartialShape,
  type Shape,
  sizeOf,
  UNKNOWN,
  withRankAtLeast,
} from "../../core/shape.ts";
import { HostTensor } from "../../core/tensor.ts";

/** An item, or `undefined` where none was written. */
export type ListItem = HostTensor | undefined;

export const withoutFirstAxis = (shape: PartialShape, name: string): PartialShape =>
  withRankAtLeast(shape, 1, name)?.slice(1) ?? null;

export const withFirstAxis = (shape: PartialShape, size = UNKNOWN): PartialShape => shape && [size, ...shape];

/** The result shares the tensor's memory, since allocating a buffer for each row costs more than a short loop iteration. */
export function pieceOf({ dtype, storage }: HostTensor, start: number, shape: Shape): HostTensor {
  const { width } = dtypes[dtype];
  const [from, to] = [start * width, (start + sizeOf(shape)) * width];
  return new HostTensor(dtype, shape, Array.isArray(storage) ? storage.slice(from, to) : storage.subarray(from, to));
}

export function rowOf(tensor: HostTensor, row: number): HostTensor {
  const shape = tensor.dims.slice(1);
  return pieceOf(tensor, row * sizeOf(shape), shape);
}

/** Limits the rows of an empty tensor: they take no memory there, but each would as an item of a list. */
const MAX_EMPTY_ROWS = 2 ** 20;

export function rowsOf(tensor: HostTensor): HostTensor[] {
  const [count, ...shape] = tensor.dims;
  if (tensor.size === 0 && count > MAX_EMPTY_ROWS)
    throw invalidArgument(`${count} empty rows are beyond the limit of ${MAX_EMPTY_ROWS}.`);
  if (tensor.isOnDevice) return getOp("Unpack").run([tensor], { num: count, T: tensor.dtype, axis: 0 });
  return Array.from({ length: count }, (_, row) => pieceOf(tensor, row * sizeOf(shape), shape));
}

export function splitRows(tensor: HostTensor, lengths: HostTensor): HostTensor[] {
  const [count, ...shape] = tensor.dims;
  const sizes = intsOf(lengths);
  if (sizes.some((size) => size < 0) || sizes.reduce((sum, size) => sum + size, 0) !== count)
    throw invalidArgument(`lengths must not be negative and must add up to ${count}, but are [${sizes}].`);
  let start = 0;
  return sizes.map((size) => {
    const piece = pieceOf(tensor, start, [size, ...shape]);
    start += piece.size;
    return piece;
  });
}

/** The one shape that `known` and all `shapes` describe. It must be complete, since zeros may be made of it. */
export function commonShape(known: PartialShape, shapes: readonly PartialShape[]): Shape {
  const shape = shapes.reduce((sofar, next) => mergeShapes(sofar, next, "all elements"), known);
  if (!isFullyKnown(shape)) {
    throw invalidArgument(
      `no element that was written tells the element shape, and ${formatShape(shape)} is not complete. ` +
        "Give a complete element shape.",
    );
  }
  return shape as Shape;
}

/** Holes become zeros. */
export function stackItems(
  dtype: DType,
  known: PartialShape,
  count: number,
  entries: readonly (readonly [number, ListItem])[],
): HostTensor {
  const shape = commonShape(
    known,
    entries.map(([, item]) => item?.dims ?? null),
  );
  if (entries.some(([, item]) => item?.isOnDevice)) {
    const items = new Array<HostTensor>(count).fill(blank(dtype, shape));
    for (const [row, item] of entries) if (item) items[row] = item;
    return getOp("Pack").run(items, { N: count, T: dtype, axis: 0 })[0];
  }
  const stacked = blank(dtype, [count, ...shape]);
  for (const [row, item] of entries) if (item) copyElements(item, 0, stacked, row * item.size, item.size);
  return stacked;
}

/** Joins along the first axis. `rowsOfHole` gives the number of zero rows for an item that is missing. */
export function concatItems(
  dtype: DType,
  knownRow: PartialShape,
  items: readonly ListItem[],
  rowsOfHole: (index: number) => number,
): { joined: HostTensor; lengths: HostTensor } {
  const row = commonShape(
    knownRow,
    items.map((item) => withoutFirstAxis(item?.dims ?? null, "each element")),
  );
  const lengths = items.map((item, index) => item?.dims[0] ?? rowsOfHole(index));
  const counts = fromNumbers("int64", [lengths.length], lengths);
  if (items.length > 1 && items.some((item) => item?.isOnDevice)) {
    const parts = items.map((item, index) => item ?? blank(dtype, [lengths[index], ...row]));
    const attrs = { N: parts.length, T: dtype, Tidx: "int32" };
    return { joined: getOp("ConcatV2").run([...parts, fromNumbers("int32", [], [0])], attrs)[0], lengths: counts };
  }
  const joined = blank(dtype, [lengths.reduce((sum, length) => sum + length, 0), ...row]);
  let start = 0;
  for (const [index, item] of items.entries()) {
    if (item) copyElements(item, 0, joined, start, item.size);
    start += lengths[index] * sizeOf(row);
  }
  return { joined, lengths: counts };
}

/** The most items that an op goes through one by one when they may all be holes. */
const MAX_VISITED_SLOTS = 2 ** 24;

export function slotsUpTo(count: number, read: (index: number) => ListItem): ListItem[] {
  if (count > MAX_VISITED_SLOTS)
    throw invalidArgument(`${count} elements are beyond the limit of ${MAX_VISITED_SLOTS}.`);
  return Array.from({ length: count }, (_, index) => read(index));
}
