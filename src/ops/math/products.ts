// Matrix products, and the cross product.

import { concat, matmul } from "../../compiler/builders.ts";
import type { SizedInfo } from "../../compiler/sized-info.ts";
import type { Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes, inexactTypes, isHalf, realTypes, signedTypes, unsignedTypes } from "../../core/dtypes.ts";
import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import {
  broadcastShapes,
  type Dims,
  dimsCompatible,
  formatShape,
  mergeShapes,
  type PartialDims,
  UNKNOWN,
  withRank,
  withRankAtLeast,
} from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { conj, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Cast } from "./cast.ts";
import { conjugate } from "./formulas.ts";

/** The rows and columns of a product of the last two axes, each operand being transposed first if its flag is set. */
function productSizes(a: PartialDims, b: PartialDims, flipA: boolean, flipB: boolean): Dims {
  const sizes = (shape: PartialDims, flip: boolean): Dims => {
    const matrix = shape?.slice(-2) ?? [UNKNOWN, UNKNOWN];
    return flip ? matrix.toReversed() : matrix;
  };
  const describe = (shape: PartialDims, flip: boolean): string => formatShape(shape) + (flip ? ", transposed," : "");
  const [[rows, depthOfA], [depthOfB, columns]] = [sizes(a, flipA), sizes(b, flipB)];
  if (!dimsCompatible(depthOfA, depthOfB)) {
    throw invalidArgument(
      `${describe(a, flipA)} supplies ${depthOfA} columns but ${describe(b, flipB)} supplies ${depthOfB} rows. ` +
        "These must be equal.",
    );
  }
  return [rows, columns];
}

const transposeIf = (flip: boolean, x: Value): Value => (flip ? x.moveAxis(x.rank - 1, x.rank - 2) : x);
const adjointIf = (flip: boolean, x: Value): Value => transposeIf(flip, flip ? conjugate(x) : x);

export const MatMul = defineOp("MatMul", {
  isContraction: true,
  inputs: { a: "T", b: "T" },
  outputs: { product: "T" },
  attrs: {
    transpose_a: attr.bool(false),
    transpose_b: attr.bool(false),
    T: attr.type([...inexactTypes, ...unsignedTypes, ...indexTypes]),
    grad_a: attr.bool(false),
    grad_b: attr.bool(false),
  },
  symbolic: true,
  shape: ({ a, b }, { transpose_a, transpose_b }) =>
    productSizes(withRank(a.shape, 2, "a"), withRank(b.shape, 2, "b"), transpose_a, transpose_b),
  lower: ({ a, b }, { transpose_a, transpose_b }) => matmul(transposeIf(transpose_a, a), transposeIf(transpose_b, b)),
  gradient: {
    saves: ["a", "b"],
    bilinear: true,
    a: (upstream, { b }, { transpose_a, transpose_b }) =>
      transpose_a
        ? MatMul({ a: conj(b), b: upstream }, { transpose_a: transpose_b, transpose_b: true })
        : MatMul({ a: upstream, b: conj(b) }, { transpose_b: !transpose_b }),
    b: (upstream, { a }, { transpose_a, transpose_b }) =>
      transpose_b
        ? MatMul({ a: upstream, b: conj(a) }, { transpose_a: true, transpose_b: transpose_a })
        : MatMul({ a: conj(a), b: upstream }, { transpose_a: !transpose_a }),
  },
});

type Factors<T> = Readonly<Record<"x" | "y", T>>;
type Adjoints = Readonly<Record<"adj_x" | "adj_y", boolean>>;

const batchAttrs = {
  adj_x: attr.bool(false),
  adj_y: attr.bool(false),
  grad_x: attr.bool(false),
  grad_y: attr.bool(false),
};

/** A shape function for batches of matrices, given how the shapes of the two batches combine. */
function batchedShape(combine: (x: Dims, y: Dims) => PartialDims) {
  return ({ x, y }: Factors<SizedInfo>, { adj_x, adj_y }: Adjoints): PartialDims => {
    const matrix = productSizes(withRankAtLeast(x.shape, 2, "x"), withRankAtLeast(y.shape, 2, "y"), adj_x, adj_y);
    const batch = x.shape && y.shape && combine(x.shape.slice(0, -2), y.shape.slice(0, -2));
    return batch && [...batch, ...matrix];
  };
}

