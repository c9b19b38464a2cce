// What a place that holds files must be able to do. `schemes.ts` picks one for each path by its URL scheme.

export interface FileInfo {
  readonly isDirectory: boolean;
  /** In bytes; `undefined` where the filesystem does not say. */
  readonly size?: number;
  /** In milliseconds since 1970; `undefined` where the filesystem does not say. */
  readonly modified?: number;
}

export interface FolderEntry {
  readonly name: string;
  readonly kind: "file" | "folder" | "link";
}

/** A file to read parts of. It holds nothing open between reads, so it needs no closing. */
export interface RandomAccessFile {
  readonly size: number;
  /** Bytes that the caller owns. There are fewer than `length` only where the file ends. */
  read(offset: number, length: number): Promise<Uint8Array>;
}

/** A file being written. Nothing shows at its path until `commit`, and then all of it does. */
export interface FileDraft {
  /** The hidden file that it is written in, if that is on a disk. */
  readonly localPath?: string;
  /** Each call must finish before the next begins. */
  append(bytes: Uint8Array): Promise<void>;
  commit(): Promise<void>;
  discard(): Promise<void>;
}

/** Paths are whole, scheme included. Every failure is a `StatusError` that names the path. */
export interface FileSystem {
  /** Gives `undefined` where there is nothing. */
  stat(path: string, signal?: AbortSignal): Promise<FileInfo | undefined>;
  /** What a folder holds, in any order. */
  list(folder: string): Promise<FolderEntry[]>;
  /** The path with its links followed. */
  realPath(path: string): Promise<string>;
  open(path: string, signal?: AbortSignal): Promise<RandomAccessFile>;
  stream(path: string, signal?: AbortSignal): AsyncIterable<Uint8Array>;
  /** Makes the folders above `path` where they are missing. */
  create(path: string): Promise<FileDraft>;
  /** Adds to the end of a file, which is made if it is missing. */
  append(path: string, bytes: Uint8Array): Promise<void>;
  /** Makes a folder and those above it, where they are missing. */
  makeFolder(folder: string): Promise<void>;
  /** Removes a file, if it is there. */
  remove(path: string): Promise<void>;
  /** Removes a folder with all that it holds, if it is there. What can go is gone even after a failure. */
  removeFolder(folder: string): Promise<void>;
  /** Copies a file within the filesystem, where that is quicker than reading and writing it. */
  copy?(path: string, destination: string): Promise<void>;
  /** Gives a file or a folder another path in one step, if it can, making the folders above that. */
  rename?(path: string, destination: string): Promise<boolean>;
}

export type Chunks = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

/** Commits a draft with all of the contents, or discards it. */
export async function fill(draft: FileDraft, ...contents: Chunks[]): Promise<void> {
  try {
    for (const chunks of contents) for await (const chunk of chunks) await draft.append(chunk);
    await draft.commit();
  } catch (error) {
    await draft.discard();
    throw error;
  }
}
