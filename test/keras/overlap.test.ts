// Awaited calls that overlap with each other, and with a program that goes on changing arrays and variables.

import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { isYieldDue, noteEventLoopTurn } from "../../src/core/suspension.ts";
import { tracedFunctionOf } from "../../src/graph/function.ts";
import * as tf from "../../src/index.ts";
import { VariableView } from "../../src/ops/state/views.ts";
import { expectClose } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";

const { Input, Sequential, layers } = tf.keras;
const filled = (value: number, rows = 8) => tf.fill([rows, 1], value);
const small = { batchSize: 2, verbose: 0 } as const;

/** `w * x` with w = 1. On inputs of 1, a step takes w to `w + 2 * learningRate * (y - w)`. */
function line(learningRate: number, runEagerly = false): [tf.keras.Sequential, tf.Variable] {
  const model = new Sequential([Input([1]), new layers.Dense(1, { useBias: false, kernelInitializer: "ones" })]);
  model.compile({
    optimizer: new tf.keras.optimizers.SGD({ learningRate }),
    loss: "mse",
    metrics: ["mae"],
    runEagerly,
  });
  return [model, model.weights[0]];
}

describe.each(["compiled", "eager", "queued"])("%s", (mode) => {
  const make = (learningRate: number) => {
    tf.config.synchronousExecution = mode !== "queued";
    return line(learningRate, mode === "eager");
  };

  test("evaluations at once each give their own metrics", async () => {
    const [model] = make(0);
    const logs = await Promise.all([
      model.evaluate(filled(1), filled(2), small),
      model.evaluate(filled(1), filled(11), small),
      model.testOnBatch(filled(1), filled(4)),
    ]);
    expect(logs).toEqual([
      { loss: 1, mae: 1 },
      { loss: 100, mae: 10 },
      { loss: 9, mae: 3 },
    ]);
  });

  test("calls during fit, also from a callback, spoil neither its metrics nor their own", async () => {
    const [model] = make(0);
    const seen: unknown[] = [];
    const others = async () => {
      seen.push(await model.evaluate(filled(1), filled(11), small), await model.trainOnBatch(filled(1), filled(11)));
      expectClose(await (await model.predict(filled(3, 1))).data(), [3]);
    };
    const y = [[2], [2], [4], [4]];
    const fitting = model.fit(filled(1, 4), y, {
      ...small,
      epochs: 2,
      shuffle: false,
      callbacks: [{ onBatchEnd: others }],
    });
    const [{ history }] = await Promise.all([fitting, others()]);
    expect(history).toEqual({ loss: [5, 5], mae: [2, 2] });
    expect(seen).toEqual(Array(10).fill({ loss: 100, mae: 10 }));
  });

  test("evaluate and predict see the weights of the moment of the call, while fit changes them", async () => {
    const [model, w] = make(0.25);
    const [logs, outputs] = await Promise.all([
      model.evaluate(filled(1, 64), filled(3, 64), small),
      model.predict(filled(1, 64), small),
      model.fit(filled(1), filled(3), small),
    ]);
    expect(logs).toEqual({ loss: 4, mae: 2 });
    expectClose(await outputs.data(), Array(64).fill(1));
    expectClose(await w.data(), [3 - 2 / 16]);
  });

  test("an assignment right after a call is not seen by it, and outlasts it", async () => {
    const [model, w] = make(0.25);
    const calls = [model.predict(filled(1, 1)), model.predictOnBatch(filled(1, 1))];
    const losses = [
      model.evaluate(filled(1), filled(3)),
      model.trainOnBatch(filled(1), filled(3)),
      model.trainOnBatch(filled(1), filled(3)),
    ];
    w.assign([[7]]);
    (model.optimizer as tf.keras.optimizers.Optimizer).learningRate = 0.5;
    for (const call of calls) expectClose(await (await call).data(), [1]);
    expect((await Promise.all(losses)).map(({ loss }) => loss)).toEqual([4, 4, 1]);
    expectClose(await w.data(), [7]);
    await model.trainOnBatch(filled(1), filled(3));
    expectClose(await w.data(), [3]);
  });

  test("a callback's assignment is seen by its own evaluation", async () => {
    const [model, w] = make(0);
    const logs = await model.evaluate(filled(1), filled(3), { callbacks: [{ onTestBegin: () => w.assign([[3]]) }] });
    expect(logs.loss).toBe(0);
  });
});

