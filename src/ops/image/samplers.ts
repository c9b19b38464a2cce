// The positions that each resize method reads, and their weights. As in TensorFlow, positions are rounded to float32 at
// every step, because the last bit can decide which pixel is read.

import { indicesUpTo } from "../../core/shape.ts";
import type { PixelSampler, Tap } from "./resampling.ts";

const { fround } = Math;

/** How the output's pixels are aligned with the input's. */
export interface Alignment {
  readonly align_corners: boolean;
  readonly half_pixel_centers?: boolean;
}

/** Input pixels for each output pixel. */
export function stepOf(input: number, output: number, { align_corners }: Alignment): number {
  return fround(align_corners && input > 1 && output > 1 ? (input - 1) / (output - 1) : input / output);
}

function sourcePositions(input: number, output: number, alignment: Alignment): number[] {
  const step = stepOf(input, output, alignment);
  const half = alignment.half_pixel_centers ? 0.5 : 0;
  return indicesUpTo(output).map((i) => fround(fround((i + half) * step) - half));
}

const clampIndex = (index: number, size: number): number => Math.min(Math.max(index, 0), size - 1);
const indicesBetween = (start: number, end: number): number[] => indicesUpTo(end - start).map((i) => start + i);

function normalized(taps: readonly Tap[]): Tap[] {
  const total = taps.reduce((sum, { weight }) => sum + weight, 0);
  return total === 0 ? [] : taps.map(({ index, weight }) => ({ index, weight: weight / total }));
}

export function nearestIndices(input: number, output: number, alignment: Alignment): number[] {
  const step = stepOf(input, output, alignment);
  const half = alignment.half_pixel_centers ? 0.5 : 0;
  const round = alignment.align_corners ? Math.round : Math.floor;
  return indicesUpTo(output).map((i) => clampIndex(round(fround((i + half) * step)), input));
}

export function nearestSampler(alignment: Alignment): PixelSampler {
  return (input, output) => nearestIndices(input, output, alignment).map((index) => [{ index, weight: 1 }]);
}

/** For each output, the inputs on either side of it and how far it lies from the lower one. */
export function neighbours(
  input: number,
  output: number,
  alignment: Alignment,
): { lower: number[]; upper: number[]; fractions: number[] } {
  const positions = sourcePositions(input, output, alignment);
  return {
    lower: positions.map((position) => clampIndex(Math.floor(position), input)),
    upper: positions.map((position) => clampIndex(Math.ceil(position), input)),
    fractions: positions.map((position) => position - Math.floor(position)),
  };
}

export function bilinearSampler(alignment: Alignment): PixelSampler {
  return (input, output) => {
    const { lower, upper, fractions } = neighbours(input, output, alignment);
    return fractions.map((fraction, i) => [
      { index: lower[i], weight: 1 - fraction },
      { index: upper[i], weight: fraction },
    ]);
  };
}

/** Keys' cubic convolution kernel at a distance that is not negative; `a` is its slope at 1. */
function keysCubic(x: number, a: number): number {
  if (x >= 2) return 0;
  return x > 1 ? a * (x - 1) * (x - 2) ** 2 : (x - 1) * ((a + 2) * x * x - x - 1);
}

/** TensorFlow looks bicubic weights up in a table with this many steps between two pixels. */
const BICUBIC_STEPS = 1024;

export function bicubicSampler(alignment: Alignment): PixelSampler {
  const slope = alignment.half_pixel_centers ? -0.5 : -0.75;
  return (input, output) =>
    sourcePositions(input, output, alignment).map((position) => {
      const floor = Math.floor(position);
      const fraction = Math.round((position - floor) * BICUBIC_STEPS) / BICUBIC_STEPS;
      const taps = [-1, 0, 1, 2].map((i) => ({ index: floor + i, weight: keysCubic(Math.abs(i - fraction), slope) }));
      return alignment.half_pixel_centers
        ? normalized(taps.filter(({ index }) => index >= 0 && index < input))
        : taps.map(({ index, weight }) => ({ index: clampIndex(index, input), weight }));
    });
}

/** Weighs each input by how much of it the output covers. The weights add up to the step, not to 1. */
export function areaSampler(alignment: Alignment): PixelSampler {
  return (input, output) => {
    const step = stepOf(input, output, alignment);
    return indicesUpTo(output).map((i) => {
      const [start, end] = [fround(i * step), fround((i + 1) * step)];
      return indicesBetween(Math.floor(start), Math.ceil(end)).map((index) => ({
        index: clampIndex(index, input),
        weight: Math.min(index + 1, end) - Math.max(index, start),
      }));
    });
  };
}

/** A reconstruction filter. `weight` takes a distance that is not negative. */
export interface Filter {
  readonly radius: number;
  readonly weight: (distance: number) => number;
}

const sinc = (x: number): number => (x === 0 ? 1 : Math.sin(Math.PI * x) / (Math.PI * x));
const lanczos = (radius: number): Filter => ({ radius, weight: (x) => (x > radius ? 0 : sinc(x) * sinc(x / radius)) });

function mitchellCubic(x: number): number {
  if (x >= 2) return 0;
  return (x >= 1 ? -7 * x ** 3 + 36 * x ** 2 - 60 * x + 32 : 21 * x ** 3 - 36 * x ** 2 + 16) / 18;
}

export const filters: ReadonlyMap<string, Filter> = new Map([
  ["lanczos1", lanczos(1)],
  ["lanczos3", lanczos(3)],
  ["lanczos5", lanczos(5)],
  ["gaussian", { radius: 1.5, weight: (x) => (x >= 1.5 ? 0 : Math.exp(-2 * x * x)) }],
  ["box", { radius: 1, weight: (x) => (1 + Math.sign(0.5 - x)) / 2 }],
  ["triangle", { radius: 1, weight: (x) => Math.max(1 - x, 0) }],
  ["keyscubic", { radius: 2, weight: (x) => keysCubic(x, -0.5) }],
  ["mitchellcubic", { radius: 2, weight: mitchellCubic }],
]);

/** `scales` and `translations` map the input to the output, and have the height's entry first. */
export function filterSampler(
  filter: Filter,
  antialias: boolean,
  scales: ArrayLike<number>,
  translations: ArrayLike<number>,
): PixelSampler {
  return (input, output, axis) => {
    const step = fround(1 / scales[axis - 1]);
    const origin = fround(-step * translations[axis - 1]);
    const stretch = antialias ? Math.max(step, 1) : 1;
    const reach = fround(filter.radius * stretch);
    return indicesUpTo(output).map((i) => {
      const centre = fround(fround((i + 0.5) * step) + origin);
      if (!(centre >= 0 && centre <= input)) return [];
      const first = clampIndex(Math.ceil(fround(centre - reach) - 0.5), input);
      const last = clampIndex(Math.floor(fround(centre + reach) - 0.5), input);
      return normalized(
        indicesBetween(first, last + 1).map((index) => ({
          index,
          weight: filter.weight(Math.abs(fround(fround(index + 0.5 - centre) * fround(1 / stretch)))),
        })),
      );
    });
  };
}
