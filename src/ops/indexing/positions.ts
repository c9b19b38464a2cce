// Ops that turn positions into values, and values into positions.

import { gather, iota, narrowIndices } from "../../compiler/builders.ts";
import { scalar, select, type Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { fromValues } from "../../core/create.ts";
import { indexTypes, isFloat, isInteger, numericOrQuantizedTypes } from "../../core/dtypes.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { formatShape, mergeDims, UNKNOWN, withRank } from "../../core/shape.ts";
import { lessThan } from "../../core/size.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { knownSize } from "../inference.ts";
import { nonzeroCoordinates } from "./nonzero.ts";

function oneHotAxis(axis: number, rank: number): number {
  if (axis < -1 || axis > rank) throw invalidArgument(`axis must be -1 or in [0, ${rank}], but is ${axis}.`);
  return axis === -1 ? rank : axis;
}

export const OneHot = defineOp("OneHot", {
  inputs: { indices: "TI", depth: "int32", on_value: "T", off_value: "T" },
  outputs: { output: "T" },
  attrs: { axis: attr.int(-1), T: attr.type(), TI: attr.type([...indexTypes, "uint8", "int8"], "int64") },
  symbolic: true,
  shape({ indices: { shape }, depth, on_value, off_value }, { axis }) {
    withRank(on_value.shape, 0, "on_value");
    withRank(off_value.shape, 0, "off_value");
    const size = knownSize(depth, "depth");
    if (size !== undefined && lessThan(size, 0)) throw invalidArgument(`depth must not be negative, but is ${size}.`);
    return shape?.toSpliced(oneHotAxis(axis, shape.length), 0, size ?? UNKNOWN) ?? null;
  },
  constantInputs: ["depth"],
  movesOnly: true,
  lower({ indices, on_value, off_value }, { axis }, { dims }) {
    const along = oneHotAxis(axis, indices.rank);
    return select(narrowIndices(indices).expandDims(along).eq(iota(dims, along)), on_value, off_value);
  },
  gradient: null,
});

export const Where = defineOp("Where", {
  inputs: { input: "T" },
  outputs: { index: "int64" },
  attrs: { T: attr.type([...numericOrQuantizedTypes, "bool"], "bool") },
  shape: ({ input }) => [UNKNOWN, input.shape?.length ?? UNKNOWN],
  kernel: ({ input }) => nonzeroCoordinates(input),
});

export const UnravelIndex = defineOp("UnravelIndex", {
  inputs: { indices: "Tidx", dims: "Tidx" },
  outputs: { output: "Tidx" },
  attrs: { Tidx: attr.type(indexTypes, "int32") },
  shape({ indices: { shape }, dims }) {
    if (shape && (shape.length > 1 || shape[0] === 0)) {
      throw invalidArgument(
        `indices must be a scalar or a vector that is not empty, but has shape ${formatShape(shape)}.`,
      );
    }
    const rank = withRank(dims.shape, 1, "dims");
    return shape && [...rank, ...shape];
  },
  kernel({ indices, dims }, { Tidx }, { shapes }) {
    const exactly = ({ storage }: HostTensor): bigint[] => Array.from(storage as ArrayLike<number | bigint>, BigInt);
    const [positions, sizes] = [exactly(indices), exactly(dims)];
    if (sizes.some((size) => size <= 0n)) throw invalidArgument(`dims must be positive, but is [${sizes.join(", ")}].`);
    let stride = sizes.reduce((product, size) => product * size, 1n);
    const stray = positions.find((position) => position < 0n || position >= stride);
    if (stray !== undefined) throw invalidArgument(`indices has ${stray}, which is not in [0, ${stride}).`);
    const coordinates = sizes.map((size) => {
      stride /= size;
      return positions.map((position) => (position / stride) % size);
    });
    return fromValues(coordinates, Tidx, shapes);
  },
});

/** `passes` says whether a value belongs after an element of the sorted row. */
function defineBound(name: string, passes: (value: Value, element: Value) => Value) {
  return defineOp(name, {
    inputs: { sorted_inputs: "T", values: "T" },
    outputs: { output: "out_type" },
    attrs: { T: attr.type(), out_type: attr.type(indexTypes, "int32") },
    shape({ sorted_inputs, values }) {
      const [[rows], [valueRows, count]] = [
        withRank(sorted_inputs.shape, 2, "sorted_inputs"),
        withRank(values.shape, 2, "values"),
      ];
      return [mergeDims(rows, valueRows, "the rows of sorted_inputs and values"), count];
    },
    lower({ sorted_inputs, values }, { T, out_type }) {
      if (!isFloat(T) && !isInteger(T)) throw unimplemented(`can search only real numbers, not ${T}.`);
      // All the binary searches take their steps together.
      const width = sorted_inputs.shape[1];
      let [low, high] = [0, width].map((bound) => scalar(bound, "int32").broadcastTo(values.dims));
      for (let left = width; left > 0; left >>= 1) {
        const middle = low.add(high.sub(low).combine("shr", 1));
        const isAfter = low.lt(high).and(passes(values, gather(sorted_inputs, middle, 1, 1)));
        [low, high] = [select(isAfter, middle.add(1), low), select(isAfter, high, middle)];
      }
      return low.cast(out_type);
    },
  });
}

export const LowerBound = defineBound("LowerBound", (value, element) => element.lt(value));
// Not `>=`: TensorFlow puts NaN after everything here.
export const UpperBound = defineBound("UpperBound", (value, element) => value.lt(element).not());
