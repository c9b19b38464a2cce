// A browser's files as the objects of a store.

import type { ObjectInfo, ObjectRange } from "./store.ts";

export const describeBlob = ({ size, lastModified }: File): ObjectInfo => ({
  size,
  version: `${lastModified} ${size}`,
  modified: lastModified,
});

/** Gives `undefined` if that version of the file is gone. */
export async function readBlob(file: File | undefined, range: ObjectRange): Promise<Uint8Array | undefined> {
  if (!file || describeBlob(file).version !== range.version) return undefined;
  return new Uint8Array(await file.slice(range.offset, range.offset + range.length).arrayBuffer());
}
