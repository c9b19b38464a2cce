// The layout of a SavedModel's folder.

import { isFile } from "../../io/files.ts";
import { baseName, isWeb, joinPath } from "../../io/paths.ts";
import { firstFile } from "../../io/search.ts";

export const BINARY_FILE = "saved_model.pb";
export const TEXT_FILE = "saved_model.pbtxt";
export const MAIN_FILES: readonly string[] = [BINARY_FILE, TEXT_FILE];
export const ASSETS_FOLDER = "assets";
/** The name of the checkpoint's folder, and of its prefix within that. */
export const VARIABLES = "variables";
export const SERVING_TAG = "serve";

export const variablesPrefix = (folder: string): string => joinPath(folder, VARIABLES, VARIABLES);

/** Where a save keeps the model that it is replacing, while the folder has no main file. */
export const previousModelIn = (folder: string): string => joinPath(folder, ".previous-model");

/** Returns the main file of the SavedModel at a path, or `undefined` if there is none. */
export async function findSavedModel(path: string, signal?: AbortSignal): Promise<string | undefined> {
  if (MAIN_FILES.includes(baseName(path))) return path;
  // A server may refuse to describe a folder, and still serve the files within.
  const isPlainFile = /\.\w+$/.test(baseName(path)) && (await isFile(path, signal).catch(() => false));
  if (isPlainFile) return undefined;
  // No save can be in progress over HTTP. Elsewhere the folder is tried again last, in case a save has just finished.
  const folders = isWeb(path) ? [path] : [path, previousModelIn(path), path];
  const candidates = folders.flatMap((folder) => MAIN_FILES.map((name) => joinPath(folder, name)));
  return firstFile(candidates, signal);
}
