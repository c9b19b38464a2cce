// Compiled, never run: each line under @ts-expect-error must fail to compile.

import { expectTypeOf } from "vitest";
import * as tf from "../../src/index.ts";

const floats = tf.zeros([2, 3]);
const ints = tf.ones([2], { dtype: "int32" });
const text = tf.fill([2], "a");

expectTypeOf(floats.dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.reshape(text, [tf.size(text), 1]).dtype).toEqualTypeOf<"string">();
expectTypeOf(tf.concat([ints, [1]], 0).dtype).toEqualTypeOf<"int32">();
expectTypeOf(tf.slice(ints, "...", tf.newAxis).dtype).toEqualTypeOf<"int32">();
expectTypeOf(tf.meshgrid(ints, ints, { indexing: "ij" })[0].dtype).toEqualTypeOf<"int32">();
expectTypeOf(tf.reduceSum(ints, { axis: 0 }).dtype).toEqualTypeOf<"int32">();
expectTypeOf(tf.reduceAny([true]).dtype).toEqualTypeOf<"bool">();
expectTypeOf(tf.argMax(floats).dtype).toEqualTypeOf<"int64">();
expectTypeOf(tf.argMax(floats, { outputType: "int32" }).dtype).toEqualTypeOf<"int32">();

// @ts-expect-error sizes are integers
tf.reshape(floats, [tf.scalar(6)]);
// @ts-expect-error indices are integers
tf.slice(floats, tf.scalar(1));
// @ts-expect-error a range has a colon
tf.slice(floats, "1");
// @ts-expect-error strings have no sum
tf.reduceSum(text);
// @ts-expect-error the axis goes in the options
tf.reduceSum(floats, 1);
// @ts-expect-error integers have no variance
tf.reduceVariance(ints);
