// opfs://, the private filesystem that a browser keeps for each origin.

import { failedPrecondition, resourceExhausted } from "../../core/errors.ts";
import { describeBlob, readBlob } from "./blobs.ts";
import type { ObjectStore } from "./store.ts";

/** A `catch` handler that ignores a missing entry, or a file where a folder was expected and the reverse. */
function unlessAbsent(error: Error): undefined {
  if (error.name !== "NotFoundError" && error.name !== "TypeMismatchError") throw error;
}

/** The folder that holds a key, and the key's name in it. The name is "" for a folder marker. */
async function locate(key: string, create = false): Promise<{ folder: FileSystemDirectoryHandle; name: string }> {
  if (!isSecureContext) throw failedPrecondition("only a page on https:// or localhost has a private filesystem.");
  const names = key.split("/");
  let folder = await navigator.storage.getDirectory();
  for (const name of names.slice(0, -1)) folder = await folder.getDirectoryHandle(name, { create });
  return { folder, name: names[names.length - 1] };
}

const fileAt = (key: string): Promise<File | undefined> =>
  locate(key)
    .then(async ({ folder, name }) => (await folder.getFileHandle(name)).getFile())
    .catch(unlessAbsent);

async function remove(key: string): Promise<void> {
  await locate(key.replace(/\/$/, ""))
    .then(({ folder, name }) => folder.removeEntry(name))
    .catch(unlessAbsent);
}

/** The browser writes to a copy, which takes the file's place when it is closed. */
async function replace(handle: FileSystemFileHandle, bytes: Uint8Array): Promise<void> {
  await new Blob([bytes as Uint8Array<ArrayBuffer>]).stream().pipeTo(await handle.createWritable());
}

export const opfsStore: ObjectStore = {
  async stat(key) {
    const file = await fileAt(key);
    return file && describeBlob(file);
  },

  read: async (key, range) => readBlob(await fileAt(key), range),

  async list(prefix) {
    const place = await locate(prefix).catch(unlessAbsent);
    if (!place) return { keys: [] };
    const keys = [prefix];
    for await (const [name, { kind }] of place.folder.entries())
      keys.push(prefix + name + (kind === "file" ? "" : "/"));
    return { keys };
  },

  async write(key, bytes) {
    const isNew = !key.endsWith("/") && !(await fileAt(key));
    try {
      const { folder, name } = await locate(key, true);
      if (name !== "") await replace(await folder.getFileHandle(name, { create: true }), bytes);
    } catch (cause) {
      if (isNew) await remove(key);
      const { name } = cause as Error;
      if (name === "QuotaExceededError") throw resourceExhausted("the origin's storage is full.", { cause });
      throw name === "TypeMismatchError" ? failedPrecondition("a file is in the place of a folder.", { cause }) : cause;
    }
  },

  remove,
};
