// The interface of an object store. `filesystem.ts` builds files and folders on it.

/** One object of an `ObjectStore`. */
export interface ObjectInfo {
  /** In bytes. */
  readonly size: number;
  /** Any text that changes whenever the object is replaced, such as an ETag. */
  readonly version: string;
  /** When it was last written, in milliseconds since 1970. */
  readonly modified?: number;
}

/** A non-empty byte range within one version of an object. */
export interface ObjectRange {
  readonly offset: number;
  readonly length: number;
  readonly version: string;
}

/** One page of a listing. */
export interface ObjectPage {
  readonly keys: readonly string[];
  /** The token to pass to `list` for the next page, if there is one. */
  readonly next?: string;
}

/** One piece of a large object. All but the last have the same size. */
export interface ObjectPart {
  /** Counted from 0. */
  readonly index: number;
  readonly offset: number;
  readonly bytes: Uint8Array;
}

/** A multipart upload. The object must not be visible at its key before `finish`. */
export interface ObjectUpload {
  send(part: ObjectPart, signal: AbortSignal): Promise<void>;
  finish(last: ObjectPart, signal: AbortSignal): Promise<void>;
  abort(signal: AbortSignal): Promise<void>;
}

/**
 * Stores bytes by key. A key is a path without its `scheme://`, and one that ends in a slash marks a folder. A call
 * that throws a `StatusError` with the code UNAVAILABLE is retried. Without `write` and `remove`, the store is
 * read-only.
 */
export interface ObjectStore {
  /** Gives `undefined` where there is no object. */
  stat(key: string, signal: AbortSignal): Promise<ObjectInfo | undefined>;
  /** Gives `undefined` if that version of the object is gone. */
  read(key: string, range: ObjectRange, signal: AbortSignal): Promise<Uint8Array | undefined>;
  /** The keys that start with a prefix. Each may be truncated after the first slash that follows the prefix. */
  list(prefix: string, page: string | undefined, signal: AbortSignal): Promise<ObjectPage>;
  /** Replaces an object atomically. The store may keep the array. */
  write?(key: string, bytes: Uint8Array, signal: AbortSignal): Promise<void>;
  /** Removes an object, if it is there. */
  remove?(key: string, signal: AbortSignal): Promise<void>;
  /** Appends to an object, or creates it. It is never retried. Without this method, the object is rewritten. */
  append?(key: string, bytes: Uint8Array, signal: AbortSignal): Promise<void>;
  /** Copies an object within the store. Without this, it is read and written. */
  copy?(key: string, destination: string, signal: AbortSignal): Promise<void>;
  /** Starts an object that is sent in parts. Without this, a file is held in memory until it is complete. */
  upload?(key: string, signal: AbortSignal): Promise<ObjectUpload>;
}
