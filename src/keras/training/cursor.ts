import { outOfRange } from "../../core/errors.ts";
import { checkSignal, unlessAborted } from "../../core/suspension.ts";
import { DrawScope } from "../../ops/random/scopes.ts";
import type { AnyBatch } from "./batches.ts";
import type { BatchReader } from "./sources.ts";

/** A position in the training data, from which a run can resume. */
export interface DataPosition {
  /** The seed of the shuffles. */
  readonly seed: number;
  readonly pass: number;
  /** The number of batches taken in this pass. */
  readonly offset: number;
  /** The number of the `fit` run. With `pass`, it determines the random numbers of the input pipeline. */
  readonly run?: number;
}

/** Reads the batches of a source, one pass after another. */
export class BatchCursor {
  readonly #source: BatchReader;
  readonly #signal: AbortSignal | undefined;
  #place: DataPosition;
  #scope: DrawScope | undefined;
  #iterator: ReturnType<BatchReader["open"]> | undefined;

  constructor(source: BatchReader, signal?: AbortSignal, start: DataPosition = { seed: 0, pass: 0, offset: 0 }) {
    [this.#source, this.#signal, this.#place] = [source, signal, start];
  }

  get place(): DataPosition {
    return this.#place;
  }

  /** The next batch, or `undefined` at the end of a pass. With `wraps`, the next pass follows at once. */
  async next(wraps = false): Promise<AnyBatch | undefined> {
    checkSignal(this.#signal);
    const { seed, pass, offset, run } = this.#place;
    // A draw scope slows every promise in the process a little, so a source without random draws gets none.
    if (!this.#iterator)
      this.#scope = run === undefined || this.#source.isPure ? undefined : new DrawScope(run, String(pass));
    const read = () => {
      this.#iterator ??= this.#source.open(pass, seed);
      return this.#iterator.next();
    };
    const { done, value } = await unlessAborted(Promise.resolve(this.#scope?.enter(read) ?? read()), this.#signal);
    this.#place = done ? { seed, run, pass: pass + 1, offset: 0 } : { seed, run, pass, offset: offset + 1 };
    if (!done) return value;
    this.#iterator = undefined;
    if (offset > 0) return wraps ? this.next() : undefined;
    const advice = this.#source.isSeekable ? "" : " A generator runs only once: give the function that makes it.";
    throw outOfRange(`The data has no batches${pass > 0 ? " left" : ""}.${advice}`);
  }

  /** Advances to a later position by reading the data again. Returns one of the batches, as a sample. */
  async seek(target: DataPosition): Promise<AnyBatch> {
    const { isSeekable } = this.#source;
    this.#place = { ...this.#place, run: target.run ?? this.#place.run };
    // A target at the start of a pass would read no batch, so the sample comes from a separate pass.
    let sample = isSeekable ? await this.next() : undefined;
    await this.close();
    this.#place = { ...this.#place, seed: target.seed, pass: isSeekable ? target.pass : this.#place.pass, offset: 0 };
    while (this.#place.pass < target.pass) sample = (await this.next()) ?? sample;
    while (this.#place.offset < target.offset) {
      sample = await this.next();
      if (!sample) throw outOfRange(`The data ends before batch ${target.offset}, which the run had reached before.`);
    }
    return sample as AnyBatch;
  }

  async close(): Promise<void> {
    const closing = Promise.resolve(this.#iterator?.return?.());
    this.#iterator = undefined;
    // An aborted source may be stuck in a read, which closing would wait for.
    if (this.#signal?.aborted) closing.catch(() => {});
    else await closing;
  }
}
