// Zip archives in memory. The library is large, so it is loaded on first use.

import { dataLoss } from "../core/errors.ts";
import { damageAt } from "./damage.ts";

const library = () => import("@zip.js/zip.js/lib/zip-core-native.js");

/** Deflate cannot do better than this. */
const MAX_EXPANSION = 1032;

/** Every file of an archive, by name, with its checksum verified. `place` names the archive in errors. */
export async function unzip(archive: Uint8Array, place: string): Promise<Map<string, Uint8Array>> {
  const { Uint8ArrayReader, Uint8ArrayWriter, ZipReader } = await library();
  const options = { useWebWorkers: false, checkCrc32: true, checkOverlappingEntry: true };
  const files = new Map<string, Uint8Array>();
  let current = place;
  try {
    for (const entry of await new ZipReader(new Uint8ArrayReader(archive), options).getEntries()) {
      if (entry.directory) continue;
      const { filename, compressedSize, uncompressedSize } = entry;
      current = `${place}, entry ${JSON.stringify(filename)}`;
      if (compressedSize > archive.length || uncompressedSize > compressedSize * MAX_EXPANSION) {
        throw dataLoss(`it claims ${uncompressedSize} bytes, which the archive cannot hold.`);
      }
      files.set(filename, await entry.getData(new Uint8ArrayWriter()));
    }
  } catch (cause) {
    throw damageAt(current, cause);
  }
  return files;
}

export async function zip(files: ReadonlyMap<string, Uint8Array>, compress: boolean): Promise<Uint8Array> {
  const { Uint8ArrayReader, Uint8ArrayWriter, ZipWriter } = await library();
  const writer = new ZipWriter(new Uint8ArrayWriter(), { useWebWorkers: false, level: compress ? undefined : 0 });
  for (const [name, bytes] of files) await writer.add(name, new Uint8ArrayReader(bytes));
  return writer.close();
}
