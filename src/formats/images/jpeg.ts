import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { viewOf } from "../data-view.ts";
import { decompressJpeg } from "./jpeg-turbo.ts";
import { jpegEncoder } from "./libraries.node.ts";
import { checkImageSize, decoding, type Raster, withChannels } from "./raster.ts";

const MARKER = 0xff;
const START_OF_IMAGE = 0xd8;
const START_OF_SCAN = 0xda;
const MAX_SIDE = 65500;

/** The markers from 0xc0 to 0xcf start a frame, but for three that hold tables or are reserved. */
const startsFrame = (marker: number): boolean => marker >> 4 === 0xc && ![0xc4, 0xc8, 0xcc].includes(marker);

/** The marker and the extent of each segment, up to the first scan. Stray bytes between them are passed over. */
function* headerSegments(bytes: Uint8Array): Generator<{ marker: number; start: number; end: number }> {
  const view = viewOf(bytes);
  for (let start = 2, marker = 0; marker !== START_OF_SCAN; ) {
    const next = view.getUint8(start + 1);
    if (bytes[start] !== MARKER || next === MARKER || next === 0) {
      start++;
      continue;
    }
    marker = next;
    const end = start + 2 + view.getUint16(start + 2);
    yield { marker, start, end };
    start = end;
  }
}

/** The height, width and channels that the header gives. */
export function jpegShape(bytes: Uint8Array): [number, number, number] {
  if (bytes[0] !== MARKER || bytes[1] !== START_OF_IMAGE) throw invalidArgument("the data is not a JPEG image.");
  return decoding("JPEG", () => {
    const view = viewOf(bytes);
    for (const { marker, start } of headerSegments(bytes)) {
      if (startsFrame(marker)) return [view.getUint16(start + 5), view.getUint16(start + 7), view.getUint8(start + 9)];
    }
    throw invalidArgument("the JPEG data has no frame header.");
  });
}

/** TensorFlow only warns of stray bytes in the header, but the decoder takes every warning for an error. */
function withoutStrayBytes(bytes: Uint8Array): Uint8Array {
  const cleaned = new Uint8Array(bytes);
  let length = 2;
  for (const { marker, start, end } of headerSegments(bytes)) {
    const kept = bytes.subarray(start, marker === START_OF_SCAN ? bytes.length : end);
    cleaned.set(kept, length);
    length += kept.length;
  }
  return cleaned.subarray(0, length);
}

function decodeToRgba(bytes: Uint8Array, height: number, width: number, recovers: boolean): Uint8Array {
  try {
    return decompressJpeg(withoutStrayBytes(bytes), height, width);
  } catch (cause) {
    const message = "the JPEG data is damaged or cut short";
    if (recovers) throw unimplemented(`${message}, and try_recover_truncated is not supported.`, { cause });
    throw invalidArgument(`${message}.`, { cause });
  }
}

/** `recovers` asks for what there is of a file that is cut short, which the decoder cannot give. */
export function decodeJpeg(bytes: Uint8Array, channels: number, recovers = false): Raster {
  const [height, width, own] = jpegShape(bytes);
  checkImageSize("JPEG", [height, width, own]);
  if (own === 4) throw unimplemented("a JPEG image must be grey or RGB, but this one is CMYK.");
  const samples = decodeToRgba(bytes, height, width, recovers);
  return withChannels({ height, width, channels: 4, samples }, channels || own);
}

/** Pixels to the inch or centimetre. */
export interface Density {
  readonly unit: "in" | "cm";
  readonly x: number;
  readonly y: number;
}

/** Where the JFIF header, which starts the file, has its unit and then its two densities. */
const DENSITY_OFFSET = 13;

/** Baseline, with three components at full resolution. `quality` is from 0 to 100. */
export function encodeJpeg(raster: Raster, quality: number, density: Density): Uint8Array {
  const { height, width, channels } = raster;
  checkImageSize("JPEG", [height, width, channels]);
  if (Math.max(height, width) > MAX_SIDE) {
    throw invalidArgument(`a JPEG image has at most ${MAX_SIDE} pixels a side, but this one is ${height} x ${width}.`);
  }
  const data = withChannels(raster, 4).samples;
  // The encoder takes a quality of 0 to mean its default.
  const bytes = new Uint8Array(jpegEncoder()({ height, width, data }, Math.max(quality, 1)).data);
  bytes[DENSITY_OFFSET] = density.unit === "in" ? 1 : 2;
  viewOf(bytes).setUint16(DENSITY_OFFSET + 1, density.x);
  viewOf(bytes).setUint16(DENSITY_OFFSET + 3, density.y);
  return bytes;
}
