// An in-memory cache of blocks of remote files. Each block belongs to one version of its file, so a read never mixes
// two.

import { cacheMeter } from "../core/built-in-metrics.ts";
import { StatusError } from "../core/errors.ts";
import { checkSignal, unlessAborted } from "../core/suspension.ts";
import { allocateBytes } from "./bytes.ts";
import type { RandomAccessFile } from "./filesystem.ts";

/** One version of a remote file. */
export interface BlockSource {
  readonly path: string;
  readonly version: string;
  readonly size: number;
  /** Fetches exactly these bytes. Returns `undefined` if this version no longer exists. */
  fetch(offset: number, length: number, signal?: AbortSignal): Promise<Uint8Array | undefined>;
}

interface Block {
  readonly source: BlockSource;
  readonly bytes: Uint8Array;
  readonly fetchedAt: number;
}

interface Fetch {
  readonly bytes: Promise<Uint8Array>;
  readonly stop: AbortController;
  readers: number;
}

/** How many blocks one read fetches concurrently. */
const PARALLEL_FETCHES = 4;
/** Opening a file scans every cached block, so their number is limited even when the files are tiny. */
const MAX_BLOCKS = 4096;

export const changedError = (path: string): StatusError =>
  new StatusError("ABORTED", `${path} was replaced or removed while it was being read. Open it again.`);

export class BlockCache {
  #settings = { blockBytes: 2 ** 22, maxBytes: 2 ** 26, maxStalenessMs: Number.POSITIVE_INFINITY };
  /** The cached blocks, least recently used first. */
  readonly #blocks = new Map<string, Block>();
  readonly #fetches = new Map<string, Fetch>();
  readonly #meter = cacheMeter("block");
  #heldBytes = 0;

  get settings() {
    return this.#settings;
  }

  set settings(settings) {
    this.#settings = settings;
    this.clear();
  }

  get heldBytes(): number {
    return this.#heldBytes;
  }

  clear(): void {
    this.#dropWhere(() => true);
  }

  forget(path: string): void {
    this.#dropWhere(({ source }) => source.path === path);
  }

  /** Opens a file through the cache. It also evicts stale blocks, and those of the file's other versions. */
  open(source: BlockSource, signal?: AbortSignal): RandomAccessFile {
    const isOutdated = ({ path, version }: BlockSource): boolean => path === source.path && version !== source.version;
    this.#dropWhere((block) => isOutdated(block.source) || this.#isStale(block));
    return {
      size: source.size,
      read: (offset, length) => this.#read(source, offset, Math.max(Math.min(length, source.size - offset), 0), signal),
    };
  }

  async #read(source: BlockSource, offset: number, length: number, signal?: AbortSignal): Promise<Uint8Array> {
    checkSignal(signal);
    const { blockBytes, maxBytes } = this.#settings;
    const [result, end] = [allocateBytes(length), offset + length];
    let next = offset;
    const copyBlocks = async (): Promise<void> => {
      while (next < end) {
        const from = next;
        const blockStart = from - (from % blockBytes);
        const to = Math.min(blockStart + blockBytes, end);
        next = to;
        // If the cache is too small for a block, only the requested bytes are fetched.
        const [start, stop] =
          maxBytes < blockBytes ? [from, to] : [blockStart, Math.min(blockStart + blockBytes, source.size)];
        const block = await this.#block(source, start, stop - start, signal);
        result.set(block.subarray(from - start, to - start), from - offset);
      }
    };
    try {
      await Promise.all(Array.from({ length: PARALLEL_FETCHES }, copyBlocks));
    } finally {
      // After a failure, the concurrent loops must not start another block.
      next = end;
    }
    return result;
  }

  async #block(source: BlockSource, offset: number, length: number, signal?: AbortSignal): Promise<Uint8Array> {
    const key = JSON.stringify([source.path, source.version, offset, length]);
    const kept = this.#drop(key);
    if (kept && !this.#isStale(kept)) {
      this.#meter.hits.increaseBy();
      this.#keep(key, kept);
      return kept.bytes;
    }
    const running = this.#fetches.get(key);
    (running ? this.#meter.hits : this.#meter.misses).increaseBy();
    const fetch = running ?? this.#startFetch(key, source, offset, length);
    fetch.readers++;
    try {
      return await unlessAborted(fetch.bytes, signal);
    } finally {
      // A shared fetch is cancelled only when its last reader has given up.
      if (--fetch.readers === 0) {
        this.#fetches.delete(key);
        fetch.stop.abort();
      }
    }
  }

  #startFetch(key: string, source: BlockSource, offset: number, length: number): Fetch {
    const stop = new AbortController();
    const bytes = source.fetch(offset, length, stop.signal).then((fetched) => {
      if (!fetched) {
        this.forget(source.path);
        throw changedError(source.path);
      }
      const { blockBytes, maxBytes } = this.#settings;
      if (maxBytes >= blockBytes) this.#keep(key, { source, bytes: fetched, fetchedAt: performance.now() });
      return fetched;
    });
    const fetch = { bytes, stop, readers: 0 };
    this.#fetches.set(key, fetch);
    return fetch;
  }

  #isStale({ fetchedAt }: Block): boolean {
    return performance.now() - fetchedAt >= this.#settings.maxStalenessMs;
  }

  #keep(key: string, block: Block): void {
    this.#drop(key);
    this.#blocks.set(key, block);
    this.#heldBytes += block.bytes.length;
    for (const oldest of this.#blocks.keys()) {
      if (this.#heldBytes <= this.#settings.maxBytes && this.#blocks.size <= MAX_BLOCKS) break;
      this.#drop(oldest);
    }
  }

  #drop(key: string): Block | undefined {
    const block = this.#blocks.get(key);
    this.#blocks.delete(key);
    this.#heldBytes -= block?.bytes.length ?? 0;
    return block;
  }

  #dropWhere(isDoomed: (block: Block) => boolean): void {
    for (const [key, block] of this.#blocks) if (isDoomed(block)) this.#drop(key);
  }
}

/** The one cache that all remote filesystems share. */
export const blockCache = new BlockCache();
