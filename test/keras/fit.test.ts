// The forms of data that fit, evaluate and predict take, and models that train in their own way.

import { expect, test, vi } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectRejection, expectStatus } from "../support/expect.ts";

const { Input, Sequential, layers, metrics, optimizers } = tf.keras;
const quiet = { verbose: false } as const;
const x = [[1], [2], [3], [4], [5], [6]];
const y = x.map(([value]) => [2 * value]);

/** `w * x`, from `w = 0`. A step on a batch gives `w + 0.02 * mean(x * x) * (2 - w)`. */
function line(options: tf.keras.CompileOptions = {}): tf.keras.Sequential {
  const model = new Sequential([Input([1]), new layers.Dense(1, { useBias: false, kernelInitializer: "zeros" })]);
  model.compile({ optimizer: "sgd", loss: "mse", ...options });
  return model;
}

const weightAfter = (...batches: number[][]): number[] => [
  batches.reduce(
    (w, batch) => w + (0.02 * (2 - w) * batch.reduce((sum, value) => sum + value ** 2, 0)) / batch.length,
    0,
  ),
];

function* pairs() {
  yield [x.slice(0, 4), y.slice(0, 4)];
  yield [tf.tensor(x.slice(4)), tf.tensor(y.slice(4))];
}

const SOURCES: Record<string, () => tf.keras.BatchSource> = {
  "a generator function": () => pairs,
  "an async generator function": () =>
    async function* () {
      yield* pairs();
    },
  "an iterable": () => new Set(pairs()),
  "a dataset": () => tf.data.Dataset.fromTensorSlices([tf.tensor(x), tf.tensor(y)]).batch(4),
};

test.each(Object.keys(SOURCES))("%s trains, validates and predicts as its rows would", async (name) => {
  const [model, batches] = [line({ metrics: ["mae"] }), SOURCES[name]()];
  const { history } = await model.fit(batches, { epochs: 2, validationData: batches, ...quiet });
  const [w] = weightAfter([1, 2, 3, 4], [5, 6], [1, 2, 3, 4], [5, 6]);
  expectClose(model.weights[0], [w]);
  expectClose([history.val_mae[1], (await model.evaluate(batches)).mae], [3.5 * (2 - w), 3.5 * (2 - w)]);
  expectClose(await model.predict(batches, { steps: 1 }), [w, 2 * w, 3 * w, 4 * w]);
});

test("with stepsPerEpoch the data runs on between epochs, and repeats", async () => {
  const model = line({ runEagerly: true });
  const options = { batchSize: 2, stepsPerEpoch: 2, initialEpoch: 3, epochs: 5, shuffle: false, ...quiet };
  expect((await model.fit(x, y, options)).epoch).toEqual([3, 4]);
  expectClose(model.weights[0], weightAfter([1, 2], [3, 4], [5, 6], [1, 2]));
});

test("each epoch takes every example once, in a new order", async () => {
  const seen: number[] = [];
  const loss = (yTrue: tf.Tensor, yPred: tf.Tensor) => {
    seen.push(...(yTrue.dataSync() as Float32Array));
    return tf.square(yPred);
  };
  tf.random.setSeed(1);
  await line({ loss, runEagerly: true }).fit(x, y, { batchSize: 4, epochs: 2, ...quiet });
  const epochs = [seen.slice(0, 6), seen.slice(6)];
  expect(epochs.map((epoch) => epoch.toSorted((a, b) => a - b))).toEqual([y.flat(), y.flat()]);
  expect(epochs[0]).not.toEqual(epochs[1]);
});

test("a validation split is the last rows, and is evaluated as often as asked", async () => {
  const model = line();
  const { history } = await model.fit(x, y, { validationSplit: 0.3, validationFreq: 2, epochs: 2, ...quiet });
  const [w] = weightAfter([1, 2, 3, 4], [1, 2, 3, 4]);
  expectClose(history.val_loss, [30.5 * (2 - w) ** 2]);
});

test("single batches report their own metrics, weighted where that applies", async () => {
  const model = line({ metrics: ["mae"], weightedMetrics: ["mae"] });
  const logs = await model.testOnBatch([[1], [2]], [2, 4], { sampleWeight: [3, 1] });
  expect(logs).toEqual({ loss: (3 * 4 + 16) / 2, mae: 3, weighted_mae: 2.5 });
  expect(await model.trainOnBatch([[1]], [2])).toEqual({ loss: 4, mae: 2, weighted_mae: 2 });
  expectClose(await model.predictOnBatch([[1]]), weightAfter([1]));
});

test("a layer that is frozen between two runs stays as it is in the second", async () => {
  const model = line();
  await model.fit(x, y, quiet);
  model.layers[0].trainable = false;
  await model.fit(x, y, quiet);
  expectClose(model.weights[0], weightAfter(x.flat()));
});

test("a model's own step and metrics are used, and a metric with several values is spread out", async () => {
  class Counting extends tf.keras.Model {
    readonly total = new metrics.Sum({ name: "total" });
    protected call = (input: tf.Tensor) => input;
    override trainStep(batch: tf.keras.Batch): tf.keras.StepLogs {
      this.total.updateState(batch.x);
      return { loss: tf.reduceMean(batch.x), ends: tf.stack([tf.reduceMin(batch.x), tf.reduceMax(batch.x)]) };
    }
  }
  const model = new Counting();
  model.compile();
  const { history } = await model.fit(x, { batchSize: 4, epochs: 2, shuffle: false, ...quiet });
  expect(history).toEqual({ loss: [3.5, 3.5], total: [21, 21], ends_0: [5, 5], ends_1: [6, 6] });
});