test("a second fit waits for the first, and one from a callback runs within it", async () => {
  const [model, w] = line(0.25);
  const runs = await Promise.all([3, 10].map((y) => model.fit([[1]], [[y]], { epochs: 2, verbose: 0 })));
  expect(runs.map(({ history }) => history.mae)).toEqual([
    [2, 1],
    [7.5, 3.75],
  ]);

  w.assign([[1]]);
  const onEpochBegin = () => model.fit([[1]], [[5]], { verbose: 0 });
  expect((await model.fit([[1]], [[4]], { verbose: 0, callbacks: [{ onEpochBegin }] })).history.mae).toEqual([1]);
});

test("arrays and variables are read when they are passed", async () => {
  const [model] = line(0);
  const folder = temporaryFolder();
  await tf.savedModel.save(model, folder);
  const loaded = await tf.loadModel(folder);
  const [row, variable] = [new Float32Array(1), new tf.Variable([[0]])];
  const first = async (result: Promise<tf.Tensor>) => (await result).item();
  const calls: ((x: tf.Tensor | Float32Array[]) => Promise<unknown>)[] = [
    (x) => first(model.predict(x)),
    (x) => first(model.predictOnBatch(x)),
    (x) => first(loaded.run({ inputs: x }).then((outputs) => Object.values(outputs)[0])),
    async (x) => (await model.evaluate(x, [[0]])).mae,
    async (y) => (await model.evaluate([[0]], y)).mae,
    async (sampleWeight) => (await model.evaluate([[0]], [[1]], { sampleWeight })).loss,
    async (x) => (await model.trainOnBatch(x, [[0]])).mae,
    async (x) => (await model.fit(x, [[0]], { verbose: 0 })).history.mae[0],
    async (x) => (await model.fit([[0]], [[0]], { verbose: 0, validationData: [x, [[0]]] })).history.val_mae[0],
  ];
  for (const call of calls) {
    const fromRows = [1, 2, 3].map((value) => call([row.fill(value)]));
    const fromVariable = [1, 2, 3].map((value) => call(variable.assign([[value]])));
    expect(await Promise.all([...fromRows, ...fromVariable])).toEqual([1, 2, 3, 1, 2, 3]);
  }
});

test("a checkpoint holds the values of the moment of the call", async () => {
  const w = new tf.Variable(0);
  const [checkpoint, folder] = [new tf.train.Checkpoint({ w }), temporaryFolder()];
  const manager = new tf.train.CheckpointManager(checkpoint, join(folder, "managed"));
  const saves = [
    () => checkpoint.write(join(folder, "a")),
    () => checkpoint.save(join(folder, "b")),
    () => manager.save(),
  ];
  const pending = saves.map((save, i) => w.assign(i + 1) && save());
  w.assign(0);
  for (const [i, prefix] of (await Promise.all(pending)).entries()) {
    (await checkpoint.restore(prefix)).expectPartial();
    expect(w.item()).toBe(i + 1);
  }
});

/** Runs `disturb` after each number of microtasks in turn, and so at every point at which the call pauses. */
async function atEveryPause(start: () => Promise<unknown>, disturb: () => void, check: () => void): Promise<void> {
  for (let [delay, isDone] = [0, false]; !isDone; delay++) {
    const call = start().then(() => {
      isDone = true;
    });
    for (let i = 0; i < delay; i++) await (i % 200 === 199 ? setImmediate() : undefined);
    const wasDone: boolean = isDone;
    disturb();
    await call;
    check();
    isDone = wasDone;
  }
}

