// Replaces the SavedModel in a folder, and leaves the folder's other files alone.

import { prefixOf } from "../../formats/bundle/names.ts";
import { isFile, listFolder, moveFile, readFile, removeFolder, stat } from "../../io/files.ts";
import { joinPath } from "../../io/paths.ts";
import { ASSETS_FOLDER, BINARY_FILE, TEXT_FILE, VARIABLES } from "../saved-model/folder.ts";

/** Whether the folder's main file has exactly these bytes. */
export async function holdsGraph(folder: string, bytes: Uint8Array): Promise<boolean> {
  const path = joinPath(folder, BINARY_FILE);
  if ((await stat(path))?.size !== bytes.length) return false;
  return (await readFile(path)).every((byte, i) => byte === bytes[i]);
}

/** The files of a model in a folder, as paths below it. The main file is first. */
async function filesOf(folder: string, assetNames: readonly string[]): Promise<string[]> {
  const variables = joinPath(folder, VARIABLES);
  const bundle = (await stat(variables))
    ? (await listFolder(variables)).filter((name) => prefixOf(name) === VARIABLES)
    : [];
  const candidates = [
    ...[BINARY_FILE, TEXT_FILE, "fingerprint.pb"],
    ...bundle.map((name) => `${VARIABLES}/${name}`),
    ...assetNames.map((name) => `${ASSETS_FOLDER}/${name}`),
  ];
  const exist = await Promise.all(candidates.map((name) => isFile(joinPath(folder, name))));
  return candidates.filter((_, i) => exist[i]);
}

/**
 * `write` fills a hidden folder, and only then is anything replaced, by renaming. The old main file leaves first and
 * the new one arrives last, so no reader finds one model's graph beside another's weights.
 */
export async function publishModel(
  folder: string,
  assetNames: readonly string[],
  write: (draft: string) => Promise<void>,
): Promise<void> {
  const staging = joinPath(folder, `.saving-${crypto.randomUUID()}`);
  const [draft, previous] = [joinPath(staging, "new"), joinPath(staging, "old")];
  const moved: [from: string, to: string][] = [];
  const moveAll = async (names: readonly string[], source: string, target: string): Promise<void> => {
    for (const name of names) {
      const move: [string, string] = [joinPath(source, name), joinPath(target, name)];
      await moveFile(...move);
      moved.push(move);
    }
  };
  try {
    await write(draft);
    const [leaving, arriving] = [await filesOf(folder, assetNames), await filesOf(draft, assetNames)];
    await moveAll(leaving, folder, previous);
    await moveAll(arriving.reverse(), draft, folder);
  } catch (error) {
    for (const [from, to] of moved.reverse()) await moveFile(to, from);
    // The first failure says more than one in cleaning up after it.
    await removeFolder(staging).catch(() => {});
    throw error;
  }
  await removeFolder(staging);
}
