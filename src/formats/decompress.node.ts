import { promisify } from "node:util";
import { constants, gunzip, gunzipSync, inflate, inflateSync } from "node:zlib";
import { type DeflateFormat, inflationError, MAX_OUTPUT_BYTES } from "./inflation.ts";

const OPTIONS = { finishFlush: constants.Z_SYNC_FLUSH, maxOutputLength: MAX_OUTPUT_BYTES };

/** As in TensorFlow, input that stops early gives the output so far. */
export function decompress(bytes: Uint8Array, format: DeflateFormat): Uint8Array {
  try {
    return new Uint8Array((format === "GZIP" ? gunzipSync : inflateSync)(bytes, OPTIONS));
  } catch (cause) {
    throw inflationError(bytes, format, cause);
  }
}

/** As `decompress`, on Node's own threads. Each chunk of output costs a turn of the event loop, so they are large. */
export async function decompressLater(bytes: Uint8Array, format: DeflateFormat): Promise<Uint8Array> {
  try {
    const output = await promisify(format === "GZIP" ? gunzip : inflate)(bytes, { ...OPTIONS, chunkSize: 2 ** 20 });
    return new Uint8Array(output.buffer, output.byteOffset, output.length);
  } catch (cause) {
    throw inflationError(bytes, format, cause);
  }
}
