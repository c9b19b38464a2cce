// What the begins, ends, strides and bit masks of a strided slice mean. This file imports no op.

import { pad } from "../../compiler/builders.ts";
import type { SizedInfo } from "../../compiler/sized-info.ts";
import { type Value, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { invalidArgument } from "../../core/errors.ts";
import { type Dims, indicesUpTo, mergeDims, type PartialDims, UNKNOWN, withRank } from "../../core/shape.ts";
import {
  alwaysAtMost,
  atMost,
  ceilDiv,
  equals,
  lessThan,
  minus,
  pin,
  plus,
  type Size,
  times,
} from "../../core/size.ts";
import type { AttrValues } from "../definition.ts";
import { partialInts } from "../inference.ts";
import type { Margins } from "./inference.ts";

export const maskAttrs = {
  begin_mask: attr.int(0),
  end_mask: attr.int(0),
  ellipsis_mask: attr.int(0),
  new_axis_mask: attr.int(0),
  shrink_axis_mask: attr.int(0),
};

export type Masks = AttrValues<typeof maskAttrs>;

/** The masks have 32 bits, and TensorFlow keeps one for an implied ellipsis. */
export const MAX_SLICE_ENTRIES = 31;

export function masksOf({ begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask }: Masks): Masks {
  return { begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask };
}

/**
 * A normalised slice: a start, size and step for each axis of the input. They are valid only if every size is known.
 */
export interface SlicePlan<S extends Size = Size> {
  readonly starts: Dims<S>;
  readonly sizes: Dims<S>;
  readonly steps: readonly number[];
  /** The result's shape: the sizes with new axes put in, and indexed ones taken out. */
  readonly shape: Dims<S>;
}

interface Span {
  readonly start: Size;
  readonly size: Size;
  readonly step: number;
}

/** One end of a range: `undefined` where it is left open, and `null` where it is not known yet. */
type Bound = Size | null | undefined;

const UNKNOWN_SPAN: Span = { start: 0, size: UNKNOWN, step: 1 };

function rangeSpan(length: Size, begin: Bound, end: Bound, step: number | null): Span {
  if (length === UNKNOWN || begin === null || end === null || step === null) return UNKNOWN_SPAN;
  const [low, high] = step > 0 ? [0, length] : [-1, minus(length, 1)];
  const clamp = (bound: Size): Size => {
    const position = lessThan(bound, 0) ? plus(bound, length) : bound;
    return atMost(low, position) ? (atMost(position, high) ? position : high) : low;
  };
  const start = begin === undefined ? (step > 0 ? low : high) : clamp(begin);
  const stop = end === undefined ? (step > 0 ? high : low) : clamp(end);
  const distance = step > 0 ? minus(stop, start) : minus(start, stop);
  const size = lessThan(0, distance) ? ceilDiv(distance, Math.abs(step)) : 0;
  return { start, size, step: alwaysAtMost(size, 1) ? 1 : step };
}

function indexSpan(length: Size, index: Size | null, step: number | null, axis: number): Span {
  if (step !== null && step < 0) throw invalidArgument(`the index into axis ${axis} must have a positive stride.`);
  if (length === UNKNOWN || index === null) return UNKNOWN_SPAN;
  if (lessThan(plus(index, length), 0) || atMost(length, index)) {
    throw invalidArgument(`index ${index} is out of range for axis ${axis}, whose size is ${length}.`);
  }
  return { start: lessThan(index, 0) ? plus(index, length) : index, size: 1, step: 1 };
}

export type SliceBounds<T> = Readonly<Record<"begin" | "end" | "strides", T>>;

function countEntries(bounds: SliceBounds<SizedInfo>): number {
  const count = (["begin", "end", "strides"] as const)
    .map((name) => pin(withRank(bounds[name].shape, 1, name)[0]))
    .reduce((a, b) => mergeDims(a, b, "the lengths of begin, end and strides"));
  if (count > MAX_SLICE_ENTRIES) {
    throw invalidArgument(`begin may have at most ${MAX_SLICE_ENTRIES} entries, but has ${count}.`);
  }
  return count;
}

/** Checks a strided slice of a tensor of this shape. Gives `null` when not even the result's rank is known. */
export function planSlice<S extends Size = number>(
  input: PartialDims<S>,
  bounds: SliceBounds<SizedInfo<S>>,
  masks: Masks,
): SlicePlan<S> | null {
  if (masks.ellipsis_mask & (masks.ellipsis_mask - 1)) throw invalidArgument("a slice may have only one ellipsis.");
  const count = countEntries(bounds);
  if (!input || count === UNKNOWN) return null;
  const [begins, ends, steps] = [bounds.begin, bounds.end, bounds.strides].map(
    (info) => partialInts(info) ?? new Array<null>(count).fill(null),
  );
  const strides = steps.map((step) => (step === null ? null : pin(step)));
  const has = (mask: keyof Masks, entry: number): boolean => ((masks[mask] >> entry) & 1) === 1;
  const used = indicesUpTo(count).filter((entry) => !has("ellipsis_mask", entry) && !has("new_axis_mask", entry));
  if (used.length > input.length) {
    throw invalidArgument(`${used.length} axes are sliced, but the input has only ${input.length}.`);
  }

  const spans: Span[] = [];
  const shape: Size[] = [];
  const keepWhole = (axes: number): void => {
    for (const size of input.slice(spans.length, spans.length + axes)) {
      spans.push({ start: 0, size, step: 1 });
      shape.push(size);
    }
  };
  for (let entry = 0; entry < count; entry++) {
    const axis = spans.length;
    if (has("ellipsis_mask", entry)) keepWhole(input.length - used.length);
    else if (has("new_axis_mask", entry)) shape.push(1);
    else if (strides[entry] === 0) throw invalidArgument(`strides[${entry}] must not be zero.`);
    else if (has("shrink_axis_mask", entry)) spans.push(indexSpan(input[axis], begins[entry], strides[entry], axis));
    else {
      const begin = has("begin_mask", entry) ? undefined : begins[entry];
      const end = has("end_mask", entry) ? undefined : ends[entry];
      spans.push(rangeSpan(input[axis], begin, end, strides[entry]));
      shape.push(spans[axis].size);
    }
  }
  keepWhole(input.length - spans.length);
  return {
    starts: spans.map(({ start }) => start),
    sizes: spans.map(({ size }) => size),
    steps: spans.map(({ step }) => step),
    shape,
  } as SlicePlan<S>;
}

/** Puts `step - 1` zeros between neighbours along an axis. */
function dilate(x: Value, axis: number, step: number): Value {
  if (step === 1) return x;
  const column = x.expandDims(axis + 1);
  const gaps = column.dims.map((_, i): Margins => [0, i === axis + 1 ? step - 1 : 0]);
  const length = times(x.dims[axis], step);
  return pad(column, gaps)
    .reshape(x.dims.with(axis, length))
    .sliceAxis(axis, 0, minus(length, step - 1));
}

/** The reverse of slicing: zeros of `shape`, with `values` where the slice lies. */
export function spreadSlice(values: Value, { starts, sizes, steps }: SlicePlan, shape: Dims): Value {
  if (equals(values.count, 0)) return zeros(values.dtype, shape);
  const forwards = values.reshape(sizes).reverse(indicesUpTo(steps.length).filter((axis) => steps[axis] < 0));
  const dilated = steps.reduce((sofar, step, axis) => dilate(sofar, axis, Math.abs(step)), forwards);
  const margins = dilated.dims.map((extent, axis): Margins<Size> => {
    const before = steps[axis] < 0 ? plus(minus(starts[axis], extent), 1) : starts[axis];
    return [before, minus(minus(shape[axis], extent), before)];
  });
  return pad(dilated, margins);
}
