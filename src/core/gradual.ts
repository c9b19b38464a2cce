// Compilation that an awaiting caller does in slices, so that the event loop keeps turning through a first call.

import { type CompilePhase, recordCompile } from "./built-in-metrics.ts";
import { isTurnDue, type Suspendable, type Suspension } from "./suspension.ts";

/** Work that yields wherever it may be interrupted. */
export type Stepwise<T> = Generator<undefined, T>;

/** A yield passes through every generator above it, which costs about as much as a light item. */
const ITEMS_PER_STEP = 8;

export function* mapStepwise<T, R>(items: readonly T[], change: (item: T) => R): Stepwise<R[]> {
  const results: R[] = [];
  for (let i = 0; i < items.length; i++) {
    results.push(change(items[i]));
    if (i % ITEMS_PER_STEP === 0) yield;
  }
  return results;
}

/** Runs the work to its end. */
export function finish<T>(work: Stepwise<T>): T {
  for (;;) {
    const state = work.next();
    if (state.done) return state.value;
  }
}

/** A value that is worked out once, on first need. Callers that want it at the same time carry on the same work. */
export class Gradual<T> {
  readonly #phase: CompilePhase;
  #start: (() => Stepwise<T>) | undefined;
  #work: Stepwise<T> | undefined;
  #value: T | undefined;
  #milliseconds = 0;

  constructor(phase: CompilePhase, start: () => Stepwise<T>) {
    this.#phase = phase;
    this.#start = start;
  }

  get isDone(): boolean {
    return this.#start === undefined;
  }

  #advance(mustStop: () => boolean): void {
    const work = this.#work ?? (this.#start as () => Stepwise<T>)();
    // After an error, the next caller starts again.
    this.#work = undefined;
    const began = performance.now();
    let state = work.next();
    while (!state.done && !mustStop()) state = work.next();
    this.#milliseconds += performance.now() - began;
    if (!state.done) this.#work = work;
    else {
      [this.#value, this.#start] = [state.value, undefined];
      recordCompile(this.#phase, this.#milliseconds);
    }
  }

  now(): T {
    if (!this.isDone) this.#advance(() => false);
    return this.#value as T;
  }

  *get(): Suspendable<T> {
    const slice: Suspension = {
      what: "Compiling",
      now: () => this.now(),
      later: async () => this.isDone || this.#advance(isTurnDue),
    };
    while (!this.isDone) yield slice;
    return this.#value as T;
  }
}
