// Stages that choose and order elements without looking at them.

import { invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { checkInteger, checkLimit } from "../arguments.ts";
import { copyKept } from "../copy.ts";
import type { IteratorContext } from "../iterator-context.ts";
import { randomSequences } from "../random.ts";
import { countFrom, RUN_LENGTH, runsOf, type Stage } from "../stage.ts";
import type { ShuffleOptions } from "../types.ts";

export function take<T>(input: Stage<T>, count: number): Stage<T> {
  const limit = checkLimit("take: count", count);
  return {
    cacheKey: ["take", input, limit],
    count: limit === 0 ? 0 : countFrom(input, (available) => Math.min(available, limit)),
    spec: input.spec,
    async *open(context) {
      let left = limit;
      if (left === 0) return;
      for await (const run of input.open(context)) {
        yield run.length > left ? run.slice(0, left) : run;
        left -= run.length;
        if (left <= 0) return;
      }
    },
  };
}

/** Every `step`-th element, from the one at `start`. */
function stepThrough<T>(input: Stage<T>, start: number, step: number): Stage<T> {
  return {
    cacheKey: ["step", input, start, step],
    count: countFrom(input, (count) => Math.ceil(Math.max(count - start, 0) / step)),
    spec: input.spec,
    async *open(context) {
      let next = start;
      for await (const run of input.open(context)) {
        const kept: T[] = [];
        for (; next < run.length; next += step) kept.push(run[next]);
        next -= run.length;
        if (kept.length > 0) yield kept;
      }
    },
  };
}

export function skip<T>(input: Stage<T>, count: number): Stage<T> {
  const start = checkLimit("skip: count", count);
  return start === Infinity ? take(input, 0) : stepThrough(input, start, 1);
}

export function shard<T>(input: Stage<T>, numShards: number, index: number): Stage<T> {
  if (checkInteger("shard: index", index, 0) >= checkInteger("shard: numShards", numShards, 1))
    throw invalidArgument(`shard: index must be below numShards, ${numShards}, but is ${index}.`);
  return stepThrough(input, index, numShards);
}

export function repeat<T>(input: Stage<T>, count: number): Stage<T> {
  const times = checkLimit("repeat: count", count);
  return {
    cacheKey: ["repeat", input, times],
    count: times === 0 || input.count === 0 ? 0 : times === Infinity ? times : countFrom(input, (n) => n * times),
    spec: input.spec,
    async *open(context) {
      for (let iteration = 0; iteration < times; iteration++) {
        let isEmpty = true;
        for await (const run of input.open(context.part(iteration))) {
          isEmpty &&= run.length === 0;
          yield run;
        }
        if (isEmpty && times === Infinity) return;
        await context.pause();
      }
    },
  };
}

export function shuffle<T>(input: Stage<T>, bufferSize: number, options: ShuffleOptions): Stage<T> {
  const { seed, reshuffleEachIteration = true } = options;
  // Programs often pass `cardinality()` as the size, and that is -2 when it is unknown.
  const size =
    bufferSize === -2 || bufferSize === Infinity ? Infinity : checkInteger("shuffle: bufferSize", bufferSize, 1);
  if (size === Infinity && input.count === Infinity)
    throw invalidArgument("shuffle: a dataset that never ends cannot be shuffled whole. Give a finite bufferSize.");
  const { seeds, sequenceFor } = randomSequences(seed, reshuffleEachIteration);
  return {
    cacheKey: ["shuffle", input, size, seeds, reshuffleEachIteration],
    count: input.count,
    spec: input.spec,
    async *open(context) {
      const nextWord = sequenceFor(context);
      // The buffered elements are those from `start` up to `end`, in a ring buffer.
      const ring: (T | undefined)[] = [];
      let [start, end] = [0, 0];
      const draw = (): T => {
        const [chosen, first] = [(start + (nextWord() % (end - start))) % ring.length, start++ % ring.length];
        const element = ring[chosen] as T;
        ring[chosen] = ring[first];
        ring[first] = undefined;
        return element;
      };
      for await (const run of input.open(context)) {
        const drawn: T[] = [];
        for (const element of run) {
          ring[end++ % size] = element;
          if (end - start === size) drawn.push(draw());
        }
        if (drawn.length > 0) yield drawn;
      }
      while (start < end) {
        await context.pause();
        yield Array.from({ length: Math.min(end - start, RUN_LENGTH) }, draw);
      }
    },
  };
}

/** Whether a stage, or any part of its cache key, orders elements at random. */
function drawsAtRandom(part: unknown): boolean {
  const { cacheKey } = Object(part) as Partial<Stage>;
  if (!cacheKey) return (Array.isArray(part) || isPlainObject(part)) && Object.values(part).some(drawsAtRandom);
  return cacheKey[0] === "shuffle" || cacheKey[0] === "sample" || cacheKey.some(drawsAtRandom);
}

export function cacheInMemory<T>(input: Stage<T>): Stage<T> {
  let cached: readonly T[] | undefined;
  let filledWith: IteratorContext["provenance"];
  return {
    cacheKey: ["cache", input],
    count: input.count,
    spec: input.spec,
    async *open(context) {
      if (context.journal && drawsAtRandom(input)) context.journal.refuse("cache after shuffle or sampleFromDatasets");
      if (cached) {
        // The files and the captured values that these elements came from may have changed since.
        if (context.provenance !== filledWith) context.provenance?.markUntracked();
        return yield* runsOf(cached, context);
      }
      // A run that resumes at a later epoch must cache the order that the first epoch did.
      const filling = context.branch(context.epoch && 0);
      const elements: T[] = [];
      try {
        for await (const run of input.open(filling)) {
          for (const element of run) elements.push(copyKept(element));
          yield run;
        }
        if (!cached) [cached, filledWith] = [elements, context.provenance];
      } finally {
        filling.stop();
      }
    },
  };
}
