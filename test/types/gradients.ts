// Compiled, never run: each line under @ts-expect-error must fail to compile.

import * as tf from "tensorloom";

const x = tf.tensor([
  [1, 2],
  [3, 4],
]);
export const element: number = x.arraySync()[0][1];
export const rows: number[][] = await x.array();
export const word: string = tf.tensor(["a"]).arraySync()[0];
// @ts-expect-error the elements are numbers
export const wrong: string[][] = x.arraySync();

const tape = new tf.GradientTape();
export const squared: tf.Tensor<"float32"> = tf.square(tape.gradient(x, x)!);
export const doubled: tf.Tensor<"float32"> = tape.gradient(x, [x])[0]!.mul(2);
// @ts-expect-error a variable's gradient may be sparse
tape.gradient(x, new tf.Variable([1]))!.mul(2);
// @ts-expect-error the dtypes differ
tape.gradient(x, x)!.mul(tf.tensor(1, { dtype: "int32" }));

export const sums: tf.Tensor<"float32"> = tf.vectorizedMap((row) => row.sum(), x);
