import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectRejection, expectStatus } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { fixture, readAll, smallSequential, trainStep } from "./fixtures.ts";

const { Checkpoint, CheckpointManager } = tf.train;
const { Adam, SGD } = tf.keras.optimizers;
const VALUE = "/.ATTRIBUTES/VARIABLE_VALUE";
const afterThirdStep = JSON.parse(readFileSync(fixture("after-third-step.json"), "utf8"));

const written = (objects: Record<string, object>) => new Checkpoint(objects).write(join(temporaryFolder(), "ckpt"));

function expectValues(variables: readonly tf.Variable[], expected: number[][]): void {
  expect(variables).toHaveLength(expected.length);
  for (const [i, variable] of variables.entries()) expectClose(variable, expected[i]);
}

class Holder extends tf.Module {
  [field: string]: any;
}
const holding = (fields: object): Holder => Object.assign(new Holder(), fields);

test("a module lists its variables as TensorFlow does: by field name, and then its submodules'", () => {
  const [a, b, c, d] = ["a", "b", "c", "d"].map((name) => new tf.Variable(0, { name, trainable: name !== "b" }));
  const frozen = new tf.keras.layers.Dense(1, { trainable: false, useBias: false });
  frozen.apply([[1]]);
  const inner = holding({ d, shared: a });
  const outer = holding({ z: new Map([["k", c]]), inner, list: [{ y: b, x: a }], zz: frozen });
  inner.parent = outer;
  expect(outer.variables.map(({ name }) => name)).toEqual(["a", "b", "c", frozen.kernel.name, "d"]);
  expect(outer.trainableVariables.map(({ name }) => name)).toEqual(["a", "c", "d"]);
  expect(outer.submodules).toEqual([inner]);
});

test("keys follow the shortest path, with dots and slashes escaped", async () => {
  const tied = new tf.Variable(1);
  const net = holding({ layers: [3, { kernel: tied, bias: new tf.Variable(2) }], tied, "a/b.c": new tf.Variable(3) });
  expect(await readAll(await written({ net }))).toEqual({
    _CHECKPOINTABLE_OBJECT_GRAPH: expect.any(String),
    [`net/tied${VALUE}`]: 1,
    [`net/layers/1/bias${VALUE}`]: 2,
    [`net/a.Sb..c${VALUE}`]: 3,
  });
  expectStatus(() => new Checkpoint({ when: new Date() }), "INVALID_ARGUMENT", /when/);
});

test.each(["eagerly", "compiled"])("training resumes %s from Keras 3, in a model that is not built", async (mode) => {
  const [model, optimizer] = [smallSequential(), new Adam()];
  const status = await new Checkpoint({ model, optimizer }).restore(fixture("keras3"));
  expectStatus(() => status.assertConsumed(), "FAILED_PRECONDITION", /_trainable_variables\/0/);
  const step = () => trainStep(model, optimizer, () => model.trainableWeights);
  (mode === "compiled" ? tf.function(step) : step)();
  status.assertConsumed();
  expectValues(model.weights, afterThirdStep.keras3);
  expect(await tf.train.listVariables(await written({ model, optimizer }))).toEqual(
    await tf.train.listVariables(fixture("keras3")),
  );
});

test("training resumes from the slot variables of Keras 2", async () => {
  const [kernel, bias] = [new tf.Variable(tf.zeros([2, 2])), new tf.Variable(tf.zeros([2]))];
  const [model, optimizer] = [holding({ weights: [kernel], extras: { "a/b.c": bias } }), new Adam()];
  (await new Checkpoint({ model, optimizer }).restore(fixture("keras2"))).assertExistingObjectsMatched();
  const apply = (x: any) => tf.add(tf.matmul(x, kernel), bias);
  trainStep({ apply }, optimizer, () => [bias, kernel]);
  expectValues([kernel, bias], afterThirdStep.keras2);
});

test("a compiled model carries its optimizer, also when it is compiled after the restoring", async () => {
  const train = (model: tf.keras.Model) => model.fit([[1, 2]], [[3]], { verbose: false });
  const compile = (model: tf.keras.Model) => model.compile({ optimizer: new SGD({ momentum: 0.9 }), loss: "mse" });
  const [first, second] = [smallSequential(), smallSequential()];
  compile(first);
  await train(first);
  const status = await new Checkpoint({ root: second }).restore(await written({ root: first }));
  compile(second);
  await train(first);
  await train(second);
  status.assertConsumed();
  expect(second.weights.map((weight) => weight.arraySync())).toEqual(first.weights.map((weight) => weight.arraySync()));
});

test("an optimizer of one's own, saved alone, gets its slots back by position", async () => {
  class Summing extends tf.keras.optimizers.Optimizer {
    protected update(variable: tf.Variable, gradient: tf.Tensor): void {
      variable.assign(this.slot(variable, "sum").assignAdd(gradient));
    }
  }
  const [first, second, variable] = [new Summing(1), new Summing(1), new tf.Variable(0)];
  first.applyGradients([[tf.tensor(2), new tf.Variable(0)]]);
  await new Checkpoint({ optimizer: second }).restore(await written({ optimizer: first }));
  second.applyGradients([[tf.tensor(3), variable]]);
  expect(variable.item()).toBe(5);
});

const attachments: Record<string, [before: () => unknown, attach: (holder: Holder, variable: tf.Variable) => void]> = {
  "a new field": [() => undefined, (holder, variable) => Object.assign(holder, { part: [variable] })],
  "a replaced array": [() => [], (holder, variable) => Object.assign(holder, { part: [variable] })],
  "a push": [() => [], (holder, variable) => holder.part.push(variable)],
  "a key of an object": [() => ({}), (holder, variable) => Object.assign(holder.part, { 0: variable })],
  "a key of a map": [() => new Map(), (holder, variable) => holder.part.set(0, variable)],
};

