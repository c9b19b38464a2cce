import { invalidArgument } from "./errors.ts";
import { equals, isSymbolic, type Size, times } from "./size.ts";
import { refuseUnknownSize, relaxedTracing, requireExactSizes, UNKNOWN_SIZE } from "./unknown-size.ts";

/** The size of each dimension. */
export type Shape = readonly number[];

/** A shape with -1 for each unknown size, or `null` when not even the rank is known. */
export type PartialShape = Shape | null;

/**
 * A shape whose sizes may be symbolic. The functions below that are generic in `S` take either kind, and record a guard
 * for each comparison that they make. A symbolic size is never `UNKNOWN`.
 */
export type Dims<S extends Size = Size> = readonly (S | number)[];

export type PartialDims<S extends Size = Size> = Dims<S> | null;

export const UNKNOWN = -1;

/** A size as users are given it, so that arithmetic on an unknown one throws. */
export function guardSize(size: number): number {
  if (size !== UNKNOWN) return size;
  requireExactSizes();
  return UNKNOWN_SIZE;
}

/** A copy of a shape for users, with `unknown` for each unknown size. A relaxed trace may read only the known ones. */
export function exposeShape(shape: Shape, unknown?: number): Shape;
export function exposeShape(shape: PartialShape, unknown?: number): PartialShape;
export function exposeShape(shape: PartialShape, unknown = UNKNOWN): PartialShape {
  if (!shape) requireExactSizes();
  const copy = shape?.map((size) => (size === UNKNOWN ? unknown : size)) ?? null;
  if (!relaxedTracing.isActive) return copy;
  const get = (): number => {
    requireExactSizes();
    return unknown;
  };
  for (const [axis, size] of (shape as Shape).entries()) {
    const set = (value: number): void => void Object.defineProperty(copy, axis, { value, writable: true });
    if (size === UNKNOWN) Object.defineProperty(copy, axis, { get, set });
  }
  return copy;
}

/** The inverse of `guardSize`. */
export const unguardSize = <T>(size: T): T | number => (size === UNKNOWN_SIZE ? UNKNOWN : size);

/** TensorFlow's own limit. */
export const MAX_RANK = 254;

export function formatShape(shape: PartialDims): string {
  const isUnknown = (size: Size): boolean => size === UNKNOWN_SIZE || (!isSymbolic(size) && size < 0);
  return shape ? `[${shape.map((size) => (isUnknown(size) ? "?" : size)).join(", ")}]` : "<unknown rank>";
}

export const roundUp = (size: number, granule: number): number => Math.ceil(size / granule) * granule;

/** The number of elements of a fully known shape. */
export function sizeOf<S extends Size = number>(shape: Dims<S>): S | number {
  let size: Size = 1;
  for (let i = 0; i < shape.length; i++) size = times<Size>(size, shape[i]);
  return size as S;
}

/** The number of elements, or -1 when the shape does not settle it. */
export function partialSizeOf<S extends Size = number>(shape: PartialDims<S>): S | number {
  if (shape?.includes(0)) return 0;
  return shape && isFullyKnown(shape) ? sizeOf(shape) : UNKNOWN;
}

export function isFullyKnown(shape: PartialDims): boolean {
  return shape !== null && !shape.includes(UNKNOWN);
}

export function unknownShape(rank: number): number[] {
  return new Array<number>(rank).fill(UNKNOWN);
}

/** Row-major strides, in elements. */
export function stridesOf<S extends Size = number>(shape: Dims<S>): (S | number)[] {
  const strides = new Array<Size>(shape.length);
  for (let axis = shape.length - 1; axis >= 0; axis--)
    strides[axis] = axis === shape.length - 1 ? 1 : times<Size>(strides[axis + 1], shape[axis + 1]);
  return strides as S[];
}

/** `[0, 1, ..., count - 1]`. */
export function indicesUpTo(count: number): number[] {
  const indices: number[] = [];
  for (let i = 0; i < count; i++) indices.push(i);
  return indices;
}

export function shapesEqual(a: PartialShape, b: PartialShape): boolean {
  if (!a || !b) return a === b;
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return true;
}

/** Whether two shapes are equal at every size. It records no guard, so "false" says nothing. */
export const dimsAlwaysEqual = shapesEqual as (a: Dims, b: Dims) => boolean;

export function dimsCompatible(a: Size, b: Size): boolean {
  return a === b || a === UNKNOWN || b === UNKNOWN || equals(a, b);
}

export function shapesCompatible(a: PartialDims, b: PartialDims): boolean {
  return !a || !b || (a.length === b.length && a.every((size, axis) => dimsCompatible(size, b[axis])));
}

/** Of two compatible sizes, the one that says more. */
const moreExact = <S extends Size>(a: S, b: S): S =>
  a === UNKNOWN || (isSymbolic(a) && b !== UNKNOWN && !isSymbolic(b)) ? b : a;

