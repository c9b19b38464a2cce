// Stages that gather elements by their position or by a key.

import { describeValue } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape } from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { checkWhole } from "../arguments.ts";
import { wholeNumberFrom } from "../elements.ts";
import { countFrom, elementsOf, listed, type Stage } from "../stage.ts";
import type { PaddedBatchOptions, WindowOptions } from "../types.ts";
import { paddedBatch } from "./batches.ts";
import { callerOf } from "./callbacks.ts";

export function window<T>(input: Stage<T>, size: number, options: WindowOptions): Stage<Stage<T>> {
  const { shift = size, stride = 1, dropRemainder } = options;
  for (const [name, value] of Object.entries({ size, shift, stride })) checkWhole(`window: ${name}`, value, 1);
  const span = (size - 1) * stride + 1;
  const windowOf = (held: readonly T[]): Stage<T> =>
    listed(
      held.filter((_, i) => i % stride === 0),
      input.spec,
    );
  return {
    recipe: ["window", input, size, options],
    count: countFrom(input, (count) => Math.ceil(Math.max(dropRemainder ? count - span + 1 : count, 0) / shift)),
    async *open(pass) {
      let [held, toSkip]: [T[], number] = [[], 0];
      for await (const element of elementsOf(input, pass)) {
        if (toSkip-- > 0 || held.push(element) < span) continue;
        yield [windowOf(held)];
        [held, toSkip] = [held.slice(shift), shift - span];
      }
      for (; held.length > 0 && !dropRemainder; held = held.slice(shift)) yield [windowOf(held)];
    },
  };
}

/** Gathers the elements of each key until there are enough, and then gives the elements that `reduce` makes of them. */
export function groupByWindow<T, U>(
  input: Stage<T>,
  keyOf: (element: T) => unknown,
  reduce: (key: number, window: Stage<T>) => Stage<U>,
  sizeOf: (key: number) => number,
): Stage<U> {
  const call = callerOf("groupByWindow", keyOf);
  return {
    recipe: ["groupByWindow", input, keyOf],
    async *open(pass) {
      const groups = new Map<number, T[]>();
      for await (const element of elementsOf(input, pass)) {
        const key = await wholeNumberFrom("groupByWindow", call(element));
        const group = groups.get(key) ?? [];
        groups.set(key, group);
        if (group.push(element) < checkWhole("groupByWindow: windowSize", sizeOf(key), 1)) continue;
        groups.delete(key);
        yield* reduce(key, listed(group, input.spec)).open(pass);
      }
      for (const [key, group] of [...groups].sort(([a], [b]) => a - b))
        yield* reduce(key, listed(group, input.spec)).open(pass);
    },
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
    checkWhole(`${name}: bucketBoundaries[${i}]`, boundary, (boundaries[i - 1] ?? -1) + 1);
  const call = callerOf(name, lengthOf);
  const bucketOf = async (element: T): Promise<number> => {
    const length = await wholeNumberFrom(name, call(element));
    return boundaries.filter((boundary) => boundary <= length).length;
  };
  const pad = (bucket: number, group: Stage): Stage => paddedBatch(group, batchSizes[bucket], options);
  return {
    ...groupByWindow(input, bucketOf, pad, (bucket) => batchSizes[bucket]),
    recipe: [name, input, lengthOf, boundaries, batchSizes, options],
  };
}

export function unique<T>(input: Stage<T>): Stage<T> {
  return {
    recipe: ["unique", input],
    spec: input.spec,
    async *open(pass) {
      const seen = new Set<unknown>();
      for await (const element of elementsOf(input, pass)) {
        const tensor = element instanceof Tensor ? await element.settled() : undefined;
        if (tensor ? tensor.rank > 0 : typeof element === "object") {
          const found = tensor ? `of shape ${formatShape(tensor.dims)}` : describeValue(element);
          throw invalidArgument(`unique: elements must be scalars, but one is ${found}.`);
        }
        // The stored form, since different bytes can decode to the same text.
        const key = tensor ? tensor.storage.join() : element;
        if (seen.size < seen.add(key).size) yield [element];
      }
    },
  };
}
