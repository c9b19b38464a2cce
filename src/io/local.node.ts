// The local filesystem: plain paths and file:// URLs.

import { appendFileSync, createReadStream, existsSync, mkdirSync, readFileSync, type Stats } from "node:fs";
import { appendFile, mkdir, open, readdir, realpath, rename, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, isAbsolute, join, relative } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { failedPrecondition, invalidArgument, messageOf, type StatusCode, StatusError } from "../core/errors.ts";
import { denoPermits } from "../core/permissions.node.ts";
import { checkSignal } from "../core/suspension.ts";
import { changedError } from "./block-cache.ts";
import { allocateBytes } from "./bytes.ts";
import type { FileDraft, FileSystem } from "./filesystem.ts";
import { draftBeside, removeAbandonedDrafts } from "./local-drafts.node.ts";
import { isLocal, schemeOf } from "./paths.ts";

const STATUS_OF_ERRNO: Readonly<Record<string, StatusCode>> = {
  ENOENT: "NOT_FOUND",
  ENOTDIR: "NOT_FOUND",
  EACCES: "PERMISSION_DENIED",
  EPERM: "PERMISSION_DENIED",
  ERR_ACCESS_DENIED: "PERMISSION_DENIED",
  EROFS: "PERMISSION_DENIED",
  ENOSPC: "RESOURCE_EXHAUSTED",
  EDQUOT: "RESOURCE_EXHAUSTED",
  EMFILE: "RESOURCE_EXHAUSTED",
  EINVAL: "INVALID_ARGUMENT",
  ENAMETOOLONG: "INVALID_ARGUMENT",
  ERR_INVALID_ARG_VALUE: "INVALID_ARGUMENT",
};

/** Node aborts on a read of 2 GiB or more. */
const MAX_READ_BYTES = 2 ** 30;
const STREAM_CHUNK_BYTES = 2 ** 18;
/** The waits between tries of a rename double, and add up to four seconds. */
const [FIRST_RETRY_MS, LAST_RETRY_MS] = [4, 2048];

export const nativePath = (path: string): string => (schemeOf(path) === "file" ? fileURLToPath(path) : path);

export const errnoOf = (error: unknown): string => (error as NodeJS.ErrnoException).code ?? "";

function failure(verb: string, path: string, cause: unknown): StatusError {
  if (cause instanceof StatusError) return cause;
  // Deno's permission error has a name, but no code.
  const errno = (cause as Error).name === "NotCapable" ? "EACCES" : errnoOf(cause);
  const status = STATUS_OF_ERRNO[errno] ?? "FAILED_PRECONDITION";
  return new StatusError(status, `Cannot ${verb} ${path}: ${messageOf(cause)}`, { cause });
}

const notPlain = (path: string, info: Stats): StatusError =>
  failedPrecondition(`${path} is ${info.isDirectory() ? "a folder" : "not a plain file"}.`);

export async function attempt<T>(verb: string, path: string, work: (native: string) => Promise<T>): Promise<T> {
  try {
    return await work(nativePath(path));
  } catch (cause) {
    throw failure(verb, path, cause);
  }
}

/** Whether earlier reads are still valid. They are if the file has only grown. */
const isSameFile = (then: Stats, now: Stats): boolean =>
  now.ino === then.ino && (now.mtimeMs === then.mtimeMs || now.size > then.size);

/** Gives `undefined` if the file is no longer the one that was `opened`. */
async function readPart(
  native: string,
  opened: Stats,
  offset: number,
  length: number,
): Promise<Uint8Array | undefined> {
  const bytes = allocateBytes(length);
  const handle = await open(native);
  try {
    let filled = 0;
    while (filled < length) {
      const { bytesRead } = await handle.read(
        bytes,
        filled,
        Math.min(length - filled, MAX_READ_BYTES),
        offset + filled,
      );
      if (bytesRead === 0) break;
      filled += bytesRead;
    }
    return isSameFile(opened, await handle.stat()) ? bytes.subarray(0, filled) : undefined;
  } finally {
    await handle.close();
  }
}

const isFolder = async (native: string): Promise<boolean> =>
  (await stat(native).catch(() => undefined))?.isDirectory() ?? false;

async function makeFolder(native: string): Promise<void> {
  try {
    await mkdir(native, { recursive: true });
  } catch (cause) {
    // Windows refuses to make a drive's root, although it exists.
    if (await isFolder(native)) return;
    if (!["ENOTDIR", "EEXIST"].includes(errnoOf(cause))) throw cause;
    throw failedPrecondition(`Cannot make the folder ${native}: a file is in the way.`, { cause });
  }
}

/** Windows cannot replace a file that is open. Readers, indexers and virus scanners mostly close it within moments. */
async function renameWhenClosed(from: string, to: string): Promise<void> {
  for (let delay = FIRST_RETRY_MS; ; delay *= 2) {
    try {
      return await rename(from, to);
    } catch (cause) {
      if (process.platform !== "win32" || !["EPERM", "EACCES", "EBUSY"].includes(errnoOf(cause))) throw cause;
      if (delay > LAST_RETRY_MS) {
        const advice = "Windows refuses this while a program has either one open, or if the target is read-only";
        throw new StatusError("PERMISSION_DENIED", `Cannot rename ${from} to ${to}. ${advice}.`, { cause });
      }
      await setTimeout(delay);
    }
  }
}

