// Uncompressed BMP files, which are only a header and rows of pixels.

import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { viewOf } from "../data-view.ts";
import { checkImageSize, decoding, type Raster, withChannels } from "./raster.ts";

/** The compression methods that store plain pixels: none, and bit fields. */
const PLAIN_METHODS = [0, 3];

/** Where each output channel lies in a stored pixel, which is BGR or BGRA. */
const STORED_ORDER: Readonly<Record<number, readonly number[]>> = { 8: [0], 24: [2, 1, 0], 32: [2, 1, 0, 3] };

/** As in TensorFlow, an 8-bit image is read as grey, without looking at its palette. */
export function decodeBmp(bytes: Uint8Array, wantedChannels: number): Raster {
  return decoding("BMP", () => {
    const view = viewOf(bytes);
    const [start, width, signedHeight, method] = [10, 18, 22, 30].map((offset) => view.getInt32(offset, true));
    const bits = view.getUint16(28, true);
    const order = STORED_ORDER[bits];
    if (!order) throw invalidArgument(`a BMP image must have 8, 24 or 32 bits a pixel, but this one has ${bits}.`);
    if (!PLAIN_METHODS.includes(method)) throw unimplemented(`BMP compression method ${method} is not supported.`);
    const [height, channels] = [Math.abs(signedHeight), order.length];
    checkImageSize("BMP", [height, width, channels]);
    const rowBytes = 4 * Math.ceil((width * channels) / 4);
    if (start < 0 || start + (height - 1) * rowBytes + width * channels > bytes.length) {
      throw new Error(`${bytes.length} bytes cannot hold ${height} x ${width} pixels`);
    }

    const samples = new Uint8Array(height * width * channels);
    for (let y = 0, next = 0; y < height; y++) {
      // Rows run upwards, unless the height is negative.
      const row = start + rowBytes * (signedHeight < 0 ? y : height - 1 - y);
      for (let x = 0; x < width; x++) for (const offset of order) samples[next++] = bytes[row + x * channels + offset];
    }
    return withChannels({ height, width, channels, samples }, wantedChannels);
  });
}
