import type { Tensor } from "../../core/tensor.ts";
import type { Compression } from "../../io/compression.ts";
import type { Dataset } from "../dataset.ts";

/** How the files of a saved dataset are compressed. "" means no compression. */
export type ShardCompression = Compression | "SNAPPY";

interface ShardWriting<T> {
  /** Gives the number of an element's shard. By default there is one shard, which keeps the order. */
  readonly shardFunc?: (element: T) => number | bigint | Tensor;
}

export interface ShardReading<T> {
  /** Combines the shards into one dataset. By default they are read one after another. */
  readonly readerFunc?: (shards: Dataset<Dataset<T>>) => Dataset<T>;
}

export interface SaveDatasetOptions<T = unknown> extends ShardWriting<T> {
  /** None by default. TensorFlow's `load` must be told the same, unless there is a `chunkSize`. */
  readonly compression?: ShardCompression;
  /**
   * Writes chunks of this many elements, as TensorFlow's distributed snapshots have them, so that a reader can start
   * before the end. The folder must not hold a dataset yet.
   */
  readonly chunkSize?: number;
  readonly signal?: AbortSignal;
}

export interface LoadDatasetOptions<T = unknown> extends ShardReading<T> {
  /** Detected from the files by default. */
  readonly compression?: ShardCompression;
  /** Waits for a dataset that is not there yet, or is still being written. Chunks are read as they appear. */
  readonly wait?: boolean;
  /** Cancels the waiting, both in `load` and in later iterations. */
  readonly signal?: AbortSignal;
}

export interface SnapshotOptions<T = unknown> extends ShardWriting<T>, ShardReading<T> {
  /** `"AUTO"`, the default, is `"SNAPPY"`. */
  readonly compression?: ShardCompression | "AUTO";
  /**
   * A version for generators and other callbacks that cannot be traced. Change it whenever they would give other
   * elements. Without a key, such a pipeline reuses only a snapshot that the same `Dataset` object wrote.
   */
  readonly key?: string;
}