async function removeTree(native: string): Promise<void> {
  try {
    await rm(native, { force: true, recursive: true });
  } catch (error) {
    // Node stops at the first thing that it cannot remove.
    for (const entry of await readdir(native, { withFileTypes: true }).catch(() => [])) {
      const below = join(native, entry.name);
      await (entry.isDirectory() ? removeTree(below) : rm(below)).catch(() => {});
    }
    throw error;
  }
}

/** Ignores the error from Node's permission model, which always forbids syncing a file. */
export function ignoreForbiddenSync(error: unknown): void {
  if (errnoOf(error) !== "ERR_ACCESS_DENIED") throw error;
}

async function createDraft(path: string, native: string): Promise<FileDraft> {
  // The final rename would replace a device or a pipe with a regular file.
  const existing = await stat(native).catch(() => undefined);
  if (existing && !existing.isFile()) throw notPlain(path, existing);
  await makeFolder(dirname(native));
  await removeAbandonedDrafts(dirname(native));
  const temporary = draftBeside(native);
  const handle = await open(temporary, "wx");
  return {
    localPath: temporary,
    append: (bytes) => attempt("write", path, () => handle.writeFile(bytes)),
    commit: () =>
      attempt("write", path, async () => {
        // Without this, a power cut could keep the new name and lose the contents.
        await handle.datasync().catch(ignoreForbiddenSync);
        await handle.close();
        await renameWhenClosed(temporary, native);
      }),
    discard: () =>
      attempt("write", path, async () => {
        await handle.close();
        await rm(temporary, { force: true });
      }),
  };
}

export const localFileSystem: FileSystem = {
  async stat(path) {
    try {
      const info = await stat(nativePath(path));
      const modified = info.mtimeMs;
      return info.isDirectory() ? { isDirectory: true, modified } : { isDirectory: false, size: info.size, modified };
    } catch (cause) {
      const error = failure("read", path, cause);
      if (error.code === "NOT_FOUND") return undefined;
      throw error;
    }
  },

  list: (folder) =>
    attempt("list", folder, async (native) =>
      (await readdir(native, { withFileTypes: true })).map((entry) => ({
        name: entry.name,
        kind: entry.isSymbolicLink() ? "link" : entry.isDirectory() ? "folder" : "file",
      })),
    ),

  realPath: (path) => attempt("read", path, (native) => realpath(native)),

  open: (path, signal) =>
    attempt("read", path, async (native) => {
      const info = await stat(native);
      if (!info.isFile()) throw notPlain(path, info);
      return {
        size: info.size,
        async read(offset, length) {
          checkSignal(signal);
          const wanted = Math.min(length, Math.max(info.size - offset, 0));
          const bytes = await attempt("read", path, () => readPart(native, info, offset, wanted));
          if (!bytes) throw changedError(path);
          return bytes;
        },
      };
    }),

  async *stream(path, signal) {
    try {
      for await (const chunk of createReadStream(nativePath(path), { highWaterMark: STREAM_CHUNK_BYTES })) {
        checkSignal(signal);
        yield new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength);
      }
    } catch (cause) {
      throw failure("read", path, cause);
    }
  },

  create: (path) => attempt("write", path, (native) => createDraft(path, native)),

  remove: (path) => attempt("remove", path, (native) => rm(native, { force: true })),

  removeFolder: (folder) => attempt("remove", folder, removeTree),

  append: (path, bytes) =>
    attempt("append to", path, async (native) => {
      await makeFolder(dirname(native));
      await appendFile(native, bytes);
    }),

  makeFolder: (folder) => attempt("make", folder, makeFolder),

  rename: (path, destination) =>
    attempt("move", path, async (native) => {
      const target = nativePath(destination);
      const way = relative(native, target);
      // Windows reports both of these cases as it does an open file.
      if (process.platform === "win32" && way !== "") {
        if (!isAbsolute(way) && !/^\.\.(\\|$)/.test(way)) throw invalidArgument(`Cannot rename ${path} into itself.`);
        if (await isFolder(target)) return false;
      }
      await makeFolder(dirname(target));
      try {
        await renameWhenClosed(native, target);
        return true;
      } catch (error) {
        // The two paths lie on different devices.
        if (errnoOf(error) === "EXDEV") return false;
        throw error;
      }
    }),
};

export const systemTemporaryFolder = (): string => (denoPermits("env") ? tmpdir() : "/tmp");

/** Creates a folder that only this user can access, since the system's temporary folder is shared. */
export const makePrivateFolder = (folder: string): Promise<void> =>
  attempt("make", folder, (native) => mkdir(native, { mode: 0o700 }));

/** Whether the synchronous functions below accept this path. */
export const isOnDisk = (path: string): boolean => isLocal(path);

export function makeParentNow(native: string): void {
  if (!existsSync(dirname(native))) mkdirSync(dirname(native), { recursive: true });
}

/** Appends synchronously, so that a log entry survives if the process is killed right afterwards. */
export function appendLocalFile(path: string, bytes: Uint8Array): void {
  try {
    const native = nativePath(path);
    makeParentNow(native);
    appendFileSync(native, bytes);
  } catch (cause) {
    throw ["ENOTDIR", "EEXIST"].includes(errnoOf(cause))
      ? failedPrecondition(`Cannot append to ${path}: a file is in the way of its folder.`, { cause })
      : failure("append to", path, cause);
  }
}

/** Reads synchronously, for eager ops, which cannot await. */
export function readLocalFile(path: string): Uint8Array {
  try {
    return readFileSync(nativePath(path));
  } catch (cause) {
    throw failure("read", path, cause);
  }
}
