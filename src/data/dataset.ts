import { describeValue } from "../core/create.ts";
import type { RealDType } from "../core/dtypes.ts";
import { failedPrecondition, invalidArgument } from "../core/errors.ts";
import { leavesOf } from "../core/nest.ts";
import { checkOptions } from "../core/options.ts";
import { UNKNOWN } from "../core/shape.ts";
import type { Tensor } from "../core/tensor.ts";
import type { SpecsOf } from "../graph/concrete-function.ts";
import type { TensorSpecNest, TensorsFor } from "../graph/tensor-spec.ts";
import { type PathLike, toPath } from "../io/files.ts";
import { AUTOTUNE, checkFunction, checkInteger } from "./arguments.ts";
import { copyOf, IMMUTABLE } from "./copy.ts";
import { DatasetIterator } from "./dataset-iterator.ts";
import { asTensors, specsOf } from "./elements.ts";
import { iterate } from "./iterate.ts";
import { IteratorContext } from "./iterator-context.ts";
import { findSaved, readSaved, type ShardCombiner } from "./saved/load.ts";
import type { LoadDatasetOptions, SaveDatasetOptions, ShardReading, SnapshotOptions } from "./saved/options.ts";
import { save } from "./saved/save.ts";
import { snapshot } from "./snapshots/snapshot.ts";
import * as memory from "./sources/memory.ts";
import { matchingFiles } from "./sources/patterns.ts";
import { INFINITE_CARDINALITY, type Stage, UNKNOWN_CARDINALITY } from "./stage.ts";
import * as batches from "./stages/batches.ts";
import * as callbacks from "./stages/callbacks.ts";
import * as groups from "./stages/groups.ts";
import * as joins from "./stages/joins.ts";
import * as order from "./stages/order.ts";
import type {
  AnyElement,
  BatchOptions,
  DatasetRangeOptions,
  DatasetWindowOptions,
  ElementTensors,
  InterleaveOptions,
  ListFilesOptions,
  MapOptions,
  PaddedBatchOptions,
  RaggedBatchOf,
  RowsOf,
  SampleOptions,
  ShuffleOptions,
} from "./types.ts";

/** The structure `S` with each dataset replaced by its element type. */
type Zipped<S> = S extends Dataset<infer T> ? T : { -readonly [K in keyof S]: Zipped<S[K]> };

/** The result of a predicate. */
type PredicateResult = boolean | Tensor | PromiseLike<boolean | Tensor>;

const MAP_OPTIONS = ["numParallelCalls", "deterministic"];
const PADDING_OPTIONS = ["dropRemainder", "paddedShapes", "paddingValues"];

/** Casts a stage to the element type that the calling method's signature declares. */
const datasetOf = <T>(stage: Stage): Dataset<T> => new Dataset(stage as Stage<T>);

function stageOf<T>(caller: string, dataset: Dataset<T>): Stage<T> {
  if (dataset instanceof Dataset) return dataset.stage;
  throw invalidArgument(`${caller} needs a Dataset, but got ${describeValue(dataset)}.`);
}

/** Adapts a `readerFunc`, which works on datasets, to work on stages. */
function combinerFor<V>({ readerFunc }: ShardReading<V>): ShardCombiner | undefined {
  if (readerFunc === undefined) return undefined;
  checkFunction("readerFunc", readerFunc);
  return (shards) => stageOf("readerFunc", readerFunc(new Dataset(callbacks.convert(shards, datasetOf<V>))));
}

/**
 * A sequence of elements, produced on demand. Each `for await` loop over it starts from the beginning, and leaving the
 * loop closes all that it opened. A callback gets an element as one argument, and may be async or a `tf.function`.
 */
export class Dataset<out T> implements AsyncIterable<T> {
  /** @internal */
  readonly stage: Stage<T>;

  /** @internal */
  constructor(stage: Stage<T>) {
    this.stage = stage;
  }

  /** @internal */
  get [IMMUTABLE](): true {
    return true;
  }

