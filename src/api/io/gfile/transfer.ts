// Copying and renaming, within a filesystem or between two.

import { alreadyExists, failedPrecondition, invalidArgument } from "../../../core/errors.ts";
import { checkOptions } from "../../../core/options.ts";
import { copyFile, listFolder, moveFile, type PathLike, renameAtOnce, toPath } from "../../../io/files.ts";
import { fileSystemOf } from "../../../io/schemes.ts";
import { moveTree } from "../../../io/tree.ts";
import { exists, stat } from "./folders.ts";

export interface TransferOptions {
  /** Replaces what is at the destination. Without it, that is ALREADY_EXISTS. */
  readonly overwrite?: boolean;
}

/** Checks that the source may take the destination's place, and says whether it is a folder. */
async function checkTransfer(verb: string, from: string, to: string, options: TransferOptions): Promise<boolean> {
  checkOptions(`gfile.${verb}`, options, ["overwrite"]);
  const { isDirectory } = await stat(from);
  if (!(await exists(to))) return isDirectory;
  if (!options.overwrite) throw alreadyExists(`Cannot ${verb} ${from}: ${to} exists. Pass overwrite to replace it.`);
  if ((await stat(to)).isDirectory === isDirectory) return isDirectory;
  throw failedPrecondition(`Cannot ${verb} ${from}: ${to} is ${isDirectory ? "not " : ""}a folder.`);
}

/** Copies a file atomically. Missing folders are created. */
export async function copy(source: PathLike, destination: PathLike, options: TransferOptions = {}): Promise<void> {
  const [from, to] = [toPath(source), toPath(destination)];
  if (await checkTransfer("copy", from, to, options)) throw invalidArgument(`Cannot copy ${from}: it is a folder.`);
  await copyFile(from, to);
}

/**
 * Moves a file or a folder; a folder can replace only an empty one. On one disk this is atomic. Elsewhere everything is
 * copied first and then removed, so a failure may leave both but loses nothing.
 */
export async function rename(source: PathLike, destination: PathLike, options: TransferOptions = {}): Promise<void> {
  const [from, to] = [toPath(source), toPath(destination)];
  const isFolder = await checkTransfer("rename", from, to, options);
  if (await renameAtOnce(from, to)) return;
  const fileSystem = fileSystemOf(from);
  // If the two paths name the same object, removing the source would remove the copy.
  if (fileSystem === fileSystemOf(to) && !fileSystem.rename) {
    const [realFrom, realTo] = [await fileSystem.realPath(from), await fileSystem.realPath(to)];
    if (realFrom === realTo) return;
    if (realTo.startsWith(realFrom.replace(/\/?$/, "/"))) throw invalidArgument(`Cannot rename ${from} into itself.`);
  }
  if (!isFolder) return moveFile(from, to);
  if ((await exists(to)) && (await listFolder(to)).length > 0) {
    throw failedPrecondition(`Cannot rename ${from}: the folder ${to} is not empty.`);
  }
  await moveTree(from, to);
}
