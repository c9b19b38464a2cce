// Uses pako, because ops are synchronous and the browser's own decompressor is not.

import { constants, Inflate } from "pako";
import { concatBytes } from "../io/bytes.ts";
import type * as node from "./decompress.node.ts";
import { inflationError, MAX_OUTPUT_BYTES } from "./inflation.ts";

/** zlib reads the kind of header to expect from this option. */
const WINDOW_BITS = { ZLIB: 15, GZIP: 31 };

export const decompress: typeof node.decompress = (bytes, format) => {
  const inflater = new Inflate({ windowBits: WINDOW_BITS[format] });
  const chunks: Uint8Array[] = [];
  let size = 0;
  inflater.onData = (chunk) => {
    size += chunk.byteLength;
    if (size > MAX_OUTPUT_BYTES) throw new RangeError();
    chunks.push(new Uint8Array(chunk));
  };
  try {
    inflater.push(bytes, constants.Z_SYNC_FLUSH);
    if (inflater.err) throw new Error(inflater.msg);
    return concatBytes(chunks);
  } catch (cause) {
    throw inflationError(bytes, format, cause);
  }
};

export const decompressLater: typeof node.decompressLater = async (bytes, format) => decompress(bytes, format);
