// Ops that read or change a shape, and leave the order of the elements alone.

import type { SizedInfo } from "../../compiler/sized-info.ts";
import { scalar, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes, numericTypes } from "../../core/dtypes.ts";
import { fromNumbers, intsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  broadcastShapes,
  type Dims,
  dimsCompatible,
  formatShape,
  indicesUpTo,
  isFullyKnown,
  MAX_RANK,
  normalizeAxis,
  type PartialDims,
  partialSizeOf,
  shapesCompatible,
  sizeOf,
  UNKNOWN,
  unknownShape,
  withRank,
} from "../../core/shape.ts";
import { areConcrete, atMost, equals, floorDiv, lessThan, pin, times } from "../../core/size.ts";
import { reshape, reshapeLike, sum, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { knownSizes, partialInts, shapeFrom } from "../inference.ts";
import { zerosOf } from "../lists/variant.ts";
import { insertAxis, knownSingle, partsOf } from "./inference.ts";

/** The op `Size` takes the name of that type here. */
type Dim = Dims[number];

const orNull = (size: Dim): Dim | null => (size === UNKNOWN ? null : size);

export const Shape = defineOp("Shape", {
  inputs: { input: "T" },
  outputs: { output: "out_type" },
  attrs: { T: attr.type(), out_type: attr.type(indexTypes, "int32") },
  symbolic: true,
  carries: ["input"],
  shape: ({ input }) => [input.shape?.length ?? UNKNOWN],
  partialValue: ({ input }) => input.shape?.map(orNull),
  kernel: ({ input }, { out_type }) => fromNumbers(out_type, [input.rank], input.dims),
  gradient: null,
});

export const ShapeN = defineOp("ShapeN", {
  inputs: { input: "N * T" },
  outputs: { output: "N * out_type" },
  attrs: { N: attr.int(undefined, { minimum: 1 }), T: attr.type(), out_type: attr.type(indexTypes, "int32") },
  symbolic: true,
  carries: ["input"],
  shape: ({ input }) => input.map(({ shape }) => [shape?.length ?? UNKNOWN]),
  partialValue: ({ input }) => input.map(({ shape }) => shape?.map(orNull)),
  kernel: ({ input }, { out_type }) => input.map(({ rank, shape }) => fromNumbers(out_type, [rank], shape)),
  gradient: null,
});

export const Size = defineOp("Size", {
  inputs: { input: "T" },
  outputs: { output: "out_type" },
  attrs: { T: attr.type(), out_type: attr.type(indexTypes, "int32") },
  symbolic: true,
  carries: ["input"],
  shape: () => [],
  partialValue: ({ input }) => [orNull(partialSizeOf(input.shape))],
  kernel: ({ input }, { out_type }) => fromNumbers(out_type, [], [input.size]),
  gradient: null,
});

export const Rank = defineOp("Rank", {
  inputs: { input: "T" },
  outputs: { output: "int32" },
  attrs: { T: attr.type() },
  symbolic: true,
  carries: ["input"],
  shape: () => [],
  partialValue: ({ input }) => [input.shape?.length ?? null],
  kernel: ({ input }) => fromNumbers("int32", [], [input.rank]),
  gradient: null,
});

function reshaped(from: PartialDims, shape: SizedInfo): PartialDims {
  // TensorFlow accepts a scalar as a vector with one size.
  if (shape.shape?.length !== 0) withRank(shape.shape, 1, "shape");
  // A symbolic size that is negative or zero has a meaning of its own.
  const sizes = partialInts(shape)?.map((size) => (size !== null && atMost(size, 0) ? pin(size) : size));
  if (!sizes) return null;
  const wanted = `[${sizes.map((size) => size ?? "?").join(", ")}]`;
  if (sizes.some((size) => size !== null && lessThan(size, -1)) || sizes.filter((size) => size === -1).length > 1) {
    throw invalidArgument(`shape ${wanted} may have one size of -1, and no other negative one.`);
  }
  if (sizes.length > MAX_RANK) throw invalidArgument(`shape has a rank beyond the limit of ${MAX_RANK}.`);
  const result = sizes.map((size) => size ?? UNKNOWN);
  if (!from || !isFullyKnown(from) || sizes.includes(null)) return result;

  // Where the new shape has a zero, TensorFlow works out the -1 from the sizes that are not zero.
  const counted = (size: Dim): boolean => lessThan(0, size) || (size !== UNKNOWN && !result.includes(0));
  const missing = floorDiv(sizeOf(from.filter(counted)), sizeOf(result.filter(counted)));
  const isWhole =
    !result.includes(UNKNOWN) || equals(times(missing, sizeOf(result.filter(counted))), sizeOf(from.filter(counted)));
  const filled = result.map((size) => (size === UNKNOWN ? missing : size));
  if (!isWhole || !equals(sizeOf(filled), sizeOf(from))) {
    throw invalidArgument(`the ${sizeOf(from)} elements of ${formatShape(from)} do not fit the shape ${wanted}.`);
  }
  return filled;
}

export const Reshape = defineOp("Reshape", {
  inputs: { tensor: "T", shape: "Tshape" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Tshape: attr.type(indexTypes, "int32") },
  symbolic: true,
  shape: ({ tensor, shape }) => reshaped(tensor.shape, shape),
  partialValue: ({ tensor }) => tensor.partialValue,
  constantInputs: ["shape"],
  movesOnly: true,
  lower: ({ tensor }, _, { dims }) => tensor.reshape(dims),
  kernel: ({ tensor }, _, { shapes }) => tensor.withShape(shapes),
  gradient: { saves: [], tensor: (upstream, { tensor }) => reshapeLike(upstream, tensor) },
});

export const ExpandDims = defineOp("ExpandDims", {
  inputs: { input: "T", dim: "Tdim" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Tdim: attr.type(indexTypes, "int32") },
  symbolic: true,
  shape({ input: { shape }, dim }) {
    const axis = knownSingle(dim, "dim");
    if (!shape) return null;
    if (axis === undefined) return unknownShape(shape.length + 1);
    return insertAxis(shape, normalizeAxis(axis, shape.length + 1, "dim"), 1);
  },
  partialValue: ({ input }) => partsOf(input),
  constantInputs: ["dim"],
  movesOnly: true,
  lower: ({ input }, _, { dims }) => input.reshape(dims),
  kernel: ({ input }, _, { shapes }) => input.withShape(shapes),
  gradient: { saves: [], input: (upstream, { input }) => reshapeLike(upstream, input) },
});

export const Squeeze = defineOp("Squeeze", {
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), squeeze_dims: attr.ints([]) },
  symbolic: true,
  shape({ input: { shape } }, { squeeze_dims }) {
    if (!shape) return null;
    if (squeeze_dims.length === 0) return isFullyKnown(shape) ? shape.filter((size) => !equals(size, 1)) : null;
    const axes = squeeze_dims.map((axis) => normalizeAxis(axis, shape.length, "each of squeeze_dims"));
    const wide = axes.find((axis) => !dimsCompatible(shape[axis], 1));
    if (wide !== undefined) throw invalidArgument(`axis ${wide} of ${formatShape(shape)} must have size 1.`);
    return shape.filter((_, axis) => !axes.includes(axis));
  },
  partialValue: ({ input }) => partsOf(input),
  movesOnly: true,
  lower: ({ input }, _, { dims }) => input.reshape(dims),
  kernel: ({ input }, _, { shapes }) => input.withShape(shapes),
  gradient: { saves: [], input: (upstream, { input }) => reshapeLike(upstream, input) },
});

