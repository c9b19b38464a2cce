import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import recorded from "../fixtures/keras/training.json" with { type: "json" };
import { expectClose, expectRejection, expectStatus } from "../support/expect.ts";
import { backends, testEveryBackend } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";

const { Conv2D, Dense, Dropout, Flatten, MaxPooling2D } = tf.keras.layers;
const { Adam, SGD } = tf.keras.optimizers;

const convnet = (...extra: tf.keras.layers.Layer[]) =>
  new tf.keras.Sequential([
    tf.keras.Input([8, 7, 2]),
    new Conv2D(4, 3, { activation: "relu", padding: "same" }),
    new MaxPooling2D(2),
    new Flatten(),
    ...extra,
    new Dense(3, { activation: "softmax" }),
  ]);

const OPTIMIZERS = {
  adam: () => new Adam({ learningRate: 0.01 }),
  momentum: () => new SGD({ learningRate: 0.05, momentum: 0.9 }),
  sgd: () => new SGD({ learningRate: 0.5 }),
};

for (const [name, run] of Object.entries(recorded.runs)) {
  testEveryBackend(`fit with ${name} and ${run.loss} ends where Keras does`, async () => {
    const model = convnet();
    model.setWeights(recorded.initial);
    model.compile({
      optimizer: OPTIMIZERS[name as "adam"](),
      loss: run.loss as tf.keras.LossName,
      metrics: ["accuracy"],
    });
    const validationData = [recorded.x.slice(0, 5), run.y.slice(0, 5)] as const;
    const { history } = await model.fit(recorded.x, run.y, {
      batchSize: 4,
      epochs: 2,
      shuffle: false,
      validationData,
      verbose: false,
    });

    const within = { rtol: 1e-4, atol: 1e-5 };
    expect(Object.keys(history).sort()).toEqual(Object.keys(run.history).sort());
    for (const [metric, values] of Object.entries(run.history)) expectClose(history[metric], values, within);
    for (const [i, weight] of model.getWeights().entries()) expectClose(weight, run.weights[i], within);
    expectClose(await model.predict(recorded.x, { batchSize: 3 }), run.predictions, within);
  });
}

for (const backend of backends) {
  test(`one seed gives the same weights on any number of threads [${backend}]`, async () => {
    const [x, y] = [seededTensor([600, 8, 7, 2], 1), tf.cast(seededTensor([600], 2, { low: 0, high: 3 }), "int32")];
    const train = async (threads: number) => {
      Object.assign(tf.config, { backend, threads });
      await tf.ready();
      tf.random.setSeed(5);
      const model = convnet(new Dropout(0.5));
      model.compile({ optimizer: "adam", loss: "sparse_categorical_crossentropy" });
      await model.fit(x, y, { batchSize: 300, epochs: 2, verbose: false });
      return model.getWeights().map((weight) => weight.dataSync());
    };
    expect(await train(3)).toEqual(await train(1));
  });
}

test("dropout zeroes its share and scales the rest, only in training, and anew in each compiled call", () => {
  const layer = new Dropout(0.25, { seed: 3 });
  const drop = tf.function((x: tf.Tensor) => layer.apply(x, { training: true }));
  const ones = tf.ones([40_000]);
  const [first, second] = [drop(ones), drop(ones)].map((result) => result.dataSync() as Float32Array);
  expect(new Set(first)).toEqual(new Set([0, Math.fround(1 / 0.75)]));
  expectClose([first.filter((value) => value === 0).length / 40_000], [0.25], { atol: 0.01 });
  expect(first).not.toEqual(second);
  expectClose(layer.apply(ones), ones);
});

test("a frozen layer keeps its weights", async () => {
  const model = convnet();
  model.layers[0].trainable = false;
  model.compile({ optimizer: "sgd", loss: "sparse_categorical_crossentropy" });
  const before = model.getWeights().map((weight) => weight.toString());
  await model.fit(recorded.x, recorded.runs.adam.y, { verbose: false });
  expect(model.getWeights().map((weight, i) => weight.toString() === before[i])).toEqual([true, true, false, false]);
});

test("mistakes get errors that name them", async () => {
  const [model, x, quiet] = [convnet(), recorded.x, { verbose: false }];
  await expectRejection(model.fit(x, recorded.runs.adam.y, quiet), "FAILED_PRECONDITION", /compile/);
  expectStatus(
    () => model.compile({ optimizer: "adamm" as any, loss: "mse" }),
    "INVALID_ARGUMENT",
    /"adamm" is not a known optimizer/,
  );
  model.compile({ optimizer: "adam", loss: "sparse_categorical_crossentropy" });
  await expectRejection(model.fit(x, [0, 1], quiet), "INVALID_ARGUMENT", /\[10, 8, 7, 2\] and \[2\]/);
  await expectRejection(model.fit(x, recorded.runs.sgd.y, quiet), "INVALID_ARGUMENT", /one-hot/);
  await expectRejection(model.fit(x, new Array(10).fill(3), quiet), "INVALID_ARGUMENT", /labels has 3/);
  await expectRejection(model.predict([[1, 2]]), "INVALID_ARGUMENT", /\[\?, 8, 7, 2\]/);
  await expectRejection(model.predict(x, { signal: AbortSignal.abort() }), "CANCELLED");
  expectStatus(() => model.add(new Conv2D(2, 3)), "INVALID_ARGUMENT", /conv2d.*rank 4/);
  expectStatus(() => new Dense(0), "INVALID_ARGUMENT", /units/);
});
