// An update that the program makes while an awaited call is updating the same variable. TensorFlow keeps both.

import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { handOff } from "../../src/backends/machine.ts";
import { TracedFunction } from "../../src/graph/function.ts";
import * as tf from "../../src/index.ts";
import { VariableView } from "../../src/ops/state/views.ts";
import { temporaryFolder } from "../support/process.ts";

const SIZE = 704;
const ones = tf.ones([SIZE, SIZE]);
const distinct = (tensor: tf.Tensor) => [...new Set(tensor.dataSync() as Float32Array)];

/** Makes `update` while `call` is between its read and its write, three times. */
async function race(call: () => Promise<unknown>, update: () => unknown): Promise<void> {
  for (let overlaps = 0; overlaps < 3; ) {
    expect(calls.count, "calls that nothing could overlap").toBeLessThan(30);
    let isDone = false;
    const running = call().finally(() => {
      isDone = true;
    });
    while (!isDone && !VariableView.mustRepeatUpdates) await setImmediate();
    if (!isDone) overlaps++;
    update();
    await running;
    calls.count++;
  }
}
const calls = { count: 0 };

function start() {
  calls.count = 0;
  // The call must leave this thread however fast the processor is.
  const { leastWork } = handOff;
  handOff.leastWork = 1e5;
  onTestFinished(() => {
    handOff.leastWork = leastWork;
  });
  const variable = tf.variable(tf.zeros([SIZE, SIZE]));
  const heavy = new TracedFunction((x: any) => void variable.assignAdd(tf.divide(tf.matmul(x, x), SIZE)));
  return { variable, call: () => heavy.callAwaited([ones]) };
}

const inLoop = (body: () => unknown) => () =>
  tf.whileLoop(
    (i: any) => tf.less(i, 2),
    (i: any) => {
      body();
      return [tf.add(i, 1)];
    },
    [tf.tensor(0, { dtype: "int32" })],
  );

test.each<[string, number, (variable: tf.Variable) => () => unknown]>([
  ["an eager assignAdd", 1, (v) => () => v.assignAdd(ones)],
  ["a function's assignAdd", 1, (v) => tf.function(() => void v.assignAdd(ones))],
  ["a function's scatter", 1, (v) => tf.function(() => void v.scatterAdd({ indices: tf.range(SIZE), values: ones }))],
  ["a function's loop", 2, (v) => tf.function(inLoop(() => v.assignAdd(ones)))],
  ["a raw op", 3, (v) => () => tf.raw.ResourceApplyGradientDescent({ var: v.handle, alpha: -3, delta: ones })],
])("%s and the awaited call both count", async (_, amount, updateOf) => {
  await tf.ready();
  const { variable, call } = start();
  await race(call, updateOf(variable));
  expect(distinct(variable.read())).toEqual([(1 + amount) * calls.count]);
});

test("an update that was queued counts too", async () => {
  await tf.ready();
  const { variable, call } = start();
  tf.config.synchronousExecution = false;
  onTestFinished(() => {
    tf.config.synchronousExecution = true;
  });
  await race(call, () => variable.assignAdd(ones));
  await tf.asyncWait();
  expect(distinct(await variable.read().settled())).toEqual([2 * calls.count]);
});

test("runSync and run of a loaded model both count", async () => {
  await tf.ready();
  const { variable } = start();
  const inputSignature = [new tf.TensorSpec([SIZE, SIZE], "float32", "x")];
  const adding = (change: (x: any) => any) =>
    tf.function((x: any) => ({ y: tf.reduceMax(variable.assignAdd(change(x))) }), { inputSignature });
  const signatures = { heavy: adding((x) => tf.divide(tf.matmul(x, x), SIZE)), small: adding((x) => x) };
  const folder = temporaryFolder();
  await tf.savedModel.save({ variable }, `${folder}/model`, { signatures });
  const model = await tf.loadModel(`${folder}/model`);

  await race(
    () => model.run({ x: ones }, { signature: "heavy" }),
    () => model.runSync({ x: ones }, { signature: "small" }),
  );
  expect(model.runSync({ x: tf.zerosLike(ones) }, { signature: "small" }).y.item()).toBe(2 * calls.count);
});

test("a waiting call's update counts beside an eager one and a function's after that", async () => {
  const variable = tf.variable(0);
  const waiting = new TracedFunction(() => void variable.assignAdd(1)).callAwaited([]);
  variable.assignAdd(10);
  tf.function(() => void variable.assignAdd(100))();
  await waiting;
  expect(variable.item()).toBe(111);
});

const zero = tf.tensor(0, { dtype: "int32" });
const afterLoop = (read: () => tf.Tensor<"float32">) =>
  tf.whileLoop(
    (i) => tf.less(i, 2),
    (i) => [tf.add(i, 1), read()],
    [zero, tf.tensor(0)],
  )[1];
const inBranch = (x: tf.Tensor<"float32">, read: () => tf.Tensor<"float32">) =>
  tf.cond(tf.greater(x, 0), read, () => x);

test.each<[string, (variable: tf.Variable<"float32">, x: tf.Tensor<"float32">) => tf.Tensor<"float32">]>([
  ["a loop", (v) => afterLoop(() => v.read())],
  ["a branch", (v, x) => inBranch(x, () => v.read())],
  ["a branch in a loop", (v, x) => afterLoop(() => inBranch(x, () => v.read()))],
])("a call that only reads a variable, in %s, sees its value at the time of the call", async (_, read) => {
  const [variable, counter] = [tf.variable(1), tf.variable(0)];
  const increment = new TracedFunction(() => void variable.assignAdd(1));
  const reading = new TracedFunction((x: any) => read(variable, x));
  const counting = new TracedFunction((x: any) => afterLoop(() => counter.assignAdd(read(variable, x)).read()));
  const calls = [increment.callAwaited([]), reading.callAwaited([tf.tensor(1)]), counting.callAwaited([tf.tensor(1)])];
  increment.call();
  const [, value, sum] = await Promise.all(calls);
  expect([value!.item(), sum!.item(), variable.item()]).toEqual([1, 2, 3]);
});

test("two sessions and a function that update one eager variable at once all count", async () => {
  const variable = tf.variable([0]);
  const increment = () => variable.assign(tf.add(tf.sort(tf.multiply(variable, 1)), 1)).read();
  const graph = new tf.Graph();
  const fetch = tf.withGraph(graph, increment);
  const traced = new TracedFunction(increment);
  await Promise.all([new tf.Session(graph).run(fetch), traced.callAwaited([]), new tf.Session(graph).run(fetch)]);
  expect(variable.arraySync()).toEqual([3]);
});
