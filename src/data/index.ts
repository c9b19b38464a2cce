export { AUTOTUNE } from "./arguments.ts";
export * from "./csv/dataset.ts";
export type * from "./csv/options.ts";
export * from "./dataset.ts";
export type { DatasetIterator } from "./dataset-iterator.ts";
export type { LoadDatasetOptions, SaveDatasetOptions, ShardCompression, SnapshotOptions } from "./saved/options.ts";
export * from "./sources/directories.ts";
export type { FolderDataset, FolderOptions, LabelMode } from "./sources/folders.ts";
export type { FileNames } from "./sources/paths.ts";
export * from "./sources/records.ts";
export { INFINITE_CARDINALITY, UNKNOWN_CARDINALITY } from "./stage.ts";
export type {
  BatchOptions,
  DatasetRangeOptions,
  DatasetWindowOptions,
  InterleaveOptions,
  ListFilesOptions,
  MapOptions,
  PaddedBatchOptions,
  SampleOptions,
  ShuffleOptions,
} from "./types.ts";
