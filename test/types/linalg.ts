// Compiled, never run: each line under @ts-expect-error must fail to compile.

import { expectTypeOf } from "vitest";
import * as tf from "../../src/index.ts";

const floats = tf.tensor([[1, 2]]);
const ints = tf.tensor([[1, 2]], { dtype: "int32" });
const complexes = tf.tensor([[1]], { dtype: "complex128" });

expectTypeOf(tf.einsum("ij,kj", ints, [[1, 2]]).dtype).toEqualTypeOf<"int32">();
expectTypeOf(tf.eye(2).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.linalg.svd(complexes).s.dtype).toEqualTypeOf<"float64">();
expectTypeOf(tf.linalg.svd(floats, { computeUv: false }).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.linalg.lu(floats, { outputIdxType: "int64" }).p.dtype).toEqualTypeOf<"int64">();
expectTypeOf(tf.random.uniform([2]).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.random.uniform([2], { dtype: "int64", maxval: 5n }).dtype).toEqualTypeOf<"int64">();
expectTypeOf(tf.random.shuffle(ints).dtype).toEqualTypeOf<"int32">();

// @ts-expect-error integers have no inverse
tf.linalg.inv(ints);
// @ts-expect-error dtypes do not mix
tf.linalg.solve(floats, complexes);
// @ts-expect-error dtypes do not mix
tf.tensordot(floats, ints, 2);
// @ts-expect-error normal numbers are floats
tf.random.normal([2], { dtype: "int32" });
// @ts-expect-error a shape is integers
tf.random.uniform(floats);
// @ts-expect-error fake quantisation is for float32
tf.quantization.fakeQuantWithMinMaxArgs(ints);
