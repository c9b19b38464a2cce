// Compiled, never run: each line under @ts-expect-error must fail to compile.

import { expectTypeOf } from "vitest";
import * as tf from "../../src/index.ts";

const floats = tf.sparse.fromDense([[1, 0]]);
const ints = new tf.SparseTensor([[0, 0]], tf.tensor([1n]), [1, 2]);
const unchecked = new tf.SparseTensor([[0, 0]], [1], [1, 2]);
const words = tf.ragged.constant([["a"], []]);

expectTypeOf(tf.sparse.toDense(ints).dataSync()).toEqualTypeOf<BigInt64Array>();
expectTypeOf(tf.sparse.add(floats, floats)).toEqualTypeOf<tf.SparseTensor<"float32">>();
expectTypeOf(tf.sparse.add(floats, [[1, 2]])).toEqualTypeOf<tf.Tensor<"float32">>();
expectTypeOf(tf.sparse.reduceSum(ints, { outputIsSparse: true })).toEqualTypeOf<tf.SparseTensor<"int64">>();
expectTypeOf(words.toTensor()).toEqualTypeOf<tf.Tensor<"string">>();
expectTypeOf(tf.ragged.range([2, 3])).toEqualTypeOf<tf.RaggedTensor<"int32">>();
expectTypeOf(tf.RaggedTensor.fromRowLengths([true], [1])).toEqualTypeOf<tf.RaggedTensor<"bool">>();
tf.sparse.softmax(unchecked);

const features = {
  label: new tf.io.FixedLenFeature([], "int64", { defaultValue: 0 }),
  tags: new tf.io.VarLenFeature("string"),
  weights: new tf.io.RaggedFeature("float32"),
};
expectTypeOf(tf.io.parseExample([""], features)).toEqualTypeOf<{
  label: tf.Tensor<"int64">;
  tags: tf.SparseTensor<"string">;
  weights: tf.RaggedTensor<"float32">;
}>();
expectTypeOf(tf.io.parseSingleExample("", features).weights).toEqualTypeOf<tf.Tensor<"float32">>();
expectTypeOf(tf.io.decodeCsv("", [0, "", { dtype: "int32" }])).toEqualTypeOf<
  [tf.Tensor<"float32">, tf.Tensor<"string">, tf.Tensor<"int32">]
>();

// @ts-expect-error dtypes do not mix
tf.sparse.maximum(floats, ints);
// @ts-expect-error integers have no softmax
tf.sparse.softmax(ints);
// @ts-expect-error strings have no sum
tf.ragged.reduceSum(words);
// @ts-expect-error an example holds no int32
new tf.io.VarLenFeature("int32");
// @ts-expect-error the default must suit the dtype
new tf.io.FixedLenFeature([], "string", { defaultValue: 0 });
