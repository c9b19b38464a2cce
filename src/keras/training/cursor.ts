import { outOfRange } from "../../core/errors.ts";
import { checkSignal, unlessAborted } from "../../core/suspension.ts";
import type { AnyBatch } from "./batches.ts";
import type { Source } from "./sources.ts";

/** A place in the data, which is all that is needed to go on from there. */
export interface Place {
  /** What shuffled orders follow from. */
  readonly seed: number;
  readonly pass: number;
  /** The number of batches taken in this pass. */
  readonly offset: number;
}

/** Takes the batches of a source, pass after pass. */
export class Cursor {
  readonly #source: Source;
  readonly #signal: AbortSignal | undefined;
  #place: Place;
  #iterator: ReturnType<Source["open"]> | undefined;

  constructor(source: Source, signal?: AbortSignal, start: Place = { seed: 0, pass: 0, offset: 0 }) {
    [this.#source, this.#signal, this.#place] = [source, signal, start];
  }

  get place(): Place {
    return this.#place;
  }

  /** The next batch, or `undefined` at the end of a pass. With `wraps`, the next pass follows at once. */
  async next(wraps = false): Promise<AnyBatch | undefined> {
    checkSignal(this.#signal);
    const { seed, pass, offset } = this.#place;
    this.#iterator ??= this.#source.open(pass, seed);
    const { done, value } = await unlessAborted(Promise.resolve(this.#iterator.next()), this.#signal);
    this.#place = done ? { seed, pass: pass + 1, offset: 0 } : { seed, pass, offset: offset + 1 };
    if (!done) return value;
    this.#iterator = undefined;
    if (offset > 0) return wraps ? this.next() : undefined;
    const advice = this.#source.isSeekable ? "" : " A generator runs only once: give the function that makes it.";
    throw outOfRange(`The data has no batches${pass > 0 ? " left" : ""}.${advice}`);
  }

  /** Goes to a later place, by reading all that it depends on. Gives one of the batches, as a sample. */
  async seek(target: Place): Promise<AnyBatch> {
    const { isSeekable } = this.#source;
    // At the start of a pass nothing would be read, so the sample comes from a pass of its own.
    let sample = isSeekable ? await this.next() : undefined;
    await this.close();
    this.#place = { seed: target.seed, pass: isSeekable ? target.pass : this.#place.pass, offset: 0 };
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
