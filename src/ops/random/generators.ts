// The state of the stateful random ops: the position of each in its sequence.

import { attr } from "../../core/attrs.ts";
import { HostTensor } from "../../core/tensor.ts";
import type { Site } from "../definition.ts";
import type { Resources } from "../resources.ts";
import type { KeyCounter } from "./sampling.ts";
import { currentDrawScope, type DrawScope } from "./scopes.ts";
import { sequenceOfCall } from "./sequences.ts";

export interface Seeds {
  readonly seed: bigint;
  readonly seed2: bigint;
}

export const seedAttrs = { seed: attr.bigInt(0n), seed2: attr.bigInt(0n) };

/** The position in one sequence. */
export interface PhiloxStream {
  /** How many blocks of four words have been used. */
  used: bigint;
  /** For an op without seeds, under a global seed: its number among such ops, in the order of their first draws. */
  ordinal?: number;
  /** For an op without seeds, under no global seed. */
  entropy?: Seeds;
}

/** The generators of the whole program since the global seed was last set, or those of one scope. */
class Generators {
  readonly globalSeed: bigint | undefined;
  unseededCount = 0;
  /** Entries are never removed. The map grows only with the op seeds that the program itself specifies. */
  readonly #byAttributes = new Map<string, PhiloxStream>();
  readonly #bySequence = new WeakMap<Resources, WeakMap<object, PhiloxStream>>();

  constructor(globalSeed?: bigint) {
    this.globalSeed = globalSeed;
  }

  find(op: string, attrs: Seeds, { node, resources }: Site): { generator: PhiloxStream; name?: string } {
    const sequence = sequenceOfCall.get(attrs);
    if (!sequence && !node) {
      const name = `${op} ${Object.entries(attrs).sort()}`;
      const generator = this.#byAttributes.get(name) ?? { used: 0n };
      this.#byAttributes.set(name, generator);
      return { generator, name };
    }
    const own = this.#bySequence.get(resources) ?? new WeakMap<object, PhiloxStream>();
    const generator = own.get(sequence ?? attrs) ?? { used: 0n };
    this.#bySequence.set(resources, own.set(sequence ?? attrs, generator));
    return { generator, name: sequence ? sequence.name : node?.name };
  }

  /** Seeds of (0, 0) mean that none were given. */
  seedsOf(generator: PhiloxStream, given: Seeds): Seeds {
    if (given.seed !== 0n || given.seed2 !== 0n) return given;
    if (this.globalSeed !== undefined) {
      generator.ordinal ??= ++this.unseededCount;
      // Negative, since the seeds that tf.random gives to ops never are.
      return { seed: this.globalSeed, seed2: BigInt(-generator.ordinal) };
    }
    generator.entropy ??= entropy();
    return generator.entropy;
  }
}

function entropy(): Seeds {
  const [seed, seed2] = crypto.getRandomValues(new BigUint64Array(2));
  return { seed, seed2 };
}

let generators = new Generators();
const ofScopes = new WeakMap<DrawScope, Generators>();

export const programGenerators = (): { unseededCount: number } => generators;

/** Sends every op back to the start of its sequence. With a global seed, ops without seeds are repeatable too. */
export function restartGenerators(globalSeed: bigint | undefined): void {
  generators = new Generators(globalSeed);
}

function generatorsIn(scope: DrawScope): Generators {
  const found = ofScopes.get(scope) ?? new Generators(generators.globalSeed);
  ofScopes.set(scope, found);
  return found;
}

/** Each listener is called with the generator of a named sequence before a draw from it, outside draw scopes. */
export const drawListeners = new Set<(name: string, generator: PhiloxStream) => void>();

/** Reserves the next `blocks` of an op's sequence. Eager calls share a sequence when all their attributes are equal. */
export function reserve(op: string, attrs: Seeds, site: Site, blocks: number): KeyCounter {
  const scope = currentDrawScope();
  const all = scope ? generatorsIn(scope) : generators;
  const { generator, name } = all.find(op, attrs, site);
  if (!scope && name !== undefined) for (const listener of drawListeners) listener(name, generator);
  const { seed, seed2 } = all.seedsOf(generator, attrs);
  const { used } = generator;
  generator.used += BigInt(blocks);
  return {
    key: new HostTensor("uint64", [1], BigUint64Array.of(scope ? seed ^ scope.salt : seed)),
    counter: new HostTensor("uint64", [2], BigUint64Array.of(used, seed2)),
  };
}

/** A key for any other state that an op keeps from one draw to the next. */
export function stateKeyOf(op: string, attrs: Seeds, site: Site): object {
  const scope = currentDrawScope();
  return (scope ? generatorsIn(scope) : generators).find(op, attrs, site).generator;
}
