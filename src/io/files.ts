// The way to every file, whatever its scheme.

import { bytesRead } from "../core/built-in-metrics.ts";
import { dataLoss, failedPrecondition, invalidArgument, StatusError } from "../core/errors.ts";
import { concatBytes } from "./bytes.ts";
import { type Chunks, type FileDraft, type FileInfo, fill, type RandomAccessFile } from "./filesystem.ts";
import { readLocalFile } from "./local.node.ts";
import { resolveAgainstPage } from "./page.node.ts";
import { escapeError, isLocal, isWeb, joinInside, schemeOf } from "./paths.ts";
import { fileSystemOf } from "./schemes.ts";
import { keyOf } from "./stores/keys.ts";
import { heldInRam } from "./stores/ram.ts";
import { Turns } from "./turns.ts";

/** A local path or a URL. */
export type PathLike = string | URL;

/** The standard form has no spaces or quotes, so the end of its query can be told in a message. */
function parseWebUrl(text: string): string {
  if (URL.canParse(text)) return new URL(text).href;
  // There is no telling which part of it is a password.
  throw invalidArgument(`A path that starts with ${schemeOf(text)}:// is not a valid URL. Check its host and port.`);
}

/** The text of a path that a user gave. */
export function toPath(path: PathLike): string {
  if (path instanceof URL) return path.href;
  if (typeof path === "string" && path !== "") return isWeb(path) ? parseWebUrl(path) : resolveAgainstPage(path);
  throw invalidArgument(`A path must be a URL or a string that is not empty, but is ${String(path) || '""'}.`);
}

function counted(path: string, bytes: Uint8Array): Uint8Array {
  bytesRead.getCell(schemeOf(path) || "file").increaseBy(bytes.length);
  return bytes;
}

/** Gives `undefined` where there is nothing. */
export async function stat(path: string, signal?: AbortSignal): Promise<Omit<FileInfo, "modified"> | undefined> {
  const info = await fileSystemOf(path).stat(path, signal);
  return info && { isDirectory: info.isDirectory, size: info.size };
}

export const isFile = async (path: string, signal?: AbortSignal): Promise<boolean> =>
  (await stat(path, signal))?.isDirectory === false;

/** The names in a folder, sorted. */
export const listFolder = async (folder: string): Promise<string[]> =>
  [...new Set((await fileSystemOf(folder).list(folder)).map(({ name }) => name))].sort();

/** Also makes the folders above it. */
export const makeFolder = async (folder: string): Promise<void> => fileSystemOf(folder).makeFolder(folder);

export const removeFile = async (path: string): Promise<void> => fileSystemOf(path).remove(path);

export const removeFolder = async (folder: string): Promise<void> => fileSystemOf(folder).removeFolder(folder);

/** Replaces the destination, on any filesystem, with all of the file or not at all. */
export async function copyFile(path: string, destination: string): Promise<void> {
  const fileSystem = fileSystemOf(path);
  if (fileSystem.copy && fileSystem === fileSystemOf(destination)) return fileSystem.copy(path, destination);
  await writeFile(destination, streamFile(path));
}

/** Moves a file or a folder in one step, and says whether that was possible. */
export async function renameAtOnce(path: string, destination: string): Promise<boolean> {
  const fileSystem = fileSystemOf(path);
  return fileSystem === fileSystemOf(destination) && ((await fileSystem.rename?.(path, destination)) ?? false);
}

/** Where there is no rename, the file goes only once its copy is whole. The two paths must differ. */
export async function moveFile(path: string, destination: string): Promise<void> {
  if (await renameAtOnce(path, destination)) return;
  await copyFile(path, destination);
  await removeFile(path);
}

export async function* streamFile(path: string, signal?: AbortSignal): AsyncIterable<Uint8Array> {
  for await (const chunk of fileSystemOf(path).stream(path, signal)) yield counted(path, chunk);
}

export const createFile = async (path: string): Promise<FileDraft> => fileSystemOf(path).create(path);

/** Opens a file for positional reads. A read that it cannot fill is DATA_LOSS, and allocates nothing. */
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

/** How often a whole read starts again because the file has been replaced under it. */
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

/** For ops, which cannot await. */
export function readFileNow(path: string): Uint8Array {
  if (isLocal(path)) return counted(path, readLocalFile(path));
  if (schemeOf(path) === "ram") return counted(path, concatBytes([heldInRam(keyOf(path))]));
  throw failedPrecondition(`An op cannot wait for ${path}. Await tf.io.gfile.readFile, and pass the bytes in.`);
}

/** Replaces a file with all of the contents, or not at all. */
export async function writeFile(path: string, contents: Uint8Array | Chunks): Promise<void> {
  await fill(await createFile(path), contents instanceof Uint8Array ? [contents] : contents);
}

const appends = new Turns();

/** Adds to the end of a file, in the order of the calls. A bucket's object is written anew each time. */
export const appendFile = (path: string, bytes: Uint8Array): Promise<void> =>
  appends.take(path, async () => fileSystemOf(path).append(path, bytes));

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
