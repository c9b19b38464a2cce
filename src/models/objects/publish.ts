// Replaces the SavedModel in a folder, and leaves the folder's other files alone.

import { prefixOf } from "../../formats/bundle/names.ts";
import { DRAFT_ID, draftId, isAbandoned } from "../../io/draft-names.ts";
import { copyFile, isFile, listFolder, moveFile, readFile, removeFile, removeFolder, stat } from "../../io/files.ts";
import { KeyedLock } from "../../io/keyed-lock.ts";
import { isOnDisk } from "../../io/local.node.ts";
import { joinPath } from "../../io/paths.ts";
import { fileSystemOf } from "../../io/schemes.ts";
import { canSwitchFiles, scratchInUse, switchFiles } from "../../io/switch-files.node.ts";
import { filesBelow } from "../../io/tree.ts";
import { ASSETS_FOLDER, BINARY_FILE, MAIN_FILES, previousModelIn, VARIABLES } from "../saved-model/folder.ts";

/** A model that is ready to be written. */
export interface ModelWriter {
  /** The bytes of the main file. */
  readonly graph: Uint8Array;
  readonly hasAssets: boolean;
  writeVariables(folder: string): Promise<void>;
  writeAll(folder: string): Promise<void>;
}

const SCRATCH_NAME = new RegExp(String.raw`^\.saving-${DRAFT_ID}$`);

const isAsset = (name: string): boolean => name.startsWith(`${ASSETS_FOLDER}/`);

/** Whether the folder's main file has exactly these bytes. */
async function holdsGraph(folder: string, bytes: Uint8Array): Promise<boolean> {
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

/** Removes the main file first, so that a reader never sees one model's graph with another's weights. */
async function clearModel(folder: string): Promise<void> {
  for (const name of (await filesOf(folder)).reverse()) {
    if (!isAsset(name)) await removeFile(joinPath(folder, name));
  }
}

/** Restores the model that an unfinished save set aside, and then removes the backup. */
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

/**
 * For a filesystem without symbolic links, which cannot replace several files in one step. The old model is copied to a
 * hidden folder, where Tensorloom's readers find it until the new main file arrives.
 */
async function moveIntoPlace(folder: string, draft: string): Promise<void> {
  const previous = previousModelIn(folder);
  try {
    const leaving = await filesOf(folder);
    if (isWhole(leaving)) await copyModel(leaving, folder, previous);
    await clearModel(folder);
    for (const name of await filesOf(draft)) await moveFile(joinPath(draft, name), joinPath(folder, name));
  } catch (error) {
    // Report the original error, not one from the cleanup.
    await recover(folder).catch(() => {});
    throw error;
  }
  await removeFolder(previous);
}

/** When a folder, or any file below it, last changed. */
async function lastChangeIn(folder: string): Promise<number | undefined> {
  const paths = [folder, ...(await filesBelow(folder)).map((name) => joinPath(folder, name))];
  const infos = await Promise.all(paths.map((path) => fileSystemOf(path).stat(path)));
  return Math.max(...infos.map((info) => info?.modified ?? 0), 0) || undefined;
}

/** Removes a scratch folder, unless the model's files are still links into it. */
async function removeScratch(folder: string, name: string): Promise<void> {
  if (!isOnDisk(folder) || (await scratchInUse(folder)) !== name) await removeFolder(joinPath(folder, name));
}

/** Removes the scratch folders of saves that were killed. A failure to remove one does not fail the save. */
async function removeLeftovers(folder: string): Promise<void> {
  const remove = async (name: string): Promise<void> => {
    if (await isAbandoned(name, () => lastChangeIn(joinPath(folder, name)))) await removeScratch(folder, name);
  };
  const names = await listFolder(folder).catch(() => []);
  await Promise.allSettled(names.filter((name) => SCRATCH_NAME.test(name)).map(remove));
}

async function replaceModel(folder: string, scratch: string, model: ModelWriter): Promise<void> {
  await removeLeftovers(folder);
  await recover(folder);
  const canSwitch = isOnDisk(folder) && (await canSwitchFiles(folder, scratch, [VARIABLES, ASSETS_FOLDER]));
  // If only the weights have changed, replace just the checkpoint, so that the folder always holds a valid model.
  if (!canSwitch && !model.hasAssets && (await holdsGraph(folder, model.graph))) return model.writeVariables(folder);
  const draft = joinPath(folder, scratch, "new");
  await model.writeAll(draft);
  if (!canSwitch) return moveIntoPlace(folder, draft);
  const leaving = async (arriving: readonly string[]): Promise<string[]> =>
    (await filesOf(folder)).filter((name) => !isAsset(name) || arriving.includes(name));
  await switchFiles(folder, scratch, leaving);
}

const saves = new KeyedLock();

/** Writes the whole model to a hidden scratch folder, and only then replaces the old model. */
export const publishModel = (folder: string, model: ModelWriter): Promise<void> =>
  saves.take(folder, async () => {
    const scratch = `.saving-${draftId()}`;
    // If the scratch folder cannot be removed now, a later save removes it.
    await replaceModel(folder, scratch, model).finally(() => removeScratch(folder, scratch).catch(() => {}));
  });