  /** A dataset of one element. */
  static fromTensors<V extends AnyElement>(tensors: V): Dataset<ElementTensors<V>> {
    return datasetOf(memory.fromTensors(tensors));
  }

  /** The rows of a tensor, or of arrays and objects of tensors. Nested plain values of one depth are one tensor. */
  static fromTensorSlices<V extends AnyElement>(tensors: V): Dataset<RowsOf<ElementTensors<V>>> {
    return datasetOf(memory.fromTensorSlices(tensors));
  }

  /**
   * The values of a generator, as tensors checked against `outputSignature`. `generator` is called for each iteration.
   */
  static fromGenerator<const S extends TensorSpecNest>(
    generator: () => Iterable<unknown> | AsyncIterable<unknown>,
    options: { readonly outputSignature: S },
  ): Dataset<TensorsFor<[S]>[0]>;
  /** The values of a generator, unconverted. `generator` is called for each iteration. */
  static fromGenerator<V extends AnyElement>(generator: () => Iterable<V> | AsyncIterable<V>): Dataset<V>;
  static fromGenerator(generator: () => unknown, options: { outputSignature?: unknown } = {}): Dataset<unknown> {
    checkOptions("fromGenerator", options, ["outputSignature"]);
    return datasetOf(memory.fromGenerator(generator, copyOf(options.outputSignature)));
  }

  /** Whole numbers up to `stop`, or from `start` up to `stop`, as int64 scalars by default. `stop` may be `Infinity`. */
  static range<D extends RealDType = "int64">(
    ...args:
      | [stop: number, options?: DatasetRangeOptions<D>]
      | [start: number, stop: number, options?: DatasetRangeOptions<D>]
  ): Dataset<Tensor<D>> {
    const bounds = typeof args[1] === "number" ? args : [0, ...args];
    const [start, stop, options = {}] = bounds as [number, number, DatasetRangeOptions<D>?];
    checkOptions("range", options, ["step", "outputType"]);
    return datasetOf(memory.range(start, stop, options.step ?? 1, options.outputType ?? "int64"));
  }

  /**
   * The paths that match any of the patterns, with `*`, `?` and `[a-z]`. They are shuffled unless `shuffle` is false.
   */
  static listFiles(
    patterns: PathLike | readonly PathLike[],
    options: ListFilesOptions = {},
  ): Dataset<Tensor<"string">> {
    checkOptions("listFiles", options, ["shuffle", "seed"]);
    const files = new Dataset(matchingFiles([patterns].flat().map(toPath)));
    return options.shuffle === false ? files : files.shuffle(Infinity, { seed: options.seed });
  }

  /** Opens a dataset that `save` or TensorFlow wrote. The element type `V` is not checked. */
  static async load<V = unknown>(path: PathLike, options: LoadDatasetOptions<V> = {}): Promise<Dataset<V>> {
    checkOptions("load", options, ["compression", "wait", "signal", "readerFunc"]);
    const combine = combinerFor(options);
    return datasetOf(readSaved(await findSaved(toPath(path), { ...options }), combine));
  }

  /** Takes an element from each dataset of an array or object, until one of them ends. */
  static zip<S extends object | []>(datasets: S): Dataset<Zipped<S>> {
    const inputs = leavesOf(datasets).map((dataset) => stageOf("zip", dataset as Dataset<unknown>));
    return datasetOf(joins.zip(copyOf(datasets), inputs));
  }

  /** Takes each element from one of the datasets, chosen at random. */
  static sampleFromDatasets<V>(datasets: readonly Dataset<V>[], options: SampleOptions = {}): Dataset<V> {
    checkOptions("sampleFromDatasets", options, ["weights", "seed", "stopOnEmptyDataset"]);
    const inputs = [datasets].flat().map((dataset) => stageOf("sampleFromDatasets", dataset));
    return new Dataset(joins.sample(inputs, copyOf(options)));
  }

  [Symbol.asyncIterator](): AsyncIterator<T> {
    return iterate(this.stage);
  }

