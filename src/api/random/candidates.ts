// Samplers of a few classes among many. Each takes the `[batch, numTrue]` true classes, and says how many to draw.

import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import "../../ops/distributions/candidates.ts";
import type { TensorLike } from "../types.ts";
import { drawAll } from "./draw.ts";
import type { SeedOptions } from "./options.ts";

/** The classes that were drawn, and how often they and the true ones are expected in such a draw. */
export interface Candidates {
  readonly sampledCandidates: Tensor<"int64">;
  readonly trueExpectedCount: Tensor<"float32">;
  readonly sampledExpectedCount: Tensor<"float32">;
}

export interface FixedUnigramOptions extends SeedOptions {
  /** The weight of each class. */
  readonly unigrams?: readonly number[];
  /** In place of `unigrams`: a file with a line for each class, whose last comma-separated field is the weight. */
  readonly vocabFile?: string;
  /** The power that the weights are raised to; 1 by default. */
  readonly distortion?: number;
  /** So many classes before the listed ones are never drawn. */
  readonly numReservedIds?: number;
  readonly numShards?: number;
  readonly shard?: number;
}

/** Draws from the classes below `rangeMax`. With `unique`, no class is drawn twice. */
export type CandidateSampler<Options extends SeedOptions = SeedOptions> = (
  trueClasses: TensorLike<"int64">,
  numTrue: number,
  numSampled: number,
  unique: boolean,
  rangeMax: number,
  options?: Options,
) => Candidates;

function sample(
  op: string,
  trueClasses: TensorLike,
  attrs: Record<string, unknown>,
  seed: number | undefined,
): Candidates {
  const [sampledCandidates, trueExpectedCount, sampledExpectedCount] = drawAll(op, [trueClasses], attrs, seed);
  return { sampledCandidates, trueExpectedCount, sampledExpectedCount } as Candidates;
}

/** `attrs` has the op's name for each option. */
const samplerOf =
  (name: string, attrs: Record<string, string> = {}): CandidateSampler =>
  (trueClasses, num_true, num_sampled, unique, range_max, options = {}) => {
    const { seed, ...rest } = checkOptions(`random.${name}`, options, ["seed", ...Object.keys(attrs)]);
    const own = Object.fromEntries(Object.entries(rest).map(([key, value]) => [attrs[key], value]));
    return sample(
      name[0].toUpperCase() + name.slice(1),
      trueClasses,
      { num_true, num_sampled, unique, range_max, ...own },
      seed,
    );
  };

/** Every class is equally likely. */
export const uniformCandidateSampler = /* @__PURE__ */ samplerOf("uniformCandidateSampler");

/** By Zipf's law, which suits words that are numbered from the most frequent. */
export const logUniformCandidateSampler = /* @__PURE__ */ samplerOf("logUniformCandidateSampler");

/** By how often each class has been a true one so far. The counts are not saved. */
export const learnedUnigramCandidateSampler = /* @__PURE__ */ samplerOf("learnedUnigramCandidateSampler");

/** By given weights. */
export const fixedUnigramCandidateSampler: CandidateSampler<FixedUnigramOptions> = /* @__PURE__ */ samplerOf(
  "fixedUnigramCandidateSampler",
  {
    unigrams: "unigrams",
    vocabFile: "vocab_file",
    distortion: "distortion",
    numReservedIds: "num_reserved_ids",
    numShards: "num_shards",
    shard: "shard",
  },
);

/** All of the `numSampled` classes, for testing. */
export function allCandidateSampler(
  trueClasses: TensorLike<"int64">,
  numTrue: number,
  numSampled: number,
  unique: boolean,
): Candidates {
  return sample("AllCandidateSampler", trueClasses, { num_true: numTrue, num_sampled: numSampled, unique }, undefined);
}
