// Strided views. One mechanism serves reshapes, transposes, broadcasts, slices, reversals and sliding windows.

import { type Shape, sizeOf, stridesOf } from "../core/shape.ts";

/** Maps each index of `shape` to `offset + index · strides`, a position in some row-major array. */
export interface View {
  readonly shape: Shape;
  readonly strides: readonly number[];
  readonly offset: number;
}

export function contiguous(shape: Shape): View {
  return { shape, strides: stridesOf(shape), offset: 0 };
}

/** Whether the view visits consecutive positions from 0. */
export function isContiguous({ shape, strides, offset }: View): boolean {
  for (let axis = shape.length - 1, dense = 1; axis >= 0; dense *= shape[axis--])
    if (shape[axis] !== 1 && strides[axis] !== dense) return false;
  return offset === 0;
}

/** The same walk through several arrays in as few axes as possible: without unit axes, and with runs merged. */
export function collapseAxes(
  shape: Shape,
  strideSets: readonly (readonly number[])[],
): { shape: number[]; strideSets: number[][] } {
  const sizes: number[] = [];
  const sets = strideSets.map((): number[] => []);
  for (let axis = 0; axis < shape.length; axis++) {
    const size = shape[axis];
    if (size === 1) continue;
    const last = sizes.length - 1;
    let merges = last >= 0;
    for (let i = 0; merges && i < sets.length; i++) merges = sets[i][last] === strideSets[i][axis] * size;
    const at = merges ? last : last + 1;
    sizes[at] = merges ? sizes[last] * size : size;
    for (let i = 0; i < sets.length; i++) sets[i][at] = strideSets[i][axis];
  }
  return { shape: sizes, strideSets: sets };
}

export function collapse(view: View): View {
  const { shape, strideSets } = collapseAxes(view.shape, [view.strides]);
  return { shape, strides: strideSets[0], offset: view.offset };
}

/** A range of a view's axes, with no offset. */
export function axesOf({ shape, strides }: View, start: number, end?: number): View {
  return { shape: shape.slice(start, end), strides: strides.slice(start, end), offset: 0 };
}

/** `outer` looks into the result of `inner`. Gives the one view that does both, if strides can express it. */
export function compose(outer: View, inner: View): View | undefined {
  const { shape: sizes, strides } = collapse(inner);
  const composed = outer.shape.map(() => 0);
  let { offset } = inner;
  // Each outer axis must take the same step along an inner one every time, with no carry to the next.
  for (let axis = sizes.length - 1, dense = 1; axis >= 0; dense *= sizes[axis--]) {
    const start = Math.floor(outer.offset / dense) % sizes[axis];
    let low = start;
    let high = start;
    for (let i = 0; i < composed.length; i++) {
      if (outer.shape[i] <= 1) continue;
      const step = (Math.floor((outer.offset + outer.strides[i]) / dense) % sizes[axis]) - start;
      if (step < 0) low += step * (outer.shape[i] - 1);
      else high += step * (outer.shape[i] - 1);
      composed[i] += step * strides[axis];
    }
    if (low < 0 || high >= sizes[axis]) return undefined;
    offset += start * strides[axis];
  }
  return { shape: outer.shape, strides: composed, offset };
}

export interface Split {
  readonly axis: number;
  /** The size of the new, inner axis. */
  readonly factor: number;
}

export function splitAxis({ shape, strides, offset }: View, { axis, factor }: Split): View {
  return {
    shape: shape.toSpliced(axis, 1, shape[axis] / factor, factor),
    strides: strides.toSpliced(axis, 1, strides[axis] * factor, strides[axis]),
    offset,
  };
}

/** The splits of `outer`'s axes, in order, after which it composes with `inner`; `undefined` if none do. */
export function splitsToCompose(outer: View, inner: View): Split[] | undefined {
  if (compose(outer, inner)) return [];
  for (const boundary of stridesOf(collapse(inner).shape)) {
    for (const [axis, size] of outer.shape.entries()) {
      const factor = boundary / Math.abs(outer.strides[axis]);
      if (!Number.isInteger(factor) || factor <= 1 || factor >= size || size % factor !== 0) continue;
      const rest = splitsToCompose(splitAxis(outer, { axis, factor }), inner);
      return rest && [{ axis, factor }, ...rest];
    }
  }
  return undefined;
}

/** Every position that a view visits, in order. */
export function positionsOf(view: View): Int32Array {
  const positions = new Int32Array(sizeOf(view.shape));
  if (positions.length === 0) return positions;
  positions[0] = view.offset;
  for (let axis = view.shape.length - 1, filled = 1; axis >= 0; filled *= view.shape[axis--]) {
    const [end, stride] = [filled * view.shape[axis], view.strides[axis]];
    for (let i = filled; i < end; i++) positions[i] = positions[i - filled] + stride;
  }
  return positions;
}

export function viewsEqual(a: View, b: View): boolean {
  return (
    a.offset === b.offset &&
    a.shape.length === b.shape.length &&
    a.shape.every((size, axis) => size === b.shape[axis] && (size === 1 || a.strides[axis] === b.strides[axis]))
  );
}
