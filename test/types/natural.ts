// Compiled, never run: lines that people write first need no cast, and each under @ts-expect-error must fail to compile.

import * as tf from "tensorloom";

const { Input, Sequential, layers } = tf.keras;
const x = tf.tensor([[1, 2]]);
const ints = tf.tensor([[1, 2]], { dtype: "int32" });

const input = Input([2]);
const stack = new Sequential([new layers.Dense(1)]);
const functional = tf.keras.model({ inputs: input, outputs: new layers.Dense(1).apply(input) });
const loaded = await tf.keras.loadModel("model.keras");
export const fromStack: number = stack.apply(x).mean().item();
export const fromFunctional: number = functional.apply(x).mean().item();
export const fromLoaded: number = loaded.apply(x, { training: false }).sub(x).square().mean().item();
export const loss: tf.Tensor = tf.nn.sparseSoftmaxCrossEntropyWithLogits(ints, stack.apply(x));
// @ts-expect-error a model's floats do not mix with integers
stack.apply(x).mul(ints);
// @ts-expect-error dtypes do not mix
x.add(ints);

declare const tokenizer: tf.keras.Model<tf.Tensor, tf.Tensor<"int64">>;
export const id: bigint = tokenizer.apply(x).max().item();

const tape = new tf.GradientTape();
const y = tape.record(() => x.square());
export const squared: tf.Tensor<"float32"> = tf.square(tape.gradient(y, x)!);
export const scaled: tf.Tensor<"float32"> = tape.gradient(y, x)!.mul(2);

export const element: number = x.arraySync()[0][1];
export const kernel: tf.Variable = stack.getLayer("dense", layers.Dense).kernel;

class Distance extends layers.Layer<[tf.Tensor, tf.Tensor]> {
  protected call([left, right]: [tf.Tensor, tf.Tensor]): tf.Tensor {
    return left.sub(right);
  }
}
export const distance: tf.Tensor = new Distance().apply([x, x]);
