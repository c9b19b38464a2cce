// Files that a page's user picks, and downloads.

import { notFound } from "../../core/errors.ts";
import { zip } from "../../formats/zip.ts";
import { listFolder, type PathLike, readFile, stat, toPath } from "../../io/files.ts";
import { baseName, joinPath } from "../../io/paths.ts";
import { collectFiles, mountTree, type PickedFile, type PickedFiles } from "../../io/picked.ts";
import { offerDownload } from "../../io/stores/downloads.ts";

export type { PickedFile, PickedFiles };

/**
 * Mounts picked or dropped files in a read-only folder, and returns its path, for any function that reads from a path.
 * For a drop, call it in the event's handler, before awaiting anything. Removing the folder only unmounts the files.
 */
export async function mountFiles(files: PickedFiles): Promise<string> {
  return mountTree(await collectFiles(files));
}

async function* filesBelow(folder: string, prefix: string): AsyncGenerator<[string, Uint8Array]> {
  for (const name of await listFolder(folder)) {
    const path = joinPath(folder, name);
    if ((await stat(path))?.isDirectory) yield* filesBelow(path, `${prefix}${name}/`);
    else yield [prefix + name, await readFile(path)];
  }
}

/** In a page, offers a file as a download. A folder, such as a SavedModel, goes as a zip archive. */
export async function download(path: PathLike): Promise<void> {
  const source = toPath(path);
  const [info, name] = [await stat(source), baseName(source)];
  if (!info) throw notFound(`There is nothing at ${source} to download.`);
  if (!info.isDirectory) return offerDownload(name, await readFile(source));
  const files = new Map<string, Uint8Array>();
  for await (const [entry, bytes] of filesBelow(source, `${name}/`)) files.set(entry, bytes);
  offerDownload(`${name}.zip`, await zip(files, false));
}
