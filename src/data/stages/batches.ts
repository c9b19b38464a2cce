// Stages that put elements together in batches, and take batches apart.

import { takeSlices } from "../../core/elements.ts";
import { leavesOf, mapLeaves } from "../../core/nest.ts";
import { UNKNOWN } from "../../core/shape.ts";
import { HostTensor } from "../../core/tensor.ts";
import { checkInteger } from "../arguments.ts";
import { mapSpecShapes, onHost } from "../elements.ts";
import type { IteratorContext } from "../iterator-context.ts";
import { paddedShapesFor, paddingStacker } from "../padding.ts";
import { rowAt, rowCountOf, type Stacker, stackElements, stackEqual, stackUnequal } from "../rows.ts";
import { countFrom, elementsOf, type Stage } from "../stage.ts";
import type { BatchOptions, PaddedBatchOptions } from "../types.ts";

export async function* groupsOf<T>(
  input: Stage<T>,
  context: IteratorContext,
  size: number,
  { dropRemainder }: BatchOptions,
) {
  let group: T[] = [];
  for await (const run of input.open(context)) {
    for (const element of run) {
      if (group.push(element) < size) continue;
      yield group;
      group = [];
    }
  }
  if (group.length > 0 && !dropRemainder) yield group;
}

function stacking(
  name: string,
  input: Stage,
  size: number,
  options: BatchOptions,
  stackerFor: (element: unknown) => Stacker,
): Stage {
  checkInteger(`${name}: batchSize`, size, 1);
  return {
    cacheKey: [name, input, size, options],
    count: countFrom(input, (count) => (options.dropRemainder ? Math.floor : Math.ceil)(count / size)),
    async *open(context) {
      for await (const group of groupsOf(input, context, size, options)) {
        const elements = await Promise.all(group.map(onHost));
        for (const stacked of await context.attempt(() => stackElements(elements, stackerFor(elements[0]))))
          yield [stacked];
      }
    },
  };
}

const batchAxis = (size: number, { dropRemainder }: BatchOptions): number => (dropRemainder ? size : UNKNOWN);

export function batch(input: Stage, size: number, options: BatchOptions): Stage {
  const stacked = stacking("batch", input, size, options, () => stackEqual);
  const { rows } = input;
  return {
    ...stacked,
    spec: async (tracer) =>
      mapSpecShapes(await input.spec?.(tracer), (shape) => shape && [batchAxis(size, options), ...shape]),
    async *open(context) {
      const tensors = rows && (await onHost(rows.tensors));
      if (!rows || !leavesOf(tensors).every((leaf) => leaf instanceof HostTensor)) return yield* stacked.open(context);
      for await (const positions of groupsOf(rows.positions, context, size, options))
        yield [mapLeaves(tensors, (tensor) => takeSlices(tensor as HostTensor, positions))];
    },
  };
}

export function paddedBatch(input: Stage, size: number, options: PaddedBatchOptions): Stage {
  return {
    ...stacking("paddedBatch", input, size, options, (element) => paddingStacker(element, options)),
    async spec(tracer) {
      const specs = await input.spec?.(tracer);
      const wanted = specs ? paddedShapesFor(specs, options) : [];
      return mapSpecShapes(specs, (own, index) => {
        const shape = wanted[index] ?? own;
        return shape && [batchAxis(size, options), ...shape];
      });
    },
  };
}

export const raggedBatch = (input: Stage, size: number, options: BatchOptions): Stage =>
  stacking("raggedBatch", input, size, options, () => stackUnequal);

export function unbatch(input: Stage): Stage {
  return {
    cacheKey: ["unbatch", input],
    count: input.count === 0 ? 0 : undefined,
    spec: async (tracer) => mapSpecShapes(await input.spec?.(tracer), (shape) => shape?.slice(1) ?? null),
    async *open(context) {
      for await (const element of elementsOf(input, context)) {
        const tensors = await onHost(element);
        for (let i = 0, count = rowCountOf("unbatch", tensors); i < count; i++) yield [rowAt(tensors, i)];
      }
    },
  };
}
