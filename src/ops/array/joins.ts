// Ops that join tensors along an axis, and those that take them apart again.

import { concat } from "../../compiler/builders.ts";
import type { SizedInfo } from "../../compiler/sized-info.ts";
import { sliceOf, type Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { fromNumbers, intsOf, scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  type Dims,
  indicesUpTo,
  mergeDims,
  mergeShapes,
  normalizeAxis,
  type PartialDims,
  UNKNOWN,
  unknownShape,
  withRank,
} from "../../core/shape.ts";
import { areConcrete, equals, lessThan, minus, pin, plus, type Size } from "../../core/size.ts";
import type { HostTensor, Tensor } from "../../core/tensor.ts";
import { shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import { knownInts, knownScalar, knownSizes, partialInts, shapeFrom } from "../inference.ts";
import { Cast } from "../math/cast.ts";
import { addSizes, divideSize, insertAxis, joinedParts, knownSingle, partsOf, viewedParts } from "./inference.ts";
import { Slice } from "./slices.ts";

function concatenated(given: readonly PartialDims[], givenAxis: number | undefined): PartialDims {
  const rank = given.find((shape) => shape)?.length;
  if (rank === undefined) return null;
  const shapes = given.map((shape, i) => withRank(shape, rank, `values[${i}]`));
  if (givenAxis === undefined) return unknownShape(rank);
  const axis = normalizeAxis(givenAxis, rank);
  return shapes.reduce((total, shape) =>
    total.map((size, i) =>
      i === axis ? addSizes(size, shape[i]) : mergeDims(size, shape[i], `the sizes of axis ${i}`),
    ),
  );
}

const shapesOf = (values: readonly SizedInfo[]): PartialDims[] => values.map(({ shape }) => shape);

const concatenatedParts = (values: readonly SizedInfo[], axis: SizedInfo): SizedInfo["partialValue"] =>
  values[0].shape?.length === 1 || knownInts(axis)?.[0] === 0 ? joinedParts(values) : undefined;

/** Splits the gradient of a concatenation into the gradients of its pieces. */
function splitLike(upstream: Tensor, pieces: readonly Tensor[], axis: Tensor): readonly Tensor[] {
  const along = knownInts(axis.info())?.[0];
  const sizes = pieces.map(({ partialShape }) =>
    along === undefined ? UNKNOWN : (partialShape?.at(along) ?? UNKNOWN),
  );
  if (along !== undefined && !sizes.includes(UNKNOWN)) {
    return SplitV({ value: upstream, size_splits: sizes, split_dim: along }, { num_split: pieces.length });
  }
  const shapes = pieces.map((piece) => shapeOf(piece));
  const offsets = ConcatOffset({ concat_dim: along ?? Cast({ x: axis }, { DstT: "int32" }), shape: shapes });
  return offsets.map((begin, i) => Slice({ input: upstream, begin, size: shapes[i] }));
}

export const ConcatV2 = defineOp("ConcatV2", {
  inputs: { values: "N * T", axis: "Tidx" },
  outputs: { output: "T" },
  attrs: { N: attr.int(undefined, { minimum: 2 }), T: attr.type(), Tidx: attr.type(indexTypes, "int32") },
  symbolic: true,
  shape: ({ values, axis }) => concatenated(shapesOf(values), knownSingle(axis, "axis")),
  partialValue: ({ values, axis }) => concatenatedParts(values, axis),
  constantInputs: ["axis"],
  movesOnly: true,
  lower: ({ values, axis }) => concat(values, normalizeAxis(scalarOf(axis), values[0].rank)),
  gradient: { saves: ["axis"], values: (upstream, { values, axis }) => splitLike(upstream, values, axis) },
});

export const Concat = defineOp("Concat", {
  inputs: { concat_dim: "int32", values: "N * T" },
  outputs: { output: "T" },
  attrs: { N: attr.int(undefined, { minimum: 2 }), T: attr.type() },
  symbolic: true,
  shape: ({ concat_dim, values }) => concatenated(shapesOf(values), knownSingle(concat_dim, "concat_dim")),
  partialValue: ({ concat_dim, values }) => concatenatedParts(values, concat_dim),
  constantInputs: ["concat_dim"],
  movesOnly: true,
  lower: ({ concat_dim, values }) => concat(values, normalizeAxis(scalarOf(concat_dim), values[0].rank)),
  gradient: {
    saves: ["concat_dim"],
    values: (upstream, { concat_dim, values }) => splitLike(upstream, values, concat_dim),
  },
});

/** The offset of each piece in their concatenation. */
function startsOf<S extends Size>(sizes: Dims<S>): Dims<S> {
  const starts: Size[] = [0];
  for (const [i, size] of sizes.slice(0, -1).entries()) starts.push(plus<Size>(starts[i], size));
  return starts as S[];
}

export const ConcatOffset = defineOp("ConcatOffset", {
  inputs: { concat_dim: "int32", shape: "N * shape_type" },
  outputs: { offset: "N * shape_type" },
  attrs: { N: attr.int(undefined, { minimum: 2 }), shape_type: attr.type(indexTypes, "int32") },
  symbolic: true,
  shape({ concat_dim, shape }) {
    const pieces = shape.map((piece) => shapeFrom(piece, "each shape"));
    const whole = concatenated(pieces, knownScalar(concat_dim, "concat_dim"));
    return shape.map(() => [whole?.length ?? UNKNOWN]);
  },
  partialValue({ concat_dim, shape }) {
    const [given, pieces] = [knownInts(concat_dim), shape.map((piece) => knownSizes(piece))];
    if (!given || !pieces.every((piece) => piece !== undefined) || pieces.every(areConcrete))
      return shape.map(() => undefined);
    const axis = normalizeAxis(given[0], pieces[0].length);
    return startsOf(pieces.map((piece) => piece[axis])).map((start) =>
      pieces[0].map((_, i) => (i === axis ? start : 0)),
    );
  },
  kernel({ concat_dim, shape }, { shape_type }) {
    const rank = shape[0].size;
    const axis = normalizeAxis(scalarOf(concat_dim), rank);
    const origin = new Array<number>(rank).fill(0);
    const starts = startsOf(shape.map((piece) => intsOf(piece)[axis]));
    return starts.map((start) => fromNumbers(shape_type, [rank], origin.with(axis, start)));
  },
  gradient: null,
});

export const Pack = defineOp("Pack", {
  inputs: { values: "N * T" },
  outputs: { output: "T" },
  attrs: { N: attr.int(undefined, { minimum: 1 }), T: attr.type(), axis: attr.int(0) },
  symbolic: true,
  shape({ values }, { N, axis }) {
    const shape = shapesOf(values).reduce((sofar, next) => mergeShapes(sofar, next, "all values"));
    return shape && insertAxis(shape, normalizeAxis(axis, shape.length + 1), N);
  },
  partialValue: ({ values }, { axis }) =>
    axis === 0 || values[0].shape?.length === 0 ? joinedParts(values) : undefined,
  movesOnly: true,
  lower({ values }, attrs) {
    const axis = normalizeAxis(attrs.axis, values[0].rank + 1);
    const slabs = values.map((value) => value.expandDims(axis));
    return concat(slabs, axis);
  },
  gradient: { saves: [], values: (upstream, _, { N, axis }) => Unpack({ value: upstream }, { num: N, axis }) },
});

export const Unpack = defineOp("Unpack", {
  inputs: { value: "T" },
  outputs: { output: "num * T" },
  attrs: { num: attr.int(undefined, { minimum: 0 }), T: attr.type(), axis: attr.int(0) },
  symbolic: true,
  shape({ value: { shape } }, attrs) {
    if (!shape) return new Array<null>(attrs.num).fill(null);
    const axis = normalizeAxis(attrs.axis, shape.length);
    mergeDims(shape[axis], attrs.num, `the size of axis ${axis} and num`);
    return new Array<Dims>(attrs.num).fill(shape.toSpliced(axis, 1));
  },
  partialValue({ value }, attrs) {
    const [parts, shape] = [partsOf(value), value.shape as Dims];
    return indicesUpTo(attrs.num).map((index) => {
      if (!parts) return undefined;
      const starts = shape.map(() => 0).with(attrs.axis, index);
      return viewedParts(parts, sliceOf(shape, starts, shape.with(attrs.axis, 1)));
    });
  },
  movesOnly: true,
  lower: ({ value }, { num, axis }) =>
    indicesUpTo(num).map((index) => value.pick(normalizeAxis(axis, value.rank), index)),
  gradient: { saves: [], value: (upstream, _, { axis }) => Pack({ values: upstream }, { axis }) },
});

/** The shapes of `count` pieces of a tensor. `sizesFor` divides up the length of the split axis. */
function splitShapes(
  shape: PartialDims,
  givenAxis: number | undefined,
  count: number,
  sizesFor: (length: Size) => Dims,
): PartialDims[] {
  if (!shape || givenAxis === undefined) return new Array(count).fill(shape && unknownShape(shape.length));
  const axis = normalizeAxis(givenAxis, shape.length, "split_dim");
  return sizesFor(shape[axis]).map((size) => shape.with(axis, size));
}

function splitInto(value: Value, splitDim: HostTensor, shapes: readonly Dims[]): Value[] {
  const axis = normalizeAxis(scalarOf(splitDim), value.rank);
  const sizes = shapes.map((shape) => shape[axis]);
  return startsOf(sizes).map((start, i) => value.sliceAxis(axis, start, sizes[i]));
}

const rejoin = (values: readonly Tensor[], axis: Tensor): Tensor =>
  values.length === 1 ? values[0] : ConcatV2({ values, axis });

export const Split = defineOp("Split", {
  inputs: { split_dim: "int32", value: "T" },
  outputs: { output: "num_split * T" },
  attrs: { num_split: attr.int(undefined, { minimum: 1 }), T: attr.type() },
  symbolic: true,
  shape: ({ split_dim, value }, { num_split }) =>
    splitShapes(value.shape, knownScalar(split_dim, "split_dim"), num_split, (length) =>
      new Array<Size>(num_split).fill(divideSize(length, num_split, "the size of the axis that is split")),
    ),
  constantInputs: ["split_dim"],
  movesOnly: true,
  lower: ({ split_dim, value }, _, { dims }) => splitInto(value, split_dim, dims),
  gradient: { saves: ["split_dim"], value: (upstream, { split_dim }) => rejoin(upstream, split_dim) },
});

/** The sizes of SplitV's pieces. A size of -1 takes the remainder. */
function resolveSplits(splits: SizedInfo, count: number, length: Size): Dims {
  const given = partialInts(splits)?.map((size) => (size !== null && lessThan(size, 0) ? pin(size) : size));
  if (!given) return unknownShape(count);
  const described = `size_splits [${given.map((size) => size ?? "?").join(", ")}]`;
  if (given.some((size) => size !== null && lessThan(size, -1)) || given.indexOf(-1) !== given.lastIndexOf(-1)) {
    throw invalidArgument(`${described} may have one size of -1, and no other negative one.`);
  }
  const taken = addSizes(0, ...given.filter((size) => size !== -1));
  if (taken === UNKNOWN || length === UNKNOWN) return given.map((size) => size ?? UNKNOWN);
  if (given.includes(-1) ? lessThan(length, taken) : !equals(taken, length)) {
    throw invalidArgument(`${described} must add up to ${length}, the size of the axis that is split.`);
  }
  return given.map((size) => (size === -1 ? minus(length, taken) : (size as Size)));
}

export const SplitV = defineOp("SplitV", {
  inputs: { value: "T", size_splits: "Tlen", split_dim: "int32" },
  outputs: { output: "num_split * T" },
  attrs: {
    num_split: attr.int(undefined, { minimum: 1 }),
    T: attr.type(),
    Tlen: attr.type([...indexTypes, "int8"], "int64"),
  },
  symbolic: true,
  shape({ value, size_splits, split_dim }, { num_split }) {
    mergeDims(withRank(size_splits.shape, 1, "size_splits")[0], num_split, "the length of size_splits and num_split");
    return splitShapes(value.shape, knownSingle(split_dim, "split_dim"), num_split, (length) =>
      resolveSplits(size_splits, num_split, length),
    );
  },
  constantInputs: ["size_splits", "split_dim"],
  movesOnly: true,
  lower: ({ value, split_dim }, _, { dims }) => splitInto(value, split_dim, dims),
  gradient: { saves: ["split_dim"], value: (upstream, { split_dim }) => rejoin(upstream, split_dim) },
});
