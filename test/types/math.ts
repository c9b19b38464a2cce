// Compiled, never run: each line under @ts-expect-error must fail to compile.

import { expectTypeOf } from "vitest";
import * as tf from "../../src/index.ts";

const floats = tf.tensor([[1, 2]]);
const doubles = tf.tensor([1, 2], { dtype: "float64" });
const ints = tf.tensor([1, 2], { dtype: "int32" });
const text = tf.tensor(["a"]);
const [unchecked] = tf.execute("Identity", [floats]);

expectTypeOf(tf.sin(doubles).dtype).toEqualTypeOf<"float64">();
expectTypeOf(tf.sin(1).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.equal(["a"], ["b"]).dtype).toEqualTypeOf<"bool">();
expectTypeOf(tf.less(1, ints).dtype).toEqualTypeOf<"bool">();
expectTypeOf(tf.divide(ints, 2).dtype).toEqualTypeOf<"float64">();
expectTypeOf(tf.divide(1, doubles).dtype).toEqualTypeOf<"float64">();
expectTypeOf(tf.divide(1, 2).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.matmul([[1]], floats).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.matmul(floats, unchecked).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.cast(floats, "uint8").dtype).toEqualTypeOf<"uint8">();
expectTypeOf(tf.complex(doubles, 0).dtype).toEqualTypeOf<"complex128">();
expectTypeOf(tf.abs(tf.complex(1, 2)).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.range(floats.size).dtype).toEqualTypeOf<"int32">();
expectTypeOf(tf.range(0, 1, 0.25).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.range(0, doubles).dtype).toEqualTypeOf<"float64">();
expectTypeOf(tf.range(3, { dtype: "int64" }).dtype).toEqualTypeOf<"int64">();
expectTypeOf(tf.bitwise.leftShift(1, 2).dtype).toEqualTypeOf<"int32">();

// @ts-expect-error dtypes do not mix
tf.multiply(floats, ints);
// @ts-expect-error nor do precisions
tf.divide(floats, doubles);
// @ts-expect-error nor in a product of matrices
tf.matmul(floats, doubles);
// @ts-expect-error nor in a comparison
tf.equal(text, floats);
// @ts-expect-error nor in the parts of a complex number
tf.complex(floats, doubles);
// @ts-expect-error strings have no sine
tf.sin(text);
// @ts-expect-error nor has plain text
tf.sin("a");
// @ts-expect-error integers must be cast first
tf.exp(ints);
// @ts-expect-error numbers are not bools
tf.logicalAnd(floats, floats);
// @ts-expect-error floats have no bitwise operations
tf.bitwise.bitwiseAnd(floats, floats);