export const Fill = defineOp("Fill", {
  inputs: { dims: "index_type", value: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), index_type: attr.type(indexTypes, "int32") },
  symbolic: true,
  shape({ dims, value }) {
    withRank(value.shape, 0, "value");
    return shapeFrom(dims, "dims");
  },
  constantInputs: ["dims"],
  movesOnly: true,
  lower: ({ value }, _, { dims }) => value.broadcastTo(dims),
  gradient: { saves: [], value: (upstream) => sum(reshape(upstream, [-1]), 0) },
});

export const ZerosLike = defineOp("ZerosLike", {
  isElementwise: true,
  inputs: { x: "T" },
  outputs: { y: "T" },
  attrs: { T: attr.type() },
  symbolic: true,
  carries: ["x"],
  shape: ({ x }) => x.shape,
  content: ({ x }) => x.content,
  movesOnly: true,
  lower: ({ x }) => zeros(x.dtype, x.dims),
  kernel: ({ x }) => zerosOf(x),
  gradient: null,
});

export const OnesLike = defineOp("OnesLike", {
  isElementwise: true,
  inputs: { x: "T" },
  outputs: { y: "T" },
  attrs: { T: attr.type([...numericTypes, "bool"]) },
  symbolic: true,
  shape: ({ x }) => x.shape,
  movesOnly: true,
  lower: ({ x }) => scalar(1, x.dtype).broadcastTo(x.dims),
  gradient: null,
});

