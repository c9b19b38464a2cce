// Separable resampling. Each output row or column is a weighted sum of a few input ones, given by a constant table.

import { gather } from "../../compiler/builders.ts";
import { select, sizeConstant, type Value, zeros } from "../../compiler/value.ts";
import { allocate, type DType } from "../../core/dtypes.ts";
import { fromNumbers } from "../../core/elements.ts";
import { type Dims, indicesUpTo, type Shape, sizeOf } from "../../core/shape.ts";
import { derive, equals, exampleOf, guard, type Size } from "../../core/size.ts";
import type { HostTensor } from "../../core/tensor.ts";

/** One input pixel and its weight in an output pixel. */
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

/** Gives a value trailing axes of size 1, so that its last axis lines up with `axis` of an image. */
export function alignWith(axis: number, value: Value): Value {
  return value.reshape(axis === HEIGHT_AXIS ? [...value.dims, 1, 1] : [...value.dims, 1]);
}

/** How many taps the longest entry of a table has, and how many the shortest. */
const tapCounts = (table: TapTable): number[] =>
  table.reduce(([most, fewest], { length }) => [Math.max(most, length), Math.min(fewest, length)], [0, Infinity]);

/** One field of each tap, as `[taps, outputs]`. A missing tap has the index -1 and the weight 0. */
function tapTensor(table: TapTable, field: keyof Tap, dtype: DType, shape: Shape): HostTensor {
  const entries = allocate(field === "index" ? "int32" : "float32", sizeOf(shape)).fill(field === "index" ? -1 : 0);
  for (const [output, taps] of table.entries())
    for (const [i, tap] of taps.entries()) entries[i * table.length + output] = tap[field];
  return fromNumbers(dtype, shape, entries);
}

function applyTable(images: Value, axis: number, outputs: Size, sampler: PixelSampler): Value {
  const sizes = [images.dims[axis], outputs];
  let last: { key: string; table: TapTable } | undefined;
  const tableFor = ([input, output]: readonly number[]): TapTable => {
    if (last?.key !== `${input} ${output}`) last = { key: `${input} ${output}`, table: sampler(input, output, axis) };
    return last.table;
  };
  const [most, fewest] = derive((values) => tapCounts(tableFor(values)), sizes);
  const longest = exampleOf(most);
  // The table of another size fits too, if it has no more taps.
  guard(most, 0, longest);
  if (longest === 0) return zeros(images.dtype, images.dims.with(axis, outputs));
  const tensorOf = (field: keyof Tap, dtype: DType): Value =>
    sizeConstant(dtype, [longest, outputs], sizes, (values, _, shape) =>
      tapTensor(tableFor(values), field, dtype, shape),
    );

  const isPadded = exampleOf(fewest) < longest;
  if (!isPadded) guard(fewest, longest, longest);
  const weigh = (positions: Value, shares: Value): Value => {
    const products = gather(images, positions, axis).mul(alignWith(axis, shares));
    // A weight of zero would not keep a NaN or an infinity out of the sum.
    return isPadded ? select(alignWith(axis, positions).ge(0), products, 0) : products;
  };
  const [positions, shares] = [tensorOf("index", "int32"), tensorOf("weight", images.dtype)];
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
export function resample(images: Value, shape: Dims, sampler: PixelSampler): Value {
  if (equals(images.count, 0) || equals(sizeOf(shape), 0)) return zeros(images.dtype, shape);
  // Whole rows are cheaper to gather than single pixels, so resample the width while the image has fewer rows.
  const axes =
    exampleOf(shape[HEIGHT_AXIS]) < exampleOf(images.dims[HEIGHT_AXIS])
      ? [HEIGHT_AXIS, WIDTH_AXIS]
      : [WIDTH_AXIS, HEIGHT_AXIS];
  return axes.reduce((sofar, axis) => applyTable(sofar, axis, shape[axis], sampler), images);
}

/** The gradient of `resample` for images of `shape`. It gathers too, so its sums have a fixed order. */
export function resampleTransposed(gradients: Value, shape: Dims, sampler: PixelSampler): Value {
  return resample(gradients, shape, (output, input, axis) => transposeTable(sampler(input, output, axis), input));
}
