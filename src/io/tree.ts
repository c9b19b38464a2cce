// Recursive operations on folders.

import { copyFile, makeFolder, removeFolder, stat } from "./files.ts";
import { joinPath } from "./paths.ts";
import { fileSystemOf } from "./schemes.ts";

/** One folder of a walk: its path, and the sorted names of the folders and of the files in it. */
export type WalkStep = [folder: string, folders: string[], files: string[]];

export interface WalkOptions {
  /**
   * Yields each folder before its subfolders; true by default. A name that is removed from `folders` is then skipped.
   */
  readonly topdown?: boolean;
  /** Called for each folder that cannot be listed, after which the walk continues. By default the error is thrown. */
  readonly onerror?: (error: Error) => void;
}

async function describe(folder: string, followsLinks: boolean): Promise<WalkStep> {
  const [folders, files]: string[][] = [[], []];
  for (const { name, kind } of await fileSystemOf(folder).list(folder)) {
    const target = kind === "link" && followsLinks ? await stat(joinPath(folder, name)).catch(() => {}) : undefined;
    (kind === "folder" || target?.isDirectory ? folders : files).push(name);
  }
  return [folder, folders.sort(), files.sort()];
}

/** Walks a folder. A link back to a parent folder is listed, but not entered. */
export async function* walkTree(
  folder: string,
  options: WalkOptions & { readonly followsLinks?: boolean } = {},
  above: readonly string[] = [],
): AsyncGenerator<WalkStep> {
  const { topdown = true, followsLinks = true, onerror } = options;
  let step: WalkStep;
  let real: string;
  try {
    real = await fileSystemOf(folder).realPath(folder);
    if (above.includes(real)) return;
    step = await describe(folder, followsLinks);
  } catch (error) {
    if (onerror) return onerror(error as Error);
    // As in TensorFlow, walking a missing folder yields nothing.
    if ((error as { code?: string }).code === "NOT_FOUND") return;
    throw error;
  }
  if (topdown) yield step;
  for (const name of step[1]) yield* walkTree(joinPath(folder, name), options, [...above, real]);
  if (!topdown) yield step;
}

/** The files under a folder, as relative paths. */
export async function filesBelow(folder: string): Promise<string[]> {
  const found: string[] = [];
  const prefixes = new Map([[folder, ""]]);
  for await (const [path, folders, files] of walkTree(folder)) {
    const prefix = prefixes.get(path);
    for (const name of folders) prefixes.set(joinPath(path, name), `${prefix}${name}/`);
    for (const name of files) found.push(prefix + name);
  }
  return found;
}

/** Moves a folder without a rename. Nothing is removed until everything has been copied. */
export async function moveTree(folder: string, destination: string): Promise<void> {
  const targets = new Map([[folder, destination]]);
  for await (const [path, folders, files] of walkTree(folder)) {
    const target = targets.get(path) as string;
    if (folders.length + files.length === 0) await makeFolder(target);
    for (const name of folders) targets.set(joinPath(path, name), joinPath(target, name));
    for (const name of files) await copyFile(joinPath(path, name), joinPath(target, name));
  }
  await removeFolder(folder);
}

/** How many files and folders there are at a path, itself included. A folder that cannot be listed counts as one. */
export async function countTree(path: string): Promise<{ files: number; folders: number }> {
  if ((await stat(path).catch(() => {}))?.isDirectory === false) return { files: 1, folders: 0 };
  const counts = { files: 0, folders: 0 };
  for await (const [, , files] of walkTree(path, { followsLinks: false, onerror: () => counts.folders++ })) {
    counts.folders++;
    counts.files += files.length;
  }
  return counts;
}
