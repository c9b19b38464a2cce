// Decodes JPEG files with TensorFlow's settings, and accepts the same malformed files.

import { invalidArgument, unimplemented } from "../../core/errors.ts";
import type { Suspendable } from "../../core/suspension.ts";
import type { Offload } from "../../core/task.ts";
import { viewOf } from "../data-view.ts";
import { type JpegQuality, jpegDecompressor, jpegJob } from "./jpeg-turbo.ts";
import { checkImageSize, decoding, decodingSteps, isLargeImage, type Raster } from "./raster.ts";

const MARKER = 0xff;
const START_OF_IMAGE = 0xd8;
const END_OF_IMAGE = 0xd9;
const FIRST_ARITHMETIC_FRAME = 0xc9;
const ADOBE_SEGMENT = 0xee;

/** The markers from 0xc0 to 0xcf start a frame, except three that hold tables or are reserved. */
const startsFrame = (marker: number): boolean => marker >> 4 === 0xc && ![0xc4, 0xc8, 0xcc].includes(marker);

/** Yields each segment, and then the end of the image. It skips coded data, restart markers and stray bytes. */
function* segmentsOf(bytes: Uint8Array): Generator<{ marker: number; start: number }> {
  for (let start = bytes.indexOf(MARKER, 2); start >= 0; start = bytes.indexOf(MARKER, start + 1)) {
    const marker = bytes[start + 1];
    if (!(marker >= 0xc0) || marker === MARKER || (marker >= 0xd0 && marker <= START_OF_IMAGE)) continue;
    yield { marker, start };
    if (marker === END_OF_IMAGE) return;
    start += 1 + (bytes[start + 2] << 8) + (bytes[start + 3] ?? 0);
  }
}

/** The height, width and channels that the header gives. */
export function jpegShape(bytes: Uint8Array): [number, number, number] {
  if (bytes[0] !== MARKER || bytes[1] !== START_OF_IMAGE) throw invalidArgument("the data is not a JPEG image.");
  return decoding("JPEG", () => {
    const view = viewOf(bytes);
    for (const { marker, start } of segmentsOf(bytes)) {
      if (startsFrame(marker)) return [view.getUint16(start + 5), view.getUint16(start + 7), view.getUint8(start + 9)];
    }
    throw invalidArgument("the JPEG data has no frame header.");
  });
}

/** Converts CMYK to RGB. Adobe's programs store the values inverted. */
function inksToRgb(inks: Uint8Array, isAdobes: boolean): Uint8Array {
  const rgb = new Uint8Array((inks.length / 4) * 3);
  const flip = isAdobes ? 0 : 0xff;
  for (let from = 0, to = 0; from < inks.length; from += 4)
    for (let i = 0; i < 3; i++) rgb[to++] = ((inks[from + i] ^ flip) * (inks[from + 3] ^ flip)) / 0xff;
  return rgb;
}

export interface JpegDecoding extends JpegQuality {
  /** 1 or 3, or 0 for what the file has. */
  readonly channels: number;
  /** Shrinks the image by 1, 2, 4 or 8. */
  readonly ratio: number;
  /** Whether a truncated file is decoded as far as it goes, with grey for the rest. */
  readonly recovers: boolean;
  /** Without `recovers`, the fraction of its rows that a truncated file must have. */
  readonly acceptableFraction: number;
}

export function* decodeJpeg(bytes: Uint8Array, settings: JpegDecoding, offload: Offload): Suspendable<Raster> {
  const shape = jpegShape(bytes);
  checkImageSize("JPEG", shape);
  const [height, width] = shape.map((size) => Math.ceil(size / settings.ratio));
  const [channels, hasInks] = [settings.channels || Math.min(shape[2], 3), shape[2] === 4];
  if (hasInks && channels === 1) throw invalidArgument("a CMYK JPEG image cannot be decoded to one channel.");

  let [isAdobes, isWhole] = [false, false];
  for (const { marker, start } of segmentsOf(bytes)) {
    isAdobes ||= marker === ADOBE_SEGMENT && String.fromCharCode(...bytes.subarray(start + 4, start + 9)) === "Adobe";
    if (startsFrame(marker) && marker >= FIRST_ARITHMETIC_FRAME)
      throw unimplemented("JPEG images with arithmetic coding are not supported.");
    isWhole = marker === END_OF_IMAGE;
  }
  if (!isWhole && !settings.recovers) {
    if (settings.acceptableFraction >= 1) throw invalidArgument("the JPEG data is cut short.");
    throw unimplemented(
      "the JPEG data is cut short, and acceptable_fraction is not supported. Use try_recover_truncated.",
    );
  }
  const job = jpegJob(bytes, [height, width, hasInks ? 4 : channels], settings);
  const samples = yield* decodingSteps("JPEG", offload(jpegDecompressor, job, isLargeImage(shape[0], shape[1])));
  return { height, width, channels, samples: hasInks ? inksToRgb(samples, isAdobes) : samples };
}