test.each(Object.keys(attachments))("a value waits for its variable to arrive by %s", async (kind) => {
  const [before, attach] = attachments[kind];
  const holder = holding({ part: before() });
  const status = await new Checkpoint({ holder }).restore(await written({ holder: { part: [new tf.Variable(7)] } }));
  expect(status.unusedKeys).toEqual([`holder/part/0${VALUE}`]);
  const variable = new tf.Variable(0);
  attach(holder, variable);
  expect(variable.item()).toBe(7);
  expect(holder.variables).toEqual([variable]);
  status.assertConsumed();
});

test("a waiting value comes from the latest restoring, and no value is given twice", async () => {
  const holder = holding({ early: new tf.Variable(0) });
  for (const value of [1, 2]) {
    const saved = { early: new tf.Variable(value), late: new tf.Variable(value) };
    await new Checkpoint({ holder }).restore(await written({ holder: saved }));
  }
  holder.early.assignAdd(10);
  expect(Object.keys(holder)).toEqual(["name", "early"]);
  holder.late = new tf.Variable(0);
  expect([holder.early.item(), holder.late.item()]).toEqual([12, 2]);
});

test("the names in a file cannot replace what an object inherits", async () => {
  const names = ["__proto__", "constructor", "variables", "length", "push"];
  const saved = new Map(names.map((name) => [name, new tf.Variable(1)]));
  const [holder, list] = [new Holder(), [] as unknown[]];
  await new Checkpoint({ holder, list }).restore(await written({ holder: saved, list: saved }));
  expect([holder.constructor, Object.getPrototypeOf(holder), holder.variables]).toEqual([Holder, Holder.prototype, []]);
  expect(list.push(1)).toBe(1);
});

test("a value that does not fit changes no variable", async () => {
  const path = await written({ a: new tf.Variable(1), b: new tf.Variable([1, 2]) });
  const a = new tf.Variable(0);
  const restoring = new Checkpoint({ a, b: new tf.Variable([0]) }).restore(path);
  await expectRejection(restoring, "INVALID_ARGUMENT", /b\/.ATTRIBUTES.*float32 \[2\].*float32 \[1\]/);
  expect(a.item()).toBe(0);
});

test("the status tells what did not match", async () => {
  const checkpoint = new Checkpoint({ other: new tf.Variable(0), a: undefined });
  const status = await checkpoint.restore(
    await new Checkpoint({ a: new tf.Variable(1) }).save(`${temporaryFolder()}/c`),
  );
  expectStatus(() => status.expectPartial().assertNontrivialMatch(), "FAILED_PRECONDITION", /Nothing/);
  expectStatus(() => status.assertExistingObjectsMatched(), "FAILED_PRECONDITION", /other/);
  expect(checkpoint.saveCounter.item()).toBe(1n);
  const none = await checkpoint.restore(undefined);
  expectStatus(() => none.assertConsumed(), "FAILED_PRECONDITION", /No checkpoint/);
});

test("a checkpoint without objects restores variables by their names", async () => {
  const half = new tf.Variable([0, 0], { name: "half", dtype: "float16" });
  (await new Checkpoint({ anything: half }).restore(fixture("bundle"))).assertExistingObjectsMatched();
  expect(half.arraySync()).toEqual([0.5, -2]);
});

test("a mutable table is saved with its entries", async () => {
  const [first, second] = [1, 2].map(() => new tf.lookup.MutableHashTable("string", "int32", -1));
  first.insert(["a"], [1]);
  second.insert(["b"], [2]);
  (await new Checkpoint({ table: second }).restore(await written({ table: first }))).assertConsumed();
  expect(second.lookup(["a", "b"]).arraySync()).toEqual([1, -1]);
});

const indexesIn = (folder: string) => readdirSync(folder).filter((name) => name.endsWith(".index"));

test("a manager keeps the latest checkpoints, and a new one carries on from them", async () => {
  const folder = join(temporaryFolder(), "run");
  const start = async () => {
    const step = new tf.Variable(0);
    const manager = new CheckpointManager(new Checkpoint({ step }), folder, { maxToKeep: 2 });
    return { step, manager, restored: await manager.restoreOrInitialize() };
  };
  const first = await start();
  expect(first.restored).toBeUndefined();
  const saves = [1, 2, 3].map((value) => first.step.assign(value) && first.manager.save());
  first.step.assign(99);
  await Promise.all(saves);

  const second = await start();
  expect([basename(second.restored!), second.step.item()]).toEqual(["ckpt-3", 3]);
  await second.manager.save();
  expect(await second.manager.checkpoints()).toEqual([join(folder, "ckpt-3"), join(folder, "ckpt-4")]);
  expect(readdirSync(folder)).toHaveLength(5);
  expect((await tf.train.loadCheckpoint(folder)).prefix).toBe(join(folder, "ckpt-4"));
});

test("a manager can keep one checkpoint from every few hours permanently", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const folder = temporaryFolder();
  const manager = new CheckpointManager(new Checkpoint(), folder, { maxToKeep: 1, keepCheckpointEveryNHours: 2 });
  for (let hour = 0; hour <= 5; hour++) {
    await manager.save({ checkpointNumber: hour });
    vi.advanceTimersByTime(3_601_000);
  }
  expect(indexesIn(folder).sort()).toEqual(["ckpt-2.index", "ckpt-4.index", "ckpt-5.index"]);
});
