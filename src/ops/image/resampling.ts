// Separable resampling. Each output row or column is a weighted sum of a few input ones, given by a constant table.

import { gather } from "../../compiler/builders.ts";
import { constant, select, type Value, zeros } from "../../compiler/value.ts";
import { allocate } from "../../core/dtypes.ts";
import { fromNumbers } from "../../core/elements.ts";
import { indicesUpTo } from "../../core/shape.ts";

/** One input's share of an output. */
export interface Tap {
  readonly index: number;
  readonly weight: number;
}

/** The taps of each output along one axis. */
export type TapTable = readonly (readonly Tap[])[];

/** Gives the table for an axis of an NHWC image that goes from `input` to `output` pixels. */
export type PixelSampler = (input: number, output: number, axis: number) => TapTable;

export const HEIGHT_AXIS = 1;
export const WIDTH_AXIS = 2;

/** Up to this many taps are added one by one, which fuses into one loop. More are summed by a reduction. */
const UNROLLED_TAPS = 4;

/** The rows or columns of `images` at constant positions. */
export function takeAlong(images: Value, axis: number, indices: readonly number[]): Value {
  return gather(images, constant(fromNumbers("int32", [indices.length], indices)), axis);
}

/** Gives a value trailing axes of size 1, so that its last axis lines up with `axis` of an image. */
export function alignWith(axis: number, value: Value): Value {
  return value.reshape(axis === HEIGHT_AXIS ? [...value.shape, 1, 1] : [...value.shape, 1]);
}

function applyTable(images: Value, axis: number, table: TapTable): Value {
  const longest = table.reduce((most, taps) => Math.max(most, taps.length), 0);
  if (longest === 0) return zeros(images.dtype, images.shape.with(axis, table.length));
  const shape = [longest, table.length];
  const indices = allocate("int32", longest * table.length).fill(-1);
  const weights = allocate("float32", indices.length);
  for (const [output, taps] of table.entries()) {
    for (const [i, { index, weight }] of taps.entries()) {
      indices[i * table.length + output] = index;
      weights[i * table.length + output] = weight;
    }
  }

  const isPadded = table.some((taps) => taps.length < longest);
  const weigh = (positions: Value, shares: Value): Value => {
    const products = gather(images, positions, axis).mul(alignWith(axis, shares));
    // A weight of zero would not keep a NaN or an infinity out of the sum.
    return isPadded ? select(alignWith(axis, positions).ge(0), products, 0) : products;
  };
  const positions = constant(fromNumbers("int32", shape, indices));
  const shares = constant(fromNumbers(images.dtype, shape, weights));
  if (longest > UNROLLED_TAPS) return weigh(positions, shares).sum([axis]);
  return indicesUpTo(longest)
    .map((tap) => weigh(positions.pick(0, tap), shares.pick(0, tap)))
    .reduce((total, term) => total.add(term));
}

function transposeTable(table: TapTable, inputs: number): TapTable {
  const transposed = indicesUpTo(inputs).map((): Tap[] => []);
  for (const [output, taps] of table.entries()) {
    for (const { index, weight } of taps) transposed[index].push({ index: output, weight });
  }
  return transposed;
}

/** Resamples NHWC images to the height and width in `shape`. */
export function resample(images: Value, shape: readonly number[], sampler: PixelSampler): Value {
  if (images.size === 0 || shape.includes(0)) return zeros(images.dtype, shape);
  // Whole rows are cheaper to gather than single pixels, so the width is done on whichever side has fewer rows.
  const axes = shape[HEIGHT_AXIS] < images.shape[HEIGHT_AXIS] ? [HEIGHT_AXIS, WIDTH_AXIS] : [WIDTH_AXIS, HEIGHT_AXIS];
  return axes.reduce((sofar, axis) => applyTable(sofar, axis, sampler(images.shape[axis], shape[axis], axis)), images);
}

/** The gradient of `resample` for images of `shape`. It gathers too, so its sums have a fixed order. */
export function resampleTransposed(gradients: Value, shape: readonly number[], sampler: PixelSampler): Value {
  return resample(gradients, shape, (output, input, axis) => transposeTable(sampler(input, output, axis), input));
}
