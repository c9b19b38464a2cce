// Atomically replaces several files in a local folder, and leaves the folder's other files alone.
//
// A hidden scratch folder holds the `old` and the `new` files, and a symbolic link, the pointer, leads to `old`. Each
// file is first replaced by a link through the pointer, which readers cannot notice. One rename then switches the
// pointer to `new`, and the new files replace the links. The pointer is also the lock, since only one process can
// create it.

import { copyFile, link, lstat, mkdir, readlink, realpath, rename, rm, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { DRAFT_ID, isOwnerRunning } from "./draft-names.ts";
import { attempt, errnoOf } from "./local.node.ts";
import { filesBelow } from "./tree.ts";

const POINTER = ".saving";
/** The folder is untrusted, so a pointer is followed only if it leads to a scratch folder. */
const POINTER_TARGET = new RegExp(String.raw`^(\.saving-${DRAFT_ID})/(?:old|new)$`);
/** A switch takes milliseconds. After this long, a lock is broken even if its owner may still be running. */
const MAX_LOCK_MS = 60_000;
const POLL_MS = 20;

const targetOf = (path: string): Promise<string | undefined> => readlink(path).catch(() => undefined);
const linkText = (name: string): string => `${"../".repeat(name.split("/").length - 1)}${POINTER}/${name}`;
const removeTree = (path: string): Promise<void> => rm(path, { force: true, recursive: true });

/** Creates the link `path`, waiting while another process holds it. `breakLock` must remove an abandoned one. */
async function lock(path: string, target: string, breakLock: (target: string) => Promise<void>): Promise<void> {
  for (;;) {
    try {
      return await symlink(target, path);
    } catch (error) {
      if (errnoOf(error) !== "EEXIST") throw error;
    }
    const info = await lstat(path).catch(() => undefined);
    const holder = (await targetOf(path)) ?? "";
    const isLeft = info && (isOwnerRunning(holder) === false || Date.now() - info.mtimeMs > MAX_LOCK_MS);
    await (isLeft ? breakLock(holder) : setTimeout(POLL_MS));
  }
}

/** If the pointer leads into `scratch`, replaces each link with its target, and removes the pointer. */
async function settle(folder: string, scratch: string): Promise<void> {
  const side = await targetOf(join(folder, POINTER));
  if (side === undefined || dirname(side) !== scratch) return;
  const kept = new Set(await filesBelow(join(folder, side)));
  const others = await filesBelow(join(folder, scratch, side.endsWith("/old") ? "new" : "old"));
  for (const name of new Set([...kept, ...others])) {
    const path = join(folder, name);
    if ((await targetOf(path)) !== linkText(name)) continue;
    await (kept.has(name) ? rename(join(folder, side, name), path) : rm(path));
  }
  await rm(join(folder, POINTER));
}

/** Finishes the switch of a killed process. A second lock ensures that only one process does so. */
async function settleAbandoned(folder: string, pointerTarget: string, scratch: string): Promise<void> {
  const abandoned = POINTER_TARGET.exec(pointerTarget)?.[1];
  if (!abandoned) return rm(join(folder, POINTER), { force: true });
  const heir = join(folder, `${POINTER}-heir`);
  await lock(heir, scratch, () => rm(heir, { force: true }));
  try {
    await settle(folder, abandoned);
    await removeTree(join(folder, abandoned));
  } finally {
    await rm(heir, { force: true });
  }
}

async function replaceByLink(path: string, text: string, scratch: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await symlink(text, join(scratch, "link"));
  await rename(join(scratch, "link"), path);
}

async function setAside(path: string, copy: string): Promise<void> {
  await mkdir(dirname(copy), { recursive: true });
  // Not every filesystem has hard links.
  await link(await realpath(path), copy).catch(() => copyFile(path, copy));
}

/** The scratch folder that an unfinished switch depends on, and that only `switchFiles` may remove. */
export const scratchInUse = (folder: string): Promise<string | undefined> =>
  attempt("read", folder, async (native) => POINTER_TARGET.exec((await targetOf(join(native, POINTER))) ?? "")?.[1]);

/** Whether `switchFiles` works in this folder. It creates the scratch folder. `subfolders` hold the files to switch. */
export const canSwitchFiles = (folder: string, scratch: string, subfolders: readonly string[]): Promise<boolean> =>
  attempt("write", folder, async (native) => {
    // Windows cannot rename one link to a folder over another.
    if (process.platform === "win32") return false;
    // A relative link in a linked folder would lead elsewhere.
    for (const name of subfolders) if (await targetOf(join(native, name))) return false;
    try {
      await mkdir(join(native, scratch), { recursive: true });
      await symlink("new", join(native, scratch, "probe"));
      return true;
    } catch {
      return false;
    }
  });

/**
 * Moves the files in `scratch/new` into the folder, and removes those that `leaving` returns. `leaving` receives the
 * names of the new files, and must include any old files that they replace.
 */
export const switchFiles = (
  folder: string,
  scratch: string,
  leaving: (arriving: readonly string[]) => Promise<string[]>,
): Promise<void> =>
  attempt("write", folder, async (native) => {
    const [pointer, own] = [join(native, POINTER), join(native, scratch)];
    await lock(pointer, `${scratch}/old`, (target) => settleAbandoned(native, target, scratch));
    try {
      const arriving = await filesBelow(join(own, "new"));
      const old = await leaving(arriving);
      for (const name of old) await setAside(join(native, name), join(own, "old", name));
      for (const name of new Set([...old, ...arriving])) await replaceByLink(join(native, name), linkText(name), own);
      await replaceByLink(pointer, `${scratch}/new`, own);
    } finally {
      await settle(native, scratch);
    }
  });
