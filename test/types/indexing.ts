// Compiled, never run: each line under @ts-expect-error must fail to compile.

import { expectTypeOf } from "vitest";
import * as tf from "../../src/index.ts";

const floats = tf.tensor([1, 2]);
const ints = tf.tensor([1, 0], { dtype: "int32" });
const text = tf.tensor(["a", "b"]);
const flags = tf.tensor([true, false]);

expectTypeOf(tf.gather(text, ints).dtype).toEqualTypeOf<"string">();
expectTypeOf(tf.gather([1, 2], [0]).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.oneHot(ints, 2).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.oneHot(ints, 2, { dtype: "int64" }).dtype).toEqualTypeOf<"int64">();
expectTypeOf(tf.where(flags).dtype).toEqualTypeOf<"int64">();
expectTypeOf(tf.where(flags, 0, ints).dtype).toEqualTypeOf<"int32">();
expectTypeOf(tf.where(flags, 0, 1).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.sequenceMask(ints).dtype).toEqualTypeOf<"bool">();
expectTypeOf(tf.unique(text, { outIdx: "int64" }).idx.dtype).toEqualTypeOf<"int64">();
expectTypeOf(tf.segmentMax(ints, [0, 0]).dtype).toEqualTypeOf<"int32">();
export const descend = (table: tf.Variable<"float32">, step: tf.IndexedSlices<"float32">) => table.scatterSub(step);

// @ts-expect-error indices are integers
tf.gather(floats, floats);
// @ts-expect-error dtypes do not mix
tf.where(flags, floats, ints);
// @ts-expect-error dtypes do not mix
tf.tensorScatterNdAdd(floats, [[0], [1]], ints);
// @ts-expect-error dtypes do not mix
tf.debugging.assertEqual(floats, ints);
// @ts-expect-error a mask is bool
tf.booleanMask(floats, ints);
// @ts-expect-error strings have no sum
tf.segmentSum(text, ints);
