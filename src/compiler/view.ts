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
  const dense = stridesOf(shape);
  return offset === 0 && shape.every((size, axis) => size === 1 || strides[axis] === dense[axis]);
}

/** The same walk through several arrays in as few axes as possible: without unit axes, and with runs merged. */
export function collapseAxes(
  shape: Shape,
  strideSets: readonly (readonly number[])[],
): { shape: number[]; strideSets: number[][] } {
  const sizes: number[] = [];
  const sets = strideSets.map((): number[] => []);
  shape.forEach((size, axis) => {
    if (size === 1) return;
    const last = sizes.length - 1;
    const merges = last >= 0 && sets.every((set, i) => set[last] === strideSets[i][axis] * size);
    const at = merges ? last : last + 1;
    sizes[at] = merges ? sizes[last] * size : size;
    for (const [i, set] of sets.entries()) set[at] = strideSets[i][axis];
  });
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
  const dense = stridesOf(sizes);
  const unravel = (position: number): number[] => sizes.map((size, axis) => Math.floor(position / dense[axis]) % size);
  const along = (index: readonly number[]): number => index.reduce((sum, i, axis) => sum + i * strides[axis], 0);

  // Each outer axis must take the same step through the inner index every time, with no carry between axes.
  const start = unravel(outer.offset);
  const [low, high] = [[...start], [...start]];
  const composed = outer.shape.map((size, outerAxis) => {
    if (size <= 1) return 0;
    const step = unravel(outer.offset + outer.strides[outerAxis]).map((i, axis) => i - start[axis]);
    for (const [axis, delta] of step.entries()) (delta < 0 ? low : high)[axis] += delta * (size - 1);
    return along(step);
  });
  if (sizes.some((size, axis) => low[axis] < 0 || high[axis] >= size)) return undefined;
  return { shape: outer.shape, strides: composed, offset: inner.offset + along(start) };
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