  /** An iterator that a `tf.train.Checkpoint` saves and restores. */
  iterator(): DatasetIterator<T> {
    return new DatasetIterator(this.stage);
  }

  /**
   * @internal Iterates for the given training epoch, counted from 0. Seeded shuffles derive their order from the epoch,
   * not from a count of iterations, so a resumed run sees the same order as an uninterrupted one.
   */
  iterateEpoch(epoch: number): AsyncIterableIterator<T> {
    return iterate(this.stage, new IteratorContext(checkInteger("epoch", epoch, 0)));
  }

  /** The number of elements, or `INFINITE_CARDINALITY` (-1), or `UNKNOWN_CARDINALITY` (-2). It reads nothing. */
  cardinality(): number {
    const { count = UNKNOWN_CARDINALITY } = this.stage;
    return count === Infinity ? INFINITE_CARDINALITY : count;
  }

  /**
   * A spec for each tensor of an element. After a callback that is not a `tf.function`, the specs have the dtypes and
   * ranks of the first element, and unknown sizes.
   */
  async elementSpec<E>(this: Dataset<E>): Promise<SpecsOf<ElementTensors<E>>> {
    const declared = await this.stage.spec?.();
    if (declared) return copyOf(declared) as SpecsOf<ElementTensors<E>>;
    for await (const first of this.iterateEpoch(0))
      return specsOf(asTensors(first), ({ shape }) => shape.map(() => UNKNOWN)) as SpecsOf<ElementTensors<E>>;
    throw failedPrecondition("elementSpec: the dataset is empty, and nothing else says what its elements are.");
  }

  /** Collects all the elements in an array. */
  async toArray(): Promise<T[]> {
    const elements: T[] = [];
    await this.reduce(0, (_, element) => elements.push(element));
    return elements;
  }

  /** Folds all the elements into one value. */
  async reduce<S>(initialState: S, reducer: (state: S, element: T) => S | PromiseLike<S>): Promise<S> {
    checkFunction("reduce", reducer);
    if (this.stage.count === Infinity) throw invalidArgument("This dataset never ends. Limit it with take() first.");
    let state = initialState;
    for await (const element of this) state = await reducer(state, element);
    return state;
  }

  /** The element of a dataset that has exactly one. */
  async getSingleElement(): Promise<T> {
    const elements = await this.take(2).toArray();
    if (elements.length === 1) return elements[0];
    throw invalidArgument(`getSingleElement: the dataset has ${elements.length ? "more than one" : "no"} element.`);
  }

  /** Calls a function on this dataset, so that transformations of your own can be chained. */
  apply<R>(transformation: (dataset: Dataset<T>) => R): R {
    checkFunction("apply", transformation);
    return transformation(this);
  }

  /** Applies a function to each element, keeping the order. */
  map<U extends AnyElement>(change: (element: T) => U | PromiseLike<U>, options: MapOptions = {}): Dataset<U> {
    checkOptions("map", options, MAP_OPTIONS);
    return new Dataset(callbacks.map("map", this.stage, change, options.numParallelCalls));
  }

  /** The elements that pass a test. */
  filter(predicate: (element: T) => PredicateResult): Dataset<T> {
    return new Dataset(callbacks.select("filter", this.stage, predicate));
  }

  /** Drops each element that a callback or a batch fails on, and the rest of a damaged file of records or lines. */
  ignoreErrors(options: { readonly logWarning?: boolean } = {}): Dataset<T> {
    const { logWarning = false } = checkOptions("ignoreErrors", options, ["logWarning"]);
    return new Dataset(callbacks.ignoreErrors(this.stage, logWarning));
  }

  /** The elements before the first that fails a test. */
  takeWhile(predicate: (element: T) => PredicateResult): Dataset<T> {
    return new Dataset(callbacks.select("takeWhile", this.stage, predicate));
  }

  /** Like `map`, with a state: the function returns the next state and an element. */
  scan<S, U>(initialState: S, step: (state: S, element: T) => readonly [S, U] | Promise<readonly [S, U]>): Dataset<U> {
    return new Dataset(callbacks.scan(this.stage, initialState, step));
  }

