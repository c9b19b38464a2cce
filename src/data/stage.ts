// What stands behind a `Dataset`: a source, or one transformation of other stages.

import type { Callback } from "./callback.ts";
import { copyKept } from "./copy.ts";
import type { Pass } from "./pass.ts";

/** The cardinality of a dataset that never ends. */
export const INFINITE_CARDINALITY = -1;
/** The cardinality of a dataset whose length only iterating it can tell. */
export const UNKNOWN_CARDINALITY = -2;

/** Elements that are at hand together travel as one array, which spares a promise for each. */
export type Run<T> = readonly T[];

/** How many elements a source in memory puts in a run. */
export const RUN_LENGTH = 256;

/** Finds what a plain callback gives by tracing it, which only a snapshot may do. */
export interface Probe {
  /** A spec for each tensor of the result. A dataset stands for itself. */
  specOfResult(callback: Callback): Promise<unknown>;
}

export interface Stage<T = unknown> {
  /** The stage's name, inputs and arguments, by which a snapshot tells pipelines apart. */
  readonly recipe: readonly unknown[];
  /** The part of the recipe that has to be looked up: the files that a pattern matches. */
  readonly listing?: () => Promise<unknown>;
  /** The number of elements, which may be `Infinity`; left out where it is unknown. */
  readonly count?: number;
  /** A `TensorSpec` for each tensor of an element, or `undefined` where only the elements can tell. */
  readonly spec?: (probe?: Probe) => Promise<unknown>;
  /** Set where each element is a row of these tensors, so that a batch can be copied straight from them. */
  readonly rows?: { readonly tensors: unknown; readonly positions: Stage<number> };
  open(pass: Pass): AsyncIterable<Run<T>>;
}

/** `index` tells the inputs of one stage apart. */
export async function* elementsOf<T>(stage: Stage<T>, pass: Pass, index = 0): AsyncGenerator<T, void> {
  for await (const run of stage.open(pass.part(index))) {
    for (const element of run) {
      await pass.pause();
      yield element;
    }
  }
}

/** Copies of the elements, which whoever keeps the list can hand out again. */
export async function* runsOf<T>(elements: readonly T[], pass: Pass): AsyncGenerator<Run<T>> {
  for (let start = 0; start < elements.length; start += RUN_LENGTH) {
    await pass.pause();
    yield elements.slice(start, start + RUN_LENGTH).map((element) => copyKept(element));
  }
}

/** The stage of a list, with the spec of its elements where that is known. */
export const listed = <T>(elements: readonly T[], spec?: Stage["spec"]): Stage<T> => ({
  recipe: ["list", elements],
  count: elements.length,
  spec,
  open: (pass) => runsOf(elements, pass),
});

/** A stage's count, changed where it is known. */
export const countFrom = ({ count }: Stage, change: (count: number) => number): number | undefined =>
  count === undefined ? undefined : change(count);

/** Closes every iterator, even if closing one of them fails. */
export async function closeAll(iterators: Iterable<AsyncIterator<unknown> | undefined>): Promise<void> {
  const outcomes = await Promise.allSettled(Array.from(iterators, (iterator) => iterator?.return?.()));
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
}
