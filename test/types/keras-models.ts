import * as tf from "tensorloom";

const { Input, layers } = tf.keras;
const [a, b] = [Input([1]), Input([1])];
const sum = new layers.Add().apply([a, b]) satisfies tf.keras.KerasTensor;

const model = tf.keras.model({ inputs: { a, b }, outputs: [sum, a] });
model.apply({ a: [[1]], b: tf.ones([1, 1]) }) satisfies [tf.Tensor, tf.Tensor];
model.apply({ a, b }) satisfies readonly tf.keras.KerasTensor[];
// @ts-expect-error: an input is missing
model.apply({ a: [[1]] });

new tf.keras.Functional({ inputs: a, outputs: a }) satisfies tf.keras.Model;
new layers.Dense(1).apply(new tf.Variable([[1]])) satisfies tf.Tensor;
(await tf.keras.loadModel("model.keras")).layers[0].output satisfies tf.keras.KerasTensor;
(await tf.keras.loadModel<tf.Tensor[]>("model.keras")).apply([[[1]], [[2]]]) satisfies tf.Tensor;

const { ops } = tf.keras;
ops.sum(tf.ones([2]), { axis: 0, keepdims: true }) satisfies tf.Tensor;
ops.concatenate([a, ops.multiply(b, 2)], -1) satisfies tf.keras.KerasTensor;
ops.split(a, 2)[0] satisfies tf.keras.KerasTensor;
// @ts-expect-error: the option is keepdims
ops.sum(a, { keepDims: true });
// @ts-expect-error: an operand is missing
ops.add(a);
model.getLayer("dense", layers.Dense).kernel satisfies tf.Variable;

class Distance extends layers.Layer<[tf.Tensor, tf.Tensor]> {
  protected call([left, right]: [tf.Tensor, tf.Tensor]): tf.Tensor {
    return left.sub(right);
  }
}
new Distance().apply([a, b]) satisfies tf.keras.KerasTensor;
