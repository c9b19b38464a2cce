// Zip archives in memory. The library is large, so it is loaded on first use.

import { dataLoss } from "../core/errors.ts";
import { EXPECTED, type Expected, wrongFile } from "./wrong-file.ts";

const library = () => import("@zip.js/zip.js/lib/zip-core-native.js");

/** The highest compression ratio that deflate can reach. */
const MAX_EXPANSION = 1032;

const STORED = 0;
/** A stored entry of this size is a view of the archive. A smaller one is copied, so that it keeps no archive alive. */
const MIN_SHARED_BYTES = 2 ** 20;

/** An entry's bytes follow its local header, which ends in the lengths of the name and of the extra field. */
function dataOffsetOf(archive: Uint8Array, header: number): number {
  const HEADER_BYTES = 30;
  const lengths = new DataView(archive.buffer, archive.byteOffset + header + HEADER_BYTES - 4, 4);
  return header + HEADER_BYTES + lengths.getUint16(0, true) + lengths.getUint16(2, true);
}

/** Every file of an archive, by name, with its checksum verified. `place` names the archive in errors. */
export async function unzip(
  archive: Uint8Array,
  place: string,
  expected: Expected = EXPECTED.zip,
): Promise<Map<string, Uint8Array>> {
  const { Uint8ArrayReader, Uint8ArrayWriter, ZipReader } = await library();
  const options = { useWebWorkers: false, checkCrc32: true, checkOverlappingEntry: true };
  const files = new Map<string, Uint8Array>();
  let detail = "its list of entries cannot be read";
  try {
    for (const entry of await new ZipReader(new Uint8ArrayReader(archive), options).getEntries()) {
      if (entry.directory) continue;
      const { filename, compressedSize, uncompressedSize } = entry;
      const isTooLarge = compressedSize > archive.length || uncompressedSize > compressedSize * MAX_EXPANSION;
      const fault = isTooLarge
        ? `claims ${uncompressedSize} bytes, which the archive cannot hold`
        : entry.encrypted
          ? "needs a password"
          : "cannot be unpacked, or fails its checksum";
      detail = `its entry ${JSON.stringify(filename)} ${fault}`;
      if (isTooLarge) throw dataLoss(detail);
      if (entry.compressionMethod !== STORED || uncompressedSize < MIN_SHARED_BYTES) {
        files.set(filename, await entry.getData(new Uint8ArrayWriter()));
        continue;
      }
      // This only verifies it.
      await entry.getData(new WritableStream());
      const start = dataOffsetOf(archive, entry.offset);
      files.set(filename, archive.subarray(start, start + compressedSize));
    }
  } catch (cause) {
    throw wrongFile(place, archive, expected, { cause, detail });
  }
  return files;
}

export async function zip(files: ReadonlyMap<string, Uint8Array>, compress: boolean): Promise<Uint8Array> {
  const { Uint8ArrayReader, Uint8ArrayWriter, ZipWriter } = await library();
  const writer = new ZipWriter(new Uint8ArrayWriter(), { useWebWorkers: false, level: compress ? undefined : 0 });
  for (const [name, bytes] of files) await writer.add(name, new Uint8ArrayReader(bytes));
  return writer.close();
}
