// From a PNG file's inflated data to its samples: filters, packed bits and interlacing.

import type { Samples } from "./raster.ts";

export interface PngLayout {
  readonly width: number;
  readonly height: number;
  /** Bits in a sample, and samples in a pixel. */
  readonly depth: number;
  readonly channels: number;
  readonly isInterlaced: boolean;
}

/** The `ThreadTask` that unpacks the samples, one per array element. It may overwrite `data`. */
export function sampleReader(): (job: PngLayout & { readonly data: Uint8Array }) => Samples {
  /** Each pass of Adam7: its first column and row, and the steps between its columns and rows. */
  const INTERLACED_PASSES = [
    [0, 0, 8, 8],
    [4, 0, 8, 8],
    [0, 4, 4, 8],
    [2, 0, 4, 4],
    [0, 2, 2, 4],
    [1, 0, 2, 2],
    [0, 1, 1, 2],
  ];

  function paeth(left: number, above: number, corner: number): number {
    const [toLeft, toAbove] = [Math.abs(above - corner), Math.abs(left - corner)];
    const toCorner = Math.abs(left + above - 2 * corner);
    return toLeft <= toAbove && toLeft <= toCorner ? left : toAbove <= toCorner ? above : corner;
  }

  /** Reverses a row's filter, in place. `step` is the number of bytes in a pixel. */
  function unfilter(filter: number, row: Uint8Array, above: Uint8Array, step: number): void {
    if (filter > 4) throw new Error(`it uses the unknown filter ${filter}`);
    for (let i = 0; i < row.length && filter > 0; i++) {
      const left = i < step ? 0 : row[i - step];
      if (filter === 1) row[i] += left;
      else if (filter === 2) row[i] += above[i];
      else if (filter === 3) row[i] += (left + above[i]) >> 1;
      else row[i] += paeth(left, above[i], i < step ? 0 : above[i - step]);
    }
  }

  function sampleAt(row: Uint8Array, index: number, depth: number): number {
    if (depth >= 8) return depth === 8 ? row[index] : (row[2 * index] << 8) | row[2 * index + 1];
    const bit = index * depth;
    return (row[bit >>> 3] >> (8 - depth - (bit & 7))) & ((1 << depth) - 1);
  }

  return ({ data, width, height, depth, channels, isInterlaced }) => {
    const samples = new (depth === 16 ? Uint16Array : Uint8Array)(height * width * channels);
    let start = 0;
    for (const [left, top, across, down] of isInterlaced ? INTERLACED_PASSES : [[0, 0, 1, 1]]) {
      const rowBytes = Math.ceil((Math.ceil((width - left) / across) * channels * depth) / 8);
      let above: Uint8Array = new Uint8Array(rowBytes);
      for (let y = top; y < height && rowBytes > 0; y += down, start += 1 + rowBytes) {
        const row = data.subarray(start + 1, start + 1 + rowBytes);
        if (row.length < rowBytes) throw new Error("it has too few rows");
        unfilter(data[start], row, above, Math.ceil((depth * channels) / 8));
        for (let x = left, next = 0; x < width; x += across)
          for (let c = 0; c < channels; c++) samples[(y * width + x) * channels + c] = sampleAt(row, next++, depth);
        above = row;
      }
    }
    return samples;
  };
}
