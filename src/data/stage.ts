// The implementation of a `Dataset`: a source, or a transformation of other stages.

import type { StageCallback } from "./callback.ts";
import { copyKept } from "./copy.ts";
import type { IteratorContext } from "./iterator-context.ts";

/** The cardinality of a dataset that never ends. */
export const INFINITE_CARDINALITY = -1;
/** The cardinality of a dataset whose length is unknown until it is iterated. */
export const UNKNOWN_CARDINALITY = -2;

/** Consecutive elements that are passed between stages as one array, which saves a promise for each. */
export type ElementRun<T> = readonly T[];

/** How many elements an in-memory source yields at a time. */
export const RUN_LENGTH = 256;

/** Infers the result of a plain callback by tracing it. Only snapshots do this, since tracing calls user code. */
export interface CallbackTracer {
  /** A spec for each tensor of the result. A dataset in the result is returned as it is. */
  specOfResult(callback: StageCallback): Promise<unknown>;
}

export interface Stage<T = unknown> {
  /** The stage's name, inputs and arguments. Snapshots use them to identify a pipeline. */
  readonly cacheKey: readonly unknown[];
  /** The part of the cache key that needs I/O: the files that a pattern matches. */
  readonly listing?: () => Promise<unknown>;
  /** The number of elements, which may be `Infinity`; left out where it is unknown. */
  readonly count?: number;
  /** A `TensorSpec` for each tensor of an element, or `undefined` if that is unknown without reading an element. */
  readonly spec?: (tracer?: CallbackTracer) => Promise<unknown>;
  /** Set where each element is a row of these tensors, so that a batch can be copied straight from them. */
  readonly rows?: { readonly tensors: unknown; readonly positions: Stage<number> };
  open(context: IteratorContext): AsyncIterable<ElementRun<T>>;
}

/** Iterates over a stage one element at a time. `index` distinguishes the inputs of a stage that has several. */
export async function* elementsOf<T>(stage: Stage<T>, context: IteratorContext, index = 0): AsyncGenerator<T, void> {
  for await (const run of stage.open(context.part(index))) {
    for (const element of run) {
      await context.pause();
      yield element;
    }
  }
}

/** Yields copies of the elements, so that the list can be iterated again. */
export async function* runsOf<T>(elements: readonly T[], context: IteratorContext): AsyncGenerator<ElementRun<T>> {
  for (let start = 0; start < elements.length; start += RUN_LENGTH) {
    await context.pause();
    yield elements.slice(start, start + RUN_LENGTH).map((element) => copyKept(element));
  }
}

/** A stage that yields the elements of a list. */
export const listStage = <T>(elements: readonly T[], spec?: Stage["spec"]): Stage<T> => ({
  cacheKey: ["list", elements],
  count: elements.length,
  spec,
  open: (context) => runsOf(elements, context),
});

/** Applies `change` to a stage's count, if that is known. */
export const countFrom = ({ count }: Stage, change: (count: number) => number): number | undefined =>
  count === undefined ? undefined : change(count);

/** Closes every iterator, even if closing one of them fails. */
export async function closeAll(iterators: Iterable<AsyncIterator<unknown> | undefined>): Promise<void> {
  const outcomes = await Promise.allSettled(Array.from(iterators, (iterator) => iterator?.return?.()));
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
}
