// Reads files that are compressed as one stream.

import { dataLoss, invalidArgument, messageOf, StatusError } from "../core/errors.ts";
import { chunksOf } from "./bytes.ts";
import { streamFile } from "./files.ts";

/** How a whole file is compressed, by TensorFlow's names. "" means no compression. */
export type Compression = "" | "GZIP" | "ZLIB";

const FORMATS = { GZIP: "gzip", ZLIB: "deflate" } as const;

export function checkCompression(compression: unknown = ""): Compression {
  if (compression === "" || compression === "GZIP" || compression === "ZLIB") return compression;
  throw invalidArgument(`compression must be "", "GZIP" or "ZLIB", but is ${JSON.stringify(compression)}.`);
}

type ByteTransform = TransformStream<Uint8Array, Uint8Array>;

/** Writes one chunk at a time. Piping would buffer far too much, because Node sizes its queue in chunks, not bytes. */
async function feed(
  chunks: AsyncIterable<Uint8Array>,
  writable: WritableStream<Uint8Array>,
  fed: { bytes: number },
): Promise<void> {
  const writer = writable.getWriter();
  try {
    for await (const chunk of chunks) {
      fed.bytes += chunk.length;
      await writer.write(chunk);
    }
    await writer.close();
  } catch (error) {
    // The reading side reports the error, unless it has stopped.
    await writer.abort(error).catch(() => {});
  }
}

/** Streams a file's decompressed contents. */
export async function* streamDecompressed(
  path: string,
  compression: Compression,
  signal?: AbortSignal,
): AsyncGenerator<Uint8Array> {
  if (!compression) return yield* streamFile(path, signal);
  const { readable, writable } = new DecompressionStream(FORMATS[compression]) as ByteTransform;
  const [stop, fed] = [new AbortController(), { bytes: 0 }];
  const abort = (): void => stop.abort();
  signal?.addEventListener("abort", abort);
  void feed(streamFile(path, stop.signal), writable, fed);
  let offset = 0;
  try {
    for await (const chunk of chunksOf(readable)) {
      offset += chunk.length;
      yield chunk;
    }
  } catch (cause) {
    if (cause instanceof StatusError) throw cause;
    // TensorFlow treats a file of zero bytes as empty under any compression.
    if (fed.bytes === 0) return;
    const reason = messageOf((cause as Error).cause ?? cause);
    const message = `${path} is not sound ${compression} data at offset ${offset} of its contents: ${reason}.`;
    throw dataLoss(message, { cause });
  } finally {
    // Cancels the download that `feed` may still be waiting for.
    abort();
    signal?.removeEventListener("abort", abort);
  }
}
