// Ops that put a tensor's elements in another order, or repeat them.

import { concat } from "../../compiler/builders.ts";
import { type SizedInfo, sizesIn } from "../../compiler/sized-info.ts";
import type { Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes, numericTypes } from "../../core/dtypes.ts";
import { fromNumbers, intsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  type Dims,
  formatShape,
  indicesUpTo,
  isFullyKnown,
  mergeShapes,
  normalizeAxis,
  type PartialDims,
  UNKNOWN,
  withRank,
  withRankAtLeast,
} from "../../core/shape.ts";
import { lessThan, pin } from "../../core/size.ts";
import type { Tensor } from "../../core/tensor.ts";
import { conj, mul, neg, rankOf, reshape, reshapeLike, shapeOf, sum } from "../compose.ts";
import { defineOp } from "../define.ts";
import { knownInts } from "../inference.ts";
import { FloorMod } from "../math/division.ts";
import { Range } from "../math/sequences.ts";
import { distinctAxes, multiplySizes, perAxis } from "./inference.ts";
import { Pack } from "./joins.ts";
import { Size } from "./shapes.ts";

function invert(order: readonly number[]): number[] {
  const inverse = new Array<number>(order.length).fill(-1);
  for (const [i, entry] of order.entries()) {
    if (inverse[entry] !== -1) {
      throw invalidArgument(`x must have each of 0 to ${order.length - 1} once, but x[${i}] is ${entry}.`);
    }
    inverse[entry] = i;
  }
  return inverse;
}

export const InvertPermutation = defineOp("InvertPermutation", {
  inputs: { x: "T" },
  outputs: { y: "T" },
  attrs: { T: attr.type(indexTypes, "int32") },
  shape: ({ x }) => withRank(x.shape, 1, "x"),
  kernel: ({ x }) => fromNumbers(x.dtype, x.dims, invert(intsOf(x))),
  gradient: null,
});

function transposedShape({ x, perm }: Record<"x" | "perm", SizedInfo>): PartialDims {
  const found = perAxis(x.shape, perm, "perm");
  if (!found) return null;
  const [{ shape }, entries] = [found, found.entries.map((axis) => (axis === null ? null : pin(axis)))];
  const known = entries.filter((axis) => axis !== null);
  distinctAxes(known, shape.length, "perm");
  return entries.map((axis) => (axis === null ? UNKNOWN : (shape.at(axis) as Dims[number])));
}

function undoPermutation(perm: Tensor): Tensor | number[] {
  const known = knownInts(perm.info());
  if (known) return invert(distinctAxes(known, known.length, "perm"));
  return InvertPermutation({ x: FloorMod({ x: perm, y: Size({ input: perm }, { out_type: perm.dtype }) }) });
}

const transposeSignature = {
  inputs: { x: "T", perm: "Tperm" },
  outputs: { y: "T" },
  attrs: { T: attr.type(), Tperm: attr.type(indexTypes, "int32") },
  symbolic: true,
} as const;

export const Transpose = defineOp("Transpose", {
  ...transposeSignature,
  shape: transposedShape,
  constantInputs: ["perm"],
  movesOnly: true,
  lower: ({ x, perm }) => x.permute(distinctAxes(intsOf(perm), x.rank, "perm")),
  gradient: { saves: ["perm"], x: (upstream, { perm }) => Transpose({ x: upstream, perm: undoPermutation(perm) }) },
});

export const ConjugateTranspose = defineOp("ConjugateTranspose", {
  ...transposeSignature,
  shape: transposedShape,
  expand: ({ x, perm }): Tensor => Transpose({ x: conj(x), perm }),
  gradient: {
    saves: ["perm"],
    x: (upstream, { perm }) => ConjugateTranspose({ x: upstream, perm: undoPermutation(perm) }),
  },
});

