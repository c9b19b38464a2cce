// How the global seed and an op's own seed become the op's two seed attributes. The rules are TensorFlow's.

import { currentContext, type Handler } from "../../core/dispatch.ts";
import { invalidArgument } from "../../core/errors.ts";
import { restartGenerators, type Seeds } from "../../ops/random/generators.ts";
import { twisterWords } from "./twister.ts";

const MAX_INT32 = 2 ** 31 - 1;

/** Stands in for the global seed when only the op has one. */
const DEFAULT_GLOBAL_SEED = 87654321;

let current: { readonly seed: number; readonly words: Iterator<number, never> } | undefined;

/** How many seeds each trace has taken. */
const takenByTrace = new WeakMap<Handler, number>();

function reduced(seed: number): bigint {
  if (!Number.isSafeInteger(seed)) throw invalidArgument(`A seed must be a whole number, but is ${String(seed)}.`);
  return BigInt(((seed % MAX_INT32) + MAX_INT32) % MAX_INT32);
}

/**
 * Makes all that follows repeatable, with the numbers that Python's `tf.random.set_seed` gives. Every sequence starts
 * again; `null` returns to unpredictable numbers. As in TensorFlow, a function keeps the seed that it was traced under.
 */
export function setSeed(seed: number | null): void {
  restartGenerators(seed === null ? undefined : reduced(seed));
  current = seed === null ? undefined : { seed, words: twisterWords(seed) };
}

function nextOpSeed(words: Iterator<number, never>): number {
  const { handler } = currentContext();
  if (handler?.isTracing) {
    const taken = takenByTrace.get(handler) ?? 0;
    takenByTrace.set(handler, taken + 1);
    return taken;
  }
  const { value } = words.next();
  return value <= MAX_INT32 ? value : nextOpSeed(words);
}

export function seedsFor(opSeed: number | undefined): Seeds {
  const own = opSeed ?? (current && nextOpSeed(current.words));
  if (own === undefined) return { seed: 0n, seed2: 0n };
  const [seed, seed2] = [reduced(current?.seed ?? DEFAULT_GLOBAL_SEED), reduced(own)];
  // Two zeros would mean that there is no seed.
  return { seed, seed2: seed === 0n && seed2 === 0n ? BigInt(MAX_INT32) : seed2 };
}
