import { expectTypeOf } from "vitest";
import * as tf from "../../src/index.ts";

const x = tf.tensor([1, 2]);
const i = tf.tensor(0, { dtype: "int32" });
const array = new tf.TensorArray("float32", { size: 2 });

expectTypeOf(
  tf.cond(
    true,
    () => [x, i],
    () => [x, i],
  ),
).toEqualTypeOf<[tf.Tensor<"float32">, tf.Tensor<"int32">]>();
expectTypeOf(tf.switchCase(i, [() => 1, () => 2])).toEqualTypeOf<tf.Tensor<"float32">>();
const [giveFloat, giveInt, always] = [() => x, () => i, () => true];
// @ts-expect-error the branches' dtypes differ
tf.cond(true, giveFloat, giveInt);
// @ts-expect-error the predicate is not bool
tf.cond(x, giveFloat, giveFloat);

expectTypeOf(
  tf.whileLoop(
    (n) => tf.less(n, 2),
    (n, { total }, sofar) => [tf.add(n, 1), { total: tf.add(total, 1) }, sofar.write(n, total)],
    [i, { total: 0 }, array],
  ),
).toEqualTypeOf<[tf.Tensor<"int32">, { total: tf.Tensor<"float32"> }, tf.TensorArray<"float32">]>();
// @ts-expect-error the body changes a dtype
tf.whileLoop(always, () => [x], [i]);
// @ts-expect-error the body drops a variable
tf.whileLoop(always, (n) => [n], [i, x]);

expectTypeOf(tf.mapFn((row) => tf.greater(row, 1), x)).toEqualTypeOf<tf.Tensor<"bool">>();
expectTypeOf(tf.scan((n) => tf.add(n, 1), x, { initializer: i })).toEqualTypeOf<tf.Tensor<"int32">>();
expectTypeOf(array.write(0, x).stack()).toEqualTypeOf<tf.Tensor<"float32">>();
// @ts-expect-error the array holds float32
array.write(0, i);
