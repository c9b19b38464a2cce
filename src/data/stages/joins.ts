// Stages that combine several inputs.

import { invalidArgument } from "../../core/errors.ts";
import { packLeaves } from "../../core/nest.ts";
import { checkInteger, checkTunable } from "../arguments.ts";
import { relaxSpecs } from "../elements.ts";
import type { IteratorContext } from "../iterator-context.ts";
import { PrefetchIterator } from "../prefetch-iterator.ts";
import { randomSequences } from "../random.ts";
import { type CallbackTracer, closeAll, elementsOf, type Stage } from "../stage.ts";
import type { InterleaveOptions, SampleOptions } from "../types.ts";

/** The spec of each stage, if all have one. */
async function specsOfAll(inputs: readonly Stage[], tracer?: CallbackTracer): Promise<unknown[] | undefined> {
  const specs = await Promise.all(inputs.map((input) => input.spec?.(tracer)));
  return specs.every(Boolean) ? specs : undefined;
}

const commonSpec = async (caller: string, inputs: readonly Stage[], tracer?: CallbackTracer): Promise<unknown> =>
  (await specsOfAll(inputs, tracer))?.reduce((first, second) => relaxSpecs(caller, first, second));

/** `inputs` are the leaves of `structure`. */
export function zip(structure: unknown, inputs: readonly Stage[]): Stage {
  if (inputs.length === 0) throw invalidArgument("zip needs at least one dataset.");
  const counts = inputs.map(({ count }) => count);
  return {
    cacheKey: ["zip", packLeaves(structure, inputs)],
    count: counts.includes(undefined) ? undefined : Math.min(...(counts as number[])),
    async spec(tracer) {
      const specs = await specsOfAll(inputs, tracer);
      return specs && packLeaves(structure, specs);
    },
    async *open(context) {
      // An element that one input dropped would pair the wrong ones from then on.
      const iterators = inputs.map((input, i) => elementsOf(input, context.withErrorHandler(undefined), i));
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
  const spec = (tracer?: CallbackTracer): Promise<unknown> => commonSpec("concatenate", [first, second], tracer);
  return {
    cacheKey: ["concatenate", first, second],
    count: isEndless ? Infinity : Number.isNaN(count) ? undefined : count,
    spec,
    async *open(context) {
      yield* first.open(context.part(0));
      yield* second.open(context.part(1));
    },
  };
}

export function interleave<T>(inputs: Stage<Stage<T>>, options: InterleaveOptions): Stage<T> {
  const cycleLength = checkTunable("interleave: cycleLength", options.cycleLength ?? -1);
  const blockLength = checkInteger("interleave: blockLength", options.blockLength ?? 1, 1);
  const isParallel = checkTunable("interleave: numParallelCalls", options.numParallelCalls ?? 1) > 1;
  const start = (stage: Stage<T>, context: IteratorContext, index: number): AsyncIterator<T, void> =>
    isParallel
      ? new PrefetchIterator((branch) => elementsOf(stage, branch, index), 2 * blockLength, context)
      : elementsOf(stage, context, index);
  return {
    cacheKey: ["interleave", inputs, cycleLength, blockLength],
    spec: async (tracer) => tracer && ((await inputs.spec?.(tracer)) as Stage | undefined)?.spec?.(tracer),
    async *open(context) {
      const waiting = elementsOf(inputs, context);
      const cycle: (AsyncIterator<T, void> | undefined)[] = [];
      let [hasMore, started] = [true, 0];
      const refill = async (slot: number): Promise<void> => {
        const next = await waiting.next();
        if (next.done) hasMore = false;
        else cycle[slot] = start(next.value, context, ++started);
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
    cacheKey: ["sample", inputs, weights, stopOnEmptyDataset, seeds],
    spec: (tracer) => commonSpec("sampleFromDatasets", inputs, tracer),
    async *open(context) {
      const nextWord = sequenceFor(context);
      const live = inputs.flatMap((input, i) =>
        weights[i] > 0 ? [{ weight: weights[i], iterator: elementsOf(input, context, i) }] : [],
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
