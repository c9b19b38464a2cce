// From pixels to JPEG's quantised coefficients. Every step rounds as libjpeg does, so the results are TensorFlow's.

import { indicesUpTo } from "../../core/shape.ts";
import type { Raster } from "./raster.ts";

/** The row-major positions of a block's coefficients, in the order in which they are stored. */
const ZIGZAG = indicesUpTo(64).sort((a, b) => {
  const diagonalOf = (position: number): number => (position >> 3) + (position & 7);
  return diagonalOf(a) - diagonalOf(b) || (diagonalOf(a) % 2 === 1 ? a - b : b - a);
});

/** The standard's annex K.1, for luma and for chroma, row by row. The entries that are left out are 99. */
const QUANTIZERS = [
  [
    16, 11, 10, 16, 24, 40, 51, 61, 12, 12, 14, 19, 26, 58, 60, 55, 14, 13, 16, 24, 40, 57, 69, 56, 14, 17, 22, 29, 51,
    87, 80, 62, 18, 22, 37, 56, 68, 109, 103, 77, 24, 35, 55, 64, 81, 104, 113, 92, 49, 64, 78, 87, 103, 121, 120, 101,
    72, 92, 95, 98, 112, 100, 103,
  ],
  [17, 18, 24, 47, 99, 99, 99, 99, 18, 21, 26, 66, 99, 99, 99, 99, 24, 26, 56, 99, 99, 99, 99, 99, 47, 66],
];

/** For luma and for chroma, in zigzag order. `quality` is from 0 to 100. */
export function quantizersFor(quality: number): number[][] {
  const percent = quality < 50 ? Math.floor(5000 / Math.max(quality, 1)) : 200 - 2 * quality;
  const scale = (entry = 99): number => Math.min(255, Math.max(1, Math.floor((entry * percent + 50) / 100)));
  return QUANTIZERS.map((table) => ZIGZAG.map((position) => scale(table[position])));
}

/** Y, Cb and Cr in 16-bit fixed point: the weights of red, green and blue, and the offset with its rounding. */
const COLOR_WEIGHTS = [
  [19595, 38470, 7471, 0x8000],
  [-11059, -21709, 32768, 0x807fff],
  [32768, -27439, -5329, 0x807fff],
];

/** One component of the image. Its last row and column repeat beyond the edges. */
export type Plane = (y: number, x: number) => number;

export function planeOf({ height, width, channels, samples }: Raster, component: number, isHalved: boolean): Plane {
  const [red, green, blue, offset] = COLOR_WEIGHTS[component];
  const full: Plane = (y, x) => {
    const at = (Math.min(y, height - 1) * width + Math.min(x, width - 1)) * channels;
    return channels === 1
      ? samples[at]
      : (red * samples[at] + green * samples[at + 1] + blue * samples[at + 2] + offset) >> 16;
  };
  if (!isHalved) return full;
  return (row, column) => {
    const [y, x] = [2 * Math.min(row, (height - 1) >> 1), 2 * column];
    // Halves are rounded down and up alternately, to avoid bias.
    return (full(y, x) + full(y, x + 1) + full(y + 1, x) + full(y + 1, x + 1) + 1 + (column & 1)) >> 2;
  };
}

/**
 * The left half of the DCT's matrix, `2^13 * sqrt(2) * cos`, as the rounded factors of libjpeg's accurate method add up.
 * Even rows are symmetric, and odd ones antisymmetric.
 */
const COSINES = Int32Array.from(
  [
    [8192, 8192, 8192, 8192],
    [11363, 9633, 6437, 2260],
    [10703, 4433, -4433, -10703],
    [9633, -2259, -11362, -6436],
    [8192, -8192, -8192, 8192],
    [6437, -11362, 2261, 9633],
    [4433, -10704, 10704, -4433],
    [2260, -6436, 9633, -11363],
  ].flat(),
);

/** Transforms the rows of `from` into the columns of `to`, and rounds away `shift` bits. */
function transformRows(from: Int32Array, to: Int32Array, shift: number): void {
  for (let row = 0; row < 8; row++) {
    for (let frequency = 0; frequency < 8; frequency++) {
      const sign = frequency & 1 ? -1 : 1;
      let sum = 1 << (shift - 1);
      for (let i = 0; i < 4; i++)
        sum += COSINES[4 * frequency + i] * (from[8 * row + i] + sign * from[8 * row + 7 - i]);
      to[8 * frequency + row] = sum >> shift;
    }
  }
}

const [block, halfway] = [new Int32Array(64), new Int32Array(64)];

/** Writes the coefficients of the block with this top left corner, in zigzag order. */
export function quantizeBlock(plane: Plane, top: number, left: number, quantizer: number[], result: Int32Array): void {
  for (let i = 0; i < 64; i++) block[i] = plane(top + (i >> 3), left + (i & 7)) - 128;
  // Two bits of fraction are kept between the passes, and the result is eight times too large.
  transformRows(block, halfway, 11);
  transformRows(halfway, block, 15);
  for (let i = 0; i < 64; i++) {
    const value = block[ZIGZAG[i]];
    result[i] = Math.sign(value) * Math.floor((Math.abs(value) + 4 * quantizer[i]) / (8 * quantizer[i]));
  }
}
