// Stages that gather elements by their position or by a key.

import { describeValue } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape } from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { checkInteger } from "../arguments.ts";
import { StageCallback } from "../callback.ts";
import { copyOf } from "../copy.ts";
import { integerFrom } from "../elements.ts";
import type { IteratorContext } from "../iterator-context.ts";
import { countFrom, type ElementRun, elementsOf, listStage, type Stage } from "../stage.ts";
import type { DatasetWindowOptions, PaddedBatchOptions } from "../types.ts";
import { paddedBatch } from "./batches.ts";

export function window<T>(input: Stage<T>, size: number, options: DatasetWindowOptions): Stage<Stage<T>> {
  const { shift = size, stride = 1, dropRemainder } = options;
  for (const [name, value] of Object.entries({ size, shift, stride })) checkInteger(`window: ${name}`, value, 1);
  const span = (size - 1) * stride + 1;
  const windowOf = (held: readonly T[]): Stage<T> =>
    listStage(
      held.filter((_, i) => i % stride === 0),
      input.spec,
    );
  return {
    cacheKey: ["window", input, size, options],
    count: countFrom(input, (count) => Math.ceil(Math.max(dropRemainder ? count - span + 1 : count, 0) / shift)),
    spec: async (tracer) => tracer && { ...windowOf([]), count: undefined },
    async *open(context) {
      let [held, toSkip]: [T[], number] = [[], 0];
      for await (const element of elementsOf(input, context)) {
        if (toSkip-- > 0 || held.push(element) < span) continue;
        yield [windowOf(held)];
        [held, toSkip] = [held.slice(shift), shift - span];
      }
      for (; held.length > 0 && !dropRemainder; held = held.slice(shift)) yield [windowOf(held)];
    },
  };
}

/** How elements are put in groups. `key` turns what the callback gives into the number of a group. */
interface Grouping<T, U> {
  readonly callback: StageCallback;
  key(value: number): number;
  sizeOf(key: number): number;
  reduce(key: number, window: Stage<T>): Stage<U>;
}

/** Buffers the elements of each key until its window is full, and then yields what `reduce` makes of the window. */
async function* grouped<T, U>(
  input: Stage<T>,
  context: IteratorContext,
  grouping: Grouping<T, U>,
): AsyncGenerator<ElementRun<U>> {
  const [{ callback, sizeOf, reduce }, groups] = [grouping, new Map<number, T[]>()];
  const call = callback.open(context);
  let count = 0;
  const open = (key: number, group: T[]) => {
    const part = context.part(++count);
    const make = (): Stage<U> => reduce(key, listStage(group, input.spec));
    return (part.drawScope(-1)?.enter(make) ?? make()).open(part);
  };
  for await (const element of elementsOf(input, context)) {
    const key = grouping.key(await integerFrom(callback.name, call(copyOf(element))));
    const group = groups.get(key) ?? [];
    groups.set(key, group);
    if (group.push(element) < checkInteger("groupByWindow: windowSize", sizeOf(key), 1)) continue;
    groups.delete(key);
    yield* open(key, group);
  }
  for (const [key, group] of [...groups].sort(([a], [b]) => a - b)) yield* open(key, group);
}

export function groupByWindow<T, U>(
  input: Stage<T>,
  keyOf: (element: T) => unknown,
  reduce: (key: number, window: Stage<T>) => Stage<U>,
  size: number,
): Stage<U> {
  const callback = new StageCallback("groupByWindow", keyOf, input);
  return {
    cacheKey: ["groupByWindow", input, callback, size],
    open: (context) => grouped(input, context, { callback, key: (value) => value, sizeOf: () => size, reduce }),
  };
}

export function bucketBySequenceLength<T>(
  input: Stage<T>,
  lengthOf: (element: T) => unknown,
  boundaries: readonly number[],
  batchSizes: readonly number[],
  options: PaddedBatchOptions,
): Stage {
  const name = "bucketBySequenceLength";
  if (!Array.isArray(boundaries) || batchSizes?.length !== boundaries.length + 1)
    throw invalidArgument(`${name}: bucketBatchSizes must have one entry more than bucketBoundaries.`);
  for (const [i, boundary] of boundaries.entries())
    checkInteger(`${name}: bucketBoundaries[${i}]`, boundary, (boundaries[i - 1] ?? -1) + 1);
  const grouping: Grouping<T, unknown> = {
    callback: new StageCallback(name, lengthOf, input),
    key: (length) => boundaries.filter((boundary) => boundary <= length).length,
    sizeOf: (bucket) => batchSizes[bucket],
    reduce: (bucket, group) => paddedBatch(group, batchSizes[bucket], options),
  };
  return {
    cacheKey: [name, input, grouping.callback, boundaries, batchSizes, options],
    open: (context) => grouped(input, context, grouping),
  };
}

export function unique<T>(input: Stage<T>): Stage<T> {
  return {
    cacheKey: ["unique", input],
    spec: input.spec,
    async *open(context) {
      const seen = new Set<unknown>();
      for await (const element of elementsOf(input, context)) {
        const tensor = element instanceof Tensor ? await element.settled() : undefined;
        if (tensor ? tensor.rank > 0 : typeof element === "object") {
          const found = tensor ? `of shape ${formatShape(tensor.dims)}` : describeValue(element);
          throw invalidArgument(`unique: elements must be scalars, but one is ${found}.`);
        }
        // Compares the stored bytes, since different bytes can decode to the same text.
        const key = tensor ? tensor.storage.join() : element;
        if (seen.size < seen.add(key).size) yield [element];
      }
    },
  };
}
