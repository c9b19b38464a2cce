// Ops that deal the slices of a tensor out to several, and put them together again.

import { attr } from "../../core/attrs.ts";
import { blank, copyElements, numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { mergeShapes, type PartialShape, sizeOf, UNKNOWN } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { shapeAfter } from "./prefix.ts";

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
      for (const [i, source] of data.entries()) {
        for (const [from, to] of numbersOf(indices[i]).entries()) {
          copyElements(source, from * length, merged, to * length, length);
        }
      }
      return merged;
    },
  });
}

export const DynamicStitch = defineStitch("DynamicStitch");
export const ParallelDynamicStitch = defineStitch("ParallelDynamicStitch");
