// What a place that holds files must be able to do. `files.ts` picks one for each path by its URL scheme.

export interface FileInfo {
  readonly isDirectory: boolean;
  /** In bytes; `undefined` where the filesystem does not say. */
  readonly size?: number;
}

/** A file to read parts of. It holds nothing open between reads, so it needs no closing. */
export interface RandomAccessFile {
  readonly size: number;
  /** Bytes that the caller owns. There are fewer than `length` only where the file ends. */
  read(offset: number, length: number): Promise<Uint8Array>;
}

/** A file being written. Nothing shows at its path until `commit`, and then all of it does. */
export interface FileDraft {
  /** Each call must finish before the next begins. */
  append(bytes: Uint8Array): Promise<void>;
  commit(): Promise<void>;
  discard(): Promise<void>;
}

/** Paths are whole, scheme included. Every failure is a `StatusError` that names the path. */
export interface FileSystem {
  /** Gives `undefined` where there is nothing. */
  stat(path: string, signal?: AbortSignal): Promise<FileInfo | undefined>;
  /** The names in a folder, in any order. */
  list(folder: string): Promise<string[]>;
  /** The path with its links followed. */
  realPath(path: string): Promise<string>;
  open(path: string, signal?: AbortSignal): Promise<RandomAccessFile>;
  stream(path: string, signal?: AbortSignal): AsyncIterable<Uint8Array>;
  /** Makes the folders above `path` where they are missing. */
  create(path: string): Promise<FileDraft>;
  /** Removes a file, if it is there. */
  remove(path: string): Promise<void>;
  /** Removes a folder with all that it holds, if it is there. */
  removeFolder(folder: string): Promise<void>;
  /** Gives a file another path on the same device, making the folders above that where they are missing. */
  move(path: string, destination: string): Promise<void>;
}
