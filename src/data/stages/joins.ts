// Stages that draw on several others.

import { invalidArgument } from "../../core/errors.ts";
import { packLeaves } from "../../core/nest.ts";
import { checkTunable, checkWhole } from "../arguments.ts";
import { relaxSpecs } from "../elements.ts";
import type { Pass } from "../pass.ts";
import { randomSequences } from "../random.ts";
import { ReadAhead } from "../read-ahead.ts";
import { closeAll, elementsOf, type Probe, type Stage } from "../stage.ts";
import type { InterleaveOptions, SampleOptions } from "../types.ts";

/** The spec of each stage, if all have one. */
async function specsOfAll(inputs: readonly Stage[], probe?: Probe): Promise<unknown[] | undefined> {
  const specs = await Promise.all(inputs.map((input) => input.spec?.(probe)));
  return specs.every(Boolean) ? specs : undefined;
}

const commonSpec = async (caller: string, inputs: readonly Stage[], probe?: Probe): Promise<unknown> =>
  (await specsOfAll(inputs, probe))?.reduce((first, second) => relaxSpecs(caller, first, second));

/** `inputs` are the leaves of `structure`. */
export function zip(structure: unknown, inputs: readonly Stage[]): Stage {
  if (inputs.length === 0) throw invalidArgument("zip needs at least one dataset.");
  const counts = inputs.map(({ count }) => count);
  return {
    recipe: ["zip", packLeaves(structure, inputs)],
    count: counts.includes(undefined) ? undefined : Math.min(...(counts as number[])),
    async spec(probe) {
      const specs = await specsOfAll(inputs, probe);
      return specs && packLeaves(structure, specs);
    },
    async *open(pass) {
      const iterators = inputs.map((input, i) => elementsOf(input, pass, i));
      try {
        for (;;) {
          const parts: unknown[] = [];
          for (const iterator of iterators) {
            const { done, value } = await iterator.next();
            if (done) return;
            parts.push(value);
          }
          yield [packLeaves(structure, parts)];
        }
      } finally {
        await closeAll(iterators);
      }
    },
  };
}

export function concatenate<T>(first: Stage<T>, second: Stage<T>): Stage<T> {
  const count = (first.count ?? Number.NaN) + (second.count ?? Number.NaN);
  const isEndless = first.count === Infinity || second.count === Infinity;
  const spec = (probe?: Probe): Promise<unknown> => commonSpec("concatenate", [first, second], probe);
  return {
    recipe: ["concatenate", first, second],
    count: isEndless ? Infinity : Number.isNaN(count) ? undefined : count,
    spec,
    async *open(pass) {
      yield* first.open(pass.part(0));
      yield* second.open(pass.part(1));
    },
  };
}

export function interleave<T>(inputs: Stage<Stage<T>>, options: InterleaveOptions): Stage<T> {
  const cycleLength = checkTunable("interleave: cycleLength", options.cycleLength ?? -1);
  const blockLength = checkWhole("interleave: blockLength", options.blockLength ?? 1, 1);
  const isParallel = checkTunable("interleave: numParallelCalls", options.numParallelCalls ?? 1) > 1;
  const start = (stage: Stage<T>, pass: Pass, index: number): AsyncIterator<T, void> =>
    isParallel
      ? new ReadAhead((branch) => elementsOf(stage, branch, index), 2 * blockLength, pass)
      : elementsOf(stage, pass, index);
  return {
    recipe: ["interleave", inputs, cycleLength, blockLength],
    spec: async (probe) => probe && ((await inputs.spec?.(probe)) as Stage | undefined)?.spec?.(probe),
    async *open(pass) {
      const waiting = elementsOf(inputs, pass);
      const cycle: (AsyncIterator<T, void> | undefined)[] = [];
      let [hasMore, started] = [true, 0];
      const refill = async (slot: number): Promise<void> => {
        const next = await waiting.next();
        if (next.done) hasMore = false;
        else cycle[slot] = start(next.value, pass, ++started);
      };
      try {
        while (isParallel && hasMore && cycle.length < cycleLength) await refill(cycle.length);
        for (let slot = 0; hasMore || cycle.some(Boolean); slot++) {
          if (slot >= (hasMore ? cycleLength : cycle.length)) slot = 0;
          if (!cycle[slot] && hasMore) await refill(slot);
          for (let taken = 0, current = cycle[slot]; current && taken < blockLength; taken++, current = cycle[slot]) {
            const next = await current.next();
            if (next.done) cycle[slot] = undefined;
            else yield [next.value];
          }
        }
      } finally {
        await closeAll([...cycle, waiting]);
      }
    },
  };
}

export function sample<T>(inputs: readonly Stage<T>[], options: SampleOptions): Stage<T> {
  const { weights = inputs.map(() => 1), seed, stopOnEmptyDataset } = options;
  const isWeight = (weight: number): boolean => Number.isFinite(weight) && weight >= 0;
  if (weights.length !== inputs.length || !weights.every(isWeight) || !weights.some((weight) => weight > 0)) {
    throw invalidArgument(
      `sampleFromDatasets needs a weight of 0 or more for each of its ${inputs.length} datasets, and one above 0, ` +
        `but the weights are [${weights.join(", ")}].`,
    );
  }
  const { seeds, sequenceFor } = randomSequences(seed, false);
  return {
    recipe: ["sample", inputs, weights, stopOnEmptyDataset, seeds],
    spec: (probe) => commonSpec("sampleFromDatasets", inputs, probe),
    async *open(pass) {
      const nextWord = sequenceFor(pass);
      const live = inputs.flatMap((input, i) =>
        weights[i] > 0 ? [{ weight: weights[i], iterator: elementsOf(input, pass, i) }] : [],
      );
      try {
        while (live.length > 0) {
          let point = (nextWord() / 2 ** 32) * live.reduce((sum, { weight }) => sum + weight, 0);
          let chosen = 0;
          while (chosen < live.length - 1 && point >= live[chosen].weight) point -= live[chosen++].weight;
          const next = await live[chosen].iterator.next();
          if (!next.done) yield [next.value];
          else if (stopOnEmptyDataset) return;
          else live.splice(chosen, 1);
        }
      } finally {
        await closeAll(live.map(({ iterator }) => iterator));
      }
    },
  };
}
