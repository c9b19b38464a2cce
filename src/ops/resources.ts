import { invalidArgument, StatusError } from "../core/errors.ts";
import type { BundleReader } from "../formats/bundle/reader.ts";
import type { BundleItem } from "../formats/bundle/writer.ts";
import { readFileNow } from "../io/files.ts";

export type FileReader = (path: string) => Uint8Array;

/** The checkpoints that ops may access. An operation that is left out is refused. */
export interface CheckpointAccess {
  readonly open?: (prefix: string, signal?: AbortSignal) => Promise<BundleReader>;
  readonly write?: (prefix: string, items: readonly BundleItem[]) => Promise<void>;
  /** Throws unless an op may list, write or remove a file of any kind. */
  readonly permit?: (path: string, access: "read" | "write") => void;
}

/** For graphs that the caller trusts. */
export const ANY_CHECKPOINT: Required<CheckpointAccess> = {
  // Few graphs open or save a checkpoint of their own, so a page fetches these on first use.
  open: async (prefix, signal) => (await import("../formats/bundle/reader.ts")).BundleReader.open(prefix, signal),
  write: async (prefix, items) => (await import("../formats/bundle/writer.ts")).writeBundle(prefix, items),
  permit() {},
};

const denied = (verb: "read" | "write", path: string): StatusError =>
  new StatusError("PERMISSION_DENIED", `this graph may not ${verb} files, but asked for ${JSON.stringify(path)}.`);

/** Each listener is called for every file that an op reads. */
export const fileReadListeners = new Set<(path: string) => void>();

/** The named state of one session or loaded model, or of eager calls: variables, tables and random generators. */
export class Resources {
  readonly #named = new Map<string, object>();
  readonly #reader: FileReader | undefined;
  readonly #checkpoints: CheckpointAccess;

  /** A graph may be untrusted, so its ops can read only the files that `reader` serves: by default, none. */
  constructor(reader?: FileReader, checkpoints: CheckpointAccess = {}) {
    this.#reader = reader;
    this.#checkpoints = checkpoints;
  }

  /** This, `permit` and the two methods for checkpoints are the only ways in which an op reaches a file. */
  readFile(path: string): Uint8Array {
    if (!this.#reader) throw denied("read", path);
    for (const listener of fileReadListeners) listener(path);
    return this.#reader(path);
  }

  async openCheckpoint(prefix: string, signal?: AbortSignal): Promise<BundleReader> {
    if (!this.#checkpoints.open) throw denied("read", prefix);
    return this.#checkpoints.open(prefix, signal);
  }

  async writeCheckpoint(prefix: string, items: readonly BundleItem[]): Promise<void> {
    if (!this.#checkpoints.write) throw denied("write", prefix);
    await this.#checkpoints.write(prefix, items);
  }

  /** Gives the path back if the op may work on it. */
  permit(path: string, access: "read" | "write"): string {
    if (!this.#checkpoints.permit) throw denied(access, path);
    this.#checkpoints.permit(path, access);
    return path;
  }

  findOrCreate<T extends object>(
    container: string,
    name: string,
    kind: abstract new (...args: never[]) => T,
    create: () => T,
  ): T {
    const key = JSON.stringify([container, name]);
    const resource = this.#named.get(key) ?? create();
    if (!(resource instanceof kind)) throw invalidArgument(`the name ${name} belongs to a resource of another kind.`);
    this.#named.set(key, resource);
    return resource;
  }
}

/**
 * A hidden attribute. A node that has it uses those resources wherever it runs, so a loaded model's ops gain no access
 * by being traced into the caller's own function.
 */
export const OWN_RESOURCES = Symbol("resources");

export interface Confined {
  [OWN_RESOURCES]?: Resources;
}

export const eagerResources = new Resources(readFileNow, ANY_CHECKPOINT);
