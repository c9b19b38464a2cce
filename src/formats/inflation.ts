// The limit and the errors of `decompress`, which are the same in Node and in a page.

import { dataLoss, messageOf, resourceExhausted, type StatusError } from "../core/errors.ts";

export type DeflateFormat = "ZLIB" | "GZIP";

/** A few bytes can expand enormously, so the output is limited to the largest size of a protocol buffer. */
export const MAX_OUTPUT_BYTES = 2 ** 31 - 1;

/** Converts a decompressor's error to a `StatusError`. A `RangeError` means that the output exceeded the limit. */
export function inflationError(bytes: Uint8Array, format: DeflateFormat, cause: unknown): StatusError {
  return cause instanceof RangeError
    ? resourceExhausted(`${format} data expands beyond the limit of ${MAX_OUTPUT_BYTES} bytes.`, { cause })
    : dataLoss(`these ${bytes.length} bytes are not ${format} data: ${messageOf(cause)}.`, { cause });
}
