// Ops that read or change a shape, and leave the order of the elements alone.

import { scalar, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes, numericTypes } from "../../core/dtypes.ts";
import { fromNumbers, intsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  broadcastShapes,
  dimsCompatible,
  formatShape,
  indicesUpTo,
  isFullyKnown,
  MAX_RANK,
  normalizeAxis,
  type PartialShape,
  partialSizeOf,
  shapesEqual,
  sizeOf,
  UNKNOWN,
  unknownShape,
  withRank,
} from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { reshape, reshapeLike, sum, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { partialInts, shapeFrom } from "../inference.ts";
import { zerosOf } from "../lists/variant.ts";
import { insertAxis, knownSingle, partsOf } from "./inference.ts";

const orNull = (size: number): number | null => (size === UNKNOWN ? null : size);

export const Shape = defineOp("Shape", {
  inputs: { input: "T" },
  outputs: { output: "out_type" },
  attrs: { T: attr.type(), out_type: attr.type(indexTypes, "int32") },
  shape: ({ input }) => [input.shape?.length ?? UNKNOWN],
  partialValue: ({ input }) => input.shape?.map(orNull),
  kernel: ({ input }, { out_type }) => fromNumbers(out_type, [input.rank], input.dims),
  gradient: null,
});

export const ShapeN = defineOp("ShapeN", {
  inputs: { input: "N * T" },
  outputs: { output: "N * out_type" },
  attrs: { N: attr.int(undefined, { minimum: 1 }), T: attr.type(), out_type: attr.type(indexTypes, "int32") },
  shape: ({ input }) => input.map(({ shape }) => [shape?.length ?? UNKNOWN]),
  partialValue: ({ input }) => input.map(({ shape }) => shape?.map(orNull)),
  kernel: ({ input }, { out_type }) => input.map(({ rank, shape }) => fromNumbers(out_type, [rank], shape)),
  gradient: null,
});

export const Size = defineOp("Size", {
  inputs: { input: "T" },
  outputs: { output: "out_type" },
  attrs: { T: attr.type(), out_type: attr.type(indexTypes, "int32") },
  shape: () => [],
  partialValue: ({ input }) => [orNull(partialSizeOf(input.shape))],
  kernel: ({ input }, { out_type }) => fromNumbers(out_type, [], [input.size]),
  gradient: null,
});

export const Rank = defineOp("Rank", {
  inputs: { input: "T" },
  outputs: { output: "int32" },
  attrs: { T: attr.type() },
  shape: () => [],
  partialValue: ({ input }) => [input.shape?.length ?? null],
  kernel: ({ input }) => fromNumbers("int32", [], [input.rank]),
  gradient: null,
});

function reshaped(from: PartialShape, shape: TensorInfo): PartialShape {
  // TensorFlow still takes a scalar for a vector of one size.
  if (shape.shape?.length !== 0) withRank(shape.shape, 1, "shape");
  const sizes = partialInts(shape);
  if (!sizes) return null;
  const wanted = `[${sizes.map((size) => size ?? "?").join(", ")}]`;
  if (sizes.some((size) => size !== null && size < -1) || sizes.filter((size) => size === -1).length > 1) {
    throw invalidArgument(`shape ${wanted} may have one size of -1, and no other negative one.`);
  }
  if (sizes.length > MAX_RANK) throw invalidArgument(`shape has a rank beyond the limit of ${MAX_RANK}.`);
  const result = sizes.map((size) => size ?? UNKNOWN);
  if (!from || !isFullyKnown(from) || sizes.includes(null)) return result;

  // Where the new shape has a zero, TensorFlow works out the -1 from the sizes that are not zero.
  const counted = (size: number): boolean => size > 0 || (size === 0 && !result.includes(0));
  const missing = sizeOf(from.filter(counted)) / sizeOf(result.filter(counted));
  const filled = result.map((size) => (size === UNKNOWN ? missing : size));
  if (!filled.every(Number.isInteger) || sizeOf(filled) !== sizeOf(from)) {
    throw invalidArgument(`the ${sizeOf(from)} elements of ${formatShape(from)} do not fit the shape ${wanted}.`);
  }
  return filled;
}

export const Reshape = defineOp("Reshape", {
  inputs: { tensor: "T", shape: "Tshape" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Tshape: attr.type(indexTypes, "int32") },
  shape: ({ tensor, shape }) => reshaped(tensor.shape, shape),
  partialValue: ({ tensor }) => tensor.partialValue,
  constantInputs: ["shape"],
  movesOnly: true,
  lower: ({ tensor }, _, { shapes }) => tensor.reshape(shapes),
  kernel: ({ tensor }, _, { shapes }) => tensor.withShape(shapes),
  gradient: { saves: [], tensor: (upstream, { tensor }) => reshapeLike(upstream, tensor) },
});

export const ExpandDims = defineOp("ExpandDims", {
  inputs: { input: "T", dim: "Tdim" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Tdim: attr.type(indexTypes, "int32") },
  shape({ input: { shape }, dim }) {
    const axis = knownSingle(dim, "dim");
    if (!shape) return null;
    if (axis === undefined) return unknownShape(shape.length + 1);
    return insertAxis(shape, normalizeAxis(axis, shape.length + 1, "dim"), 1);
  },
  partialValue: ({ input }) => partsOf(input),
  constantInputs: ["dim"],
  movesOnly: true,
  lower: ({ input }, _, { shapes }) => input.reshape(shapes),
  kernel: ({ input }, _, { shapes }) => input.withShape(shapes),
  gradient: { saves: [], input: (upstream, { input }) => reshapeLike(upstream, input) },
});

export const Squeeze = defineOp("Squeeze", {
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), squeeze_dims: attr.ints([]) },
  shape({ input: { shape } }, { squeeze_dims }) {
    if (!shape) return null;
    if (squeeze_dims.length === 0) return isFullyKnown(shape) ? shape.filter((size) => size !== 1) : null;
    const axes = squeeze_dims.map((axis) => normalizeAxis(axis, shape.length, "each of squeeze_dims"));
    const wide = axes.find((axis) => !dimsCompatible(shape[axis], 1));
    if (wide !== undefined) throw invalidArgument(`axis ${wide} of ${formatShape(shape)} must have size 1.`);
    return shape.filter((_, axis) => !axes.includes(axis));
  },
  partialValue: ({ input }) => partsOf(input),
  movesOnly: true,
  lower: ({ input }, _, { shapes }) => input.reshape(shapes),
  kernel: ({ input }, _, { shapes }) => input.withShape(shapes),
  gradient: { saves: [], input: (upstream, { input }) => reshapeLike(upstream, input) },
});

