// Decoded pixels, and what all the codecs do with them.

import { invalidArgument, messageOf, StatusError } from "../../core/errors.ts";
import { type Suspendable, wrapSteps } from "../../core/suspension.ts";

export type Samples = Uint8Array | Uint16Array;

/** Rows from the top, with the channels interleaved: grey, grey and alpha, RGB or RGBA. */
export interface Raster {
  readonly height: number;
  readonly width: number;
  readonly channels: number;
  /** An animation has several frames, one after another. */
  readonly frames?: number;
  readonly samples: Samples;
}

/** TensorFlow's limit on the samples in one image. */
const MAX_SAMPLES = 2 ** 29;

/** Refuses oversized dimensions in a file's header before any memory is allocated. */
export function checkImageSize(format: string, sizes: readonly number[]): void {
  const count = sizes.reduce((product, size) => product * size, 1);
  if (sizes.some((size) => size <= 0) || count >= MAX_SAMPLES) {
    throw invalidArgument(
      `a ${format} image must have from 1 to ${MAX_SAMPLES - 1} samples, but this one has ${sizes.join(" x ")}.`,
    );
  }
}

/** Runs a decoder. Whatever it throws, such as a read past the end, means that the file is damaged. */
export function decoding<T>(format: string, decode: () => T): T {
  try {
    return decode();
  } catch (cause) {
    if (cause instanceof StatusError && cause.code !== "DATA_LOSS") throw cause;
    throw invalidArgument(`the ${format} data is damaged or cut short (${messageOf(cause)}).`, { cause });
  }
}

/** As `decoding`, for a decoder that can pause. */
export const decodingSteps = <T>(format: string, work: Suspendable<T>): Suspendable<T> =>
  wrapSteps(work, (step) => decoding(format, step));

/** Whether an image is worth handing to another thread. */
export const isLargeImage = (height: number, width: number): boolean => height * width >= 2 ** 16;

export type Luma = (red: number, green: number, blue: number) => number;

/** The brightness of a colour, by ITU-R BT.601. */
const standardLuma: Luma = (red, green, blue) => Math.round(0.299 * red + 0.587 * green + 0.114 * blue);

/** Converts between grey and colour, and drops alpha or adds an opaque one. Asking for 0 channels changes nothing. */
export function withChannels(raster: Raster, channels: number, luma = standardLuma, opaque = 0xff): Raster {
  const { samples: source, channels: own } = raster;
  if (channels === 0 || channels === own) return raster;
  const pixels = source.length / own;
  const samples = new (source instanceof Uint16Array ? Uint16Array : Uint8Array)(pixels * channels);
  const [green, blue] = own < 3 ? [0, 0] : [1, 2];
  for (let from = 0, to = 0; from < source.length; from += own, to += channels) {
    if (channels >= 3) {
      samples[to] = source[from];
      samples[to + 1] = source[from + green];
      samples[to + 2] = source[from + blue];
    } else samples[to] = own < 3 ? source[from] : luma(source[from], source[from + 1], source[from + 2]);
    if (channels % 2 === 0) samples[to + channels - 1] = own % 2 === 0 ? source[from + own - 1] : opaque;
  }
  return { ...raster, channels, samples };
}

export type Window = Readonly<Record<"top" | "left" | "height" | "width", number>>;

/** A window of an 8-bit image. */
export function crop(raster: Raster, { top, left, height, width }: Window): Raster {
  if (top < 0 || left < 0 || height <= 0 || width <= 0 || top + height > raster.height || left + width > raster.width) {
    throw invalidArgument(
      `a window of ${height} x ${width} at (${top}, ${left}) is not within the ${raster.height} x ${raster.width} image.`,
    );
  }
  const { channels } = raster;
  const samples = new Uint8Array(height * width * channels);
  for (let y = 0; y < height; y++) {
    const start = ((top + y) * raster.width + left) * channels;
    samples.set(raster.samples.subarray(start, start + width * channels), y * width * channels);
  }
  return { height, width, channels, samples };
}
