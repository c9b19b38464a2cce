// The hidden files in which local files are written, before they are renamed into place.

import { lstat, readdir, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { DRAFT_ID, draftId, isAbandoned } from "./draft-names.ts";

const DRAFT_NAME = new RegExp(String.raw`^\.${DRAFT_ID}\.tmp$`);

/** A folder with more entries than this is not scanned on every write, or filling it would take quadratic time. */
const ENTRIES_PER_WRITE = 256;
/** For each large folder, the number of writes until its next scan. */
const writesToSkip = new Map<string, number>();

/** The draft lies beside its target, because a rename is atomic only within one device. */
export const draftBeside = (native: string): string => join(dirname(native), `.${draftId()}.tmp`);

/** Removes the drafts that killed processes left in a folder. A failure to remove one does not fail the write. */
export async function removeAbandonedDrafts(folder: string): Promise<void> {
  const skips = writesToSkip.get(folder) ?? 0;
  if (skips > 0) return void writesToSkip.set(folder, skips - 1);
  const names = await readdir(folder).catch(() => []);
  if (names.length < ENTRIES_PER_WRITE) writesToSkip.delete(folder);
  else writesToSkip.set(folder, Math.floor(names.length / ENTRIES_PER_WRITE));
  const remove = async (name: string): Promise<void> => {
    const path = join(folder, name);
    if (await isAbandoned(name, async () => (await lstat(path)).mtimeMs)) await rm(path);
  };
  await Promise.allSettled(names.filter((name) => DRAFT_NAME.test(name)).map(remove));
}