export const Fill = defineOp("Fill", {
  inputs: { dims: "index_type", value: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), index_type: attr.type(indexTypes, "int32") },
  shape({ dims, value }) {
    withRank(value.shape, 0, "value");
    return shapeFrom(dims, "dims");
  },
  constantInputs: ["dims"],
  movesOnly: true,
  lower: ({ value }, _, { shapes }) => value.broadcastTo(shapes),
  gradient: { saves: [], value: (upstream) => sum(reshape(upstream, [-1]), 0) },
});

export const ZerosLike = defineOp("ZerosLike", {
  inputs: { x: "T" },
  outputs: { y: "T" },
  attrs: { T: attr.type() },
  shape: ({ x }) => x.shape,
  content: ({ x }) => x.content,
  movesOnly: true,
  lower: ({ x }) => zeros(x.dtype, x.shape),
  kernel: ({ x }) => zerosOf(x),
  gradient: null,
});

export const OnesLike = defineOp("OnesLike", {
  inputs: { x: "T" },
  outputs: { y: "T" },
  attrs: { T: attr.type([...numericTypes, "bool"]) },
  shape: ({ x }) => x.shape,
  movesOnly: true,
  lower: ({ x }) => scalar(1, x.dtype).broadcastTo(x.shape),
  gradient: null,
});

export const BroadcastTo = defineOp("BroadcastTo", {
  inputs: { input: "T", shape: "Tidx" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Tidx: attr.type(indexTypes, "int32") },
  shape({ input, shape }) {
    const [from, to] = [input.shape, shapeFrom(shape, "shape")];
    const fits = (size: number, axis: number): boolean =>
      size === 1 || dimsCompatible(size, (to as number[])[axis + (to as number[]).length - (from as number[]).length]);
    if (from && to && (from.length > to.length || !from.every(fits))) {
      throw invalidArgument(`input ${formatShape(from)} cannot be broadcast to ${formatShape(to)}.`);
    }
    return to;
  },
  constantInputs: ["shape"],
  movesOnly: true,
  lower: ({ input }, _, { shapes }) => input.broadcastTo(shapes),
  gradient: { saves: [], input: (upstream, { input }) => unbroadcast(upstream, input) },
});

const broadcastOf = ({ s0, s1 }: { s0: TensorInfo; s1: TensorInfo }): PartialShape =>
  broadcastShapes(shapeFrom(s0, "s0"), shapeFrom(s1, "s1"));

export const BroadcastArgs = defineOp("BroadcastArgs", {
  inputs: { s0: "T", s1: "T" },
  outputs: { r0: "T" },
  attrs: { T: attr.type(indexTypes, "int32") },
  shape: (inputs) => [broadcastOf(inputs)?.length ?? UNKNOWN],
  partialValue: (inputs) => broadcastOf(inputs)?.map(orNull),
  kernel: ({ s0, s1 }, { T }, { shapes }) => fromNumbers(T, shapes, broadcastShapes(intsOf(s0), intsOf(s1))),
});

export const BroadcastGradientArgs = defineOp("BroadcastGradientArgs", {
  inputs: { s0: "T", s1: "T" },
  outputs: { r0: "T", r1: "T" },
  attrs: { T: attr.type(indexTypes, "int32") },
  shape(inputs) {
    broadcastOf(inputs);
    return { r0: [UNKNOWN], r1: [UNKNOWN] };
  },
  kernel({ s0, s1 }, { T }) {
    const [first, second] = [intsOf(s0), intsOf(s1)];
    const rank = Math.max(first.length, second.length);
    const axesOf = (shape: number[]): HostTensor => {
      const axes = shapesEqual(first, second)
        ? []
        : indicesUpTo(rank).filter((axis) => (shape[axis - rank + shape.length] ?? 1) === 1);
      return fromNumbers(T, [axes.length], axes);
    };
    return { r0: axesOf(first), r1: axesOf(second) };
  },
  gradient: null,
});