test("records go in and come out, and an output may have no loss", async () => {
  const inputs = { a: Input([1]), b: Input([1]) };
  const outputs = {
    sum: new layers.Add().apply([inputs.a, inputs.b]),
    product: new layers.Multiply().apply([inputs.a, inputs.b]),
  };
  const model = tf.keras.model({ inputs, outputs });
  model.compile({ loss: { sum: "mae" }, lossWeights: { sum: 2 }, metrics: { sum: "mae" } });
  expect(await model.evaluate({ a: x, b: x }, { sum: x })).toEqual({ loss: 7, sum_mae: 3.5 });
  expectClose((await model.predict({ a: x, b: y }, { batchSize: 4 })).product, [2, 8, 18, 32, 50, 72]);
  await expectRejection(model.evaluate({ a: x, b: x }, { total: x }), "INVALID_ARGUMENT", /total.*product, sum/);
});

test.each(["SGD", "Adagrad"] as const)(
  "%s changes the rows of a large embedding as it does those of a small one",
  async (name) => {
    const rowsAfterTraining = async (rows: number) => {
      const model = new Sequential([
        Input([3], { dtype: "int32" }),
        new layers.Embedding(rows, 2, { embeddingsInitializer: "ones" }),
      ]);
      model.compile({ optimizer: new optimizers[name]({ learningRate: 0.1 }), loss: "mse" });
      const before = model.getWeights()[0];
      await model.fit(
        [
          [0, 1, 1],
          [3, 1, 3],
        ],
        tf.zeros([2, 3, 2]),
        { epochs: 3, shuffle: false, ...quiet },
      );
      expectClose(tf.gather(before, 1), [1, 1]);
      return tf.gather(model.weights[0], [0, 1, 2, 3]);
    };
    expectClose(await rowsAfterTraining(100_000), await rowsAfterTraining(4));
  },
);

test("a compile config brings back functions, classes and schedules", async () => {
  const optimizer = new optimizers.SGD({
    learningRate: new optimizers.schedules.PiecewiseConstantDecay([0], [0.5, 0.25]),
  });
  const config = line({
    optimizer,
    loss: tf.keras.losses.huber,
    metrics: [new metrics.Hinge(), metrics.poisson],
  }).getCompileConfig();
  const model = line();
  model.compileFromConfig(JSON.parse(JSON.stringify(config)));
  expect(await model.trainOnBatch([[1]], [[0]])).toEqual({ loss: 0, hinge: 1, poisson: 0 });
  expect(model.optimizer?.learningRate).toBe(0.25);
});

test("weights can be kept from decaying", () => {
  const [kernel, bias] = ["dense/kernel", "dense/bias"].map((name) => new tf.Variable([1], { name }));
  const optimizer = new optimizers.SGD({ learningRate: 0.5, weightDecay: 0.5 });
  optimizer.excludeFromWeightDecay({ varNames: ["bias"] });
  optimizer.applyGradients([kernel, bias].map((weight) => [tf.zeros([1]), weight]));
  expect([kernel.item(), bias.item()]).toEqual([0.75, 1]);
});

test("an abort ends the run after a whole step, even while the data is stuck", async () => {
  const [model, controller] = [line(), new AbortController()];
  async function* stuck() {
    yield [x, y];
    controller.abort();
    await new Promise(() => {});
  }
  await expectRejection(model.fit(stuck(), { signal: controller.signal, ...quiet }), "CANCELLED");
  expectClose(model.weights[0], weightAfter(x.flat()));
  await model.fit(x, y, quiet);
});

test("verbose 2 prints one line for each epoch", async () => {
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  await line().fit([[1]], [[2]], { verbose: 2 });
  expect(log.mock.calls).toEqual([["epoch 1/1  loss 4.0000"]]);
  log.mockRestore();
});

test("mistakes in the data and the options are named", async () => {
  const model = line();
  const refuses = (run: Promise<unknown>, message: RegExp) => expectRejection(run, "INVALID_ARGUMENT", message);
  await refuses(model.fit(x, y, { epoch: 2 } as object), /no option "epoch"/);
  await refuses(model.fit(pairs, { validationSplit: 0.5 }), /validationSplit is for tensors/);
  await refuses(model.fit(tf.data.Dataset.range(3).repeat()), /never ends, so stepsPerEpoch/);
  await refuses(model.fit(x, null, quiet), /needs targets/);
  await refuses(model.fit(x, y, { validationSplit: 0.99 }), /leaves one side/);
  await refuses(model.fit(x, y, { callbacks: [{ onEpochEnded() {} } as object] }), /onEpochEnded/);
  await expectRejection(model.fit(pairs(), { epochs: 2, ...quiet }), "OUT_OF_RANGE", /generator runs only once/);
  expectStatus(() => model.compile({ metrics: [metrics.AUC as never] }), "INVALID_ARGUMENT", /instance/);
});
