// Ops that rank the elements along the last axis.

import { gather, iota, narrowIndices } from "../../compiler/builders.ts";
import { select, type Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { type DType, indexTypes, integerRange, realTypes } from "../../core/dtypes.ts";
import { scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { mergeDims, type PartialShape, type Shape, UNKNOWN, withRank, withRankAtLeast } from "../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../core/tensor.ts";
import { ExpandDims } from "../array/shapes.ts";
import { div, mul, sum } from "../compose.ts";
import { defineOp } from "../define.ts";
import { GatherV2 } from "../indexing/gather.ts";
import { knownScalar } from "../inference.ts";
import { Cast } from "../math/cast.ts";
import { Equal } from "../math/comparison.ts";
import { gradientOfMove } from "./moves.ts";
import { largestColumns } from "./top-k-kernel.ts";

function topShapes(input: PartialShape, k: number | undefined, indexType: DType) {
  const length = withRankAtLeast(input, 1, "input")?.at(-1) ?? UNKNOWN;
  if (k !== undefined && (k < 0 || (length !== UNKNOWN && k > length))) {
    throw invalidArgument(`k must be from 0 to the size of input's last axis, but is ${k}.`);
  }
  if (length - 1 > integerRange(indexType)[1]) throw invalidArgument(`${indexType} cannot index ${length} columns.`);
  const shape = input?.with(-1, k ?? UNKNOWN) ?? null;
  return { values: shape, indices: shape };
}

const takeColumns = (x: Value, columns: Value): Value => gather(x, columns, x.rank - 1, x.rank - 1);

/** The results are sorted even when they need not be. */
function top(input: Value, shape: Shape, indexType: DType) {
  const columns = largestColumns(input, shape[shape.length - 1]);
  return { values: takeColumns(input, columns), indices: columns.cast(indexType) };
}

function topGradient({ values }: { values: Tensor }, { input, indices }: Record<"input" | "indices", Tensor>): Tensor {
  return gradientOfMove(values, input, (params) =>
    GatherV2({ params, indices: Cast({ x: indices }, { DstT: "int32" }), axis: -1 }, { batch_dims: -1 }),
  );
}

export const TopK = defineOp("TopK", {
  inputs: { input: "T" },
  outputs: { values: "T", indices: "int32" },
  attrs: { k: attr.int(undefined, { minimum: 0 }), sorted: attr.bool(true), T: attr.type(realTypes) },
  shape: ({ input }, { k }) => topShapes(input.shape, k, "int32"),
  movesOnly: true,
  lower: ({ input }, _, { shapes }) => top(input, shapes.values, "int32"),
  gradient: { saves: ["indices"], input: topGradient },
});

const rankType = attr.type([...indexTypes, "int16"], "int32");

export const TopKV2 = defineOp("TopKV2", {
  batchInputs: ["input"],
  inputs: { input: "T", k: "Tk" },
  outputs: { values: "T", indices: "index_type" },
  attrs: { sorted: attr.bool(true), T: attr.type(realTypes), Tk: rankType, index_type: rankType },
  shape: ({ input, k }, { index_type }) => topShapes(input.shape, knownScalar(k, "k"), index_type),
  constantInputs: ["k"],
  movesOnly: true,
  lower: ({ input }, { index_type }, { shapes }) => top(input, shapes.values, index_type),
  gradient: { saves: ["indices"], input: topGradient },
});

export const NthElement = defineOp("NthElement", {
  inputs: { input: "T", n: "int32" },
  outputs: { values: "T" },
  attrs: { reverse: attr.bool(false), T: attr.type(realTypes) },
  shape({ input, n }) {
    const [place, length] = [knownScalar(n, "n") ?? 0, withRankAtLeast(input.shape, 1, "input")?.at(-1) ?? UNKNOWN];
    if (place < 0 || (length !== UNKNOWN && place >= length)) {
      throw invalidArgument(`n must be at least 0 and less than the size of input's last axis, but is ${place}.`);
    }
    return input.shape?.slice(0, -1) ?? null;
  },
  constantInputs: ["n"],
  movesOnly: true,
  lower({ input, n }, { reverse }, { shapes }) {
    const axis = input.rank - 1;
    const k = reverse ? scalarOf(n) + 1 : input.shape[axis] - scalarOf(n);
    return takeColumns(input, largestColumns(input, k).sliceAxis(axis, k - 1, 1)).reshape(shapes);
  },
  gradient: {
    saves: ["input", "values"],
    // Equal elements share the gradient.
    input(upstream, { input, values }) {
      const matches = Cast(
        { x: Equal({ x: input, y: ExpandDims({ input: values, dim: -1 }) }) },
        { DstT: input.dtype },
      );
      return mul(div(matches, sum(matches, -1, true)), ExpandDims({ input: upstream, dim: -1 }));
    },
  },
});

type Guesses<T> = Record<"predictions" | "targets", T>;

function verdictShape({ predictions, targets }: Guesses<TensorInfo>): Shape {
  const [[rows], [count]] = [withRank(predictions.shape, 2, "predictions"), withRank(targets.shape, 1, "targets")];
  return [mergeDims(rows, count, "the rows of predictions and the length of targets")];
}

/** A tie counts as in the top k. A target that is out of range, or in a row that is not all finite, never does. */
function isInTop({ predictions, targets }: Guesses<Value>, k: number): Value {
  const classes = predictions.shape[1];
  const target = narrowIndices(targets);
  const score = select(target.expandDims(1).eq(iota([classes])), predictions, 0).sum([1], true);
  const countOf = (flags: Value): Value => flags.cast("int32").sum([1]);
  const allFinite = countOf(predictions.abs().lt(Number.POSITIVE_INFINITY)).eq(classes);
  const beatsEnough = countOf(predictions.gt(score)).lt(Math.max(0, Math.min(k, classes)));
  return target.ge(0).and(target.lt(classes)).and(allFinite).and(beatsEnough);
}

export const InTopK = defineOp("InTopK", {
  inputs: { predictions: "float32", targets: "T" },
  outputs: { precision: "bool" },
  attrs: { k: attr.int(), T: attr.type(indexTypes, "int32") },
  shape: verdictShape,
  lower: (inputs, { k }) => isInTop(inputs, k),
  gradient: null,
});

export const InTopKV2 = defineOp("InTopKV2", {
  inputs: { predictions: "float32", targets: "T", k: "T" },
  outputs: { precision: "bool" },
  attrs: { T: attr.type(indexTypes, "int32") },
  shape(inputs) {
    withRank(inputs.k.shape, 0, "k");
    return verdictShape(inputs);
  },
  constantInputs: ["k"],
  lower: (inputs) => isInTop(inputs, scalarOf(inputs.k)),
  gradient: null,
});
