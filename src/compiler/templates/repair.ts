// Winograd's method mixes all the inputs of a tile, so one infinity, NaN or huge value there spoils results that do not
// depend on it. This finds such results after the output transform, and computes them again as plain sums of products.

import type { KernelBuilder } from "../ir/builder.ts";
import type { Int, Vec } from "../ir/instructions.ts";
import { bitsOfFloat } from "../ir/types.ts";
import { loadAt, type OperandCursor, storeAt, strideOf, sweep } from "./sweep.ts";

const FLOAT = { dtype: "float32", along: "dense" } as const;
const TAPS = 3;

// Magnitudes are compared as the bits of floats without their signs. That orders them, and puts NaN above infinity.
/** A tile's error is about 1e-6 of its largest product. Up to this size that is left alone, so zeros cost nothing. */
const HARMLESS = bitsOfFloat(2 ** 7);
/** From here on the output transform may overflow, so no result of the tile is trusted. */
const OVERFLOWING = bitsOfFloat(2 ** 120);
/** A pixel whose channels are all this many times smaller than the largest product has lost too many digits. */
const MAX_RATIO = bitsOfFloat(2 ** 9) - bitsOfFloat(1);
const LARGEST = 0x7fffffff;

/** Raises each lane of `peak` to the magnitude of `x`. */
export function trackPeak(k: KernelBuilder, peak: Vec, x: Vec): void {
  k.binary("max", peak, k.and(k.signed(x), LARGEST), peak);
}

/** The largest lane as a scalar. It overwrites the first word of the scratch memory. */
function largestLane(k: KernelBuilder, peak: Vec): Int {
  let largest = peak;
  for (let distance = k.target.lanes / 2; distance >= 1; distance /= 2)
    largest = k.max(largest, k.swap(largest, distance));
  k.store({ base: k.scratch }, largest, "single");
  return k.loadInt({ base: k.scratch });
}

const dense = (at: Int): OperandCursor => ({ spec: FLOAT, at, step: 4 });

/** All the channels of one pixel of the result. `window` is the address of the first input that it reads. */
function convolvePixel(k: KernelBuilder, result: Int, window: Int, filter: Int): void {
  const stride = (name: string): Int => strideOf(k, name, FLOAT);
  sweep(k, k.parameter("channels"), [dense(result), dense(filter)], 4, ([to, taps], group) => {
    const sums = group.map(() => k.copy(k.constant("f32", 0)));
    const walk = (axis: number, inputStart: Int, tapStart: Int): void => {
      const [input, tap] = [k.set(inputStart), k.set(tapStart)];
      const steps = [axis < 2 ? stride(`image.stride${axis}`) : 4, stride(`filter.stride${axis}`)];
      k.repeat(axis < 2 ? TAPS : k.parameter("depth"), () => {
        if (axis < 2) walk(axis + 1, input, tap);
        else {
          const factor = k.load("f32", { base: input }, "single");
          for (const [i, lanes] of group.entries()) k.fma(factor, loadAt(k, dense(tap), lanes), sums[i], sums[i]);
        }
        k.advance(input, steps[0]);
        k.advance(tap, steps[1]);
      });
    };
    walk(0, window, taps.at);
    for (const [i, lanes] of group.entries()) storeAt(k, to, lanes, sums[i]);
  });
}

export interface Tile {
  /** From `trackPeak`, over all the products that were transformed. */
  readonly peak: Vec;
  /** The addresses of its first result, of the first input that this reads, and of the filter. */
  readonly result: Int;
  readonly image: Int;
  readonly filter: Int;
  /** How many of its rows and columns lie within the image. */
  readonly rows: Int;
  readonly columns: Int;
}

export function repairTile(k: KernelBuilder, { peak, result, image, filter, rows, columns }: Tile): void {
  const largest = largestLane(k, peak);
  k.if(largest, ">", HARMLESS, () => {
    const spoiled = k.sub(largest, MAX_RATIO);
    k.if(largest, ">=", OVERFLOWING, () => k.set(LARGEST, spoiled));
    k.range(0, rows, 1, (row) =>
      k.range(0, columns, 1, (column) => {
        const pixelOf = (name: string, start: Int): Int => {
          const [down, across] = [0, 1].map((axis) => strideOf(k, `${name}.stride${axis}`, FLOAT));
          return k.add(start, k.add(k.mul(row, down), k.mul(column, across)));
        };
        const [pixel, own] = [pixelOf("result", result), k.copy(k.constant("i32", 0))];
        sweep(k, k.parameter("channels"), [dense(pixel)], 1, ([from], [lanes]) =>
          trackPeak(k, own, loadAt(k, from, lanes)),
        );
        k.if(largestLane(k, own), "<=", spoiled, () => convolvePixel(k, pixel, pixelOf("image", image), filter));
      }),
    );
  });
}
