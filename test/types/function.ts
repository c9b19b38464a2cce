// Compiled, never run: each line under @ts-expect-error must fail to compile.

import { expectTypeOf } from "vitest";
import * as tf from "../../src/index.ts";

const floats = tf.tensor([1, 2]);
const ints = tf.tensor([1, 2], { dtype: "int32" });

const scale = tf.function((x, { count }) => ({ y: tf.multiply(x, 2), count }), {
  inputSignature: [new tf.TensorSpec([null], "float32"), { count: new tf.TensorSpec([], "int32") }],
});
expectTypeOf(scale([1, 2], { count: 3 }).y.dtype).toEqualTypeOf<"float32">();
expectTypeOf(scale(floats, { count: ints }).count.dtype).toEqualTypeOf<"int32">();
expectTypeOf(scale.getConcreteFunction().structuredOutputs.y).toEqualTypeOf<tf.TensorSpec<"float32">>();
// @ts-expect-error the signature wants float32
scale(ints, { count: 3 });
// @ts-expect-error the signature wants numbers
scale(["a"], { count: 3 });
// @ts-expect-error an argument is missing
scale(floats);

const power = tf.function((x: tf.Tensor<"float32">, n: number) => tf.pow(x, n));
const square = power.getConcreteFunction(new tf.TensorSpec([null]), 2);
expectTypeOf(square(floats, 2).dtype).toEqualTypeOf<"float32">();
export const anyFunction: tf.ConcreteFunction = square;
// @ts-expect-error only a tensor can be given as a spec
power.getConcreteFunction(floats, new tf.TensorSpec([]));