  /** Pairs each element with its position. */
  enumerate(options: { readonly start?: number } = {}): Dataset<[Tensor<"int64">, T]> {
    checkOptions("enumerate", options, ["start"]);
    return new Dataset(callbacks.enumerate(this.stage, options.start ?? 0));
  }

  /** The first occurrence of each scalar. */
  unique(): Dataset<T> {
    return new Dataset(groups.unique(this.stage));
  }

  /** The first `count` elements; all of them for -1. */
  take(count: number): Dataset<T> {
    return new Dataset(memory.reorder(this.stage, (input) => order.take(input, count)));
  }

  /** All but the first `count` elements; none for -1. */
  skip(count: number): Dataset<T> {
    return new Dataset(memory.reorder(this.stage, (input) => order.skip(input, count)));
  }

  /** Every `numShards`-th element, from the one at `index`. */
  shard(numShards: number, index: number): Dataset<T> {
    return new Dataset(memory.reorder(this.stage, (input) => order.shard(input, numShards, index)));
  }

  /** Repeats the dataset `count` times; forever by default, or for -1. */
  repeat(count = -1): Dataset<T> {
    return new Dataset(memory.reorder(this.stage, (input) => order.repeat(input, count)));
  }

  /** Draws each element at random from the next `bufferSize`. With `Infinity`, all orders are equally likely. */
  shuffle(bufferSize: number, options: ShuffleOptions = {}): Dataset<T> {
    checkOptions("shuffle", options, ["seed", "reshuffleEachIteration"]);
    return new Dataset(memory.reorder(this.stage, (input) => order.shuffle(input, bufferSize, options)));
  }

  /** Keeps the elements in memory once an iteration has reached the end. */
  cache(): Dataset<T>;
  /** Keeps the elements in a folder: a `snapshot` without compression. */
  cache<E>(this: Dataset<E>, folder: PathLike): Dataset<ElementTensors<E>>;
  cache(folder?: PathLike): Dataset<unknown> {
    if (folder) return this.snapshot(folder, { compression: "" });
    return new Dataset(memory.reorder(this.stage, order.cacheInMemory));
  }

  /** Writes the elements to a folder that `Dataset.load` reads, here or in TensorFlow. */
  async save(path: PathLike, options: SaveDatasetOptions<T> = {}): Promise<void> {
    checkOptions("save", options, ["compression", "shardFunc", "chunkSize", "signal"]);
    await save(this.stage, toPath(path), options);
  }

  /**
   * Saves the elements under `path` during the first complete iteration. Later iterations read them from there, in
   * other processes too. A snapshot is reused only by a pipeline that is known to give the same elements: one with
   * equal steps, arguments and files, whose callbacks trace to equal graphs.
   */
  snapshot<E>(this: Dataset<E>, path: PathLike, options: SnapshotOptions<E> = {}): Dataset<ElementTensors<E>> {
    checkOptions("snapshot", options, ["compression", "shardFunc", "readerFunc", "key"]);
    return datasetOf(snapshot(this.stage, toPath(path), options, combinerFor(options)));
  }

  /** Prepares up to `bufferSize` elements while the loop is busy with earlier ones. */
  prefetch(bufferSize = AUTOTUNE): Dataset<T> {
    return new Dataset(callbacks.prefetch(this.stage, bufferSize));
  }

  /** Stacks each `batchSize` elements along a new first axis. Plain values become tensors. */
  batch<E>(this: Dataset<E>, batchSize: number, options: BatchOptions = {}): Dataset<ElementTensors<E>> {
    checkOptions("batch", options, ["dropRemainder"]);
    return datasetOf(batches.batch(this.stage, batchSize, copyOf(options)));
  }

  /** As `batch`, but first pads tensors at the end of each axis to one shape. */
  paddedBatch<E>(this: Dataset<E>, batchSize: number, options: PaddedBatchOptions = {}): Dataset<ElementTensors<E>> {
    checkOptions("paddedBatch", options, PADDING_OPTIONS);
    return datasetOf(batches.paddedBatch(this.stage, batchSize, copyOf(options)));
  }

