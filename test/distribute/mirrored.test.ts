import * as tf from "tensorloom";
import { beforeEach, expect, test } from "vitest";
import { CompiledStep } from "../../src/distribute/strategies/compiled-step.ts";
import { Replica } from "../../src/distribute/strategies/replica.ts";
import { customLoop, farthest, tasks, train } from "./models.ts";

beforeEach(() => {
  tf.config.deviceCount = 3;
});

const onDevices = (count: number, bytesPerPack?: number) =>
  new tf.distribute.MirroredStrategy({ devices: ["CPU:0", "CPU:1", "CPU:2"].slice(0, count), bytesPerPack });

for (const [name, make] of Object.entries(tasks)) {
  test(`three replicas train the ${name} model as one does`, async () => {
    const strategy = onDevices(3, 64);
    expect(farthest(await train(() => strategy.scope(make), 1), await train(make, 1))).toBeLessThan(1e-4);
  });
}

test("a custom loop sums gradients and metrics, also where a replica has no rows", async () => {
  const result = await customLoop(onDevices(3), 0.5);
  expect(farthest(result, await customLoop(onDevices(1), 0.5))).toBeLessThan(1e-5);
  expect(result.at(-1)).toBe(29);
});

test("moving statistics are averaged, and weights that are set between steps reach all replicas", async () => {
  const { BatchNormalization } = tf.keras.layers;
  const layer = new BatchNormalization({ momentum: 0.5 });
  const model = onDevices(2).scope(() => new tf.keras.Sequential([tf.keras.Input([1]), layer]));
  model.compile({ optimizer: "sgd", loss: "mse" });
  const x = tf.tensor([[1], [2], [9]]);
  await model.trainOnBatch(x, x);
  expect(layer.movingMean.item()).toBeCloseTo(2, 5);
  layer.movingMean.assign([10]);
  await model.trainOnBatch(x, x);
  expect(layer.movingMean.item()).toBeCloseTo(7, 5);
});

test("replicas know their ids, also in a tf.function, and draw different dropout masks", async () => {
  const [strategy, dropout] = [onDevices(3), new tf.keras.layers.Dropout(0.5, { seed: 1 })];
  const id = tf.function(() => tf.tensor([tf.distribute.getReplicaContext()?.replicaIdInSyncGroup ?? -1]));
  expect(id().item()).toBe(-1);
  const results = await strategy.run(() => ({
    id: id(),
    top: tf.distribute.getReplicaContext()!.allReduce("max", id()),
    mask: dropout.apply(tf.ones([64]), { training: true }),
  }));
  expect((await strategy.gather(results.map(({ id }) => id))).arraySync()).toEqual([0, 1, 2]);
  expect(results.values.map(({ top }) => top.item())).toEqual([2, 2, 2]);
  expect(new Set(results.values.map(({ mask }) => `${mask.dataSync()}`)).size).toBe(3);
});

test("a mean along an axis counts every row", async () => {
  const values = new tf.distribute.PerReplica([tf.tensor([1, 2, 3]), tf.tensor([10])]);
  expect((await onDevices(2).reduce("mean", values, { axis: 0 })).item()).toBe(4);
  await expect(onDevices(2).reduce("sum", values)).rejects.toThrow("replica 0 has [3] and replica 1 has [1]");
});

test("a bucket leaves before the gradients of earlier layers are computed", () => {
  const weights = [1, 2, 3].map(() => tf.variable(tf.ones([4, 4])));
  const optimizer = new tf.keras.optimizers.SGD();
  const step = ([x]: unknown[]): void => {
    const tape = new tf.GradientTape();
    const loss = tape.record(() => weights.reduce((y: tf.Tensor, weight) => tf.matmul(y, weight), x as tf.Tensor));
    optimizer.applyGradients(tape.gradient(loss, weights).map((gradient, i) => [gradient, weights[i]]));
  };
  const replica = new Replica({ id: 0, count: 2, bytesPerPack: 0 });
  const { partitions } = new CompiledStep("step", step, false).callFor(replica, [tf.ones([2, 4])]).program;
  expect(partitions.map(({ fn }) => fn.body.filter(({ type }) => type === "MatMul").length)).toEqual([0, 3, 2, 2, 0]);
  const exchanged = partitions.flatMap(({ exchange }) => exchange?.outputs ?? []);
  expect(partitions.map(({ inputs }) => inputs.filter((input) => exchanged.includes(input)).length)).toEqual([
    0, 0, 0, 0, 3,
  ]);
});

test("what cannot be distributed is refused", async () => {
  expect(() => new tf.distribute.MirroredStrategy({ devices: ["CPU:7"] })).toThrow("There is no device CPU:7");
  expect(() => onDevices(2).scope(() => onDevices(2).scope(() => 0))).toThrow("Another strategy");
  const { model, x, y } = onDevices(2).scope(tasks.summed);
  model.compile({ loss: "mse", runEagerly: true });
  await expect(model.fit(x, y)).rejects.toMatchObject({ code: "UNIMPLEMENTED" });
  const inBranch = (value: tf.Tensor) =>
    tf.cond(
      tf.greater(value, 0),
      () => tf.distribute.getReplicaContext()!.allReduce("sum", value),
      () => value,
    );
  await expect(onDevices(2).run(inBranch, [tf.tensor(1)])).rejects.toThrow("not in a branch or loop");
});

test("without a launcher, a process is a cluster of one", async () => {
  const cluster = await tf.distribute.connect();
  expect([cluster.rank, cluster.size]).toEqual([0, 1]);
  expect((await cluster.allReduce(tf.tensor([3, 4]), "mean")).arraySync()).toEqual([3, 4]);
  expect((await cluster.allGather(tf.tensor(5))).arraySync()).toEqual([5]);
  await expect(cluster.broadcast(tf.tensor(1), { root: 1 })).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  await expect(cluster.allReduce(tf.tensor(true))).rejects.toThrow("bool tensors have no sum");
  await cluster.close();
  await expect(cluster.barrier()).rejects.toMatchObject({ code: "FAILED_PRECONDITION" });
  const alone = await customLoop(new tf.distribute.MultiWorkerMirroredStrategy(), 0.5);
  expect(farthest(alone, await customLoop(onDevices(1), 0.5))).toBeLessThan(1e-6);
});
