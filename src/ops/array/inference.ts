// Helpers for the shape functions of array ops. This file imports no op.

import type { SizedInfo } from "../../compiler/sized-info.ts";
import { positionsOf, type View } from "../../compiler/view.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  broadcastShapes,
  type Dims,
  dimsCompatible,
  formatShape,
  indicesUpTo,
  isFullyKnown,
  MAX_RANK,
  mergeDims,
  normalizeAxis,
  type PartialDims,
  partialSizeOf,
  sizeOf,
  UNKNOWN,
  withRank,
} from "../../core/shape.ts";
import {
  alwaysAtMost,
  areConcrete,
  equals,
  floorDiv,
  floorMod,
  isSymbolic,
  lessThan,
  pin,
  pinAll,
  plus,
  type Size,
} from "../../core/size.ts";
import { knownInts, partialInts } from "../inference.ts";

/** Integers, with `null` for each unknown one. */
export type Parts<S extends Size = number> = readonly (S | number | null)[];

/** The amounts before and after one axis. */
export type Margins<T = number> = readonly [before: T, after: T];

/** A plain number, unless `S` may be symbolic. */
type SizeFor<S> = [S] extends [number | null] ? number : Size;

/** A sum of sizes, which is unknown if any of them is. */
export const addSizes = <S extends Size | null>(...sizes: readonly S[]): SizeFor<S> =>
  (sizes.some((size) => size === null || size === UNKNOWN) ? UNKNOWN : (sizes as Dims).reduce(plus, 0)) as SizeFor<S>;

/** A product of sizes, which is unknown if any of them is. */
export const multiplySizes = <S extends Size | null>(...sizes: readonly S[]): SizeFor<S> =>
  partialSizeOf(sizes.map((size): Size => size ?? UNKNOWN)) as SizeFor<S>;

/** `size / divisor`, which must be whole. `what` names the size, for the error. */
export function divideSize<S extends Size = number>(size: S | number, divisor: number, what: string): S | number {
  if (size === UNKNOWN || divisor === UNKNOWN) return UNKNOWN;
  if (!equals(floorMod<Size>(size, divisor), 0))
    throw invalidArgument(`${what} must be divisible by ${divisor}, but is ${size}.`);
  return floorDiv<Size>(size, divisor) as S;
}

export function insertAxis<S extends Size = number>(shape: Dims<S>, axis: number, size: number): Dims<S> {
  if (shape.length >= MAX_RANK) throw invalidArgument(`the result has a rank beyond the limit of ${MAX_RANK}.`);
  return shape.toSpliced(axis, 0, size);
}

/** Converts axes to non-negative ones, and refuses repeats. */
export function distinctAxes(given: readonly number[], rank: number, name: string): number[] {
  const axes = given.map((axis) => normalizeAxis(axis, rank, `each entry of ${name}`));
  if (new Set(axes).size !== axes.length) throw invalidArgument(`${name} [${given.join(", ")}] repeats an axis.`);
  return axes;
}

/** The value, if it is known, of an input that must have one element. */
export function knownSingle(info: SizedInfo, name: string): number | undefined {
  if (!dimsCompatible(partialSizeOf(info.shape), 1)) {
    throw invalidArgument(`${name} must have one element, but has shape ${formatShape(info.shape)}.`);
  }
  return knownInts(info)?.[0];
}

/** Returns an input's shape, and the entries of a vector that has one entry per axis. `null` if the rank is unknown. */
export function perAxis<S extends Size = number>(
  input: PartialDims<S>,
  vector: SizedInfo<S>,
  name: string,
): { shape: Dims<S>; entries: Parts<S> } | null {
  const [length] = pinAll(withRank(vector.shape, 1, name));
  const rank = mergeDims(input?.length ?? UNKNOWN, length, `the rank of the input and the length of ${name}`);
  if (rank === UNKNOWN) return null;
  if (rank > MAX_RANK) throw invalidArgument(`${name} implies a rank beyond the limit of ${MAX_RANK}.`);
  return { shape: withRank(input, rank, "input"), entries: partialInts(vector) ?? new Array(rank).fill(null) };
}

export const toMargins = <T>(flat: readonly T[]): Margins<T>[] =>
  Array.from({ length: flat.length / 2 }, (_, row) => [flat[2 * row], flat[2 * row + 1]]);

/** The rows of a `[count, 2]` matrix of amounts that are not negative. `null` when their count is unknown. */
export function partialMargins<S extends Size = number>(
  info: SizedInfo<S>,
  count: number,
  name: string,
): Margins<S | number | null>[] | null {
  const [rows, columns] = pinAll(withRank(info.shape, 2, name));
  if (!dimsCompatible(rows, count) || !dimsCompatible(columns, 2) || rows > MAX_RANK) {
    throw invalidArgument(`${name} must have shape ${formatShape([count, 2])}, but has ${formatShape(info.shape)}.`);
  }
  const known = Math.max(rows, count);
  if (known === UNKNOWN) return null;
  const amounts = partialInts(info) ?? new Array<null>(2 * known).fill(null);
  const negative = amounts.find((amount) => amount !== null && lessThan(amount, 0));
  if (negative) throw invalidArgument(`${name} must not be negative, but has ${negative}.`);
  return toMargins(amounts);
}

/** The elements of a tensor that could be part of a shape, if any of them is known. */
export function partsOf<S extends Size = number>(info: SizedInfo<S>): Parts<S> | undefined {
  if (!mayBePartOfShape(info) || !(info.value || info.partialValue)) return undefined;
  // A 64-bit value that was rounded to a double counts as unknown.
  return partialInts(info)?.map((part) => (isSymbolic(part) || Number.isSafeInteger(part) ? part : null));
}

const mayBePartOfShape = ({ dtype, shape }: SizedInfo): boolean =>
  (dtype === "int32" || dtype === "int64") &&
  isFullyKnown(shape) &&
  alwaysAtMost(partialSizeOf(shape), 2 * MAX_RANK) &&
  areConcrete(shape as Dims);

/** The known elements of the concatenation of some tensors. */
export function joinedParts<S extends Size = number>(values: readonly SizedInfo<S>[]): Parts<S> | undefined {
  if (!values.every(mayBePartOfShape)) return undefined;
  const parts = values.flatMap(
    (value) => partsOf(value) ?? new Array<null>(pin(partialSizeOf(value.shape))).fill(null),
  );
  return parts.length <= 2 * MAX_RANK ? parts : undefined;
}

/** The known elements that a view picks out. */
export const viewedParts = <S extends Size = number>(parts: Parts<S>, view: View): Parts<S> =>
  Array.from(positionsOf(view), (position) => parts[position]);

/**
 * The `partialValue` of elementwise arithmetic on shapes. It is given only where an element is symbolic, since plain
 * numbers are folded by running the op. `compute` gives `null` for operands that it does not handle.
 */
export function symbolicArithmetic(compute: (x: Size, y: Size) => Size | null) {
  return ({ x, y = x }: { x: SizedInfo; y?: SizedInfo }): Parts<Size> | undefined => {
    if (!x.partialValue?.some(isSymbolic) && !y.partialValue?.some(isSymbolic)) return undefined;
    const [left, right] = [partsOf(x), partsOf(y)];
    if (!left || !right) return undefined;
    const shape = broadcastShapes(x.shape as Dims, y.shape as Dims);
    if (![left, right].every(({ length }) => length === 1 || length === sizeOf(shape))) return undefined;
    return indicesUpTo(pin(sizeOf(shape))).map((i) => {
      const [a, b] = [left[i % left.length], right[i % right.length]];
      return a === null || b === null ? null : compute(a, b);
    });
  };
}