/** All that two descriptions of one size say together. `what` names the two, for the error. */
export function mergeDims<S extends Size = number>(a: S | number, b: S | number, what: string): S | number {
  if (!dimsCompatible(a, b)) throw invalidArgument(`${what} must be equal, but are ${a} and ${b}.`);
  return moreExact(a, b);
}

/** All that two descriptions of one shape say together. `what` names the two, for the error. */
export function mergeShapes<S extends Size = number>(
  a: PartialDims<S>,
  b: PartialDims<S>,
  what: string,
): PartialDims<S> {
  if (!a || !b) return a ?? b;
  if (!shapesCompatible(a, b)) {
    throw invalidArgument(`${what} must have the same shape, but have ${formatShape(a)} and ${formatShape(b)}.`);
  }
  return a.map((size, axis) => moreExact(size, b[axis]));
}

/** The most that is true of both shapes. */
export function relaxShapes(a: PartialShape, b: PartialShape): PartialShape {
  return a && b && a.length === b.length ? a.map((size, axis) => (size === b[axis] ? size : UNKNOWN)) : null;
}

/** The shape of the input `name`, which must have this rank. */
export function withRank<S extends Size = number>(shape: PartialDims<S>, rank: number, name: string): Dims<S> {
  if (!shape) return unknownShape(rank);
  if (shape.length === rank) return shape;
  const wanted = rank === 0 ? "be a scalar" : `have rank ${rank}`;
  throw invalidArgument(`${name} must ${wanted}, but has shape ${formatShape(shape)}.`);
}

export function withRankAtLeast<S extends Size = number>(
  shape: PartialDims<S>,
  rank: number,
  name: string,
): PartialDims<S> {
  if (shape && shape.length < rank) {
    throw invalidArgument(`${name} must have at least rank ${rank}, but has shape ${formatShape(shape)}.`);
  }
  return shape;
}

/** An axis counted from the front; a negative one counts from the end. */
export function normalizeAxis(axis: number, rank: number, name = "axis"): number {
  if (!Number.isInteger(axis) || axis < -rank || axis >= rank) {
    throw invalidArgument(`${name} must be in [${-rank}, ${rank}), but is ${axis}.`);
  }
  return axis < 0 ? axis + rank : axis;
}

/** The shape that NumPy's broadcasting gives. */
export function broadcastShapes<S extends Size = number>(a: Dims<S>, b: Dims<S>): Dims<S>;
export function broadcastShapes<S extends Size = number>(a: PartialDims<S>, b: PartialDims<S>): PartialDims<S>;
export function broadcastShapes(a: PartialDims, b: PartialDims): PartialDims {
  if (!a || !b) return null;
  if (dimsAlwaysEqual(a, b)) return a;
  const rank = Math.max(a.length, b.length);
  const shape = new Array<Size>(rank);
  for (let back = 1; back <= rank; back++) {
    const left = back <= a.length ? a[a.length - back] : 1;
    const right = back <= b.length ? b[b.length - back] : 1;
    if (left === 1 || right === 1) shape[rank - back] = left === 1 ? right : left;
    else if (dimsCompatible(left, right)) shape[rank - back] = moreExact(left, right);
    else if (equals(left, 1)) shape[rank - back] = right;
    else if (equals(right, 1)) shape[rank - back] = left;
    else throw invalidArgument(`shapes ${formatShape(a)} and ${formatShape(b)} cannot be broadcast together.`);
  }
  return shape;
}

/** A copy of a shape that a user gave, in which every size must be known. */
export function checkShape(shape: unknown): Shape {
  if (Array.isArray(shape) && shape.includes(UNKNOWN_SIZE)) refuseUnknownSize();
  if (!Array.isArray(shape) || !shape.every((size) => Number.isSafeInteger(size) && size >= 0)) {
    throw invalidArgument(
      `A shape must be an array of whole numbers that are not negative, but is [${String(shape)}].`,
    );
  }
  if (shape.length > MAX_RANK) throw invalidArgument(`Rank ${shape.length} is beyond the limit of ${MAX_RANK}.`);
  return [...shape];
}

/** A partial shape as users write it: `null` or -1 for an unknown size, and `null` for an unknown rank. */
export type ShapeLike = readonly (number | null)[] | null;

export function toPartialShape(shape: ShapeLike): PartialShape {
  if (shape === null) return null;
  const isUnknown = (size: number | null): boolean => size === null || unguardSize(size) === UNKNOWN;
  const known = checkShape(Array.isArray(shape) ? shape.map((size) => (isUnknown(size) ? 0 : size)) : shape);
  return known.map((size, axis) => (isUnknown(shape[axis]) ? UNKNOWN : size));
}
