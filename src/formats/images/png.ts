import type { DecodedPng, PngEncoderOptions } from "fast-png";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { viewOf } from "../data-view.ts";
import { pngLibrary } from "./libraries.node.ts";
import { checkImageSize, decoding, type Luma, type Raster, type Samples, withChannels } from "./raster.ts";

/** Samples in a pixel, by the header's colour type. A palette's entries have up to four. */
const CHANNELS_BY_COLOR_TYPE: Readonly<Record<number, number>> = { 0: 1, 2: 3, 3: 4, 4: 2, 6: 4 };

/** Deflate cannot shrink data by more than this factor. */
const MAX_DEFLATE_RATIO = 1032;

function checkHeader(bytes: Uint8Array): void {
  const view = viewOf(bytes);
  const [width, height, depth, colorType] = [view.getUint32(16), view.getUint32(20), bytes[24], bytes[25]];
  if (String.fromCharCode(...bytes.subarray(12, 16)) !== "IHDR") throw new Error("it has no header");
  checkImageSize("PNG", [height, width, CHANNELS_BY_COLOR_TYPE[colorType] ?? 1]);
  if ((width * height * depth) / 8 > MAX_DEFLATE_RATIO * bytes.length) {
    throw new Error(`${bytes.length} bytes cannot hold ${height} x ${width} pixels`);
  }
  if (depth < 8 && bytes[28] !== 0) {
    throw unimplemented(`an interlaced PNG image must have at least 8 bits a sample, but this one has ${depth}.`);
  }
}

/** One sample to an element. Below 8 bits they are packed in the file, with each row starting a new byte. */
function unpack({ data, width, height, depth }: DecodedPng): Samples {
  if (depth >= 8) return data as Samples;
  const rowBytes = Math.ceil((width * depth) / 8);
  return new Uint8Array(width * height).map((_, i) => {
    const bit = (i % width) * depth;
    return (data[Math.floor(i / width) * rowBytes + (bit >> 3)] >> (8 - depth - (bit & 7))) & (2 ** depth - 1);
  });
}

function lookUp(png: DecodedPng, palette: number[][]): Raster {
  const channels = palette[0].length;
  const indices = unpack(png);
  const samples = new Uint8Array(indices.length * channels);
  // As in libpng, an index beyond the palette is opaque black.
  const black = [0, 0, 0, 0xff];
  for (let i = 0; i < indices.length; i++) {
    const color = palette[indices[i]] ?? black;
    for (let channel = 0; channel < channels; channel++) samples[i * channels + channel] = color[channel];
  }
  return { height: png.height, width: png.width, channels, samples };
}

/** Clears the alpha of the pixels that have the one colour which the file declares transparent. */
function clearTransparent(raster: Raster, original: Samples, color: Uint16Array): void {
  for (let pixel = 0; pixel < raster.height * raster.width; pixel++) {
    if (color.every((sample, i) => original[pixel * color.length + i] === sample)) {
      raster.samples[(pixel + 1) * raster.channels - 1] = 0;
    }
  }
}

/** libpng's luma, in 15-bit fixed point. It rounds 16-bit samples and truncates 8-bit ones. */
function pngLuma(depth: number): Luma {
  const half = depth === 16 ? 2 ** 14 : 0;
  return (red, green, blue) => (9797 * red + 19234 * green + 3737 * blue + half) >>> 15;
}

/** The samples have 16 bits where the file's do, and else 8. */
export function decodePng(bytes: Uint8Array, channels: number): Raster {
  const { decode } = pngLibrary();
  return decoding("PNG", () => {
    checkHeader(bytes);
    const png = decode(bytes, { checkCrc: true });
    const { height, width, depth, palette, transparency } = png;
    // Where the file has no transparency, TensorFlow adds alpha at the file's depth, even if that is below 8 bits.
    const opaque = 2 ** (transparency ? Math.max(depth, 8) : depth) - 1;
    const convert = (raster: Raster): Raster => withChannels(raster, channels, pngLuma(depth), opaque);
    // A colour image may carry a palette too, as a mere suggestion.
    if (palette && png.channels === 1) return convert(lookUp(png, palette));
    const original = unpack(png);
    const samples = depth < 8 ? original.map((sample) => (sample * 0xff) / (2 ** depth - 1)) : original;
    const raster = convert({ height, width, channels: png.channels, samples });
    if (transparency && raster.channels % 2 === 0) clearTransparent(raster, original, transparency);
    return raster;
  });
}

type Level = NonNullable<PngEncoderOptions["zlib"]>["level"];

/** `compression` is zlib's level, or -1 for its default. */
export function encodePng({ height, width, channels, samples }: Raster, compression: number): Uint8Array {
  if (channels < 1 || channels > 4) throw invalidArgument(`a PNG image has 1 to 4 channels, but this has ${channels}.`);
  checkImageSize("PNG", [height, width, channels]);
  const depth = samples instanceof Uint16Array ? 16 : 8;
  return pngLibrary().encode(
    { height, width, channels, depth, data: samples },
    { zlib: { level: compression as Level } },
  );
}
