// The interface that every filesystem implements. `schemes.ts` picks one for each path by its URL scheme.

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

/** A file that is opened for positional reads. It holds no descriptor between reads, so it needs no closing. */
export interface RandomAccessFile {
  readonly size: number;
  /** Returns a new array, which is shorter than `length` only at the end of the file. */
  read(offset: number, length: number): Promise<Uint8Array>;
}

/** A file that is being written. It appears at its path atomically, on `commit`. */
export interface FileDraft {
  /** The hidden temporary file, if the draft is on a local disk. */
  readonly localPath?: string;
  /** Each call must finish before the next begins. */
  append(bytes: Uint8Array): Promise<void>;
  commit(): Promise<void>;
  discard(): Promise<void>;
}

/** Paths include their scheme. Every failure is a `StatusError` that names the path. */
export interface FileSystem {
  /** Returns `undefined` if the path does not exist. */
  stat(path: string, signal?: AbortSignal): Promise<FileInfo | undefined>;
  /** The entries of a folder, in any order. */
  list(folder: string): Promise<FolderEntry[]>;
  /** The path with its links followed. */
  realPath(path: string): Promise<string>;
  open(path: string, signal?: AbortSignal): Promise<RandomAccessFile>;
  stream(path: string, signal?: AbortSignal): AsyncIterable<Uint8Array>;
  /** Starts writing a file, and creates any missing parent folders. */
  create(path: string): Promise<FileDraft>;
  /** Adds to the end of a file, which is made if it is missing. */
  append(path: string, bytes: Uint8Array): Promise<void>;
  /** Creates a folder and any missing parents. */
  makeFolder(folder: string): Promise<void>;
  /** Removes a file, if it is there. */
  remove(path: string): Promise<void>;
  /** Removes a folder recursively, if it exists. After a failure, it still removes as much as it can. */
  removeFolder(folder: string): Promise<void>;
  /** Copies a file within the filesystem, where that is quicker than reading and writing it. */
  copy?(path: string, destination: string): Promise<void>;
  /** Renames a file or a folder atomically, creating missing parents. Returns false if that is not possible. */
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
