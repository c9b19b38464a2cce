// Compiled, never run: each line under @ts-expect-error must fail to compile.

import { expectTypeOf } from "vitest";
import * as tf from "../../src/index.ts";

const floats = tf.tensor([1, 2]);
const doubles = tf.tensor([1, 2], { dtype: "float64" });
const ints = tf.tensor([1, 2], { dtype: "int32" });
const [unchecked] = tf.execute("Identity", [floats]);

expectTypeOf(tf.concat([[0], ints], 0).dtype).toEqualTypeOf<"int32">();
expectTypeOf(tf.stack([new tf.Variable(ints), ints]).dtype).toEqualTypeOf<"int32">();
expectTypeOf(tf.stack([unchecked, unchecked]).dtype).toEqualTypeOf<tf.DType>();
expectTypeOf(tf.stack([1, 2]).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.addN([doubles, doubles]).dtype).toEqualTypeOf<"float64">();
expectTypeOf(tf.einsum("i,i", unchecked, ints).dtype).toEqualTypeOf<"int32">();
tf.addN([unchecked, doubles]);
export const doubled = <D extends tf.DType>(x: tf.Tensor<D>): tf.Tensor<D> => tf.concat([x, x], 0);

// @ts-expect-error the dtypes differ
tf.concat([floats, ints], 0);
// @ts-expect-error the dtypes differ
tf.stack([floats, doubles]);
// @ts-expect-error the dtypes differ
tf.addN([doubles, floats]);
// @ts-expect-error the dtypes differ
tf.einsum("i,i", floats, ints);
// @ts-expect-error strings have no sum here
tf.addN([tf.tensor("a")]);
