// TFRecord framing: a record is its length in 8 bytes, the length's checksum, its bytes, and their checksum.

import { dataLoss, invalidArgument } from "../core/errors.ts";
import { allocateBytes, concatBytes } from "../io/bytes.ts";
import type { Compression } from "../io/compression.ts";
import { maskedCrc32c } from "./checksum.ts";
import { viewOf } from "./data-view.ts";
import { EXPECTED, refuseOtherKind } from "./wrong-file.ts";

const LENGTH_BYTES = 8;
const CHECKSUM_BYTES = 4;
const HEADER_BYTES = LENGTH_BYTES + CHECKSUM_BYTES;
/** The limit of a protocol buffer, which is what records hold. */
const MAX_RECORD_BYTES = 2 ** 31 - 1;

export function frameRecord(record: Uint8Array): Uint8Array {
  if (record.length > MAX_RECORD_BYTES) {
    throw invalidArgument(`A record of ${record.length} bytes is beyond the limit of ${MAX_RECORD_BYTES}.`);
  }
  const frame = allocateBytes(HEADER_BYTES + record.length + CHECKSUM_BYTES);
  const view = viewOf(frame);
  view.setBigUint64(0, BigInt(record.length), true);
  view.setUint32(LENGTH_BYTES, maskedCrc32c(frame.subarray(0, LENGTH_BYTES)), true);
  frame.set(record, HEADER_BYTES);
  view.setUint32(HEADER_BYTES + record.length, maskedCrc32c(record), true);
  return frame;
}

/** Whether the bytes in `[start, end)` match the checksum that follows them. */
const isSound = (bytes: Uint8Array, start: number, end: number): boolean =>
  maskedCrc32c(bytes.subarray(start, end)) === viewOf(bytes).getUint32(end, true);

/** How a file of records that starts with these bytes is compressed; `undefined` if it is no such file. */
export function compressionOfRecords(head: Uint8Array): Compression | undefined {
  if (head.length >= HEADER_BYTES && isSound(head, 0, LENGTH_BYTES)) return "";
  const [first, second] = head;
  if (first === 0x1f && second === 0x8b) return "GZIP";
  return first === 0x78 && (256 * first + second) % 31 === 0 ? "ZLIB" : undefined;
}

/** Advice for a file whose first bytes are a compressor's header, and not a record's. */
function compressionHint(head: Uint8Array): string {
  const name = compressionOfRecords(head);
  return name ? ` The file looks compressed; read it with the compression "${name}".` : "";
}

/** The records in the chunks of the file `path`. Nothing is allocated for a record until all of it has arrived. */
export async function* parseRecords(chunks: AsyncIterable<Uint8Array>, path: string): AsyncGenerator<Uint8Array> {
  let waiting: Uint8Array[] = [];
  let [offset, available, needed] = [0, 0, HEADER_BYTES];
  const damaged = (fault: string, bytes: Uint8Array): Error => {
    const hint = offset === 0 ? compressionHint(bytes) : "";
    if (offset === 0 && !hint) refuseOtherKind(path, bytes, EXPECTED.records);
    return dataLoss(`${path}: the record at offset ${offset} ${fault}.${hint}`);
  };

  for await (const chunk of chunks) {
    waiting.push(chunk);
    available += chunk.length;
    if (available < needed) continue;
    let bytes = concatBytes(waiting);
    for (needed = HEADER_BYTES; bytes.length >= needed; needed = HEADER_BYTES) {
      if (!isSound(bytes, 0, LENGTH_BYTES)) throw damaged("has a length that fails its checksum", bytes);
      const length = viewOf(bytes).getBigUint64(0, true);
      if (length > MAX_RECORD_BYTES) throw damaged(`claims ${length} bytes, of at most ${MAX_RECORD_BYTES}`, bytes);
      const end = HEADER_BYTES + Number(length);
      needed = end + CHECKSUM_BYTES;
      if (bytes.length < needed) break;
      if (!isSound(bytes, HEADER_BYTES, end)) throw damaged("fails its checksum", bytes);
      yield bytes.slice(HEADER_BYTES, end);
      bytes = bytes.subarray(needed);
      offset += needed;
    }
    [waiting, available] = [[bytes], bytes.length];
  }
  if (available > 0) throw damaged(`is truncated after ${available} of its ${needed} bytes`, waiting[0]);
}
