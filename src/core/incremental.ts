// Work, such as compilation, that an awaiting caller runs in slices, so that a first call does not block the event
// loop.

import { type CompilePhase, recordCompile } from "./built-in-metrics.ts";
import { isYieldDue, type Suspendable, type Suspension } from "./suspension.ts";

/** Work that yields wherever it may be interrupted. */
export type Stepwise<T> = Generator<undefined, T>;

/** How many items to process between yields. A yield passes through every enclosing generator, which is slow. */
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

/** A value that is computed once, on first use. Concurrent callers share the same computation. */
export class Incremental<T> {
  readonly #phase: CompilePhase;
  #start: (() => Stepwise<T>) | undefined;
  #work: Stepwise<T> | undefined;
  #value: T | undefined;
  #milliseconds = 0;

  constructor(phase: CompilePhase, start: (() => Stepwise<T>) | undefined) {
    this.#phase = phase;
    this.#start = start;
  }

  /** One that needed no compiling. */
  static of<T>(value: T): Incremental<T> {
    const done = new Incremental<T>("graph", undefined);
    done.#value = value;
    return done;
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
      later: async () => this.isDone || this.#advance(isYieldDue),
    };
    while (!this.isDone) yield slice;
    return this.#value as T;
  }
}
