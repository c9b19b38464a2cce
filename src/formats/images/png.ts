import type { PngEncoderOptions } from "fast-png";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo } from "../../core/shape.ts";
import { type Suspendable, suspend } from "../../core/suspension.ts";
import type { Offload } from "../../core/task.ts";
import { viewOf } from "../data-view.ts";
import { decompress, decompressLater } from "../decompress.node.ts";
import { pngLibrary } from "./libraries.node.ts";
import { readChunks } from "./png-chunks.ts";
import { type PngLayout, sampleReader } from "./png-rows.ts";
import {
  checkImageSize,
  decodingSteps,
  isLargeImage,
  type Luma,
  type Raster,
  type Samples,
  withChannels,
} from "./raster.ts";

const INDEXED = 3;

/** By the header's colour type: the samples in a pixel, and the bits that each may have. */
const COLOR_TYPES: Readonly<Record<number, { channels: number; depths: readonly number[] }>> = {
  0: { channels: 1, depths: [1, 2, 4, 8, 16] },
  2: { channels: 3, depths: [8, 16] },
  [INDEXED]: { channels: 1, depths: [1, 2, 4, 8] },
  4: { channels: 2, depths: [8, 16] },
  6: { channels: 4, depths: [8, 16] },
};

/** Deflate cannot shrink data by more than this factor. */
const MAX_DEFLATE_RATIO = 1032;

function readHeader(header: Uint8Array, dataBytes: number): PngLayout & { readonly isIndexed: boolean } {
  const [width, height] = [0, 4].map((offset) => viewOf(header).getUint32(offset));
  const [depth, colorType, compression, filtering, interlacing] = header.subarray(8);
  if (!COLOR_TYPES[colorType]?.depths.includes(depth) || compression !== 0 || filtering !== 0 || !(interlacing <= 1))
    throw new Error("its header is not valid");
  const { channels } = COLOR_TYPES[colorType];
  checkImageSize("PNG", [height, width, colorType === INDEXED ? 4 : channels]);
  if ((width * height * channels * depth) / 8 > MAX_DEFLATE_RATIO * dataBytes)
    throw new Error(`${dataBytes} bytes cannot hold ${height} x ${width} pixels`);
  return { width, height, depth, channels, isInterlaced: interlacing === 1, isIndexed: colorType === INDEXED };
}

/** As in libpng, an index beyond the palette is opaque black. */
function lookUp(indices: Raster, palette: Uint8Array | undefined, alphas: Uint8Array | undefined): Raster {
  if (!palette) throw new Error("it has no palette");
  const channels = alphas && alphas.length > 0 && alphas.length <= palette.length / 3 ? 4 : 3;
  const samples = new Uint8Array(indices.samples.length * channels);
  for (let i = 0; i < indices.samples.length; i++) {
    const index = indices.samples[i];
    for (let channel = 0; channel < 3; channel++) samples[i * channels + channel] = palette[3 * index + channel] ?? 0;
    if (channels === 4) samples[4 * i + 3] = alphas?.[index] ?? 0xff;
  }
  return { ...indices, channels, samples };
}

/** Clears the alpha of the pixels that have the one colour which the file declares transparent. */
function clearTransparent(raster: Raster, original: Samples, color: readonly number[]): void {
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
export const decodePng = (bytes: Uint8Array, wantedChannels: number, offload: Offload): Suspendable<Raster> =>
  decodingSteps("PNG", readPng(bytes, wantedChannels, offload));

function* readPng(bytes: Uint8Array, wantedChannels: number, offload: Offload): Suspendable<Raster> {
  const { header, palette, transparency, data } = readChunks(bytes);
  const layout = readHeader(header, data.length);
  const { height, width, depth, channels, isIndexed } = layout;
  const isLarge = isLargeImage(height, width);
  const inflation = {
    what: "Inflating",
    now: () => decompress(data, "ZLIB"),
    later: () => decompressLater(data, "ZLIB"),
  };
  const rows = isLarge ? yield* suspend(inflation) : inflation.now();
  const stored = { height, width, channels, samples: yield* offload(sampleReader, { ...layout, data: rows }, isLarge) };
  const hasClearColor = !isIndexed && channels % 2 === 1 && transparency?.length === 2 * channels;
  // Where the file has no transparency, TensorFlow adds alpha at the file's depth, even if that is below 8 bits.
  const opaque = 2 ** (hasClearColor ? Math.max(depth, 8) : depth) - 1;
  const convert = (raster: Raster): Raster => withChannels(raster, wantedChannels, pngLuma(depth), opaque);
  if (isIndexed) return convert(lookUp(stored, palette, transparency));
  const samples = depth < 8 ? stored.samples.map((sample) => (sample * 0xff) / (2 ** depth - 1)) : stored.samples;
  const raster = convert({ ...stored, samples });
  if (hasClearColor && raster.channels % 2 === 0) {
    const color = indicesUpTo(channels).map((i) => viewOf(transparency).getUint16(2 * i));
    clearTransparent(raster, stored.samples, color);
  }
  return raster;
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
