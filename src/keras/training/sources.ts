// The sources of batches: rows of tensors, datasets and other iterables.

import { statelessShuffle } from "../../api/random/index.ts";
import { describeValue } from "../../core/create.ts";
import { fromNumbers, numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { leavesOf, mapLeaves, packLeaves } from "../../core/nest.ts";
import { formatShape } from "../../core/shape.ts";
import { type HostTensor, Tensor } from "../../core/tensor.ts";
import { takeRows } from "../../ops/state/rows.ts";
import { checkCount } from "../names.ts";
import type { AnyBatch, Batcher } from "./batches.ts";

/**
 * A dataset, or any iterable or async iterable but an array, whose elements are batches: `[x]`, `[x, y]`,
 * `[x, y, sampleWeight]`, or an `x` that is no array. A function, such as a generator's, is called for each pass.
 */
export type BatchSource =
  | AsyncIterable<unknown>
  | (Iterable<unknown> & { readonly length?: undefined })
  | ((epoch: number) => AsyncIterable<unknown> | Iterable<unknown>);

export interface BatchReader {
  /** The number of batches in a pass, where it is known. It may be `Infinity`. */
  readonly length: number | undefined;
  /** Whether a pass can be opened without reading the earlier ones. */
  readonly isSeekable: boolean;
  /** Whether reading a batch runs the user's iterator, which may reset a layer's state between batches. */
  readonly runsUserCode?: boolean;
  /** Whether the batches depend only on the arguments of `open`, with no draws from `tf.random`. */
  readonly isPure?: boolean;
  open(pass: number, seed: number): Iterator<AnyBatch> | AsyncIterator<AnyBatch>;
}

const isIterable = (value: unknown): value is Iterable<unknown> | AsyncIterable<unknown> =>
  typeof value === "object" && value !== null && (Symbol.asyncIterator in value || Symbol.iterator in value);

export const isBatchSource = (value: unknown): value is BatchSource =>
  typeof value === "function" || (isIterable(value) && !Array.isArray(value) && !ArrayBuffer.isView(value));

/** The methods of `tf.data.Dataset` that training uses. Importing the class would bundle all of `tf.data`. */
interface DatasetLike {
  cardinality(): number;
  iterateEpoch(epoch: number): AsyncIterable<unknown>;
}

function partsOf(element: unknown): unknown[] {
  if (!Array.isArray(element)) return [element];
  if (element.length >= 1 && element.length <= 3) return element;
  throw invalidArgument(
    `A batch that is an array must be [x], [x, y] or [x, y, sampleWeight], but one has ${element.length} entries.`,
  );
}

function batchesOf(elements: unknown, toBatch: (element: unknown) => AnyBatch): AsyncIterator<AnyBatch> {
  if (!isIterable(elements))
    throw invalidArgument(
      `A function that gives the data must return an iterable, but gave ${describeValue(elements)}.`,
    );
  const iterator = Symbol.asyncIterator in elements ? elements[Symbol.asyncIterator]() : elements[Symbol.iterator]();
  // Not a generator, whose `return` would wait for a `next` that may never end.
  return {
    async next() {
      const result = await iterator.next();
      return result.done ? result : { value: toBatch(await result.value) };
    },
    async return() {
      await iterator.return?.();
      return { done: true, value: undefined };
    },
  };
}

export function iterableSource(given: BatchSource, batcher: Batcher, needsTargets: boolean): BatchReader {
  const toBatch = (element: unknown): AnyBatch => {
    const [x, y, sampleWeight] = partsOf(element);
    return needsTargets ? batcher(x, y, sampleWeight) : batcher(x);
  };
  if (typeof given === "function")
    return { length: undefined, isSeekable: true, runsUserCode: true, open: (pass) => batchesOf(given(pass), toBatch) };
  if (!("iterateEpoch" in given))
    return { length: undefined, isSeekable: false, runsUserCode: true, open: () => batchesOf(given, toBatch) };
  const dataset = given as unknown as DatasetLike;
  const count = dataset.cardinality();
  return {
    length: count >= 0 ? count : count === -1 ? Number.POSITIVE_INFINITY : undefined,
    isSeekable: true,
    open: (pass) => batchesOf(dataset.iterateEpoch(pass), toBatch),
  };
}

const DEFAULT_BATCH_SIZE = 32;

/** A range of rows of tensors that have one example per row. */
export class ExampleRange {
  readonly #all: AnyBatch;
  readonly #start: number;
  readonly #end: number;

  private constructor(all: AnyBatch, start: number, end: number) {
    [this.#all, this.#start, this.#end] = [all, start, end];
  }

  static async of(all: AnyBatch): Promise<ExampleRange> {
    const leaves = leavesOf(all);
    if (!leaves.every((leaf) => leaf === undefined || leaf instanceof Tensor))
      throw invalidArgument("Sparse and ragged tensors must come in batches, from a dataset or an iterable.");
    const shapes = (leavesOf([all.x, all.y, all.sampleWeight]).filter(Boolean) as Tensor[]).map(({ shape }) => shape);
    const count = shapes[0]?.[0];
    if (!count || shapes.some((shape) => shape[0] !== count)) {
      throw invalidArgument(
        "The data needs a first axis of examples, not empty and the same for inputs and targets, " +
          `but has ${shapes.map(formatShape).join(" and ")}.`,
      );
    }
    return new ExampleRange(
      packLeaves(all, await Promise.all(leaves.map((leaf) => leaf?.settled()))) as AnyBatch,
      0,
      count,
    );
  }

  /** Splits off the last `share` of the rows. */
  split(share: number): [ExampleRange, ExampleRange] {
    const middle = Math.floor(this.#end * (1 - share));
    if (!(middle > 0 && middle < this.#end))
      throw invalidArgument(`A validationSplit of ${share} leaves one side of the ${this.#end} examples empty.`);
    return [new ExampleRange(this.#all, 0, middle), new ExampleRange(this.#all, middle, this.#end)];
  }

  /** Batches of the rows. The last may be smaller. A shuffled order depends only on the seed and the pass. */
  source(batchSize = DEFAULT_BATCH_SIZE, shuffled = false): BatchReader {
    const [all, first, count] = [this.#all, this.#start, this.#end - this.#start];
    const inOrder = fromNumbers(
      "int32",
      [count],
      Int32Array.from({ length: count }, (_, i) => first + i),
    );
    return {
      length: Math.ceil(count / checkCount(batchSize, "batchSize")),
      isSeekable: true,
      isPure: true,
      async *open(pass, seed) {
        const order = numbersOf(shuffled ? await statelessShuffle(inOrder, [seed, pass]).settled() : inOrder);
        for (let start = 0; start < count; start += batchSize) {
          const rows = order.subarray(start, start + batchSize);
          yield mapLeaves(all, (leaf) => leaf && takeRows(leaf as HostTensor, rows)) as AnyBatch;
        }
      },
    };
  }
}
