import { constants, gunzipSync, inflateSync } from "node:zlib";
import { dataLoss, messageOf, resourceExhausted } from "../core/errors.ts";

/** A few bytes can stand for very many, so the output is limited to the most that a protocol buffer can hold. */
const MAX_OUTPUT_BYTES = 2 ** 31 - 1;

/** As in TensorFlow, input that stops early gives the output so far. */
export function decompress(bytes: Uint8Array, format: "ZLIB" | "GZIP"): Uint8Array {
  const inflate = format === "GZIP" ? gunzipSync : inflateSync;
  try {
    return new Uint8Array(inflate(bytes, { finishFlush: constants.Z_SYNC_FLUSH, maxOutputLength: MAX_OUTPUT_BYTES }));
  } catch (cause) {
    if (cause instanceof RangeError)
      throw resourceExhausted(`${format} data expands beyond the limit of ${MAX_OUTPUT_BYTES} bytes.`, { cause });
    throw dataLoss(`these ${bytes.length} bytes are not ${format} data: ${messageOf(cause)}.`, { cause });
  }
}