function batchedProduct({ x, y }: Factors<Value>, { adj_x, adj_y }: Adjoints): Value {
  return matmul(adjointIf(adj_x, x), adjointIf(adj_y, y));
}

const castTo = (like: Tensor, x: Tensor): Tensor => (x.dtype === like.dtype ? x : Cast({ x }, { DstT: like.dtype }));

// The casts are for BatchMatMulV3, whose factors and product may differ in dtype.
const batchedGradient = {
  saves: ["x", "y"],
  bilinear: true,
  x(upstream: Tensor, { x, y }: Factors<Tensor>, { adj_x, adj_y }: Adjoints): Tensor {
    const other = castTo(upstream, y);
    const gradient = adj_x
      ? BatchMatMulV2({ x: other, y: upstream }, { adj_x: adj_y, adj_y: true })
      : BatchMatMulV2({ x: upstream, y: other }, { adj_y: !adj_y });
    return castTo(x, unbroadcast(gradient, x));
  },
  y(upstream: Tensor, { x, y }: Factors<Tensor>, { adj_x, adj_y }: Adjoints): Tensor {
    const other = castTo(upstream, x);
    const gradient = adj_y
      ? BatchMatMulV2({ x: upstream, y: other }, { adj_x: true, adj_y: adj_x })
      : BatchMatMulV2({ x: other, y: upstream }, { adj_x: !adj_x });
    return castTo(y, unbroadcast(gradient, y));
  },
} as const;

export const BatchMatMul = defineOp("BatchMatMul", {
  isContraction: true,
  inputs: { x: "T", y: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type([...inexactTypes, ...indexTypes]), ...batchAttrs },
  symbolic: true,
  shape: batchedShape((x, y) => mergeShapes(x, y, "the batches of x and y")),
  lower: batchedProduct,
  gradient: batchedGradient,
});

export const BatchMatMulV2 = defineOp("BatchMatMulV2", {
  isContraction: true,
  inputs: { x: "T", y: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type([...inexactTypes, ...unsignedTypes, ...indexTypes, "int16"]), ...batchAttrs },
  symbolic: true,
  shape: batchedShape(broadcastShapes),
  lower: batchedProduct,
  gradient: batchedGradient,
});

export const BatchMatMulV3 = defineOp("BatchMatMulV3", {
  isContraction: true,
  inputs: { x: "Ta", y: "Tb" },
  outputs: { output: "Tout" },
  attrs: {
    Ta: attr.type([...inexactTypes, ...signedTypes, "uint8"]),
    Tb: attr.type([...inexactTypes, ...signedTypes, "uint8"]),
    Tout: attr.type([...inexactTypes, ...indexTypes, "int16"]),
    ...batchAttrs,
  },
  symbolic: true,
  shape: batchedShape(broadcastShapes),
  lower({ x, y }, attrs) {
    const dtype = isHalf(attrs.Tout) ? "float32" : attrs.Tout;
    return batchedProduct({ x: x.cast(dtype), y: y.cast(dtype) }, attrs);
  },
  gradient: batchedGradient,
});

export const Cross = defineOp("Cross", {
  inputs: { a: "T", b: "T" },
  outputs: { product: "T" },
  attrs: { T: attr.type(realTypes) },
  shape({ a, b }) {
    const shape = withRankAtLeast(mergeShapes(a.shape, b.shape, "a and b"), 1, "a");
    if (shape && !dimsCompatible(shape[shape.length - 1], 3)) {
      throw failedPrecondition(`a and b must hold vectors of 3 elements, but have shape ${formatShape(shape)}.`);
    }
    return shape?.with(-1, 3) ?? null;
  },
  lower({ a, b }) {
    const axis = a.rank - 1;
    const term = (i: number, j: number): Value => a.sliceAxis(axis, i, 1).mul(b.sliceAxis(axis, j, 1));
    return concat([term(1, 2).sub(term(2, 1)), term(2, 0).sub(term(0, 2)), term(0, 1).sub(term(1, 0))], axis);
  },
  gradient: {
    saves: ["a", "b"],
    a: (upstream, { b }) => Cross({ a: b, b: upstream }),
    b: (upstream, { a }) => Cross({ a: upstream, b: a }),
  },
});
