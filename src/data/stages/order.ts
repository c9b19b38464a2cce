// Stages that choose and order elements without looking at them.

import { invalidArgument } from "../../core/errors.ts";
import { checkLimit, checkWhole } from "../arguments.ts";
import { copyKept } from "../copy.ts";
import type { Pass } from "../pass.ts";
import { randomSequences } from "../random.ts";
import { countFrom, RUN_LENGTH, runsOf, type Stage } from "../stage.ts";
import type { ShuffleOptions } from "../types.ts";

export function take<T>(input: Stage<T>, count: number): Stage<T> {
  const limit = checkLimit("take: count", count);
  return {
    recipe: ["take", input, limit],
    count: limit === 0 ? 0 : countFrom(input, (available) => Math.min(available, limit)),
    spec: input.spec,
    async *open(pass) {
      let left = limit;
      if (left === 0) return;
      for await (const run of input.open(pass)) {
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
    recipe: ["step", input, start, step],
    count: countFrom(input, (count) => Math.ceil(Math.max(count - start, 0) / step)),
    spec: input.spec,
    async *open(pass) {
      let next = start;
      for await (const run of input.open(pass)) {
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
  if (checkWhole("shard: index", index, 0) >= checkWhole("shard: numShards", numShards, 1))
    throw invalidArgument(`shard: index must be below numShards, ${numShards}, but is ${index}.`);
  return stepThrough(input, index, numShards);
}

export function repeat<T>(input: Stage<T>, count: number): Stage<T> {
  const times = checkLimit("repeat: count", count);
  return {
    recipe: ["repeat", input, times],
    count: times === 0 || input.count === 0 ? 0 : times === Infinity ? times : countFrom(input, (n) => n * times),
    spec: input.spec,
    async *open(pass) {
      for (let turn = 0; turn < times; turn++) {
        let isEmpty = true;
        for await (const run of input.open(pass.part(turn))) {
          isEmpty &&= run.length === 0;
          yield run;
        }
        if (isEmpty && times === Infinity) return;
        await pass.pause();
      }
    },
  };
}

export function shuffle<T>(input: Stage<T>, bufferSize: number, options: ShuffleOptions): Stage<T> {
  const { seed, reshuffleEachIteration = true } = options;
  // A dataset's cardinality is a common size to give, and it is -2 where it is unknown.
  const size =
    bufferSize === -2 || bufferSize === Infinity ? Infinity : checkWhole("shuffle: bufferSize", bufferSize, 1);
  if (size === Infinity && input.count === Infinity)
    throw invalidArgument("shuffle: a dataset that never ends cannot be shuffled whole. Give a finite bufferSize.");
  const { seeds, sequenceFor } = randomSequences(seed, reshuffleEachIteration);
  return {
    recipe: ["shuffle", input, size, seeds, reshuffleEachIteration],
    count: input.count,
    spec: input.spec,
    async *open(pass) {
      const nextWord = sequenceFor(pass);
      // The elements in waiting are those from `start` up to `end`, in a ring.
      const ring: (T | undefined)[] = [];
      let [start, end] = [0, 0];
      const draw = (): T => {
        const [chosen, first] = [(start + (nextWord() % (end - start))) % ring.length, start++ % ring.length];
        const element = ring[chosen] as T;
        ring[chosen] = ring[first];
        ring[first] = undefined;
        return element;
      };
      for await (const run of input.open(pass)) {
        const drawn: T[] = [];
        for (const element of run) {
          ring[end++ % size] = element;
          if (end - start === size) drawn.push(draw());
        }
        if (drawn.length > 0) yield drawn;
      }
      while (start < end) {
        await pass.pause();
        yield Array.from({ length: Math.min(end - start, RUN_LENGTH) }, draw);
      }
    },
  };
}

export function cacheInMemory<T>(input: Stage<T>): Stage<T> {
  let cached: readonly T[] | undefined;
  let filledUnder: Pass["audit"];
  return {
    recipe: ["cache", input],
    count: input.count,
    spec: input.spec,
    async *open(pass) {
      if (cached) {
        // The files and the captured values that these elements came from may have changed since.
        if (pass.audit !== filledUnder) pass.audit?.noteUnexplained();
        return yield* runsOf(cached, pass);
      }
      // A run that resumes at a later epoch must cache the order that the first epoch did.
      const filling = pass.branch(pass.epoch && 0);
      const elements: T[] = [];
      try {
        for await (const run of input.open(filling)) {
          for (const element of run) elements.push(copyKept(element));
          yield run;
        }
        if (!cached) [cached, filledUnder] = [elements, pass.audit];
      } finally {
        filling.stop();
      }
    },
  };
}