test("an assignment at any point of a step stays, and an increment adds to the step's", async () => {
  const [model, w] = line(0.25);
  const step = () => w.assign([[1]]) && model.trainOnBatch([[1]], [[3]]);
  await atEveryPause(
    step,
    () => w.assign([[7]]),
    () => expect(w.item()).toBe(7),
  );
  await atEveryPause(
    step,
    () => w.assignAdd([[10]]),
    () => expect(w.item()).toBe(12),
  );
});

test("an assignment during a step of mirrored replicas is never lost", async () => {
  tf.config.deviceCount = 2;
  const [model, w] = new tf.distribute.MirroredStrategy().scope(() => line(0.25));
  // A step that begins after the assignment takes 7 to 5.
  const step = () => w.assign([[1]]) && model.trainOnBatch(filled(1), filled(3));
  await atEveryPause(
    step,
    () => w.assign([[7]]),
    () => expect([7, 5]).toContain(w.item()),
  );
});

test("an increment during a step of mirrored replicas is never lost, and loses no step", async () => {
  tf.config.deviceCount = 2;
  const [model, w] = new tf.distribute.MirroredStrategy().scope(() => line(0.25));
  // The step adds 1 to 1, or takes 4 from 11 if it begins after the increment.
  const step = () => w.assign([[1]]) && model.trainOnBatch(filled(1), filled(3));
  await atEveryPause(
    step,
    () => w.assignAdd([[10]]),
    () => expect([12, 7]).toContain(w.item()),
  );
});

test("another awaited update and a step of mirrored replicas both count, in one order or the other", async () => {
  tf.config.deviceCount = 2;
  const [model, w] = new tf.distribute.MirroredStrategy().scope(() => line(0.25));
  const tenfold = tracedFunctionOf(tf.function(() => void w.assign(tf.multiply(tf.sort(w), 10))))!;
  const step = () => model.trainOnBatch(filled(1), filled(3));
  const other = () => tenfold.callAwaited([]);
  for (const [first, second] of [
    [step, other],
    [other, step],
  ]) {
    const results = new Set<number>();
    for (let [delay, isDone] = [0, false]; !isDone; delay += 1 + (delay >> 4)) {
      w.assign([[1]]);
      let hasEnded = false;
      const call = first().then(() => {
        hasEnded = true;
      });
      for (let i = 0; i < delay; i++) await (i % 200 === 199 ? setImmediate() : undefined);
      isDone = hasEnded;
      await Promise.all([call, second()]);
      results.add(w.item() as number);
    }
    // The step takes 1 to 2, and 10 to 6.5.
    expect([20, 6.5]).toEqual(expect.arrayContaining([...results]));
  }
});

test("mirrored replicas leave alone a variable that a loop only reads", async () => {
  tf.config.deviceCount = 3;
  const values = Float32Array.from({ length: 64 }, (_, i) => Math.sin(i));
  const frozen = tf.variable(values);
  await new tf.distribute.MirroredStrategy().run(() => tf.mapFn((x) => tf.multiply(x, frozen), tf.ones([2])));
  expect(frozen.dataSync()).toEqual(values);
});

test("queued work on other variables does not cost mirrored replicas their step", async () => {
  tf.config.deviceCount = 2;
  const [[model, w], other] = [new tf.distribute.MirroredStrategy().scope(() => line(0.25)), new tf.Variable(0)];
  const step = async () => {
    await tf.asyncWait();
    w.assign([[1]]);
    await model.trainOnBatch(filled(1), filled(3));
    expectClose(await w.data(), [2]);
  };
  const queueWork = () => {
    tf.config.synchronousExecution = false;
    other.assignAdd(1);
    tf.config.synchronousExecution = true;
  };
  await atEveryPause(step, queueWork, () => {});
  await tf.asyncWait();
});

