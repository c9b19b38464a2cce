// Implements files and folders on an object store. A folder exists while some key starts with its path and a slash.

import { failedPrecondition, notFound, unavailable, unimplemented } from "../../core/errors.ts";
import { checkSignal } from "../../core/suspension.ts";
import { type BlockSource, blockCache, changedError } from "../block-cache.ts";
import { concatBytes } from "../bytes.ts";
import type { RandomAccessFile } from "../filesystem.ts";
import { type FileDraft, type FileInfo, type FileSystem, type FolderEntry, fill } from "../filesystem.ts";
import { request } from "../requests.ts";
import { ObjectDraft } from "./draft.ts";
import { keyOf } from "./keys.ts";
import type { ObjectInfo, ObjectStore } from "./store.ts";

/** S3 copies no more than this in one request. */
const MAX_COPY_BYTES = 5 * 2 ** 30;

const prefixOf = (key: string): string => (key === "" ? "" : `${key}/`);

export class StoreFileSystem implements FileSystem {
  readonly #root: string;
  readonly #store: ObjectStore;
  readonly #isCached: boolean;

  constructor(scheme: string, store: ObjectStore, { cache = true } = {}) {
    this.#root = `${scheme}://`;
    this.#store = store;
    this.#isCached = cache;
  }

  async stat(path: string, signal?: AbortSignal): Promise<FileInfo | undefined> {
    const key = keyOf(path);
    const object = await this.#object(key, signal);
    if (object) return { isDirectory: false, size: object.size, modified: object.modified };
    return (await this.#isFolder(key, signal)) ? { isDirectory: true } : undefined;
  }

  async list(folder: string): Promise<FolderEntry[]> {
    const prefix = prefixOf(keyOf(folder));
    const keys = await this.#children(prefix);
    if (keys.length === 0 && prefix !== "") throw notFound(`There is no folder at ${folder}.`);
    return keys
      .map((key): FolderEntry => {
        const name = key.slice(prefix.length);
        return name.endsWith("/") ? { name: name.slice(0, -1), kind: "folder" } : { name, kind: "file" };
      })
      .filter(({ name }) => !["", ".", ".."].includes(name));
  }

  async realPath(path: string): Promise<string> {
    return this.#root + keyOf(path);
  }

  async open(path: string, signal?: AbortSignal): Promise<RandomAccessFile> {
    const key = keyOf(path);
    const source = this.#source(key, await this.#requireObject(key, signal));
    if (this.#isCached) return blockCache.open(source, signal);
    return {
      size: source.size,
      async read(offset, wanted) {
        checkSignal(signal);
        const length = Math.min(wanted, source.size - offset);
        const bytes = length > 0 ? await source.fetch(offset, length, signal) : new Uint8Array(0);
        if (!bytes) throw changedError(path);
        return concatBytes([bytes]);
      },
    };
  }

  /** Each chunk is fetched while the one before it is being used. */
  async *stream(path: string, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
    const file = await this.open(path, signal);
    const { blockBytes } = blockCache.settings;
    let coming = file.read(0, blockBytes);
    for (let offset = 0; offset < file.size; offset += blockBytes) {
      const chunk = await coming;
      coming = file.read(offset + blockBytes, blockBytes);
      // A failure is reported when this chunk is awaited, or not at all if the reader stops first.
      coming.catch(() => {});
      yield chunk;
    }
    await coming;
  }

  async create(path: string): Promise<FileDraft> {
    const key = await this.#writableKey(path);
    const draft = new ObjectDraft(this.#store, key, path);
    return {
      append: (bytes) => draft.append(bytes),
      commit: () => draft.commit().finally(() => blockCache.forget(this.#root + key)),
      discard: () => draft.discard(),
    };
  }

  async append(path: string, bytes: Uint8Array): Promise<void> {
    const key = keyOf(path);
    const exists = (await this.#object(key)) !== undefined;
    if (exists && this.#store.append) {
      await request(`append to ${path}`, async (signal) => this.#store.append?.(key, bytes, signal), { attempts: 1 });
      return blockCache.forget(this.#root + key);
    }
    await fill(await this.create(path), exists ? this.stream(path) : [], [bytes]);
  }

  async makeFolder(folder: string): Promise<void> {
    const key = keyOf(folder);
    if (await this.#isFolder(key)) return;
    this.#require("write", folder);
    await this.#refuseFilesAlong(key);
    await request(`make ${folder}`, async (signal) => this.#store.write?.(`${key}/`, new Uint8Array(0), signal));
  }

  async remove(path: string): Promise<void> {
    return this.#remove(keyOf(path));
  }

  async removeFolder(folder: string): Promise<void> {
    const failures: unknown[] = [];
    for await (const key of this.#descendants(prefixOf(keyOf(folder)))) {
      await this.#remove(key).catch((error) => {
        // If the store is down, stop now instead of retrying for each remaining file.
        if (error.code === "UNAVAILABLE") throw error;
        failures.push(error);
      });
    }
    if (failures.length > 0) throw failures[0];
  }

  async copy(path: string, destination: string): Promise<void> {
    const key = keyOf(path);
    const { size } = await this.#requireObject(key);
    if (key === keyOf(destination)) return;
    if (!this.#store.copy || size > MAX_COPY_BYTES) return fill(await this.create(destination), this.stream(path));
    const target = await this.#writableKey(destination);
    await request(`copy ${path} to ${destination}`, async (signal) => this.#store.copy?.(key, target, signal));
    blockCache.forget(this.#root + target);
  }

  #require(ability: "write" | "remove", path: string): void {
    if (!this.#store[ability]) throw unimplemented(`Cannot ${ability} ${path}: ${this.#root} is read-only.`);
  }

  async #writableKey(path: string): Promise<string> {
    this.#require("write", path);
    const key = keyOf(path);
    // Write credentials may lack list permission. Any other failure is reported by the write itself.
    const isFolder = await this.#isFolder(key).catch((error) => {
      if (error.code !== "PERMISSION_DENIED") throw error;
    });
    if (isFolder) throw failedPrecondition(`${path} is a folder.`);
    return key;
  }

  async #refuseFilesAlong(key: string): Promise<void> {
    const names = key.split("/");
    for (let count = names.length; count > 0; count--) {
      const above = names.slice(0, count).join("/");
      if (await this.#object(above)) throw failedPrecondition(`${this.#root}${above} is not a folder.`);
    }
  }

  async #remove(key: string): Promise<void> {
    const path = this.#root + key;
    this.#require("remove", path);
    await request(`remove ${path}`, async (signal) => this.#store.remove?.(key, signal));
    blockCache.forget(path);
  }

  async #object(key: string, signal?: AbortSignal): Promise<ObjectInfo | undefined> {
    if (key === "") return undefined;
    return request(`read ${this.#root}${key}`, (signal) => this.#store.stat(key, signal), { signal });
  }

  async #requireObject(key: string, signal?: AbortSignal): Promise<ObjectInfo> {
    const object = await this.#object(key, signal);
    if (object) return object;
    if (await this.#isFolder(key, signal)) throw failedPrecondition(`${this.#root}${key} is a folder.`);
    throw notFound(`There is no file at ${this.#root}${key}.`);
  }

  #source(key: string, { size, version }: ObjectInfo): BlockSource {
    const path = this.#root + key;
    const read = async (offset: number, length: number, signal: AbortSignal) => {
      const bytes = await this.#store.read(key, { offset, length, version }, signal);
      if (bytes && bytes.length !== length) throw unavailable(`${bytes.length} bytes came in place of ${length}`);
      return bytes;
    };
    return {
      path,
      size,
      version,
      fetch: (offset, length, signal) => request(`read ${path}`, (signal) => read(offset, length, signal), { signal }),
    };
  }

  async *#keys(prefix: string, signal?: AbortSignal): AsyncGenerator<string> {
    let page: string | undefined;
    do {
      const list = (signal: AbortSignal) => this.#store.list(prefix, page, signal);
      const { keys, next } = await request(`list ${this.#root}${prefix}`, list, { signal });
      yield* keys;
      page = next;
    } while (page);
  }

  async #isFolder(key: string, signal?: AbortSignal): Promise<boolean> {
    return key === "" || !(await this.#keys(`${key}/`, signal).next()).done;
  }

  /** The keys directly under a prefix, including its folder marker. The keys of folders end in a slash. */
  async #children(prefix: string): Promise<string[]> {
    const children = new Set<string>();
    for await (const key of this.#keys(prefix))
      children.add(key.slice(0, key.indexOf("/", prefix.length) + 1 || undefined));
    return [...children];
  }

  /** Every key under a prefix, with each folder's marker after the folder's contents. */
  async *#descendants(prefix: string): AsyncGenerator<string> {
    const children = await this.#children(prefix);
    for (const key of children) {
      if (key !== prefix) yield* key.endsWith("/") ? this.#descendants(key) : [key];
    }
    // Services with real folders list no markers, but remove a folder when its marker is removed.
    if (prefix !== "") yield prefix;
  }
}
