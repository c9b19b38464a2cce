// Where Keras 2 and Keras 3 train differently. The expected values are those of tf_keras 2.19 and Keras 3.15.

import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { type ConfigWriter, readLayer, withReadContext } from "../../src/keras/configs/read-layer.ts";
import { expectClose } from "../support/expect.ts";

const { Input, Sequential, layers, loadModel, models } = tf.keras;
const TOLERANCE = { rtol: 1e-5, atol: 1e-6 };

function modelFrom(writer: ConfigWriter, shape: number[], layer: object): tf.keras.Sequential {
  return new Sequential([Input(shape), withReadContext(() => readLayer(layer), writer)]);
}

async function savedAgain(model: tf.keras.Model): Promise<tf.keras.Model> {
  await model.save("ram://version-rules.keras");
  return loadModel("ram://version-rules.keras");
}

test.each<[ConfigWriter, number, object, number]>([
  ["keras2", 4, {}, 2],
  ["keras2", 5, {}, 2],
  ["keras2", 4, { axis: [1] }, 2],
  ["keras2", 4, { axis: [2] }, 1],
  ["keras2", 3, {}, 1],
  ["keras2", 4, { dtype: "float64" }, 1],
  ["keras2", 4, { synchronized: true }, 1],
  ["keras2", 4, { fused: false }, 1],
  ["keras3", 4, {}, 1],
  ["tfjs", 4, {}, 1],
])("%s's BatchNormalization of rank %i with %o tracks a variance of %i", async (writer, rank, config, variance) => {
  const shape = new Array(rank - 1).fill(1);
  const original = modelFrom(writer, shape, { class_name: "BatchNormalization", config: { momentum: 0, ...config } });
  for (const model of [models.cloneModel(original), await savedAgain(original), original]) {
    model.apply(tf.reshape([0, 2], [2, ...shape]), { training: true });
    expect(model.weights[3].item()).toBeCloseTo(variance, 5);
  }
});

test.each<[ConfigWriter, number, number[], number[]]>([
  ["keras3", -0.9999984, [39.75, 50.875], [1147.625, 1548.125]],
  ["keras2", -1.0304248, [18.333334, 23.833334], [633.6111, 890.27765]],
])("%s's TimeDistributed takes batch statistics as it does there", async (writer, first, means, variances) => {
  const x = tf.square(tf.reshape(tf.range(0, 12, { dtype: "float32" }), [2, 3, 2]));
  const layer = { class_name: "BatchNormalization", config: { momentum: 0.5 } };
  for (const steps of [3, null]) {
    const model = await savedAgain(modelFrom(writer, [3, 2], { class_name: "TimeDistributed", config: { layer } }));
    const train = tf.function((input) => model.apply(input, { training: true }), {
      inputSignature: [new tf.TensorSpec([2, steps, 2])],
    });
    expect(Number(train(x).dataSync()[0])).toBeCloseTo(first, 5);
    expectClose(model.weights[2], means, TOLERANCE);
    expectClose(model.weights[3], variances, TOLERANCE);
  }
});

test.each([
  ["RMSprop", { decay: 0, epsilon: 0.5 }, 0.5947585],
  ["Nadam", { decay: 0.004 }, 0.7527293],
])("Keras 2's legacy %s keeps its rule when it is saved after each step", async (name, config, expected) => {
  const dense = new layers.Dense(1, { useBias: false, kernelInitializer: "ones" });
  let model: tf.keras.Model = new Sequential([Input([1]), dense]);
  model.compileFromConfig({ optimizer: { class_name: name, config: { learning_rate: 0.1, ...config } }, loss: "mse" });
  for (let step = 0; step < 3; step++) {
    await model.trainOnBatch([[1]], [[0]]);
    model = await savedAgain(model);
  }
  expect(model.weights[0].item()).toBeCloseTo(expected, 5);
});

test("a metric that Keras 2 wrote as a wrapped function is kept when the model is saved again", async () => {
  const model = new Sequential([Input([1]), new layers.Dense(1, { kernelInitializer: "ones" })]);
  const metric = { class_name: "MeanMetricWrapper", config: { name: "mae", fn: "mean_absolute_error" } };
  model.compileFromConfig({ loss: "mse", metrics: [metric] });
  expect(await (await savedAgain(model)).evaluate([[3]], [[0]])).toEqual({ loss: 9, mae: 3 });
});
