// Compiled, never run: each line under @ts-expect-error must fail to compile.

import { expectTypeOf } from "vitest";
import * as tf from "../../src/index.ts";

const floats = tf.tensor([[1, 2]]);
const ints = tf.tensor([1, 2], { dtype: "int32" });
const text = tf.tensor(["a"]);
const [unchecked] = tf.execute("Identity", [floats]);

expectTypeOf(floats.dataSync()).toEqualTypeOf<Float32Array>();
expectTypeOf(tf.tensor([1n]).dataSync()).toEqualTypeOf<BigInt64Array>();
expectTypeOf(tf.add(ints, 1).dtype).toEqualTypeOf<"int32">();
expectTypeOf(tf.add(1, ints).dtype).toEqualTypeOf<"int32">();
expectTypeOf(tf.add(1, [2, 3]).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.add(floats, unchecked).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.negative(tf.variable([1])).dtype).toEqualTypeOf<"float32">();
tf.add(unchecked, floats);
tf.negative(tf.negative(unchecked));

export const twice = <D extends tf.FloatDType>(x: tf.Tensor<D>): tf.Tensor<D> => tf.add(x, x);

// @ts-expect-error dtypes do not mix
tf.add(floats, ints);
// @ts-expect-error strings have no negative
tf.negative(text);
// @ts-expect-error text is not a number
tf.add(floats, "a");
