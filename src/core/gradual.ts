// Compilation that an awaiting caller does in slices, so that the event loop keeps turning through a first call.

import { type CompilePhase, recordCompile } from "./built-in-metrics.ts";
import { PAUSE, type Suspendable } from "./suspension.ts";

/** Work that yields wherever it may be interrupted. */
export type Stepwise<T> = Generator<undefined, T>;

export function* mapStepwise<T, R>(items: readonly T[], change: (item: T) => R): Stepwise<R[]> {
  const results: R[] = [];
  for (const item of items) {
    results.push(change(item));
    yield;
  }
  return results;
}

const SLICE_MS = 3;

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

  #advance(milliseconds: number): void {
    const work = this.#work ?? (this.#start as () => Stepwise<T>)();
    // After an error, the next caller starts again.
    this.#work = undefined;
    const began = performance.now();
    let state = work.next();
    while (!state.done && performance.now() - began < milliseconds) state = work.next();
    this.#milliseconds += performance.now() - began;
    if (!state.done) this.#work = work;
    else {
      [this.#value, this.#start] = [state.value, undefined];
      recordCompile(this.#phase, this.#milliseconds);
    }
  }

  now(): T {
    if (!this.isDone) this.#advance(Number.POSITIVE_INFINITY);
    return this.#value as T;
  }

  *get(): Suspendable<T> {
    while (!this.isDone) {
      this.#advance(SLICE_MS);
      yield PAUSE;
    }
    return this.#value as T;
  }
}