export const ReverseV2 = defineOp("ReverseV2", {
  inputs: { tensor: "T", axis: "Tidx" },
  outputs: { output: "T" },
  attrs: { Tidx: attr.type(indexTypes, "int32"), T: attr.type([...numericTypes, "bool", "string"]) },
  symbolic: true,
  shape({ tensor: { shape }, axis }) {
    withRank(axis.shape, 1, "axis");
    if (shape) distinctAxes(knownInts(axis) ?? [], shape.length, "axis");
    return shape;
  },
  constantInputs: ["axis"],
  movesOnly: true,
  lower: ({ tensor, axis }) => tensor.reverse(distinctAxes(intsOf(axis), tensor.rank, "axis")),
  gradient: { saves: ["axis"], tensor: (upstream, { axis }) => ReverseV2({ tensor: upstream, axis }) },
});

function rollAxis(x: Value, axis: number, shift: number): Value {
  const size = x.shape[axis];
  const wrapped = ((shift % size) + size) % size;
  if (x.size === 0 || wrapped === 0) return x;
  return concat([x.sliceAxis(axis, size - wrapped, wrapped), x.sliceAxis(axis, 0, size - wrapped)], axis);
}

export const Roll = defineOp("Roll", {
  inputs: { input: "T", shift: "Tshift", axis: "Taxis" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Tshift: attr.type(indexTypes), Taxis: attr.type(indexTypes) },
  shape({ input, shift, axis }) {
    const shape = withRankAtLeast(input.shape, 1, "input");
    const given = mergeShapes(shift.shape, axis.shape, "shift and axis");
    if (given && given.length > 1) {
      throw invalidArgument(`shift and axis must be scalars or vectors, but have shape ${formatShape(given)}.`);
    }
    if (shape) for (const each of knownInts(axis) ?? []) normalizeAxis(each, shape.length);
    return shape;
  },
  constantInputs: ["shift", "axis"],
  movesOnly: true,
  lower({ input, shift, axis }) {
    const totals = input.shape.map(() => 0);
    const shifts = intsOf(shift);
    for (const [i, each] of intsOf(axis).entries()) totals[normalizeAxis(each, input.rank)] += shifts[i];
    return totals.reduce((x, total, each) => rollAxis(x, each, total), input);
  },
  gradient: {
    saves: ["shift", "axis"],
    input: (upstream, { shift, axis }) => Roll({ input: upstream, shift: neg(shift), axis }),
  },
});

const interleave = <T>(a: readonly T[], b: readonly T[]): T[] => a.flatMap((first, i) => [first, b[i]]);

/** Sums the gradients of a tiled tensor's copies, by reshaping so that the copies have their own axes. */
function sumTiles(upstream: Tensor, input: Tensor, multiples: Tensor): Tensor {
  const counts = knownInts(multiples.info());
  const copyAxes = input.partialShape
    ? indicesUpTo(input.rank).map((axis) => 2 * axis)
    : Range({ start: 0, limit: mul(rankOf(input), 2), delta: 2 });
  if (counts && isFullyKnown(input.partialShape))
    return sum(reshape(upstream, interleave(counts, input.dims)), copyAxes);
  const pairs = Pack({ values: [multiples, shapeOf(input, multiples.dtype)] }, { axis: 1 });
  return reshapeLike(sum(reshape(upstream, reshape(pairs, [-1])), copyAxes), input);
}

export const Tile = defineOp("Tile", {
  inputs: { input: "T", multiples: "Tmultiples" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Tmultiples: attr.type(indexTypes, "int32") },
  symbolic: true,
  shape({ input, multiples }) {
    const found = perAxis(input.shape, multiples, "multiples");
    const negative = found?.entries.find((count) => count !== null && lessThan(count, 0));
    if (negative) throw invalidArgument(`multiples must not be negative, but has ${negative}.`);
    return found?.shape.map((size, axis) => multiplySizes(size, found.entries[axis])) ?? null;
  },
  constantInputs: ["multiples"],
  movesOnly: true,
  lower: ({ input, multiples }, _, { dims }) =>
    input
      .reshape(input.dims.flatMap((size) => [1, size]))
      .broadcastTo(interleave(sizesIn(multiples), input.dims))
      .reshape(dims),
  gradient: { saves: ["multiples"], input: (upstream, { input, multiples }) => sumTiles(upstream, input, multiples) },
});
