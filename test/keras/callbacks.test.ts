import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectRejection } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";

const { callbacks, layers } = tf.keras;

/** A bias that gains the learning rate, 1 at first, in each step. */
function counter(): tf.keras.Sequential {
  const model = new tf.keras.Sequential([tf.keras.Input([1]), new layers.Dense(1, { kernelInitializer: "zeros" })]);
  model.compile({ optimizer: new tf.keras.optimizers.SGD({ learningRate: 1 }), loss: "mae" });
  return model;
}

/** One step for each of `scores`, which become the logs' `val_loss`. */
async function train(scores: number[], ...list: tf.keras.callbacks.CallbackLike[]) {
  const model = counter();
  const script = {
    onEpochEnd: (epoch: number, logs: tf.keras.Logs) => Object.assign(logs, { val_loss: scores[epoch] }),
  };
  const result = await model.fit([[0]], [[100]], { epochs: scores.length, verbose: 0, callbacks: [script, ...list] });
  return { ...result, bias: (await model.weights[1].data())[0] };
}

function spyOnWarnings() {
  const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  return warn;
}

test("methods are called in Keras's order, and awaited", async () => {
  const calls: string[] = [];
  const hooks = ["Train", "Epoch", "Batch", "Test", "TestBatch"].flatMap((part) => [`on${part}Begin`, `on${part}End`]);
  const record = (hook: string) => async () => calls.push(await Promise.resolve(hook.slice(2)));
  const recorder = Object.fromEntries(hooks.map((hook) => [hook, record(hook)]));
  await counter().fit([[0]], [[1]], { validationData: [[[0]], [[1]]], verbose: 0, callbacks: [recorder] });
  expect(calls.join(" ")).toBe(
    "TrainBegin EpochBegin BatchBegin BatchEnd TestBegin TestBatchBegin TestBatchEnd TestEnd EpochEnd TrainEnd",
  );
});

test("EarlyStopping waits for its patience, and goes back to the best weights", async () => {
  const stopping = new callbacks.EarlyStopping({ patience: 2, minDelta: 0.1, restoreBestWeights: true });
  expect(await train([5, 4, 4.5, 3, 2.95, 3.5, 1], stopping)).toMatchObject({ epoch: [0, 1, 2, 3, 4, 5], bias: 4 });
  expect([stopping.best, stopping.bestEpoch, stopping.stoppedEpoch]).toEqual([3, 3, 5]);
});

test("a watched metric says which way is better", async () => {
  const model = counter();
  model.compile({ loss: "mse", metrics: ["accuracy"] });
  const rising = {
    onEpochEnd: (epoch: number, logs: tf.keras.Logs) => Object.assign(logs, { accuracy: epoch, mine: 0 }),
  };
  const run = (monitor: string) =>
    model.fit([[0]], [[1]], { epochs: 3, verbose: 0, callbacks: [rising, new callbacks.EarlyStopping({ monitor })] });
  expect((await run("accuracy")).epoch).toEqual([0, 1, 2]);
  await expectRejection(run("mine"), "INVALID_ARGUMENT", /Set mode/);
});

test("the learning rate follows a scheduler, and falls on a plateau", async () => {
  const scheduled = await train([0, 0, 0], new callbacks.LearningRateScheduler((epoch, rate) => rate * (epoch + 1)));
  expect([scheduled.history.learning_rate, scheduled.bias]).toEqual([[1, 2, 6], 9]);
  const plateau = new callbacks.ReduceLROnPlateau({ factor: 0.5, patience: 1, cooldown: 2, minLr: 0.375 });
  expect((await train([3, 3, 3, 3, 3, 3], plateau)).history.learning_rate).toEqual([1, 1, 0.5, 0.5, 0.375, 0.375]);
});

test("ModelCheckpoint saves each best model under its metrics", async () => {
  const folder = temporaryFolder();
  await train(
    [3, 4, 2.5],
    new callbacks.ModelCheckpoint(join(folder, "best", "{epoch:02d}-{val_loss:.1f}.keras"), { saveBestOnly: true }),
  );
  expect(readdirSync(join(folder, "best"))).toEqual(["01-3.0.keras", "03-2.5.keras"]);
  expectClose(await (await tf.keras.loadModel(join(folder, "best", "03-2.5.keras"))).predict([[0]]), [3]);
});

test("callbacks work while ops run in the background", async () => {
  tf.config.synchronousExecution = false;
  const folder = temporaryFolder();
  const { history } = await train(
    [1, 2, 3],
    new callbacks.ReduceLROnPlateau({ factor: 0.5, patience: 1 }),
    new callbacks.BackupAndRestore(folder),
    new callbacks.TensorBoard(folder, { histogramFreq: 1 }),
    new callbacks.ModelCheckpoint(join(folder, "last.keras")),
  );
  expect(history.loss).toEqual([100, 99, 98]);
  tf.config.synchronousExecution = true;
  await tf.asyncWait();
  expect((await tf.keras.loadModel(join(folder, "last.keras"))).optimizer?.learningRate).toBe(0.25);
});

