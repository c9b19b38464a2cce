// The random numbers behind shuffling, drawn as TensorFlow draws them so that a seed gives its orders.

import { seedsFor } from "../api/random/seeds.ts";
import { philoxWords } from "../compiler/philox.ts";
import { indicesUpTo } from "../core/shape.ts";
import type { Seeds } from "../ops/random/generators.ts";
import { checkWhole } from "./arguments.ts";
import type { Pass } from "./pass.ts";

/** Gives the next unsigned 32-bit word of a sequence. */
export type RandomWords = () => number;

const BLOCKS_AT_ONCE = 64;

const halvesOf = (value: bigint): number[] => [Number(value & 0xffffffffn), Number(value >> 32n)];

function wordsOf(seed: bigint, seed2: bigint): RandomWords {
  let [words, used, block]: [Uint32Array, number, bigint] = [new Uint32Array(), 0, 0n];
  return () => {
    if (used === words.length) {
      words = philoxWords(halvesOf(seed), [...halvesOf(block), ...halvesOf(seed2)], BLOCKS_AT_ONCE);
      [used, block] = [0, block + BigInt(BLOCKS_AT_ONCE)];
    }
    return words[used++];
  };
}

/** Gives a sequence for each opening of a random stage: a new one every time, or with `varies` false the same. */
export function randomSequences(
  opSeed: number | undefined,
  varies: boolean,
): { seeds: Seeds; sequenceFor: (pass: Pass) => RandomWords } {
  const given = seedsFor(opSeed);
  const isSeeded = given.seed !== 0n || given.seed2 !== 0n;
  const [seed, seed2] = isSeeded ? [given.seed, given.seed2] : crypto.getRandomValues(new BigUint64Array(2));
  let openings = 0;
  const sequenceFor = (pass: Pass): RandomWords => {
    if (!varies) return wordsOf(seed, seed2);
    const [turn, repetition] = pass.epoch === undefined ? [openings++, 0] : [pass.epoch, pass.countOpening(given)];
    // Each turn takes the next two words of the stage's own sequence as its seeds.
    const block = philoxWords(halvesOf(seed), [turn >>> 1, repetition, ...halvesOf(seed2)], 1);
    const [first, second] = block.subarray(2 * (turn % 2));
    return wordsOf(BigInt(first), BigInt(second));
  };
  return { seeds: given, sequenceFor };
}

/** An order of the numbers below `count` that follows from `seed` alone, whatever the global seed is. */
export function permutation(count: number, seed: number): number[] {
  const [nextWord, order] = [wordsOf(BigInt(checkWhole("seed", seed)), 0n), indicesUpTo(count)];
  for (let i = count - 1; i > 0; i--) {
    const chosen = nextWord() % (i + 1);
    [order[i], order[chosen]] = [order[chosen], order[i]];
  }
  return order;
}
