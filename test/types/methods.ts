// Compiled, never run: each line under @ts-expect-error must fail to compile.

import { expectTypeOf } from "vitest";
import * as tf from "../../src/index.ts";

const floats = tf.tensor([[1, 2]]);
const ints = tf.tensor([1, 2], { dtype: "int32" });
const text = tf.tensor(["a"]);
const [unchecked] = tf.execute("Identity", [floats]);

expectTypeOf(floats.add(1).relu().matmul(floats, { transposeB: true }).dtype).toEqualTypeOf<"float32">();
expectTypeOf(tf.variable([1]).square().dtype).toEqualTypeOf<"float32">();
expectTypeOf(ints.div(2).dtype).toEqualTypeOf<"float64">();
expectTypeOf(ints.less(2).logicalNot().cast("uint8").dtype).toEqualTypeOf<"uint8">();
expectTypeOf(tf.complex(1, 2).abs().dtype).toEqualTypeOf<"float32">();
expectTypeOf(text.reshape([1, 1]).slice(0, ":").dtype).toEqualTypeOf<"string">();
expectTypeOf(ints.gather(floats.argMax()).sum({ axis: 0 }).dtype).toEqualTypeOf<"int32">();
expectTypeOf(floats.argMax({ outputType: "int32" }).dtype).toEqualTypeOf<"int32">();
unchecked.mul(floats).exp().sub(1).reshape([-1]).mean().argMax();

export const cube = <D extends tf.FloatDType>(x: tf.Tensor<D>): tf.Tensor<D> => x.square().mul(x);

// @ts-expect-error dtypes do not mix
floats.add(ints);
// @ts-expect-error strings have no sine
text.sin();
// @ts-expect-error integers must be cast first
ints.exp();
// @ts-expect-error numbers are not bools
floats.logicalNot();
// @ts-expect-error strings have no sum
text.sum();
// @ts-expect-error floats are not indices
ints.gather(floats);
