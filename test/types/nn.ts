// Compiled, never run: each line under @ts-expect-error must fail to compile.

import { expectTypeOf } from "vitest";
import * as tf from "../../src/index.ts";

const floats = tf.tensor([1]);
const doubles = tf.tensor([1], { dtype: "float64" });
const ints = tf.tensor([1], { dtype: "int32" });

expectTypeOf(tf.nn.conv2d(doubles, doubles, 1, "SAME").dtype).toEqualTypeOf<"float64">();
expectTypeOf(tf.nn.softmax([1, 2]).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.nn.sparseSoftmaxCrossEntropyWithLogits(ints, doubles).dtype).toEqualTypeOf<"float64">();
expectTypeOf(tf.topK(ints).values.dtype).toEqualTypeOf<"int32">();
expectTypeOf(tf.argsort(doubles).dtype).toEqualTypeOf<"int32">();

// @ts-expect-error dtypes do not mix
tf.nn.conv2d(floats, doubles, 1, "SAME");
// @ts-expect-error padding is in capitals
tf.nn.maxPool2d(floats, 2, 2, "same");
// @ts-expect-error a format for volumes
tf.nn.avgPool2d(floats, 2, 2, "SAME", { dataFormat: "NDHWC" });
// @ts-expect-error integers have no softmax
tf.nn.softmax(ints);
// @ts-expect-error class numbers are integers
tf.nn.sparseSoftmaxCrossEntropyWithLogits(floats, floats);