test("a learning rate that is set during a step of mirrored replicas stays", async () => {
  tf.config.deviceCount = 2;
  const [model] = new tf.distribute.MirroredStrategy().scope(() => line(0));
  // With accumulation the update lies in a branch, which reads the learning rate.
  const optimizer = new tf.keras.optimizers.SGD({ gradientAccumulationSteps: 2 });
  model.compile({ optimizer, loss: "mse" });
  const set = (learningRate: number) => Object.assign(optimizer, { learningRate });
  const step = () => set(0) && model.trainOnBatch(filled(1), filled(3));
  await atEveryPause(
    step,
    () => set(0.5),
    () => expect(optimizer.learningRate).toBe(0.5),
  );
});

test("awaited functions and the program's own edits of a large table all count, in the order of the calls", async () => {
  const table = new tf.Variable(tf.zeros([2 ** 16, 1]));
  const double = tracedFunctionOf(tf.function(() => void table.scatterMul({ indices: [0, 1], values: 2 })));
  const amount = Float32Array.of(1);
  const calls = [1, 2, 3].map((value) => {
    const call = double?.callAwaited([]);
    table.scatterAdd({ indices: [0], values: [amount.fill(value)] }).scatterUpdate({ indices: [1], values: value });
    return call;
  });
  await Promise.all(calls);
  expect([...table.dataSync().slice(0, 2)]).toEqual([(1 * 2 + 2) * 2 + 3, 3]);
});

test("a call that runs after a later one undoes none of that one's update", async () => {
  const total = new tf.Variable(0);
  const add = tracedFunctionOf(tf.function((x: tf.Tensor<"float32">) => void total.assignAdd(x)))!;
  const gates: (() => void)[] = [];
  const calls = [1, 10, 100].map((x) => {
    const call = VariableView.during(async (view) => {
      await new Promise<void>((open) => gates.push(open));
      await add.callAwaited([tf.tensor(x)], undefined, view);
    });
    total.assignAdd(1000);
    return call;
  });
  calls.push(add.callAwaited([tf.tensor(10_000)]) as Promise<void>);
  await calls[3];
  for (const i of [1, 2, 0]) {
    gates[i]();
    await calls[i];
  }
  expect(total.item()).toBe(13_111);
});

test("calls that write run in order, also when the event loop is due to run", async () => {
  const digits = new tf.Variable(0);
  const append = tracedFunctionOf(tf.function((x: tf.Tensor) => void digits.assign(digits.mul(10).add(x as any))))!;
  append.call(tf.tensor(0));
  noteEventLoopTurn();
  while (!isYieldDue());
  const first = append.callAwaited([tf.tensor(1)]);
  noteEventLoopTurn();
  await Promise.all([first, append.callAwaited([tf.tensor(2)])]);
  expect(digits.item()).toBe(12);
});

test("a run of a loaded model neither undoes a later synchronous one, nor loses its own update to it", async () => {
  const total = new tf.Variable(0);
  const options = { inputSignature: [new tf.TensorSpec([], "float32", "x")] } as const;
  const add = tf.function((x) => ({ total: total.assignAdd(x).read() }), options);
  const set = tf.function((x) => ({ total: total.assign(x).read() }), options);
  const folder = temporaryFolder();
  await tf.savedModel.save({ total }, folder, { signatures: { add, set } });
  const model = await tf.loadModel(folder);
  const runs = [1, 2].map((x) => model.run({ x }, { signature: "add" }));
  model.runSync({ x: 100 }, { signature: "set" });
  expect((await Promise.all(runs)).map((outputs) => outputs.total.item())).toEqual([1, 3]);
  expect(model.runSync({ x: 0 }, { signature: "add" }).total.item()).toBe(100);
  const awaited = model.run({ x: 1 }, { signature: "add" });
  model.runSync({ x: 10 }, { signature: "add" });
  await awaited;
  expect(model.runSync({ x: 0 }, { signature: "add" }).total.item()).toBe(111);
});
