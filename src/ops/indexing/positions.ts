// Ops that turn positions into values, and values into positions.

import { iota, narrowIndices } from "../../compiler/builders.ts";
import { select } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { dtypes, indexTypes, numericOrQuantizedTypes } from "../../core/dtypes.ts";
import { fromNumbers, numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { stridesOf, UNKNOWN, withRank } from "../../core/shape.ts";
import { defineOp } from "../define.ts";
import { knownScalar } from "../inference.ts";

function oneHotAxis(axis: number, rank: number): number {
  if (axis < -1 || axis > rank) throw invalidArgument(`axis must be -1 or in [0, ${rank}], but is ${axis}.`);
  return axis === -1 ? rank : axis;
}

export const OneHot = defineOp("OneHot", {
  inputs: { indices: "TI", depth: "int32", on_value: "T", off_value: "T" },
  outputs: { output: "T" },
  attrs: { axis: attr.int(-1), T: attr.type(), TI: attr.type([...indexTypes, "uint8", "int8"], "int64") },
  shape({ indices: { shape }, depth, on_value, off_value }, { axis }) {
    withRank(on_value.shape, 0, "on_value");
    withRank(off_value.shape, 0, "off_value");
    const size = knownScalar(depth, "depth");
    if (size !== undefined && size < 0) throw invalidArgument(`depth must not be negative, but is ${size}.`);
    return shape?.toSpliced(oneHotAxis(axis, shape.length), 0, size ?? UNKNOWN) ?? null;
  },
  constantInputs: ["depth"],
  movesOnly: true,
  lower({ indices, on_value, off_value }, { axis }, { shapes }) {
    const along = oneHotAxis(axis, indices.rank);
    return select(narrowIndices(indices).expandDims(along).eq(iota(shapes, along)), on_value, off_value);
  },
  gradient: null,
});

export const Where = defineOp("Where", {
  inputs: { input: "T" },
  outputs: { index: "int64" },
  attrs: { T: attr.type([...numericOrQuantizedTypes, "bool"], "bool") },
  shape: ({ input }) => [UNKNOWN, input.shape?.length ?? UNKNOWN],
  kernel({ input }, { T }) {
    const [parts, { width }, strides] = [numbersOf(input), dtypes[T], stridesOf(input.shape)];
    const coordinates: number[] = [];
    let count = 0;
    for (let position = 0; position < parts.length / width; position++) {
      // The first and last part of an element differ only when it is complex.
      if (parts[position * width] === 0 && parts[position * width + width - 1] === 0) continue;
      count++;
      for (const [axis, size] of input.shape.entries()) coordinates.push(Math.floor(position / strides[axis]) % size);
    }
    return fromNumbers("int64", [count, input.rank], coordinates);
  },
  gradient: null,
});
