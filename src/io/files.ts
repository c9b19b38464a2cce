// The way to every file. A new kind of storage is a `FileSystem` and a line in the table below.

import { dataLoss, invalidArgument, unimplemented } from "../core/errors.ts";
import { concatBytes } from "./bytes.ts";
import type { FileDraft, FileInfo, FileSystem, RandomAccessFile } from "./filesystem.ts";
import { httpFileSystem } from "./http.ts";
import { localFileSystem } from "./local.node.ts";
import { escapeError, joinInside, schemeOf } from "./paths.ts";

const FILE_SYSTEMS = new Map<string, FileSystem>([
  ["", localFileSystem],
  ["file", localFileSystem],
  ["http", httpFileSystem],
  ["https", httpFileSystem],
]);

/** A local path or a URL. */
export type PathLike = string | URL;

/** The text of a path that a user gave. */
export function toPath(path: PathLike): string {
  if (path instanceof URL) return path.href;
  if (typeof path === "string" && path !== "") return path;
  throw invalidArgument(`A path must be a URL or a string that is not empty, but is ${String(path) || '""'}.`);
}

function fileSystemOf(path: string): FileSystem {
  const fileSystem = FILE_SYSTEMS.get(schemeOf(path));
  if (fileSystem) return fileSystem;
  const known = [...FILE_SYSTEMS.keys()].filter(Boolean).map((scheme) => `${scheme}://`);
  throw unimplemented(`No filesystem serves ${path}. Use a local path, or one of ${known.join(", ")}.`);
}

/** Gives `undefined` where there is nothing. */
export const stat = async (path: string, signal?: AbortSignal): Promise<FileInfo | undefined> =>
  fileSystemOf(path).stat(path, signal);

export const isFile = async (path: string, signal?: AbortSignal): Promise<boolean> =>
  (await stat(path, signal))?.isDirectory === false;

/** The names in a folder, sorted. */
export const listFolder = async (folder: string): Promise<string[]> => (await fileSystemOf(folder).list(folder)).sort();

export const removeFile = async (path: string): Promise<void> => fileSystemOf(path).remove(path);

export const removeFolder = async (folder: string): Promise<void> => fileSystemOf(folder).removeFolder(folder);

export const moveFile = async (path: string, destination: string): Promise<void> =>
  fileSystemOf(path).move(path, destination);

export const streamFile = (path: string, signal?: AbortSignal): AsyncIterable<Uint8Array> =>
  fileSystemOf(path).stream(path, signal);

export const createFile = async (path: string): Promise<FileDraft> => fileSystemOf(path).create(path);

/** Opens a file for positional reads. A read that it cannot fill is DATA_LOSS, and allocates nothing. */
export async function openFile(path: string, signal?: AbortSignal): Promise<RandomAccessFile> {
  const file = await fileSystemOf(path).open(path, signal);
  return {
    size: file.size,
    async read(offset, length) {
      const fits = offset >= 0 && length >= 0 && offset + length <= file.size;
      const bytes = fits ? await file.read(offset, length) : undefined;
      if (bytes?.length === length) return bytes;
      throw dataLoss(`${path} ends before the ${length} bytes at offset ${offset}.`);
    },
  };
}

export async function readFile(path: string, signal?: AbortSignal): Promise<Uint8Array> {
  // One positional read needs half the memory of joined chunks, but over a network it would cost a second request.
  if (fileSystemOf(path) === localFileSystem) {
    const file = await openFile(path, signal);
    return file.read(0, file.size);
  }
  const chunks: Uint8Array[] = [];
  for await (const chunk of streamFile(path, signal)) chunks.push(chunk);
  return concatBytes(chunks);
}

/** Replaces a file with all of the contents, or not at all. */
export async function writeFile(
  path: string,
  contents: Uint8Array | Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
): Promise<void> {
  const draft = await createFile(path);
  try {
    for await (const chunk of contents instanceof Uint8Array ? [contents] : contents) await draft.append(chunk);
    await draft.commit();
  } catch (error) {
    await draft.discard();
    throw error;
  }
}

/** The path of a file that an untrusted file named. Neither the name nor a link may lead out of the folder. */
export async function resolveInside(folder: string, name: string): Promise<string> {
  const path = joinInside(folder, name);
  const fileSystem = fileSystemOf(folder);
  const [root, real] = await Promise.all([fileSystem.realPath(folder), fileSystem.realPath(path)]);
  const hasNoLinks = root === folder && real === path;
  const isBelow = real.startsWith(root) && /[/\\]/.test(real.slice(root.length - 1, root.length + 1));
  if (hasNoLinks || isBelow) return path;
  throw escapeError(name, folder);
}
