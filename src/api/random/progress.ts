// Tracks the positions of `tf.random`'s sequences during `fit`, so that a backup can restore them.

import { drawListeners, type PhiloxStream, programGenerators } from "../../ops/random/generators.ts";
import { holdDrawScopes } from "../../ops/random/scopes.ts";
import { currentSeeding, setSeed } from "./seeds.ts";

interface Position {
  readonly used: string;
  readonly ordinal?: number;
}

/** Holds positions, not seeds, since the processes of a cluster resume from one backup and may have different seeds. */
export interface SavedProgress {
  /** Present only if the program called `setSeed` during the run, which a resumed run may not do again. */
  readonly seed?: number | null;
  readonly wordsTaken: number;
  readonly runCount: number;
  readonly unseededCount: number;
  /** Sequences that share a name are in the order of their first draws. */
  readonly sequences: readonly (readonly [name: string, positions: readonly Position[]])[];
}

const positionOf = ({ used, ordinal }: PhiloxStream): Position => ({ used: String(used), ordinal });

function moveTo(generator: PhiloxStream, position: Position | undefined): void {
  if (position) [generator.used, generator.ordinal] = [BigInt(position.used), position.ordinal];
}

/** Tracks every sequence that is drawn from, until it is closed. */
export class RandomProgress {
  readonly #releaseScopes = holdDrawScopes();
  /** The number of this run, for its `DrawScope`s. */
  readonly run = currentSeeding().runCount++;
  readonly #seedingAtStart = currentSeeding();
  #seeding = this.#seedingAtStart;
  readonly #drawn = new Map<string, PhiloxStream[]>();
  /** A sequence takes its restored position at its first draw, since its function may not have been traced yet. */
  #restored = new Map<string, readonly Position[]>();

  constructor() {
    drawListeners.add(this.#note);
  }

  /** What was drawn before a call of `setSeed` no longer counts. */
  #followSeed(): void {
    if (this.#seeding === currentSeeding()) return;
    this.#seeding = currentSeeding();
    this.#drawn.clear();
    this.#restored.clear();
  }

  readonly #note = (name: string, generator: PhiloxStream): void => {
    this.#followSeed();
    const known = this.#drawn.get(name) ?? [];
    if (known.includes(generator)) return;
    moveTo(generator, this.#restored.get(name)?.[known.length]);
    this.#drawn.set(name, [...known, generator]);
  };

  save(): SavedProgress {
    this.#followSeed();
    const sequences = new Map(this.#restored);
    for (const [name, generators] of this.#drawn)
      sequences.set(name, [...generators.map(positionOf), ...(sequences.get(name)?.slice(generators.length) ?? [])]);
    const { seed, wordsTaken, runCount } = this.#seeding;
    return {
      ...(this.#seeding !== this.#seedingAtStart && { seed }),
      wordsTaken,
      runCount,
      unseededCount: programGenerators().unseededCount,
      sequences: [...sequences],
    };
  }

  restore(saved: SavedProgress): void {
    if (saved.seed !== undefined) setSeed(saved.seed);
    this.#followSeed();
    this.#seeding.seek(saved.wordsTaken);
    this.#seeding.runCount = saved.runCount;
    programGenerators().unseededCount = saved.unseededCount;
    this.#restored = new Map(saved.sequences);
    for (const [name, generators] of this.#drawn)
      for (const [i, generator] of generators.entries()) moveTo(generator, this.#restored.get(name)?.[i]);
  }

  close(): void {
    drawListeners.delete(this.#note);
    this.#releaseScopes();
  }
}
