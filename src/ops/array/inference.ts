// What the shape functions of array ops share. This file imports no op.

import { positionsOf, type View } from "../../compiler/view.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  dimsCompatible,
  formatShape,
  isFullyKnown,
  MAX_RANK,
  mergeDims,
  normalizeAxis,
  type PartialShape,
  partialSizeOf,
  type Shape,
  UNKNOWN,
  withRank,
} from "../../core/shape.ts";
import type { TensorInfo } from "../../core/tensor.ts";
import { knownInts, partialInts } from "../inference.ts";

/** Integers, with `null` for each unknown one. */
export type Parts = readonly (number | null)[];

/** The amounts before and after one axis. */
export type Margins<T = number> = readonly [before: T, after: T];

/** A sum of sizes, which is unknown if any of them is. */
export const addSizes = (...sizes: readonly (number | null)[]): number =>
  sizes.some((size) => size === null || size === UNKNOWN) ? UNKNOWN : (sizes as number[]).reduce((a, b) => a + b, 0);

/** A product of sizes, which is unknown if any of them is. */
export const multiplySizes = (...sizes: readonly (number | null)[]): number =>
  partialSizeOf(sizes.map((size) => size ?? UNKNOWN));

/** `size / divisor`, which must be whole. `what` names the size, for the error. */
export function divideSize(size: number, divisor: number, what: string): number {
  if (size === UNKNOWN || divisor === UNKNOWN) return UNKNOWN;
  if (size % divisor !== 0) throw invalidArgument(`${what} must be divisible by ${divisor}, but is ${size}.`);
  return size / divisor;
}

export function insertAxis(shape: Shape, axis: number, size: number): Shape {
  if (shape.length >= MAX_RANK) throw invalidArgument(`the result has a rank beyond the limit of ${MAX_RANK}.`);
  return shape.toSpliced(axis, 0, size);
}

/** Axes counted from the front, of which none may be given twice. */
export function distinctAxes(given: readonly number[], rank: number, name: string): number[] {
  const axes = given.map((axis) => normalizeAxis(axis, rank, `each entry of ${name}`));
  if (new Set(axes).size !== axes.length) throw invalidArgument(`${name} [${given.join(", ")}] repeats an axis.`);
  return axes;
}

/** The value, if it is known, of an input that must have one element. */
export function knownSingle(info: TensorInfo, name: string): number | undefined {
  if (!dimsCompatible(partialSizeOf(info.shape), 1)) {
    throw invalidArgument(`${name} must have one element, but has shape ${formatShape(info.shape)}.`);
  }
  return knownInts(info)?.[0];
}

/** The shape of an input, and the entries of a vector that has one for each of its axes. `null` for an unknown rank. */
export function perAxis(
  input: PartialShape,
  vector: TensorInfo,
  name: string,
): { shape: Shape; entries: Parts } | null {
  const [length] = withRank(vector.shape, 1, name);
  const rank = mergeDims(input?.length ?? UNKNOWN, length, `the rank of the input and the length of ${name}`);
  if (rank === UNKNOWN) return null;
  if (rank > MAX_RANK) throw invalidArgument(`${name} implies a rank beyond the limit of ${MAX_RANK}.`);
  return { shape: withRank(input, rank, "input"), entries: partialInts(vector) ?? new Array(rank).fill(null) };
}

export const toMargins = <T>(flat: readonly T[]): Margins<T>[] =>
  Array.from({ length: flat.length / 2 }, (_, row) => [flat[2 * row], flat[2 * row + 1]]);

/** The rows of a `[count, 2]` matrix of amounts that are not negative. `null` when their count is unknown. */
export function partialMargins(info: TensorInfo, count: number, name: string): Margins<number | null>[] | null {
  const [rows, columns] = withRank(info.shape, 2, name);
  if (!dimsCompatible(rows, count) || !dimsCompatible(columns, 2) || rows > MAX_RANK) {
    throw invalidArgument(`${name} must have shape ${formatShape([count, 2])}, but has ${formatShape(info.shape)}.`);
  }
  const known = Math.max(rows, count);
  if (known === UNKNOWN) return null;
  const amounts = partialInts(info) ?? new Array<null>(2 * known).fill(null);
  const negative = amounts.find((amount) => amount !== null && amount < 0);
  if (negative) throw invalidArgument(`${name} must not be negative, but has ${negative}.`);
  return toMargins(amounts);
}

/** The elements of a tensor that could be part of a shape, if any of them is known. */
export function partsOf(info: TensorInfo): Parts | undefined {
  if (!mayBePartOfShape(info) || !(info.value || info.partialValue)) return undefined;
  // A 64-bit value that has been rounded must not pass for known.
  return partialInts(info)?.map((part) => (Number.isSafeInteger(part) ? part : null));
}

const mayBePartOfShape = ({ dtype, shape }: TensorInfo): boolean =>
  (dtype === "int32" || dtype === "int64") && isFullyKnown(shape) && partialSizeOf(shape) <= 2 * MAX_RANK;

/** The known elements of tensors laid end to end. */
export function joinedParts(values: readonly TensorInfo[]): Parts | undefined {
  if (!values.every(mayBePartOfShape)) return undefined;
  const parts = values.flatMap((value) => partsOf(value) ?? new Array<null>(partialSizeOf(value.shape)).fill(null));
  return parts.length <= 2 * MAX_RANK ? parts : undefined;
}

/** The known elements that a view picks out. */
export const viewedParts = (parts: Parts, view: View): Parts =>
  Array.from(positionsOf(view), (position) => parts[position]);
