import { checkSignal, shareEventLoop } from "../core/suspension.ts";
import { currentDrawScope, DrawScope } from "../ops/random/scopes.ts";
import type { Journal } from "./journal.ts";
import type { Provenance } from "./snapshots/provenance.ts";

/** A cancellation scope. Stopping it also stops its branches. */
class CancellationScope {
  readonly controller = new AbortController();
  readonly #branches = new Set<CancellationScope>();
  readonly #parent: CancellationScope | undefined;

  constructor(parent?: CancellationScope) {
    this.#parent = parent;
    if (!parent) return;
    parent.#branches.add(this);
    if (parent.controller.signal.aborted) this.stop();
  }

  stop(): void {
    this.controller.abort();
    for (const branch of this.#branches) branch.stop();
    if (this.#parent) this.#parent.#branches.delete(this);
  }
}

interface ContextState {
  readonly cancellation: CancellationScope;
  readonly openings: WeakMap<object, number>;
  /** The number of the `fit` run that is iterating, if any. */
  readonly run: number | undefined;
  /** The input indices that lead from the last stage of the pipeline to this one. */
  readonly path: string;
  readonly provenance?: Provenance;
  readonly journal?: Journal;
  /** Set below `ignoreErrors`. It is told of each error for which a stage drops an element. */
  readonly onError?: (error: unknown) => void;
}

/** The context of one iteration of a pipeline: its epoch, its cancellation signal and its position in the pipeline. */
export class IteratorContext {
  /** When set, shuffle orders derive from the epoch, not from how often the dataset has been iterated. */
  readonly epoch: number | undefined;
  readonly #state: ContextState;

  constructor(epoch?: number, state?: ContextState) {
    this.epoch = epoch;
    const run = epoch === undefined ? undefined : currentDrawScope()?.run;
    this.#state = state ?? { cancellation: new CancellationScope(), openings: new WeakMap(), run, path: "" };
  }

  /** The context of an iterator that can be saved. */
  static keeping(journal: Journal): IteratorContext {
    return new IteratorContext(undefined, { ...new IteratorContext().#state, run: journal.run, journal });
  }

  get signal(): AbortSignal {
    return this.#state.cancellation.controller.signal;
  }

  /** Set while a snapshot is being written from these elements. */
  get provenance(): Provenance | undefined {
    return this.#state.provenance;
  }

  /** Set if the iterator can be saved. */
  get journal(): Journal | undefined {
    return this.#state.journal;
  }

  get path(): string {
    return this.#state.path;
  }

  withErrorHandler(onError: ContextState["onError"]): IteratorContext {
    return new IteratorContext(this.epoch, { ...this.#state, onError });
  }

  /** Throws the error, unless the stage may drop the element that caused it and go on. */
  tolerate(error: unknown): void {
    const { onError } = this.#state;
    if (!onError || this.signal.aborted) throw error;
    // A snapshot of these elements must not pass for one of them all.
    this.provenance?.markUntracked();
    onError(error);
  }

  /** What `make` gives as a run of one, or an empty run if it fails and that is tolerated. */
  async attempt<T>(make: () => T | PromiseLike<T>): Promise<T[]> {
    try {
      return [await make()];
    } catch (error) {
      this.tolerate(error);
      return [];
    }
  }

  /** A child context that stops with this one, and can also be stopped alone. The caller must stop it. */
  branch(epoch = this.epoch, provenance = this.provenance): IteratorContext {
    return new IteratorContext(epoch, {
      ...this.#state,
      cancellation: new CancellationScope(this.#state.cancellation),
      provenance,
    });
  }

  /** The context for one of a stage's inputs, or for one repetition of its input. */
  part(index: number): IteratorContext {
    return new IteratorContext(this.epoch, { ...this.#state, path: `${this.#state.path}/${index}` });
  }

  /** Under `fit` or an iterator that can be saved, the scope in which this stage's callback draws random numbers for the element at `index`. */
  drawScope(index: number): DrawScope | undefined {
    const { run, path } = this.#state;
    return run === undefined ? undefined : new DrawScope(run, `${this.epoch}${path} ${index}`);
  }

  stop(): void {
    this.#state.cancellation.stop();
  }

  /** Reads a stream with a child signal, because Node warns of a leak when many streams listen to one signal. */
  async *within<T>(open: (signal: AbortSignal) => AsyncIterable<T>): AsyncGenerator<T> {
    const branch = this.branch();
    try {
      yield* open(branch.signal);
    } finally {
      branch.stop();
    }
  }

  /** How often the stage `key` was opened earlier in this iteration. A stage under `repeat` is opened many times. */
  countOpening(key: object): number {
    const { openings } = this.#state;
    const count = openings.get(key) ?? 0;
    openings.set(key, count + 1);
    return count;
  }

  /** Yields to the event loop if that is due, and throws if the iteration has been stopped. */
  async pause(): Promise<void> {
    await shareEventLoop();
    checkSignal(this.signal);
  }
}
