import { constants, gunzipSync, inflateSync } from "node:zlib";
import { type DeflateFormat, inflationError, MAX_OUTPUT_BYTES } from "./inflation.ts";

/** As in TensorFlow, input that stops early gives the output so far. */
export function decompress(bytes: Uint8Array, format: DeflateFormat): Uint8Array {
  const inflate = format === "GZIP" ? gunzipSync : inflateSync;
  try {
    return new Uint8Array(inflate(bytes, { finishFlush: constants.Z_SYNC_FLUSH, maxOutputLength: MAX_OUTPUT_BYTES }));
  } catch (cause) {
    throw inflationError(bytes, format, cause);
  }
}
