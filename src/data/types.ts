// The types of elements, and the options of a dataset's methods.

import type { RaggedTensor } from "../api/ragged/ragged-tensor.ts";
import type { SparseTensor } from "../api/sparse/sparse-tensor.ts";
import type { ImpliedDType } from "../api/tensors.ts";
import type { Scalar } from "../core/create.ts";
import type { RealDType } from "../core/dtypes.ts";
import type { ShapeLike } from "../core/shape.ts";
import type { Tensor } from "../core/tensor.ts";

/** Any value. The empty tuple makes TypeScript infer `[x, y]` as a pair instead of an array. */
export type AnyElement = NonNullable<unknown> | null | undefined | [];

/** A value, or uniformly nested arrays of it. */
type Grid<E> =
  | E
  | readonly E[]
  | readonly (readonly E[])[]
  | readonly (readonly (readonly E[])[])[]
  | readonly (readonly (readonly (readonly E[])[])[])[];

/** The structure `T` with tensors in place of its plain values. */
export type ElementTensors<T> =
  T extends Tensor<infer D>
    ? Tensor<D>
    : T extends SparseTensor | RaggedTensor
      ? T
      : T extends Grid<number> | Grid<string> | Grid<boolean> | Grid<bigint> | ArrayBufferView
        ? Tensor<ImpliedDType<T>>
        : unknown extends T
          ? unknown
          : { -readonly [K in keyof T]: ElementTensors<T[K]> };

/** The type of one row of the structure `T`. A row of a ragged tensor may be dense. */
export type RowsOf<T> =
  T extends RaggedTensor<infer D>
    ? RaggedTensor<D> | Tensor<D>
    : T extends Tensor | SparseTensor
      ? T
      : unknown extends T
        ? unknown
        : { [K in keyof T]: RowsOf<T[K]> };

/** The structure `T` after `raggedBatch`, which leaves batches of scalars dense. */
export type RaggedBatchOf<T> =
  T extends Tensor<infer D>
    ? RaggedTensor<D> | Tensor<D>
    : T extends RaggedTensor | SparseTensor
      ? T
      : { [K in keyof T]: RaggedBatchOf<T[K]> };

/** One setting for all the tensors of an element, or the element's structure with a setting for each. */
type PerTensor<V> = V | readonly PerTensor<V>[] | { readonly [key: string]: PerTensor<V> };

export interface DatasetRangeOptions<D extends RealDType = "int64"> {
  /** 1 by default. It may be negative. */
  readonly step?: number;
  /** int64 by default. */
  readonly outputType?: D;
}

export interface ListFilesOptions {
  /** Whether each iteration has a new order; true by default. Otherwise the paths are sorted. */
  readonly shuffle?: boolean;
  readonly seed?: number;
}

export interface MapOptions {
  /** How many calls of an async function may be under way at once; 1 by default. Results keep their order. */
  readonly numParallelCalls?: number;
  /** Accepted for compatibility with TensorFlow. The order is always kept. */
  readonly deterministic?: boolean;
}

export interface InterleaveOptions extends MapOptions {
  /** How many datasets are open at once; 4 by default. */
  readonly cycleLength?: number;
  /** How many consecutive elements are taken from each dataset; 1 by default. */
  readonly blockLength?: number;
}

export interface BatchOptions {
  /** Drops a last batch that is not full. */
  readonly dropRemainder?: boolean;
}

export interface PaddedBatchOptions extends BatchOptions {
  /** The shapes to pad to. A size of `null` or -1, like the default, is the largest in the batch. */
  readonly paddedShapes?: PerTensor<ShapeLike>;
  /** What to pad with: zero, false or the empty string by default. */
  readonly paddingValues?: PerTensor<Scalar | Tensor>;
}

export interface ShuffleOptions {
  /** With the global seed, this picks the orders, which are then TensorFlow's. */
  readonly seed?: number;
  /** Whether each iteration has a new order; true by default. */
  readonly reshuffleEachIteration?: boolean;
}

export interface DatasetWindowOptions extends BatchOptions {
  /** How far each window starts after the one before; its size by default. */
  readonly shift?: number;
  /** The step between a window's elements; 1 by default. */
  readonly stride?: number;
}

export interface SampleOptions {
  /** The relative probability of each dataset; equal by default. */
  readonly weights?: readonly number[];
  readonly seed?: number;
  /** Ends when a dataset runs out. By default the others go on. */
  readonly stopOnEmptyDataset?: boolean;
}
