// Replaces the SavedModel in a folder, and leaves the folder's other files alone.

import { prefixOf } from "../../formats/bundle/names.ts";
import { copyFile, isFile, moveFile, readFile, removeFile, removeFolder, stat } from "../../io/files.ts";
import { joinPath } from "../../io/paths.ts";
import { filesBelow } from "../../io/tree.ts";
import { Turns } from "../../io/turns.ts";
import { ASSETS_FOLDER, BINARY_FILE, MAIN_FILES, previousModelIn, VARIABLES } from "../saved-model/folder.ts";

/** Whether the folder's main file has exactly these bytes. */
export async function holdsGraph(folder: string, bytes: Uint8Array): Promise<boolean> {
  const path = joinPath(folder, BINARY_FILE);
  if ((await stat(path))?.size !== bytes.length) return false;
  return (await readFile(path)).every((byte, i) => byte === bytes[i]);
}

/** The files of a model in a folder, as paths below it. The main file is last. */
async function filesOf(folder: string): Promise<string[]> {
  const bundle = (await filesBelow(joinPath(folder, VARIABLES))).filter((name) => prefixOf(name) === VARIABLES);
  const names = [
    ...(await filesBelow(joinPath(folder, ASSETS_FOLDER))).map((name) => `${ASSETS_FOLDER}/${name}`),
    ...bundle.map((name) => `${VARIABLES}/${name}`),
  ];
  for (const name of ["fingerprint.pb", ...MAIN_FILES]) if (await isFile(joinPath(folder, name))) names.push(name);
  return names;
}

const isWhole = (names: readonly string[]): boolean => names.some((name) => MAIN_FILES.includes(name));

async function copyModel(names: readonly string[], source: string, folder: string): Promise<void> {
  for (const name of names) await copyFile(joinPath(source, name), joinPath(folder, name));
}

/** The main file leaves first, so that no reader finds one model's graph beside another's weights. */
async function clearModel(folder: string): Promise<void> {
  for (const name of (await filesOf(folder)).reverse()) {
    if (!name.startsWith(`${ASSETS_FOLDER}/`)) await removeFile(joinPath(folder, name));
  }
}

/** Puts back the model that an unfinished save set aside, and then drops the copy. */
async function recover(folder: string): Promise<void> {
  const previous = previousModelIn(folder);
  if (!(await stat(previous))) return;
  const kept = await filesOf(previous);
  if (isWhole(kept) && !isWhole(await filesOf(folder))) {
    await clearModel(folder);
    await copyModel(kept, previous, folder);
  }
  await removeFolder(previous);
}

async function replaceModel(folder: string, write: (draft: string) => Promise<void>): Promise<void> {
  const [draft, previous] = [joinPath(folder, `.saving-${crypto.randomUUID()}`), previousModelIn(folder)];
  try {
    await write(draft);
    await recover(folder);
    const leaving = await filesOf(folder);
    if (isWhole(leaving)) await copyModel(leaving, folder, previous);
    await clearModel(folder);
    for (const name of await filesOf(draft)) await moveFile(joinPath(draft, name), joinPath(folder, name));
  } catch (error) {
    // The first failure says more than one in cleaning up after it.
    await Promise.allSettled([recover(folder), removeFolder(draft)]);
    throw error;
  }
  await Promise.all([removeFolder(previous), removeFolder(draft)]);
}

const saves = new Turns();

/**
 * The format spreads a model over files with fixed names, which no filesystem replaces in one step. So `write` fills a
 * hidden folder, and the old model is copied to another, where readers find it until the new main file arrives.
 */
export const publishModel = (folder: string, write: (draft: string) => Promise<void>): Promise<void> =>
  saves.take(folder, () => replaceModel(folder, write));
