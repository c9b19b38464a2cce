// Ops that combine a sparse tensor with a dense one.

import { checked, gather, scatter } from "../../compiler/builders.ts";
import { type Value, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes, isInexact, isInteger, numericOrQuantizedTypes } from "../../core/dtypes.ts";
import { copyElements, intsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { PartialShape } from "../../core/shape.ts";
import {
  broadcastShapes,
  dimsCompatible,
  formatShape,
  mergeDims,
  mergeShapes,
  shapesCompatible,
  stridesOf,
  UNKNOWN,
  unknownShape,
  withRank,
} from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { Pack, Unpack } from "../array/joins.ts";
import { Transpose } from "../array/reorder.ts";
import { BroadcastGradientArgs, Size } from "../array/shapes.ts";
import { conj, mul, neg, reshape, reshapeLike, shapeOf, sub, sum, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import type { Named } from "../definition.ts";
import { GatherNd, GatherV2 } from "../indexing/gather.ts";
import { shapeFrom } from "../inference.ts";
import { Cast } from "../math/cast.ts";
import { conjugate } from "../math/formulas.ts";
import { Coordinates, checkedOffsets, checkSparse, exactNumbers, filled, sizesOf } from "./entries.ts";
import { SparseReduceSum } from "./reductions.ts";

export const SparseToDense = defineOp("SparseToDense", {
  inputs: { sparse_indices: "Tindices", output_shape: "Tindices", sparse_values: "T", default_value: "T" },
  outputs: { dense: "T" },
  attrs: { validate_indices: attr.bool(true), T: attr.type(), Tindices: attr.type(indexTypes) },
  shape({ sparse_indices, output_shape, sparse_values, default_value }) {
    withRank(default_value.shape, 0, "default_value");
    const shape = shapeFrom(output_shape, "output_shape");
    const [count = 1, rank = 1, ...more] = sparse_indices.shape ?? unknownShape(2);
    if (more.length > 0) {
      throw invalidArgument(
        `sparse_indices must have at most rank 2, but has shape ${formatShape(sparse_indices.shape)}.`,
      );
    }
    mergeDims(rank, shape?.length ?? UNKNOWN, "the length of an index and the rank");
    if (sparse_values.shape?.length) {
      mergeDims(count, withRank(sparse_values.shape, 1, "sparse_values")[0], "the numbers of indices and of values");
    }
    return shape;
  },
  kernel({ sparse_indices, sparse_values, default_value }, { validate_indices }, { shapes }) {
    const coordinates = new Coordinates(exactNumbers(sparse_indices), sparse_indices.dims[0] ?? 1, shapes.length);
    coordinates.checkWithin(shapes);
    if (validate_indices) coordinates.checkOrdered();
    const dense = filled(shapes, default_value);
    for (let entry = 0; entry < coordinates.count; entry++) {
      copyElements(sparse_values, sparse_values.rank === 0 ? 0 : entry, dense, coordinates.offset(entry, shapes));
    }
    return dense;
  },
  gradient: {
    saves: ["sparse_indices", "output_shape"],
    all(upstream, { sparse_indices, output_shape, sparse_values }) {
      const isMatrix = sparse_indices.partialShape?.length === 2;
      const indices = isMatrix
        ? sparse_indices
        : reshape(sparse_indices, Pack({ values: [-1, Size({ input: output_shape })] }));
      const atEntries = GatherNd({ params: upstream, indices });
      return {
        sparse_values: sparse_values.partialShape?.length === 1 ? atEntries : unbroadcast(atEntries, sparse_values),
        default_value: sub(sum(reshape(upstream, [-1]), 0), sum(atEntries, 0)),
      };
    },
  },
});

export const SparseTensorDenseAdd = defineOp("SparseTensorDenseAdd", {
  inputs: { a_indices: "Tindices", a_values: "T", a_shape: "Tindices", b: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type(numericOrQuantizedTypes), Tindices: attr.type(indexTypes) },
  shape({ a_indices, a_values, a_shape, b }) {
    checkSparse(a_indices, a_values, a_shape);
    return mergeShapes(shapeFrom(a_shape, "a_shape"), b.shape, "a and b");
  },
  constantInputs: ["a_shape"],
  lower: ({ a_indices, a_values, b }) =>
    scatter("add", b.reshape([b.size]), checkedOffsets(a_indices, b.shape), a_values).reshape(b.shape),
  gradient: {
    saves: ["a_indices"],
    a_values: (upstream, { a_indices }) => GatherNd({ params: upstream, indices: a_indices }),
    b: (upstream) => upstream,
  },
});

const transposed = (x: Tensor): Tensor => Transpose({ x, perm: [1, 0] });

export const SparseTensorDenseMatMul = defineOp("SparseTensorDenseMatMul", {
  inputs: { a_indices: "Tindices", a_values: "T", a_shape: "int64", b: "T" },
  outputs: { product: "T" },
  attrs: {
    T: attr.type(),
    Tindices: attr.type(indexTypes, "int64"),
    adjoint_a: attr.bool(false),
    adjoint_b: attr.bool(false),
  },
  shape({ a_indices, a_values, a_shape, b }, { T, adjoint_a, adjoint_b }) {
    if (!isInexact(T) && !isInteger(T)) throw invalidArgument(`a and b must be numbers, but are ${T}.`);
    checkSparse(a_indices, a_values, a_shape);
    const [left, right] = [withRank(shapeFrom(a_shape, "a_shape"), 2, "a"), withRank(b.shape, 2, "b")];
    const [rows, depth] = adjoint_a ? left.toReversed() : left;
    const [depthOfB, columns] = adjoint_b ? right.toReversed() : right;
    if (!dimsCompatible(depth, depthOfB)) {
      throw invalidArgument(
        `a ${formatShape(left)} supplies ${depth} columns but b ${formatShape(right)} supplies ${depthOfB} rows. ` +
          "These must be equal; check adjoint_a and adjoint_b.",
      );
    }
    return [rows, columns];
  },
  constantInputs: ["a_shape"],
  lower({ a_indices, a_values, a_shape, b }, { adjoint_a, adjoint_b }, { shapes }) {
    const along = [
      [1, 0],
      [0, 1],
    ].map((strides) => checkedOffsets(a_indices, intsOf(a_shape), strides));
    const [rows, depths] = adjoint_a ? along.toReversed() : along;
    const weights = adjoint_a ? conjugate(a_values) : a_values;
    const right = adjoint_b ? conjugate(b).permute([1, 0]) : b;
    return scatter("add", zeros(b.dtype, shapes), rows, gather(right, depths).mul(weights.expandDims(1)));
  },
  gradient: {
    saves: ["a_indices", "a_values", "a_shape", "b"],
    // The dense gradient of a is never formed: each entry needs one row of upstream and one of b.
    a_values(upstream, { a_indices, b }, { adjoint_a, adjoint_b }) {
      const along = Unpack({ value: a_indices }, { num: 2, axis: 1 });
      const [rows, depths] = adjoint_a ? along.toReversed() : along;
      const ofB = GatherV2({ params: adjoint_b ? transposed(b) : b, indices: depths, axis: 0 });
      const gradient = sum(mul(GatherV2({ params: upstream, indices: rows, axis: 0 }), adjoint_b ? ofB : conj(ofB)), 1);
      return adjoint_a ? conj(gradient) : gradient;
    },
    b(upstream, { a_indices, a_values, a_shape }, { adjoint_a, adjoint_b }) {
      const gradient = SparseTensorDenseMatMul(
        { a_indices, a_values, a_shape, b: upstream },
        { adjoint_a: !adjoint_a },
      );
      return adjoint_b ? conj(transposed(gradient)) : gradient;
    },
  },
});

const cwiseInputs = { sp_indices: "int64", sp_values: "T", sp_shape: "int64", dense: "T" } as const;

/** An op between each sparse value and the element of `dense` at its place. Only `dense` is broadcast. */
const cwise = {
  inputs: cwiseInputs,
  outputs: { output: "T" },
  attrs: { T: attr.type(numericOrQuantizedTypes) },
  shape({ sp_indices, sp_values, sp_shape, dense }: Named<typeof cwiseInputs, TensorInfo>): PartialShape {
    const { count } = checkSparse(sp_indices, sp_values, sp_shape);
    const shape = shapeFrom(sp_shape, "sp_shape");
    if (!shapesCompatible(broadcastShapes(shape, dense.shape), shape)) {
      throw invalidArgument(`dense ${formatShape(dense.shape)} cannot be broadcast to ${formatShape(shape)}.`);
    }
    return [count];
  },
  constantInputs: ["sp_shape"],
} as const;

function denseAtEntries({
  sp_indices,
  sp_shape,
  dense,
}: {
  sp_indices: Value;
  sp_shape: HostTensor;
  dense: Value;
}): Value {
  const own = stridesOf(dense.shape).map((stride, axis) => (dense.shape[axis] === 1 ? 0 : stride));
  const strides = [...new Array<number>(sp_shape.size - dense.rank).fill(0), ...own];
  return gather(dense.reshape([dense.size]), checkedOffsets(sp_indices, sizesOf(sp_shape), strides));
}

/** Sums `values`, one for each entry, into the elements of `dense` that those entries were paired with. */
function sumIntoDense(values: Tensor, { sp_indices, sp_shape, dense }: Named<typeof cwiseInputs, Tensor>): Tensor {
  const axes = BroadcastGradientArgs({ s0: shapeOf(dense, "int64"), s1: sp_shape }).r0;
  const reduction_axes = Cast({ x: axes }, { DstT: "int32" });
  return reshapeLike(
    SparseReduceSum({ input_indices: sp_indices, input_values: values, input_shape: sp_shape, reduction_axes }),
    dense,
  );
}

export const SparseDenseCwiseAdd = defineOp("SparseDenseCwiseAdd", {
  ...cwise,
  lower: (inputs) => inputs.sp_values.add(denseAtEntries(inputs)),
});

export const SparseDenseCwiseMul = defineOp("SparseDenseCwiseMul", {
  ...cwise,
  lower: (inputs) => inputs.sp_values.mul(denseAtEntries(inputs)),
  gradient: {
    saves: ["sp_indices", "sp_values", "sp_shape", "dense"],
    sp_values: (upstream, { sp_indices, sp_shape, dense }) =>
      SparseDenseCwiseMul({ sp_indices, sp_values: upstream, sp_shape, dense: conj(dense) }),
    dense: (upstream, forward) => sumIntoDense(mul(upstream, conj(forward.sp_values)), forward),
  },
});

export const SparseDenseCwiseDiv = defineOp("SparseDenseCwiseDiv", {
  ...cwise,
  lower(inputs) {
    const divisors = denseAtEntries(inputs);
    const quotients = inputs.sp_values.div(divisors);
    if (isInexact(divisors.dtype)) return quotients;
    return checked(quotients, divisors.eq(0), divisors, (_, entry) =>
      invalidArgument(`integer division by zero at entry ${entry}.`),
    );
  },
  gradient: {
    saves: ["sp_indices", "sp_shape", "dense", "output"],
    all(upstream, forward) {
      const { sp_indices, sp_shape, dense, output } = forward;
      const scaled = SparseDenseCwiseDiv({ sp_indices, sp_values: upstream, sp_shape, dense: conj(dense) });
      return { sp_values: scaled, dense: sumIntoDense(neg(mul(scaled, conj(output))), forward) };
    },
  },
});