  /** As `batch`, but tensors that are not scalars become the rows of ragged ones. */
  raggedBatch<E>(
    this: Dataset<E>,
    batchSize: number,
    options: BatchOptions = {},
  ): Dataset<RaggedBatchOf<ElementTensors<E>>> {
    checkOptions("raggedBatch", options, ["dropRemainder"]);
    return datasetOf(batches.raggedBatch(this.stage, batchSize, copyOf(options)));
  }

  /** Splits each element along its first axis. */
  unbatch<E>(this: Dataset<E>): Dataset<RowsOf<ElementTensors<E>>> {
    return datasetOf(batches.unbatch(this.stage));
  }

  /** Padded batches of elements of similar length. Bucket `i` holds the lengths below `bucketBoundaries[i]`. */
  bucketBySequenceLength<E>(
    this: Dataset<E>,
    lengthOf: (element: E) => number | Tensor,
    bucketBoundaries: readonly number[],
    bucketBatchSizes: readonly number[],
    options: PaddedBatchOptions = {},
  ): Dataset<ElementTensors<E>> {
    checkOptions("bucketBySequenceLength", options, PADDING_OPTIONS);
    const settings = copyOf([bucketBoundaries, bucketBatchSizes, options] as const);
    return datasetOf(groups.bucketBySequenceLength(this.stage, lengthOf, ...settings));
  }

  /**
   * Groups up to `windowSize` elements with the same key, and yields the dataset that `reducer` returns for each group.
   */
  groupByWindow<U>(
    keyOf: (element: T) => number | Tensor,
    reducer: (key: number, window: Dataset<T>) => Dataset<U>,
    windowSize: number,
  ): Dataset<U> {
    checkFunction("groupByWindow", reducer);
    const reduce = (key: number, group: Stage<T>) => stageOf("groupByWindow", reducer(key, new Dataset(group)));
    const stage = groups.groupByWindow(this.stage, keyOf, reduce, windowSize);
    return new Dataset({ ...stage, cacheKey: [...stage.cacheKey, reducer] });
  }

  /** Datasets of `size` neighbouring elements. `flatMap((window) => window.batch(size))` makes tensors of them. */
  window(size: number, options: DatasetWindowOptions = {}): Dataset<Dataset<T>> {
    checkOptions("window", options, ["shift", "stride", "dropRemainder"]);
    return new Dataset(callbacks.convert(groups.window(this.stage, size, copyOf(options)), datasetOf<T>));
  }

  /** The elements of this dataset, and then those of another. */
  concatenate<U>(other: Dataset<U>): Dataset<T | U> {
    return new Dataset(joins.concatenate<T | U>(this.stage, stageOf("concatenate", other)));
  }

  /** Maps each element to a dataset, and concatenates those datasets. */
  flatMap<U>(expand: (element: T) => Dataset<U> | PromiseLike<Dataset<U>>): Dataset<U> {
    return this.#interleave("flatMap", expand, { cycleLength: 1 });
  }

  /** As `flatMap`, but takes from several datasets in turn. With `numParallelCalls`, the open ones read ahead. */
  interleave<U>(
    expand: (element: T) => Dataset<U> | PromiseLike<Dataset<U>>,
    options: InterleaveOptions = {},
  ): Dataset<U> {
    checkOptions("interleave", options, [...MAP_OPTIONS, "cycleLength", "blockLength"]);
    return this.#interleave("interleave", expand, options);
  }

  #interleave<U>(
    name: string,
    expand: (element: T) => Dataset<U> | PromiseLike<Dataset<U>>,
    options: InterleaveOptions,
  ): Dataset<U> {
    const datasets = callbacks.map(name, this.stage, expand);
    const stages = callbacks.convert(datasets, (dataset) => stageOf(name, dataset));
    return new Dataset(joins.interleave(stages, options));
  }
}
