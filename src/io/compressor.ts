// Compresses a whole file as one stream, a piece at a time.

import { concatBytes } from "./bytes.ts";
import type { Compression } from "./compression.ts";
import { loadDeflate } from "./deflate.node.ts";

/**
 * Compresses the next bytes, and returns the output that is ready. After `flush` or `end`, all input has been output.
 */
export type Compressor = (bytes: Uint8Array, then: "more" | "flush" | "end") => Uint8Array;

export function compressor(compression: Compression): Compressor {
  if (!compression) return (bytes) => bytes;
  const { Deflate, constants } = loadDeflate();
  const modes = { more: constants.Z_NO_FLUSH, flush: constants.Z_SYNC_FLUSH, end: constants.Z_FINISH };
  const [deflate, output] = [new Deflate({ gzip: compression === "GZIP" }), [] as Uint8Array[]];
  deflate.onData = (chunk) => output.push(chunk as Uint8Array);
  return (bytes, then) => {
    deflate.push(bytes, modes[then] as number);
    return concatBytes(output.splice(0));
  };
}
