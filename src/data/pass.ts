import { checkSignal, shareEventLoop } from "../core/suspension.ts";

/** One iteration of a pipeline, or of a part of it that can be stopped alone. */
export class Pass {
  /** Where it is set, random orders follow from it, and not from how often the dataset has been iterated. */
  readonly epoch: number | undefined;
  readonly #controller = new AbortController();
  readonly #branches = new Set<Pass>();
  #parent: Pass | undefined;
  #openings = new WeakMap<object, number>();

  constructor(epoch?: number) {
    this.epoch = epoch;
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** A pass that stops when this one does, or earlier. Its owner must stop it. */
  branch(epoch = this.epoch): Pass {
    const branch = new Pass(epoch);
    branch.#parent = this;
    branch.#openings = this.#openings;
    this.#branches.add(branch);
    if (this.signal.aborted) branch.stop();
    return branch;
  }

  stop(): void {
    this.#controller.abort();
    for (const branch of this.#branches) branch.stop();
    if (this.#parent) this.#parent.#branches.delete(this);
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
    const count = this.#openings.get(key) ?? 0;
    this.#openings.set(key, count + 1);
    return count;
  }

  /** Lets the event loop turn if it has not lately, and throws once the pass has been stopped. */
  async pause(): Promise<void> {
    await shareEventLoop();
    checkSignal(this.signal);
  }
}
