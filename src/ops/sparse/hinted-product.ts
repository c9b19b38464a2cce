import { attr } from "../../core/attrs.ts";
import type { DType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { Cast } from "../math/cast.ts";
import { MatMul } from "../math/products.ts";

const factorType = attr.type(["float32", "bfloat16"], "float32");
const cast = (x: Tensor, DstT: DType): Tensor => (x.dtype === DstT ? x : Cast({ x }, { DstT }));

const product = (a: Tensor, b: Tensor, transpose_a: boolean, transpose_b: boolean): Tensor =>
  MatMul({ a: cast(a, "float32"), b: cast(b, "float32") }, { transpose_a, transpose_b });

/** A product of dense matrices, with hints that they are mostly zeros. The hints change nothing here. */
export const SparseMatMul = defineOp("SparseMatMul", {
  inputs: { a: "Ta", b: "Tb" },
  outputs: { product: "float32" },
  attrs: {
    transpose_a: attr.bool(false),
    transpose_b: attr.bool(false),
    a_is_sparse: attr.bool(false),
    b_is_sparse: attr.bool(false),
    Ta: factorType,
    Tb: factorType,
  },
  shape: ({ a, b }, attrs) => MatMul.op.infer([a, b], { ...attrs, T: "float32" })[0].shape,
  expand: ({ a, b }, { transpose_a, transpose_b }) => product(a, b, transpose_a, transpose_b),
  gradient: {
    saves: ["a", "b"],
    bilinear: true,
    a: (upstream, { b }, { transpose_a, transpose_b, Ta }) =>
      cast(transpose_a ? product(b, upstream, transpose_b, true) : product(upstream, b, false, !transpose_b), Ta),
    b: (upstream, { a }, { transpose_a, transpose_b, Tb }) =>
      cast(transpose_b ? product(upstream, a, true, transpose_a) : product(a, upstream, !transpose_a, false), Tb),
  },
});
