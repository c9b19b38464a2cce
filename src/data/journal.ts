// The random choices of one iteration of a pipeline. With them, it can be read again in another process.

import { unimplemented } from "../core/errors.ts";
import { encodeText } from "../core/text.ts";
import { fingerprint64 } from "../formats/hashes/farmhash.ts";

/** A random stage's two seeds, and how often it had been opened. */
type Opening = readonly [seed: bigint, seed2: bigint, count: number];

export interface SavedJournal {
  readonly run: number;
  readonly entropy: string;
  readonly openings: Readonly<Record<string, readonly [string, string, number]>>;
}

export class Journal {
  /** Sets this iteration's draw scopes apart from those of other iterations. */
  readonly run: number;
  readonly #entropy: string;
  readonly #openings: Map<string, Opening>;
  readonly #openedAt = new Map<string, number>();
  #obstacle: string | undefined;

  constructor({ run, entropy, openings }: SavedJournal) {
    [this.run, this.#entropy] = [run, entropy];
    this.#openings = new Map(
      Object.entries(openings).map(([key, [a, b, count]]) => [key, [BigInt(a), BigInt(b), count]]),
    );
  }

  #nextKey(path: string): string {
    const index = this.#openedAt.get(path) ?? 0;
    this.#openedAt.set(path, index + 1);
    return `${path} ${index}`;
  }

  /** For the next stage that opens at `path`, if any seed will do. It needs no record, so it holds for stages yet to open. */
  freshSeed(path: string): bigint {
    return fingerprint64(encodeText(`${this.#entropy} ${this.#nextKey(path)}`));
  }

  /** What was recorded for the next stage that opens at `path`. If nothing was, `own` is recorded. */
  recall(path: string, own: Opening): Opening {
    const key = this.#nextKey(path);
    const opening = this.#openings.get(key) ?? own;
    this.#openings.set(key, opening);
    return opening;
  }

  /** Notes a part of the pipeline that would not give the same elements again. */
  refuse(obstacle: string): void {
    this.#obstacle ??= obstacle;
  }

  check(): void {
    if (this.#obstacle) throw unimplemented(`An iterator cannot be saved if its dataset uses ${this.#obstacle}.`);
  }

  save(): SavedJournal {
    const entries = [...this.#openings].map(([key, [a, b, count]]) => [key, [String(a), String(b), count]]);
    return { run: this.run, entropy: this.#entropy, openings: Object.fromEntries(entries) };
  }
}