export const BroadcastTo = defineOp("BroadcastTo", {
  inputs: { input: "T", shape: "Tidx" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Tidx: attr.type(indexTypes, "int32") },
  symbolic: true,
  shape({ input, shape }) {
    const [from, to] = [input.shape, shapeFrom(shape, "shape")];
    const fits = (size: Dim, axis: number): boolean =>
      size === 1 ||
      dimsCompatible(size, (to as Dims)[axis + (to as Dims).length - (from as Dims).length]) ||
      equals(size, 1);
    if (from && to && (from.length > to.length || !from.every(fits))) {
      throw invalidArgument(`input ${formatShape(from)} cannot be broadcast to ${formatShape(to)}.`);
    }
    return to;
  },
  constantInputs: ["shape"],
  movesOnly: true,
  lower: ({ input }, _, { dims }) => input.broadcastTo(dims),
  gradient: { saves: [], input: (upstream, { input }) => unbroadcast(upstream, input) },
});

const broadcastOf = ({ s0, s1 }: { s0: SizedInfo; s1: SizedInfo }): PartialDims =>
  broadcastShapes(shapeFrom(s0, "s0"), shapeFrom(s1, "s1"));

export const BroadcastArgs = defineOp("BroadcastArgs", {
  inputs: { s0: "T", s1: "T" },
  outputs: { r0: "T" },
  attrs: { T: attr.type(indexTypes, "int32") },
  symbolic: true,
  shape: (inputs) => [broadcastOf(inputs)?.length ?? UNKNOWN],
  partialValue: (inputs) => broadcastOf(inputs)?.map(orNull),
  kernel: ({ s0, s1 }, { T }, { shapes }) => fromNumbers(T, shapes, broadcastShapes(intsOf(s0), intsOf(s1))),
});

/** The axes over which the gradient of each of two broadcast operands is summed. */
function summedAxes(first: Dims, second: Dims): Record<"r0" | "r1", number[]> {
  const axes = shapesCompatible(first, second) ? [] : indicesUpTo(Math.max(first.length, second.length));
  const unitAxes = (shape: Dims): number[] =>
    axes.filter((axis) => equals(shape[axis - axes.length + shape.length] ?? 1, 1));
  return { r0: unitAxes(first), r1: unitAxes(second) };
}

/** Plain shapes are left to the kernel, since TensorFlow's shape function gives no lengths. */
function symbolicSummedAxes({ s0, s1 }: Record<"s0" | "s1", SizedInfo>): ReturnType<typeof summedAxes> | undefined {
  const [first, second] = [knownSizes(s0), knownSizes(s1)];
  return first && second && !areConcrete([...first, ...second]) ? summedAxes(first, second) : undefined;
}

export const BroadcastGradientArgs = defineOp("BroadcastGradientArgs", {
  inputs: { s0: "T", s1: "T" },
  outputs: { r0: "T", r1: "T" },
  attrs: { T: attr.type(indexTypes, "int32") },
  symbolic: true,
  shape(inputs) {
    broadcastOf(inputs);
    const axes = symbolicSummedAxes(inputs);
    return { r0: [axes?.r0.length ?? UNKNOWN], r1: [axes?.r1.length ?? UNKNOWN] };
  },
  partialValue: (inputs) => symbolicSummedAxes(inputs) ?? { r0: undefined, r1: undefined },
  kernel({ s0, s1 }, { T }) {
    const { r0, r1 } = summedAxes(intsOf(s0), intsOf(s1));
    return { r0: fromNumbers(T, [r0.length], r0), r1: fromNumbers(T, [r1.length], r1) };
  },
  gradient: null,
});
