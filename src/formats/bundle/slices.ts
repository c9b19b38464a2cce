// Rectangular parts of a tensor, and the keys under which a bundle stores them.

import { copyElements } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, type Shape, stridesOf } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { encodeText } from "../../core/text.ts";

export const WHOLE_AXIS = -1;

/** A range along one axis. A length of `WHOLE_AXIS` is encoded in a key differently from the axis's size. */
export interface SliceExtent {
  readonly start: number;
  readonly length: number;
}

/** A part of a tensor of the given shape. */
export interface Slice {
  readonly shape: Shape;
  readonly extents: readonly SliceExtent[];
}

/** A slice's first corner and its size along each axis. */
export interface Box {
  readonly starts: readonly number[];
  readonly sizes: Shape;
}

export const wholeBox = (shape: Shape): Box => ({ starts: shape.map(() => 0), sizes: shape });

export function boxOf({ shape, extents }: Slice): Box {
  const starts = extents.map(({ start }) => start);
  const sizes = extents.map(({ length }, axis) => (length === WHOLE_AXIS ? shape[axis] : length));
  const fits = (start: number, axis: number): boolean =>
    start >= 0 && sizes[axis] >= 0 && start + sizes[axis] <= shape[axis];
  if (extents.length === shape.length && starts.every(fits)) return { starts, sizes };
  throw invalidArgument(`a slice of sizes [${sizes}] at [${starts}] does not fit the shape ${formatShape(shape)}.`);
}

export function intersect(a: Box, b: Box): Box {
  const starts = a.starts.map((start, axis) => Math.max(start, b.starts[axis]));
  const endOf = (box: Box, axis: number): number => box.starts[axis] + box.sizes[axis];
  return { starts, sizes: starts.map((start, axis) => Math.max(Math.min(endOf(a, axis), endOf(b, axis)) - start, 0)) };
}

/** The elements of one box of a larger tensor. */
export interface Piece {
  readonly box: Box;
  readonly tensor: HostTensor;
}

/** Copies the overlap of two pieces, and reports each run of target elements that it wrote. */
export function copyOverlap(source: Piece, target: Piece, wrote: (start: number, count: number) => void): void {
  const { starts, sizes } = intersect(source.box, target.box);
  const [sourceStrides, targetStrides] = [stridesOf(source.box.sizes), stridesOf(target.box.sizes)];
  const copy = (axis: number, from: number, to: number): void => {
    if (axis >= sizes.length - 1) {
      const count = sizes.at(-1) ?? 1;
      copyElements(source.tensor, from, target.tensor, to, count);
      wrote(to, count);
      return;
    }
    for (let i = 0; i < sizes[axis]; i++) copy(axis + 1, from + i * sourceStrides[axis], to + i * targetStrides[axis]);
  };
  const cornerIn = ({ box }: Piece, strides: readonly number[]): number =>
    starts.reduce((sum, start, axis) => sum + (start - box.starts[axis]) * strides[axis], 0);
  if (!sizes.includes(0)) copy(0, cornerIn(source, sourceStrides), cornerIn(target, targetStrides));
}

/** A number in TensorFlow's ordered code: two's complement, with a leading bit flipped for each of its bytes. */
function orderedInteger(value: number): number[] {
  let length = 1;
  while (Math.abs(value) >= 2 ** (7 * length - 1)) length++;
  const marker = ((1n << BigInt(length)) - 1n) << BigInt(7 * length);
  const code = BigInt.asUintN(8 * length, BigInt(value)) ^ marker;
  return Array.from({ length }, (_, index) => Number((code >> BigInt(8 * (length - 1 - index))) & 0xffn));
}

/** The first byte of every slice's key. */
export const SLICE_MARK = 0;

export function sliceKey(name: string, extents: readonly SliceExtent[]): Uint8Array {
  // The code also escapes the byte 255, which UTF-8 never holds.
  const escaped = [...encodeText(name)].flatMap((byte) => (byte === 0 ? [0, 255] : byte));
  const endOfName = [0, 1];
  const rank = extents.length === 0 ? [0] : [1, extents.length];
  const bounds = extents.flatMap(({ start, length }) => [...orderedInteger(start), ...orderedInteger(length)]);
  return Uint8Array.from([SLICE_MARK, ...escaped, ...endOfName, ...rank, ...bounds]);
}
