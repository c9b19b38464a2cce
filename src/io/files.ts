// File operations on any path. Each one dispatches on the path's scheme.

import { bytesRead } from "../core/built-in-metrics.ts";
import { dataLoss, failedPrecondition, invalidArgument, StatusError } from "../core/errors.ts";
import { concatBytes } from "./bytes.ts";
import { type Chunks, type FileDraft, type FileInfo, fill, type RandomAccessFile } from "./filesystem.ts";
import { KeyedLock } from "./keyed-lock.ts";
import { readLocalFile } from "./local.node.ts";
import { resolveAgainstPage } from "./page.node.ts";
import { escapeError, isLocal, isWeb, joinInside, schemeOf } from "./paths.ts";
import { fileSystemOf } from "./schemes.ts";
import { keyOf } from "./stores/keys.ts";
import { heldInRam } from "./stores/ram.ts";

/** A local path or a URL. */
export type PathLike = string | URL;

/** Normalizes a URL. The result has no spaces or quotes, so its query can be found and removed in messages. */
function parseWebUrl(text: string): string {
  if (URL.canParse(text)) return new URL(text).href;
  // The message omits the URL, since any part of a malformed one could be a password.
  throw invalidArgument(`A path that starts with ${schemeOf(text)}:// is not a valid URL. Check its host and port.`);
}

/** Converts a user's path or `URL` to a string. */
export function toPath(path: PathLike): string {
  if (path instanceof URL) return path.href;
  if (typeof path === "string" && path !== "") return isWeb(path) ? parseWebUrl(path) : resolveAgainstPage(path);
  throw invalidArgument(`A path must be a URL or a string that is not empty, but is ${String(path) || '""'}.`);
}

function counted(path: string, bytes: Uint8Array): Uint8Array {
  bytesRead.getCell(schemeOf(path) || "file").increaseBy(bytes.length);
  return bytes;
}

/** Returns `undefined` if the path does not exist. */
export async function stat(path: string, signal?: AbortSignal): Promise<Omit<FileInfo, "modified"> | undefined> {
  const info = await fileSystemOf(path).stat(path, signal);
  return info && { isDirectory: info.isDirectory, size: info.size };
}

export const isFile = async (path: string, signal?: AbortSignal): Promise<boolean> =>
  (await stat(path, signal))?.isDirectory === false;

/** The names in a folder, sorted. */
export const listFolder = async (folder: string): Promise<string[]> =>
  [...new Set((await fileSystemOf(folder).list(folder)).map(({ name }) => name))].sort();

/** Creates a folder and any missing parents. */
export const makeFolder = async (folder: string): Promise<void> => fileSystemOf(folder).makeFolder(folder);

export const removeFile = async (path: string): Promise<void> => fileSystemOf(path).remove(path);

export const removeFolder = async (folder: string): Promise<void> => fileSystemOf(folder).removeFolder(folder);

/** Copies a file between any two filesystems. The destination is replaced atomically. */
export async function copyFile(path: string, destination: string): Promise<void> {
  const fileSystem = fileSystemOf(path);
  if (fileSystem.copy && fileSystem === fileSystemOf(destination)) return fileSystem.copy(path, destination);
  await writeFile(destination, streamFile(path));
}

/** Renames a file or a folder atomically. Returns false if the filesystem cannot. */
export async function renameAtOnce(path: string, destination: string): Promise<boolean> {
  const fileSystem = fileSystemOf(path);
  return fileSystem === fileSystemOf(destination) && ((await fileSystem.rename?.(path, destination)) ?? false);
}

/** Moves a file. Without a rename, the source is removed only after it has been copied. The two paths must differ. */
export async function moveFile(path: string, destination: string): Promise<void> {
  if (await renameAtOnce(path, destination)) return;
  await copyFile(path, destination);
  await removeFile(path);
}

export async function* streamFile(path: string, signal?: AbortSignal): AsyncIterable<Uint8Array> {
  for await (const chunk of fileSystemOf(path).stream(path, signal)) yield counted(path, chunk);
}

export const createFile = async (path: string): Promise<FileDraft> => fileSystemOf(path).create(path);

/** Opens a file for positional reads. A read past the end is DATA_LOSS, and allocates nothing. */
export async function openFile(path: string, signal?: AbortSignal): Promise<RandomAccessFile> {
  const file = await fileSystemOf(path).open(path, signal);
  return {
    size: file.size,
    async read(offset, length) {
      const fits = offset >= 0 && length >= 0 && offset + length <= file.size;
      const bytes = fits ? await file.read(offset, length) : undefined;
      if (bytes?.length === length) return counted(path, bytes);
      throw dataLoss(`${path} ends before the ${length} bytes at offset ${offset}.`);
    },
  };
}

/** How many times a whole-file read restarts because the file was replaced meanwhile. */
const MAX_RESTARTS = 3;

export async function readFile(path: string, signal?: AbortSignal): Promise<Uint8Array> {
  // One positional read needs half the memory of joined chunks, but over HTTP it would cost a second request.
  if (isWeb(path)) {
    const chunks: Uint8Array[] = [];
    for await (const chunk of streamFile(path, signal)) chunks.push(chunk);
    return concatBytes(chunks);
  }
  for (let restarts = 0; ; restarts++) {
    try {
      const file = await openFile(path, signal);
      return await file.read(0, file.size);
    } catch (error) {
      if (!(error instanceof StatusError && error.code === "ABORTED") || restarts === MAX_RESTARTS) throw error;
    }
  }
}

/** Reads a file synchronously, for ops, which cannot await. */
export function readFileNow(path: string): Uint8Array {
  if (isLocal(path)) return counted(path, readLocalFile(path));
  if (schemeOf(path) === "ram") return counted(path, concatBytes([heldInRam(keyOf(path))]));
  throw failedPrecondition(`An op cannot wait for ${path}. Await tf.io.gfile.readFile, and pass the bytes in.`);
}

/** Replaces a file atomically. */
export async function writeFile(path: string, contents: Uint8Array | Chunks): Promise<void> {
  await fill(await createFile(path), contents instanceof Uint8Array ? [contents] : contents);
}

const appends = new KeyedLock();

/** Appends to a file, in the order of the calls. An object in a bucket is rewritten each time. */
export const appendFile = (path: string, bytes: Uint8Array): Promise<void> =>
  appends.take(path, async () => fileSystemOf(path).append(path, bytes));

/** Resolves a name from an untrusted file. It refuses a name or a symbolic link that leads out of the folder. */
export async function resolveInside(folder: string, name: string): Promise<string> {
  const path = joinInside(folder, name);
  const fileSystem = fileSystemOf(folder);
  const [root, real] = await Promise.all([fileSystem.realPath(folder), fileSystem.realPath(path)]);
  const hasNoLinks = root === folder && real === path;
  const isBelow = real.startsWith(root) && /[/\\]/.test(real.slice(root.length - 1, root.length + 1));
  if (hasNoLinks || isBelow) return path;
  throw escapeError(name, folder);
}
