// Reductions of a sparse tensor, which ignore the elements that are not stored.

import { scatter } from "../../compiler/builders.ts";
import { zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import type { DType } from "../../core/dtypes.ts";
import { numericOrQuantizedTypes, realTypes } from "../../core/dtypes.ts";
import { blank, copyElements, fromNumbers, intsOf } from "../../core/elements.ts";
import type { PartialShape, Shape } from "../../core/shape.ts";
import {
  indicesUpTo,
  normalizeAxis,
  sizeOf,
  stridesOf,
  UNKNOWN,
  unknownShape,
  withRank,
  withRankAtLeast,
} from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { Fill, Size } from "../array/shapes.ts";
import { div, mul, reshape, shapeOf, sub } from "../compose.ts";
import { defineOp } from "../define.ts";
import type { Named } from "../definition.ts";
import { GatherNd, GatherV2 } from "../indexing/gather.ts";
import { TensorScatterUpdate } from "../indexing/scatter.ts";
import { knownInts, shapeFrom } from "../inference.ts";
import { FloorMod } from "../math/division.ts";
import { Exp } from "../math/exponential.ts";
import { Minimum } from "../math/selection.ts";
import { UnsortedSegmentMax, UnsortedSegmentSum } from "../segment/unsorted.ts";
import { SparseDenseCwiseMul } from "./dense.ts";
import {
  Coordinates,
  checkedOffsets,
  checkSparse,
  eagerly,
  int64Vector,
  sizesOf,
  sparseOutputs,
  sparseResult,
  takeValues,
} from "./entries.ts";

const inputs = { input_indices: "int64", input_values: "T", input_shape: "int64", reduction_axes: "int32" } as const;

type Inputs<T> = Named<typeof inputs, T>;
type SegmentOp = (inputs: { data: Tensor; segment_ids: Tensor; num_segments: number }) => Tensor;

function keptAxes(rank: number, axes: readonly number[]): number[] {
  const reduced = axes.map((axis) => normalizeAxis(axis, rank, "reduction_axes"));
  return indicesUpTo(rank).filter((axis) => !reduced.includes(axis));
}

function shapeWithout(shape: Shape, axes: readonly number[], keepDims: boolean): Shape {
  const kept = keptAxes(shape.length, axes);
  return keepDims ? shape.map((size, axis) => (kept.includes(axis) ? size : 1)) : kept.map((axis) => shape[axis]);
}

function resultShape(
  { input_indices, input_values, input_shape, reduction_axes }: Inputs<TensorInfo>,
  keepDims: boolean,
): PartialShape {
  checkSparse(input_indices, input_values, input_shape);
  if (reduction_axes.shape?.length) withRank(reduction_axes.shape, 1, "reduction_axes");
  const [shape, axes] = [shapeFrom(input_shape, "input_shape"), knownInts(reduction_axes)];
  if (!shape || !axes) return shape && keepDims ? unknownShape(shape.length) : null;
  return shapeWithout(shape, axes, keepDims);
}

/** One entry for each group of entries that differ only along the reduced axes. */
function reduceEntries(
  given: Inputs<HostTensor>,
  keepDims: boolean,
  reduce: SegmentOp,
): { coordinates: Coordinates; values: HostTensor } {
  const all = Coordinates.of(given.input_indices).checkWithin(sizesOf(given.input_shape));
  const kept = keptAxes(all.rank, intsOf(given.reduction_axes));
  const projected = keepDims
    ? Coordinates.build(all.count, all.rank, (entry, axis) => (kept.includes(axis) ? all.at(entry, axis) : 0))
    : all.takeAxes(kept);
  const { groups, ids } = projected.group();
  const segment_ids = fromNumbers("int32", [ids.length], ids);
  return {
    coordinates: groups,
    values: eagerly(() => reduce({ data: given.input_values, segment_ids, num_segments: groups.count })),
  };
}

export const SparseReduceSum = defineOp("SparseReduceSum", {
  inputs,
  outputs: { output: "T" },
  attrs: { keep_dims: attr.bool(false), T: attr.type(numericOrQuantizedTypes) },
  shape: (given, { keep_dims }) => resultShape(given, keep_dims),
  constantInputs: ["input_shape", "reduction_axes"],
  lower({ input_indices, input_values, input_shape, reduction_axes }, _, { shapes }) {
    const shape = sizesOf(input_shape);
    const kept = keptAxes(shape.length, intsOf(reduction_axes));
    const ofResult = stridesOf(kept.map((axis) => shape[axis]));
    const offsets = checkedOffsets(
      input_indices,
      shape,
      shape.map((_, axis) => ofResult[kept.indexOf(axis)] ?? 0),
    );
    return scatter("add", zeros(input_values.dtype, [sizeOf(shapes)]), offsets, input_values).reshape(shapes);
  },
  gradient: {
    saves: ["input_indices", "input_shape", "reduction_axes"],
    input_values(upstream, { input_indices, input_shape, reduction_axes }) {
      const axes = FloorMod({ x: reshape(reduction_axes, [-1, 1]), y: Size({ input: input_shape }) });
      const ones = Fill({ dims: shapeOf(reshape(reduction_axes, [-1])), value: 1n });
      const shape = TensorScatterUpdate({ tensor: input_shape, indices: axes, updates: ones });
      return GatherNd({ params: reshape(upstream, shape), indices: Minimum({ x: input_indices, y: sub(shape, 1) }) });
    },
  },
});

export const SparseReduceMax = defineOp("SparseReduceMax", {
  inputs,
  outputs: { output: "T" },
  attrs: { keep_dims: attr.bool(false), T: attr.type(realTypes) },
  shape: (given, { keep_dims }) => resultShape(given, keep_dims),
  kernel(given, { keep_dims, T }, { shapes }) {
    const { coordinates, values } = reduceEntries(given, keep_dims, UnsortedSegmentMax);
    const dense = blank(T, shapes);
    for (let entry = 0; entry < values.size; entry++)
      copyElements(values, entry, dense, coordinates.offset(entry, shapes));
    return dense;
  },
});

function defineSparseReduction(name: string, types: readonly DType[], reduce: SegmentOp) {
  return defineOp(name, {
    inputs,
    outputs: sparseOutputs,
    attrs: { keep_dims: attr.bool(false), T: attr.type(types) },
    shape: (given, { keep_dims }) => sparseResult(resultShape(given, keep_dims)?.length ?? UNKNOWN),
    kernel(given, { keep_dims }) {
      const { coordinates, values } = reduceEntries(given, keep_dims, reduce);
      const shape = shapeWithout(sizesOf(given.input_shape), intsOf(given.reduction_axes), keep_dims);
      return { output_indices: coordinates.toTensor(), output_values: values, output_shape: int64Vector(shape) };
    },
  });
}

export const SparseReduceSumSparse = defineSparseReduction("SparseReduceSumSparse", numericOrQuantizedTypes, (given) =>
  UnsortedSegmentSum(given),
);
export const SparseReduceMaxSparse = defineSparseReduction("SparseReduceMaxSparse", realTypes, (given) =>
  UnsortedSegmentMax(given),
);

export const SparseSoftmax = defineOp("SparseSoftmax", {
  inputs: { sp_indices: "int64", sp_values: "T", sp_shape: "int64" },
  outputs: { output: "T" },
  attrs: { T: attr.type(["float16", "float32", "float64"]) },
  shape({ sp_indices, sp_values, sp_shape }) {
    withRankAtLeast(shapeFrom(sp_shape, "sp_shape"), 2, "the sparse tensor");
    return [checkSparse(sp_indices, sp_values, sp_shape).count];
  },
  kernel({ sp_indices, sp_values }) {
    // TensorFlow gives the results in row-major order, whatever the order of the entries.
    const coordinates = Coordinates.of(sp_indices);
    const order = coordinates.order();
    const { groups, ids } = coordinates
      .take(order)
      .takeAxes(indicesUpTo(coordinates.rank - 1))
      .group();
    const segment_ids = fromNumbers("int32", [ids.length], ids);
    const overRow = (reduce: SegmentOp, data: Tensor): Tensor =>
      GatherV2({ params: reduce({ data, segment_ids, num_segments: groups.count }), indices: segment_ids, axis: 0 });
    return eagerly(() => {
      const logits = takeValues(sp_values, order);
      const powers = Exp({ x: sub(logits, overRow(UnsortedSegmentMax, logits)) });
      return div(powers, overRow(UnsortedSegmentSum, powers));
    });
  },
  gradient: {
    saves: ["sp_indices", "sp_shape", "output"],
    sp_values(upstream, { sp_indices, sp_shape, output }) {
      const weighted = mul(upstream, output);
      const totals = SparseReduceSum(
        { input_indices: sp_indices, input_values: weighted, input_shape: sp_shape, reduction_axes: [-1] },
        { keep_dims: true },
      );
      return sub(weighted, SparseDenseCwiseMul({ sp_indices, sp_values: output, sp_shape, dense: totals }));
    },
  },
});
