// Strided views. One mechanism serves reshapes, transposes, broadcasts, slices, reversals and sliding windows.

import { type Dims, sizeOf, stridesOf } from "../core/shape.ts";
import {
  areConcrete,
  exactQuotient,
  exampleOf,
  isSymbolic,
  lessThan,
  magnitudeOf,
  minus,
  pin,
  pinAll,
  plus,
  polynomialQuotient,
  type Size,
  times,
} from "../core/size.ts";

/**
 * Maps each index of `shape` to `offset + index · strides`, a position in some row-major array. A symbolic size of a view
 * may be 0 or 1 without a guard, as the width of a convolution's padding often is.
 */
export interface View<S extends Size = Size> {
  readonly shape: Dims<S>;
  readonly strides: Dims<S>;
  readonly offset: S | number;
}

export const isConcreteView = (view: View): view is View<number> =>
  !isSymbolic(view.offset) && areConcrete(view.shape) && areConcrete(view.strides);

/** The view in plain numbers. See `pin`. */
export const pinView = (view: View): View<number> =>
  isConcreteView(view) ? view : { shape: pinAll(view.shape), strides: pinAll(view.strides), offset: pin(view.offset) };

export function contiguous<S extends Size = number>(shape: Dims<S>): View<S> {
  return { shape, strides: stridesOf(shape), offset: 0 };
}

/** Whether the view visits consecutive positions from 0, at every size. */
export function isContiguous({ shape, strides, offset }: View): boolean {
  for (let axis = shape.length - 1, dense: Size = 1; axis >= 0; dense = times(dense, shape[axis--]))
    if (shape[axis] !== 1 && strides[axis] !== dense) return false;
  return offset === 0;
}

/** The same walk through several arrays in as few axes as possible: without unit axes, and with runs merged. */
export function collapseAxes<S extends Size = number>(
  shape: Dims<S>,
  strideSets: readonly Dims<S>[],
): { shape: (S | number)[]; strideSets: (S | number)[][] } {
  const sizes: Size[] = [];
  const sets = strideSets.map((): (S | number)[] => []);
  for (let axis = 0; axis < shape.length; axis++) {
    const size = shape[axis];
    if (size === 1) continue;
    const last = sizes.length - 1;
    let merges = last >= 0;
    for (let i = 0; merges && i < sets.length; i++) merges = sets[i][last] === times<Size>(strideSets[i][axis], size);
    const at = merges ? last : last + 1;
    sizes[at] = merges ? times(sizes[last], size) : size;
    for (let i = 0; i < sets.length; i++) sets[i][at] = strideSets[i][axis];
  }
  return { shape: sizes as S[], strideSets: sets };
}

export function collapse<S extends Size>(view: View<S>): View<S> {
  const { shape, strideSets } = collapseAxes(view.shape, [view.strides]);
  return { shape, strides: strideSets[0], offset: view.offset };
}

/** A range of a view's axes, with no offset. */
export function axesOf<S extends Size>({ shape, strides }: View<S>, start: number, end?: number): View<S> {
  return { shape: shape.slice(start, end), strides: strides.slice(start, end), offset: 0 };
}

/** `outer` looks into the result of `inner`. Gives the one view that does both, if strides can express it. */
export function compose(outer: View, inner: View): View | undefined {
  const { shape: sizes, strides } = collapse(inner);
  const denseStrides = stridesOf(sizes);
  const composed: Size[] = outer.shape.map(() => 0);
  let { offset } = inner;
  // The position of the first element, and of its neighbour along each outer axis, are taken apart into inner indices.
  let first = outer.offset;
  const neighbours = outer.strides.map((stride) => plus(first, stride));
  /** Pairs of sizes of which the first must be the smaller. They become guards only if the views do compose. */
  let conditions: [Size, Size][] | undefined;
  // Each outer axis must take the same step along an inner one every time, with no carry to the next.
  for (let axis = 0; axis < sizes.length; axis++) {
    const dense = denseStrides[axis];
    const start = polynomialQuotient(first, dense);
    first = minus(first, times(start, dense));
    let low = start;
    let high = start;
    for (let i = 0; i < composed.length; i++) {
      if (outer.shape[i] === 1) continue;
      const index = polynomialQuotient(neighbours[i], dense);
      neighbours[i] = minus(neighbours[i], times(index, dense));
      const step = minus(index, start);
      const reach = times(step, minus(outer.shape[i], 1));
      if (lessThan(step, 0)) low = plus(low, reach);
      else high = plus(high, reach);
      composed[i] = plus(composed[i], times(step, strides[axis]));
    }
    if (exampleOf(low) < 0 || exampleOf(high) >= exampleOf(sizes[axis])) return undefined;
    if (isSymbolic(low) || isSymbolic(high) || isSymbolic(sizes[axis]))
      conditions = [...(conditions ?? []), [-1, low], [high, sizes[axis]]];
    offset = plus(offset, times(start, strides[axis]));
  }
  if (conditions) for (const [smaller, larger] of conditions) lessThan(smaller, larger);
  return { shape: outer.shape, strides: composed, offset };
}

export interface Split {
  readonly axis: number;
  /** The size of the new, inner axis. */
  readonly factor: Size;
}

/** The factor must divide the axis at every size. */
export function splitAxis({ shape, strides, offset }: View, { axis, factor }: Split): View {
  return {
    shape: shape.toSpliced(axis, 1, exactQuotient(shape[axis], factor) as Size, factor),
    strides: strides.toSpliced(axis, 1, times(strides[axis], factor), strides[axis]),
    offset,
  };
}

/** The splits of `outer`'s axes, in order, after which it composes with `inner`; `undefined` if none do. */
export function splitsToCompose(outer: View, inner: View): Split[] | undefined {
  if (compose(outer, inner)) return [];
  for (const boundary of stridesOf(collapse(inner).shape)) {
    for (const [axis, size] of outer.shape.entries()) {
      const factor = exactQuotient(boundary, magnitudeOf(outer.strides[axis]));
      if (factor === undefined || factor === 1 || factor === size || exactQuotient(size, factor) === undefined)
        continue;
      const rest = splitsToCompose(splitAxis(outer, { axis, factor }), inner);
      return rest && [{ axis, factor }, ...rest];
    }
  }
  return undefined;
}

/** Every position that a view visits, in order. */
export function positionsOf(given: View): Int32Array {
  const view = pinView(given);
  const positions = new Int32Array(sizeOf(view.shape));
  if (positions.length === 0) return positions;
  positions[0] = view.offset;
  for (let axis = view.shape.length - 1, filled = 1; axis >= 0; filled *= view.shape[axis--]) {
    const [end, stride] = [filled * view.shape[axis], view.strides[axis]];
    for (let i = filled; i < end; i++) positions[i] = positions[i - filled] + stride;
  }
  return positions;
}

/** Whether they are equal at every size. */
export function viewsEqual(a: View, b: View): boolean {
  return (
    a.offset === b.offset &&
    a.shape.length === b.shape.length &&
    a.shape.every((size, axis) => size === b.shape[axis] && (size === 1 || a.strides[axis] === b.strides[axis]))
  );
}

/** How far a stride steps in the example, for choices that affect only speed. */
export const distanceOf = (stride: Size): number => Math.abs(exampleOf(stride));
