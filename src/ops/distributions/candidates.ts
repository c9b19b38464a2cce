// Candidate samplers, which pick a few classes of many for a sampled loss.

import { attr } from "../../core/attrs.ts";
import { allocate, finiteRange, type NumberArray } from "../../core/dtypes.ts";
import { fromNumbers, numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, mergeDims, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { decodeText } from "../../core/text.ts";
import { defineOp } from "../define.ts";
import type { AttrSpecs, AttrValues, Site } from "../definition.ts";
import { reserve, seedAttrs, stateKeyOf } from "../random/generators.ts";
import { WordStream } from "../random/sampling.ts";

interface ClassDistribution {
  /** How many classes have a probability above 0. */
  readonly possible: number;
  draw(stream: WordStream): number;
  probability(id: number): number;
  /** Learns from the true classes, after a draw. */
  observe?(id: number): void;
}

const positive = attr.int(undefined, { minimum: 1 });
const sharedAttrs = { num_true: positive, num_sampled: positive, unique: attr.bool(), ...seedAttrs };
const rangeAttrs = { ...sharedAttrs, range_max: positive };

/** TensorFlow sets aside this many blocks for each candidate. */
const RESERVED_PER_CANDIDATE = 512;

function trueShape({ shape }: TensorInfo, count: number): number[] {
  const [batch, columns] = withRank(shape, 2, "true_classes");
  return [batch, mergeDims(columns, count, "the columns of true_classes and num_true")];
}

function labelsOf(classes: HostTensor, range: number): NumberArray {
  const labels = numbersOf(classes);
  for (const id of labels)
    if (id < 0 || id >= range) throw invalidArgument(`true_classes must be in [0, ${range}), but has ${id}.`);
  return labels;
}

const sampler = {
  inputs: { true_classes: "int64" },
  outputs: { sampled_candidates: "int64", true_expected_count: "float32", sampled_expected_count: "float32" },
  effect: "own",
  shape: ({ true_classes }: { true_classes: TensorInfo }, attrs: AttrValues<typeof sharedAttrs>) => ({
    sampled_candidates: [attrs.num_sampled],
    true_expected_count: trueShape(true_classes, attrs.num_true),
    sampled_expected_count: [attrs.num_sampled],
  }),
  gradient: null,
} as const;

const distributions = new WeakMap<object, ClassDistribution>();

function defineSampler<A extends AttrSpecs>(
  name: string,
  own: A,
  create: (range: number, attrs: AttrValues<A>, site: Site) => ClassDistribution,
) {
  return defineOp(name, {
    ...sampler,
    attrs: { ...own, ...rangeAttrs } as typeof rangeAttrs,
    kernel({ true_classes }, attrs, site) {
      const { num_sampled: count, unique, range_max: range } = attrs;
      const [key, labels] = [stateKeyOf(name, attrs, site), labelsOf(true_classes, range)];
      const classes = distributions.get(key) ?? create(range, attrs as AttrValues<A>, site);
      distributions.set(key, classes);
      if (classes.possible < (unique ? count : 1))
        throw invalidArgument(`cannot draw ${count} classes, since only ${classes.possible} are possible.`);

      const stream = new WordStream(reserve(name, attrs, site, RESERVED_PER_CANDIDATE * count));
      const [drawn, seen] = [[] as number[], new Set<number>()];
      let tries = 0;
      for (; drawn.length < count; tries++) {
        const id = classes.draw(stream);
        if (!seen.has(id)) drawn.push(id);
        if (unique) seen.add(id);
      }
      const expected = (id: number): number =>
        tries === count ? count * classes.probability(id) : -Math.expm1(tries * Math.log1p(-classes.probability(id)));
      const results = {
        sampled_candidates: fromNumbers("int64", [count], drawn),
        true_expected_count: fromNumbers("float32", true_classes.dims, Array.from(labels, expected)),
        sampled_expected_count: fromNumbers("float32", [count], drawn.map(expected)),
      };
      for (const id of labels) classes.observe?.(id);
      return results;
    },
  });
}

export const UniformCandidateSampler = defineSampler("UniformCandidateSampler", {}, (range) => ({
  possible: range,
  draw: (stream) => stream.below(range, true),
  probability: () => 1 / range,
}));

export const LogUniformCandidateSampler = defineSampler("LogUniformCandidateSampler", {}, (range) => ({
  possible: range,
  draw: (stream) => (Math.floor(Math.exp(stream.float64() * Math.log1p(range))) - 1) % range,
  probability: (id) => Math.log1p(1 / (id + 1)) / Math.log1p(range),
}));

/** Each class starts with a count of 1. A Fenwick tree finds the class at a place among all the counts. */
export const LearnedUnigramCandidateSampler = defineSampler("LearnedUnigramCandidateSampler", {}, (range) => {
  const [counts, tree] = [allocate("int32", range).fill(1), allocate("int32", range + 1).map((_, i) => i & -i)];
  let total = range;
  return {
    possible: range,
    draw(stream) {
      let [id, left] = [0, stream.below(total)];
      for (let step = 2 ** (31 - Math.clz32(range)); step >= 1; step /= 2) {
        if (id + step > range || tree[id + step] > left) continue;
        id += step;
        left -= tree[id];
      }
      return id;
    },
    probability: (id) => counts[id] / total,
    observe(id) {
      if (total === 2 ** 31 - 1) return;
      total++;
      counts[id]++;
      for (let i = id + 1; i <= range; i += i & -i) tree[i]++;
    },
  };
});

/** Walker's alias method: a column is chosen evenly, and then either its own class or its alias. */
function aliasTable(weights: readonly number[]): ClassDistribution {
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  const [shares, aliases] = [weights.map((weight) => (weight * weights.length) / total), indicesUpTo(weights.length)];
  const [short, tall] = [aliases.filter((id) => shares[id] < 1), aliases.filter((id) => shares[id] >= 1)];
  while (short.length > 0 && tall.length > 0) {
    const [taker, giver] = [short.pop(), tall.pop()] as number[];
    aliases[taker] = giver;
    shares[giver] -= 1 - shares[taker];
    (shares[giver] < 1 ? short : tall).push(giver);
  }
  return {
    possible: weights.filter((weight) => weight > 0).length,
    draw(stream) {
      const [height, id] = [stream.float32(), stream.below(weights.length)];
      return height < Math.fround(shares[id]) ? id : aliases[id];
    },
    probability: (id) => weights[id] / total,
  };
}

export const FixedUnigramCandidateSampler = defineSampler(
  "FixedUnigramCandidateSampler",
  {
    vocab_file: attr.string(""),
    distortion: attr.float(1),
    num_reserved_ids: attr.int(0),
    num_shards: attr.int(1, { minimum: 1 }),
    shard: attr.int(0, { minimum: 0 }),
    unigrams: attr.floats([]),
  },
  (range, { vocab_file, distortion, num_reserved_ids, num_shards, shard, unigrams }, { resources }) => {
    if ((vocab_file === "") === (unigrams.length === 0))
      throw invalidArgument("give either vocab_file or unigrams, and not both.");
    const lines = vocab_file ? decodeText(resources.readFile(vocab_file)).split(/\r?\n/).filter(Boolean) : [];
    const counts = [...unigrams, ...lines.map((line) => Number.parseFloat(line.slice(line.lastIndexOf(",") + 1)))];
    const reserved = allocate("float32", Math.max(num_reserved_ids, 0)).filter((_, id) => id % num_shards === shard);
    // TensorFlow numbers the words from the count of this shard's reserved ids, not from that of them all.
    const own = counts.filter((_, i) => (reserved.length + i) % num_shards === shard);
    const weights = [...reserved, ...own.map((count) => Math.fround(count ** distortion))];
    if (weights.length !== range)
      throw invalidArgument(`range_max must be the number of weights, ${weights.length}, but is ${range}.`);
    const bad = weights.findIndex((weight) => !(weight >= 0 && weight < Infinity));
    if (bad >= 0) throw invalidArgument(`the weight of class ${bad} must be 0 or more, but is ${weights[bad]}.`);
    return aliasTable(weights);
  },
);

export const AllCandidateSampler = defineOp("AllCandidateSampler", {
  ...sampler,
  attrs: sharedAttrs,
  kernel: ({ true_classes }, { num_sampled: count }) => ({
    sampled_candidates: fromNumbers(
      "int64",
      [count],
      allocate("int32", count).map((_, id) => id),
    ),
    true_expected_count: fromNumbers(
      "float32",
      true_classes.dims,
      Array.from(labelsOf(true_classes, count), () => 1),
    ),
    sampled_expected_count: fromNumbers("float32", [count], allocate("float32", count).fill(1)),
  }),
});

export const ComputeAccidentalHits = defineOp("ComputeAccidentalHits", {
  inputs: { true_classes: "int64", sampled_candidates: "int64" },
  outputs: { indices: "int32", ids: "int64", weights: "float32" },
  attrs: { num_true: attr.int(), ...seedAttrs },
  shape({ true_classes, sampled_candidates }, { num_true }) {
    trueShape(true_classes, num_true);
    withRank(sampled_candidates.shape, 1, "sampled_candidates");
    return { indices: [UNKNOWN], ids: [UNKNOWN], weights: [UNKNOWN] };
  },
  kernel({ true_classes, sampled_candidates }, { num_true }) {
    const places = new Map(Array.from(sampled_candidates.storage as BigInt64Array, (id, place) => [id, place]));
    const labels = true_classes.storage as BigInt64Array;
    const hits = indicesUpTo(labels.length).filter((i) => places.has(labels[i]));
    const column = (dtype: "int32" | "int64" | "float32", value: (i: number) => number) =>
      fromNumbers(dtype, [hits.length], hits.map(value));
    return {
      indices: column("int32", (i) => Math.floor(i / num_true)),
      ids: column("int64", (i) => places.get(labels[i]) as number),
      weights: column("float32", () => finiteRange("float32")[0] as number),
    };
  },
  gradient: null,
});
