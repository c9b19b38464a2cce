// The state of the stateful random ops: how far each has come in its sequence.

import { LruCache } from "../../core/lru.ts";
import { HostTensor } from "../../core/tensor.ts";
import type { Site } from "../definition.ts";
import type { Resources } from "../resources.ts";
import type { KeyCounter } from "./sampling.ts";

export interface Seeds {
  readonly seed: bigint;
  readonly seed2: bigint;
}

interface Generator extends Seeds {
  /** Blocks of four words that have been handed out. */
  used: bigint;
}

/** Under a global seed each eager call has seeds of its own, so their generators cannot all be kept. */
const EAGER_CAPACITY = 16384;

/** All generators since the global seed was last set. */
class Generators {
  readonly #globalSeed: bigint | undefined;
  readonly #eager = new LruCache<string, Generator>(EAGER_CAPACITY);
  readonly #ofNodes = new WeakMap<Resources, WeakMap<Seeds, Generator>>();
  #unseededCount = 0n;

  constructor(globalSeed?: bigint) {
    this.#globalSeed = globalSeed;
  }

  find(op: string, attrs: Seeds, { node, resources }: Site): Generator {
    if (!node) {
      const key = `${op} ${Object.entries(attrs).sort()}`;
      return this.#eager.get(key) ?? this.#eager.set(key, this.#create(attrs));
    }
    // The copies of a node, made by inlining or differentiating its function, share one object of attributes.
    // Keyed by that they share a generator too, and never repeat each other's numbers.
    const own = this.#ofNodes.get(resources) ?? new WeakMap<Seeds, Generator>();
    const generator = own.get(attrs) ?? this.#create(attrs);
    this.#ofNodes.set(resources, own.set(attrs, generator));
    return generator;
  }

  /** Two zeros ask for any seeds at all. */
  #create({ seed, seed2 }: Seeds): Generator {
    if (seed !== 0n || seed2 !== 0n) return { seed, seed2, used: 0n };
    // Negative, since the seeds that tf.random gives to ops never are.
    if (this.#globalSeed !== undefined) return { seed: this.#globalSeed, seed2: --this.#unseededCount, used: 0n };
    const entropy = crypto.getRandomValues(new BigUint64Array(2));
    return { seed: entropy[0], seed2: entropy[1], used: 0n };
  }
}

let generators = new Generators();

/** Sends every op back to the start of its sequence. With a global seed, ops without seeds are repeatable too. */
export function restartGenerators(globalSeed: bigint | undefined): void {
  generators = new Generators(globalSeed);
}

/** Hands out the next `blocks` of an op's sequence. Eager calls share one when all their attributes are equal. */
export function reserve(op: string, attrs: Seeds, site: Site, blocks: number): KeyCounter {
  const generator = generators.find(op, attrs, site);
  const { seed, seed2, used } = generator;
  generator.used += BigInt(blocks);
  return {
    key: new HostTensor("uint64", [1], BigUint64Array.of(seed)),
    counter: new HostTensor("uint64", [2], BigUint64Array.of(used, seed2)),
  };
}
