// Extracts the chunks of a PNG file that affect its pixels. PNG libraries refuse files for faults that libpng, and so
// TensorFlow, only warns of: damaged text and colour profiles, or transparency that does not match the image.

import crc from "crc-32";
import { concatBytes } from "../../io/bytes.ts";
import { viewOf } from "../data-view.ts";

export interface PngChunks {
  readonly header: Uint8Array;
  readonly palette: Uint8Array | undefined;
  readonly transparency: Uint8Array | undefined;
  /** The image data, still compressed. */
  readonly data: Uint8Array;
}

const SIGNATURE_BYTES = 8;
const KNOWN = ["IHDR", "PLTE", "tRNS", "IDAT"];

/** A reader may skip a chunk only if its name starts in lower case. */
const isCritical = (name: string): boolean => name < "a";

export function readChunks(bytes: Uint8Array): PngChunks {
  const view = viewOf(bytes);
  const found = new Map<string, Uint8Array>();
  const data: Uint8Array[] = [];
  for (let start = SIGNATURE_BYTES; ; ) {
    const end = start + 8 + view.getUint32(start);
    const name = String.fromCharCode(...bytes.subarray(start + 4, start + 8));
    const [checked, checksum] = [bytes.subarray(start + 4, end), view.getInt32(end)];
    start = end + 4;
    if (name === "IEND") break;
    const isUsable = KNOWN.includes(name) && crc.buf(checked) === checksum;
    if (!isUsable && isCritical(name)) throw new Error(`its chunk ${JSON.stringify(name)} is unknown or damaged`);
    if (name === "IDAT") data.push(checked.subarray(4));
    else if (isUsable && data.length === 0 && !found.has(name)) found.set(name, checked.subarray(4));
  }
  const header = found.get("IHDR");
  if (!header) throw new Error("it has no header");
  return { header, palette: found.get("PLTE"), transparency: found.get("tRNS"), data: concatBytes(data) };
}
