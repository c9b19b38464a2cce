// Ops that partition the slices of a tensor into several tensors, and stitch them together again.

import { attr } from "../../core/attrs.ts";
import { blank, copySlices, numbersOf, takeSlices } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { mergeShapes, type PartialShape, sizeOf, UNKNOWN } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { Size } from "../array/shapes.ts";
import { reshapeLike } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Range } from "../math/sequences.ts";
import { GatherV2 } from "./gather.ts";
import { indicesWithin, shapeAfter } from "./slices.ts";

export const DynamicPartition = defineOp("DynamicPartition", {
  inputs: { data: "T", partitions: "int32" },
  outputs: { outputs: "num_partitions * T" },
  attrs: { num_partitions: attr.int(undefined, { minimum: 1 }), T: attr.type() },
  shape({ data, partitions }, { num_partitions }) {
    const slice = shapeAfter(data.shape, partitions.shape, "data", "partitions");
    return new Array<PartialShape>(num_partitions).fill(slice && [UNKNOWN, ...slice]);
  },
  kernel({ data, partitions }, { num_partitions }) {
    const parts = indicesWithin(partitions, 0, num_partitions, "partitions");
    const members = Array.from({ length: num_partitions }, (): number[] => []);
    for (let position = 0; position < parts.length; position++) members[parts[position]].push(position);
    const slices = data.withShape([partitions.size, ...data.dims.slice(partitions.rank)]);
    return members.map((positions) => takeSlices(slices, positions));
  },
  gradient: {
    saves: ["partitions"],
    data(upstream, { data, partitions }, { num_partitions }) {
      const positions = reshapeLike(Range({ start: 0, limit: Size({ input: partitions }), delta: 1 }), partitions);
      const indices = DynamicPartition({ data: positions, partitions }, { num_partitions });
      return reshapeLike(ParallelDynamicStitch({ indices, data: upstream }), data);
    },
  },
});

/** One more than the largest index. */
function stitchedLength(indices: readonly TensorInfo[]): number {
  let length = 0;
  for (const [i, { value }] of indices.entries()) {
    if (!value) return UNKNOWN;
    for (const index of numbersOf(value)) {
      if (index < 0) throw invalidArgument(`indices[${i}] must not be negative, but has ${index}.`);
      length = Math.max(length, index + 1);
    }
  }
  return length;
}

function defineStitch(name: string) {
  return defineOp(name, {
    inputs: { indices: "N * int32", data: "N * T" },
    outputs: { merged: "T" },
    attrs: { N: attr.int(undefined, { minimum: 1 }), T: attr.type() },
    shape({ indices, data }) {
      const slice = data
        .map(({ shape }, i) => shapeAfter(shape, indices[i].shape, `data[${i}]`, `indices[${i}]`))
        .reduce<PartialShape>((sofar, shape) => mergeShapes(sofar, shape, "the slices of all data"), null);
      return slice && [stitchedLength(indices), ...slice];
    },
    kernel({ indices, data }, { T }, { shapes }): HostTensor {
      const merged = blank(T, shapes);
      const length = sizeOf(shapes.slice(1));
      for (const [i, source] of data.entries()) copySlices(source, merged, { to: numbersOf(indices[i]) }, length);
      return merged;
    },
    gradient: {
      saves: ["indices"],
      data: (upstream, { indices }) => indices.map((rows) => GatherV2({ params: upstream, indices: rows, axis: 0 })),
    },
  });
}

export const DynamicStitch = defineStitch("DynamicStitch");
export const ParallelDynamicStitch = defineStitch("ParallelDynamicStitch");
