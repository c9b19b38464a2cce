import { checkSignal, shareEventLoop } from "../core/suspension.ts";
import { currentDrawScope, DrawScope } from "../ops/random/scopes.ts";
import type { Audit } from "./snapshots/audit.ts";

/** Can be stopped, and stops its branches with it. */
class Lifetime {
  readonly controller = new AbortController();
  readonly #branches = new Set<Lifetime>();
  readonly #parent: Lifetime | undefined;

  constructor(parent?: Lifetime) {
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

interface PassState {
  readonly lifetime: Lifetime;
  readonly openings: WeakMap<object, number>;
  /** The run of `fit` that iterates, if one does. */
  readonly run: number | undefined;
  /** The way from the end of the pipeline to the stage that is given this pass. */
  readonly path: string;
  readonly audit?: Audit;
}

/** One iteration of a pipeline, or of a part of it that can be stopped alone. */
export class Pass {
  /** Where it is set, random orders follow from it, and not from how often the dataset has been iterated. */
  readonly epoch: number | undefined;
  readonly #state: PassState;

  constructor(epoch?: number, state?: PassState) {
    this.epoch = epoch;
    const run = epoch === undefined ? undefined : currentDrawScope()?.run;
    this.#state = state ?? { lifetime: new Lifetime(), openings: new WeakMap(), run, path: "" };
  }

  get signal(): AbortSignal {
    return this.#state.lifetime.controller.signal;
  }

  /** Set while a snapshot is being written from these elements. */
  get audit(): Audit | undefined {
    return this.#state.audit;
  }

  /** A pass that stops when this one does, or earlier. Its owner must stop it. */
  branch(epoch = this.epoch, audit = this.audit): Pass {
    return new Pass(epoch, { ...this.#state, lifetime: new Lifetime(this.#state.lifetime), audit });
  }

  /** This pass, for one of a stage's inputs or for one repetition of its input. */
  part(index: number): Pass {
    return new Pass(this.epoch, { ...this.#state, path: `${this.#state.path}/${index}` });
  }

  /** Under `fit`, the scope in which this stage's own code draws random numbers for the element at `index`. */
  drawScope(index: number): DrawScope | undefined {
    const { run, path } = this.#state;
    return run === undefined ? undefined : new DrawScope(run, `${this.epoch}${path} ${index}`);
  }

  stop(): void {
    this.#state.lifetime.stop();
  }

  /** Reads a stream under a signal of its own, since a signal warns of a leak when many streams listen to it. */
  async *within<T>(open: (signal: AbortSignal) => AsyncIterable<T>): AsyncGenerator<T> {
    const branch = this.branch();
    try {
      yield* open(branch.signal);
    } finally {
      branch.stop();
    }
  }

  /** How often `key` was counted before in this iteration. A stage under `repeat` is opened many times. */
  countOpening(key: object): number {
    const { openings } = this.#state;
    const count = openings.get(key) ?? 0;
    openings.set(key, count + 1);
    return count;
  }

  /** Lets the event loop turn if it has not lately, and throws once the pass has been stopped. */
  async pause(): Promise<void> {
    await shareEventLoop();
    checkSignal(this.signal);
  }
}
