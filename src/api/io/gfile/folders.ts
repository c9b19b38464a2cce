// Inspecting, creating and removing files and folders.

import { failedPrecondition, invalidArgument, messageOf, notFound, StatusError } from "../../../core/errors.ts";
import { checkOptions } from "../../../core/options.ts";
import * as files from "../../../io/files.ts";
import { type PathLike, toPath } from "../../../io/files.ts";
import { glob as matchPattern } from "../../../io/glob.ts";
import { makePrivateFolder, systemTemporaryFolder } from "../../../io/local.node.ts";
import { baseName, isAbsolute, isLocal, joinPath, parentOf } from "../../../io/paths.ts";
import { fileSystemOf } from "../../../io/schemes.ts";
import { countTree, type WalkOptions, type WalkStep, walkTree } from "../../../io/tree.ts";

/** The result of `stat`. */
export interface FileStatistics {
  /** In bytes; 0 for a folder, and -1 where a web server does not say. */
  readonly length: number;
  /** When it was last written, in nanoseconds since 1970; 0 where the filesystem does not say. */
  readonly mtimeNsec: bigint;
  readonly isDirectory: boolean;
}

/** Describes a file or a folder. It is NOT_FOUND if the path does not exist. */
export async function stat(path: PathLike): Promise<FileStatistics> {
  const name = toPath(path);
  const info = await fileSystemOf(name).stat(name);
  if (!info) throw notFound(`There is no file or folder at ${name}.`);
  const { isDirectory, size = isDirectory ? 0 : -1, modified = 0 } = info;
  return { length: size, mtimeNsec: BigInt(Math.round(modified * 1000)) * 1000n, isDirectory };
}

export const exists = async (path: PathLike): Promise<boolean> =>
  path !== "" && (await files.stat(toPath(path))) !== undefined;

export const isdir = async (path: PathLike): Promise<boolean> =>
  path !== "" && (await files.stat(toPath(path)))?.isDirectory === true;

/** The names in a folder, sorted. */
export const listdir = async (path: PathLike): Promise<string[]> => files.listFolder(toPath(path));

/** Each folder at or below `top`, with what it holds. */
export async function* walk(top: PathLike, options: WalkOptions = {}): AsyncGenerator<WalkStep> {
  checkOptions("gfile.walk", options, ["topdown", "onerror"]);
  yield* walkTree(toPath(top), options);
}

/** The paths that match each pattern in turn, sorted. `*`, `?` and `[a-z]` stay within one name, and `\` escapes. */
export async function glob(patterns: PathLike | readonly PathLike[]): Promise<string[]> {
  const matches: string[][] = [];
  for (const pattern of [patterns].flat()) if (pattern !== "") matches.push(await matchPattern(toPath(pattern)));
  return matches.flat();
}

/** Joins names to a path. One that is absolute replaces all before it. */
export function join(path: PathLike, ...names: readonly string[]): string {
  if (names.some((name) => typeof name !== "string")) throw invalidArgument("gfile.join: each name must be a string.");
  const extend = (joined: string, name: string): string => (isAbsolute(name) ? name : joinPath(joined, name));
  return names.reduce(extend, path === "" ? path : toPath(path));
}

/** Creates a folder and any missing parents. It is not an error if the folder exists. */
export const makedirs = async (path: PathLike): Promise<void> => files.makeFolder(toPath(path));

/** Makes a folder in one that exists. */
export async function mkdir(path: PathLike): Promise<void> {
  const folder = toPath(path);
  if (!(await exists(folder)) && !(await exists(parentOf(folder)))) {
    throw notFound(`Cannot make ${folder}: there is no folder at ${parentOf(folder)}.`);
  }
  await files.makeFolder(folder);
}

export interface TemporaryFolderOptions {
  /** The folder to make it in, on any filesystem. By default, the system's temporary folder. */
  readonly dir?: PathLike;
  /** What its name starts with. */
  readonly prefix?: string;
}

/** Makes a new, empty folder and gives its path. Nothing removes it for you. */
export async function mkdtemp(options: TemporaryFolderOptions = {}): Promise<string> {
  checkOptions("gfile.mkdtemp", options, ["dir", "prefix"]);
  const { dir = systemTemporaryFolder(), prefix = "tensorloom-" } = options;
  if (/[/\\]/.test(prefix)) throw invalidArgument(`gfile.mkdtemp: prefix must not hold a slash, but is ${prefix}.`);
  const folder = joinPath(toPath(dir), prefix + crypto.randomUUID());
  await files.makeFolder(isLocal(folder) ? toPath(dir) : folder);
  if (isLocal(folder)) await makePrivateFolder(folder);
  return folder;
}

/**
 * Whether a path is removed as a file or as a folder. A link counts as a file, even if it is broken or leads to a
 * folder.
 */
async function kindToRemove(path: string): Promise<"file" | "folder"> {
  const info = await files.stat(path);
  if (info?.isDirectory === false) return "file";
  const siblings = isLocal(path)
    ? await fileSystemOf(path)
        .list(parentOf(path))
        .catch(() => [])
    : [];
  if (siblings.some(({ name, kind }) => kind === "link" && name === baseName(path))) return "file";
  if (info) return "folder";
  throw notFound(`There is no file or folder at ${path}.`);
}

/** Removes a file. It is NOT_FOUND where there is none. */
export async function remove(path: PathLike): Promise<void> {
  const name = toPath(path);
  if ((await kindToRemove(name)) === "folder") throw failedPrecondition(`${name} is a folder. Remove it with rmtree.`);
  await files.removeFile(name);
}

/** The error of `rmtree` when some entries could not be removed. Its code is that of the first failure. */
export class RemovalError extends StatusError {
  readonly undeletedFiles: number;
  /** The number of folders left, including the one that was passed. One that cannot be listed counts as empty. */
  readonly undeletedDirs: number;

  constructor(cause: unknown, path: string, undeletedFiles: number, undeletedDirs: number) {
    const remains = `${undeletedFiles} files and ${undeletedDirs} folders remain at ${path}.`;
    super(cause instanceof StatusError ? cause.code : "UNKNOWN", `${remains} ${messageOf(cause)}`, { cause });
    this.undeletedFiles = undeletedFiles;
    this.undeletedDirs = undeletedDirs;
  }
}

/** Removes as much as it can under a path, without following links. If anything is left, it throws a `RemovalError`. */
export async function rmtree(path: PathLike): Promise<void> {
  const name = toPath(path);
  const kind = await kindToRemove(name);
  try {
    await (kind === "folder" ? files.removeFolder(name) : files.removeFile(name));
  } catch (cause) {
    const remains = await countTree(name);
    throw new RemovalError(cause, name, remains.files, remains.folders);
  }
}