test("CSVLogger writes a row for each epoch, and can append", async () => {
  const path = join(temporaryFolder(), "log.csv");
  await train([7, 8], new callbacks.CSVLogger(path));
  await train([9], new callbacks.CSVLogger(path, { append: true }));
  expect(readFileSync(path, "utf8")).toBe("epoch,loss,val_loss\n0,100,7\n1,99,8\n0,100,9\n");
});

test("TensorBoard gets Keras's runs and tags", async () => {
  const folder = temporaryFolder();
  await train([1], new callbacks.TensorBoard(folder, { histogramFreq: 1, updateFreq: "batch" }));
  const read = (run: string) => readFileSync(join(folder, run, readdirSync(join(folder, run))[0]), "latin1");
  for (const text of ["MatMul", "batch_loss", "epoch_loss", "epoch_learning_rate", "bias/histogram"])
    expect(read("train")).toContain(text);
  expect(read("validation")).toContain("epoch_loss");
});

test("a NaN loss is reported once, with its step, and TerminateOnNaN stops there", async () => {
  const warn = spyOnWarnings();
  const run = (...list: tf.keras.callbacks.CallbackLike[]) =>
    counter().fit([[0], [0], [Number.NaN], [0]], [1, 1, 1, 1], {
      batchSize: 1,
      epochs: 2,
      shuffle: false,
      verbose: 0,
      callbacks: list,
    });
  expect((await run()).epoch).toEqual([0, 1]);
  expect((await run(new callbacks.TerminateOnNaN())).epoch).toEqual([0]);
  expect(warn.mock.calls).toEqual(new Array(2).fill([expect.stringContaining("the loss is NaN at step 3 of epoch 1")]));
  await expectRejection(
    run(new callbacks.TerminateOnNaN({ raiseError: true })),
    "INVALID_ARGUMENT",
    /step 3 of epoch 1/,
  );
});

/** Data whose order changes with each pass, in each of the forms that `fit` takes. */
const rows = [1, 2, 3, 4, 5].map((value) => [value]);
const DATA: Record<string, () => [tf.keras.Examples | tf.keras.BatchSource, tf.keras.Examples?]> = {
  rows: () => [rows, rows],
  "a shuffled dataset": () => [
    tf.data.Dataset.fromTensorSlices([tf.tensor(rows), tf.tensor(rows)])
      .shuffle(5)
      .batch(2),
  ],
  "an iterable with a state": () => {
    let count = 0;
    return [
      {
        *[Symbol.iterator]() {
          for (let i = 0; i < 3; i++) yield [[[++count]], [[i]]];
        },
      },
    ];
  },
};

for (const runEagerly of [false, true]) {
  test.each(Object.keys(DATA))(
    `a run on %s that fails at each third step ends as an unbroken one (runEagerly ${runEagerly})`,
    async (name) => {
      const run = async (folder: string, stepsLeft: number) => {
        tf.random.setSeed(3);
        const model = new tf.keras.Sequential([new layers.Dense(4), new layers.Dropout(0.5), new layers.Dense(1)]);
        model.compile({ optimizer: "adam", loss: "mse", metrics: ["mae"], runEagerly });
        const list = [
          new callbacks.BackupAndRestore(folder, { saveFreq: 2 }),
          new callbacks.LearningRateScheduler((_, rate) => rate * 2),
          new callbacks.CSVLogger(join(folder, "log.csv"), { append: true }),
          { onBatchEnd: () => --stepsLeft === 0 && Promise.reject(new Error("interrupted")) },
        ];
        const [x, y] = DATA[name]();
        const { history } = await model.fit(x, y, {
          batchSize: y ? 2 : undefined,
          epochs: 3,
          verbose: 0,
          callbacks: list,
        });
        return [
          history,
          model.getWeights().map((weight) => weight.dataSync()),
          readFileSync(join(folder, "log.csv"), "utf8"),
        ];
      };
      const folder = temporaryFolder();
      let [outcome, attempts]: [unknown, number] = [undefined, 0];
      for (; !outcome && attempts < 9; attempts++)
        outcome = await run(folder, 3).catch((error) => void expect(error.message).toBe("interrupted"));
      expect(attempts).toBeGreaterThan(3);
      expect(outcome).toEqual(await run(temporaryFolder(), -1));
      expect(existsSync(join(folder, "fit.backup"))).toBe(false);
    },
  );
}

test("a backup that is damaged, or of another model, is refused and changes nothing", async () => {
  const folder = temporaryFolder();
  const backup = new callbacks.BackupAndRestore(folder, { deleteCheckpoint: false });
  await train([0], backup);
  const other = new tf.keras.Sequential([tf.keras.Input([2]), new layers.Dense(1)]);
  other.compile({ optimizer: "sgd", loss: "mae" });
  await expectRejection(
    other.fit([[0, 0]], [[1]], { callbacks: [backup] }),
    "FAILED_PRECONDITION",
    /fit.backup is of another run/,
  );
  expectClose(other.weights[1], [0]);
  writeFileSync(join(folder, "fit.backup"), readFileSync(join(folder, "fit.backup")).subarray(0, -5));
  await expectRejection(train([0], backup), "DATA_LOSS", /fit.backup/);
});
