// NumPy's indexing, and TensorFlow's two forms of slice.

import { describeValue } from "../../core/create.ts";
import type { DType, IndexDType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import { Tensor } from "../../core/tensor.ts";
import { Slice, StridedSlice } from "../../ops/array/slices.ts";
import type { Masks } from "../../ops/array/strided.ts";
import { onesLike } from "../../ops/compose.ts";
import type { TensorLike, UncheckedTensor } from "../types.ts";
import { type SizesLike, toMatchingSizes } from "./arguments.ts";

/** A position along an axis, as a number or a scalar tensor. A negative one counts from the end. */
export type SlicePosition = number | bigint | Tensor<IndexDType> | UncheckedTensor;

/** Python's `start:stop:step`, for bounds that are computed. Each part may be left out. */
export interface SliceRange {
  readonly start?: SlicePosition;
  readonly stop?: SlicePosition;
  readonly step?: SlicePosition;
}

/** What `slice` does to one axis: a position, a range such as `"1:-1"`, `"..."` for many whole axes, or `newAxis`. */
export type SliceIndex = SlicePosition | SliceRange | `${string}:${string}` | "..." | null;

/** In `slice`, inserts an axis of size 1. */
export const newAxis = null;

/** One entry of a StridedSlice, with the masks in which its bit is set. */
interface Entry {
  readonly begin?: SlicePosition;
  readonly end?: SlicePosition;
  readonly stride?: SlicePosition;
  readonly flags: Partial<Record<keyof Masks, boolean>>;
}

const RANGE_TEXT = /^(-?\d+)?:(-?\d+)?(?::(-?\d+)?)?$/;

function parseRange(text: string): SliceRange {
  const parts = RANGE_TEXT.exec(
    text
      .split(":")
      .map((part) => part.trim())
      .join(":"),
  );
  if (!parts) throw invalidArgument(`slice: ${describeValue(text)} is neither "..." nor a range such as "1:-1:2".`);
  const [start, stop, step] = parts.slice(1).map((part) => (part === undefined ? undefined : BigInt(part)));
  return { start, stop, step };
}

function entryFor(index: SliceIndex): Entry {
  if (index === newAxis) return { flags: { new_axis_mask: true } };
  if (index === "...") return { flags: { ellipsis_mask: true } };
  if (typeof index === "string") return entryFor(parseRange(index));
  if (
    typeof index === "number" ||
    typeof index === "bigint" ||
    (index instanceof Tensor && !index.partialShape?.length)
  ) {
    return { begin: index, flags: { shrink_axis_mask: true } };
  }
  if (!isPlainObject(index) || !Object.keys(index).every((key) => ["start", "stop", "step"].includes(key))) {
    throw invalidArgument(
      `slice: each index must be a scalar, a range { start, stop, step }, "..." or tf.newAxis, but one is ` +
        `${describeValue(index)}. To take several positions, use tf.gather.`,
    );
  }
  const { start, stop, step } = index as SliceRange;
  return {
    begin: start,
    end: stop,
    stride: step,
    flags: { begin_mask: start === undefined, end_mask: stop === undefined },
  };
}

function sliceByIndices(input: TensorLike, indices: readonly SliceIndex[]): Tensor {
  const entries = indices.map(entryFor);
  const masks: Record<string, number> = {};
  for (const [bit, { flags }] of entries.entries()) {
    for (const [name, isSet] of Object.entries(flags)) if (isSet) masks[name] = (masks[name] ?? 0) | (1 << bit);
  }
  const [begin, end, strides] = toMatchingSizes(
    entries.map((entry) => entry.begin ?? 0),
    entries.map((entry) => entry.end ?? 0),
    entries.map((entry) => entry.stride ?? 1),
  );
  return StridedSlice({ input, begin, end, strides }, masks);
}

const isVector = (value: unknown): boolean =>
  Array.isArray(value) || ArrayBuffer.isView(value) || (value instanceof Tensor && value.partialShape?.length === 1);

/**
 * Indexes `x` as NumPy does, with one argument for each axis. Axes that are left over are taken whole.
 *
 * ```ts
 * tf.slice(x, 0, "1:-1");               // x[0, 1:-1]
 * tf.slice(x, "...", "::-1");           // x[..., ::-1]
 * tf.slice(x, ":", tf.newAxis);         // x[:, None]
 * tf.slice(x, i, { start: j, step: 2 }) // x[i, j::2], where i and j are numbers or scalar tensors
 * ```
 */
export function slice<D extends DType = "float32">(x: TensorLike<D>, ...indices: readonly SliceIndex[]): Tensor<D>;
/** The box of `x` that starts at `begin` and has the given `size`. A size of -1 takes the rest of its axis. */
export function slice<D extends DType = "float32">(x: TensorLike<D>, begin: SizesLike, size: SizesLike): Tensor<D>;
export function slice(input: TensorLike, ...indices: readonly (SliceIndex | SizesLike)[]): Tensor {
  if (indices.length !== 2 || !indices.every(isVector)) return sliceByIndices(input, indices as SliceIndex[]);
  const [begin, size] = toMatchingSizes(...(indices as SizesLike[]));
  return Slice({ input, begin, size });
}

/** In each mask, bit `i` applies to entry `i` of `begin`, `end` and `strides`. */
export interface StridedSliceOptions {
  /** The step of each range; 1 by default. */
  readonly strides?: SizesLike;
  /** Leaves a range open at its start. */
  readonly beginMask?: number;
  /** Leaves a range open at its end. */
  readonly endMask?: number;
  /** Makes one entry an ellipsis, which covers all the axes that the other entries do not. */
  readonly ellipsisMask?: number;
  /** Makes an entry insert an axis of size 1. */
  readonly newAxisMask?: number;
  /** Makes an entry take the one position `begin`, and drop its axis. */
  readonly shrinkAxisMask?: number;
}

/** The elements from `begin` up to `end`, `strides` apart. `slice` says the same without bit masks. */
export function stridedSlice<D extends DType = "float32">(
  x: TensorLike<D>,
  begin: SizesLike,
  end: SizesLike,
  options?: StridedSliceOptions,
): Tensor<D> {
  const { strides, beginMask, endMask, ellipsisMask, newAxisMask, shrinkAxisMask } = checkOptions(
    "stridedSlice",
    options,
    ["strides", "beginMask", "endMask", "ellipsisMask", "newAxisMask", "shrinkAxisMask"],
  );
  const [from, to, steps = onesLike(from)] = toMatchingSizes(begin, end, ...(strides ? [strides] : []));
  return StridedSlice(
    { input: x, begin: from, end: to, strides: steps },
    {
      begin_mask: beginMask,
      end_mask: endMask,
      ellipsis_mask: ellipsisMask,
      new_axis_mask: newAxisMask,
      shrink_axis_mask: shrinkAxisMask,
    },
  ) as Tensor<D>;
}
