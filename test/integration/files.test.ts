import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { floatTypes, integerTypes } from "../../src/core/dtypes.ts";
import { type BundleItem, writeBundle } from "../../src/formats/bundle/writer.ts";
import * as tf from "../../src/index.ts";
import { smallSequential, trainStep } from "../files/fixtures.ts";
import { expectClose } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { runPython } from "../support/python.ts";

function describe(tensors: Record<string, tf.Tensor>) {
  const contents = (t: tf.Tensor) =>
    t.dtype === "string" ? t.dataSync() : Buffer.from(t.host().rawBytes()).toString("hex");
  return Object.fromEntries(Object.entries(tensors).map(([key, t]) => [key, [t.dtype, t.shape, contents(t)]]));
}

function startTraining(folder: string) {
  const [model, optimizer] = [smallSequential(), new tf.keras.optimizers.Adam({ learningRate: 0.1 })];
  const table = new tf.lookup.MutableHashTable("string", "int64", -1);
  const checkpoint = new tf.train.Checkpoint({ model, optimizer, table });
  const manager = new tf.train.CheckpointManager(checkpoint, join(folder, "run"), { maxToKeep: 2 });
  return { model, table, manager, step: () => trainStep(model, optimizer, () => model.trainableWeights) };
}

test("Python opens our checkpoints, records and arrays, and training passes to it and back", async () => {
  const folder = temporaryFolder();
  const dtypes = [...integerTypes, ...floatTypes, "complex64", "complex128"] as const;
  const { bfloat16, ...arrays }: Record<string, tf.Tensor> = {
    ...Object.fromEntries(dtypes.map((dtype) => [dtype, tf.cast(tf.tensor([[0, 1, 100]]), dtype)])),
    bool: tf.tensor(true),
    empty: tf.zeros([0, 2]),
    text: tf.tensor(["", "héllo", "x".repeat(300)]),
  };
  const many = Object.fromEntries(Array.from({ length: 1500 }, (_, i) => [`${i}/${"k".repeat(200)}`, tf.tensor(i)]));
  const whole = { ...arrays, ...many, bfloat16 };
  const sliced = tf.reshape(tf.range(0, 20_000), [10_000, 2]);
  const slices = [
    [0, 9000],
    [9000, 1000],
  ].map(
    ([start, length]): BundleItem => ({
      key: "sliced",
      tensor: tf.slice(sliced, [start, 0], [length, 2]).host(),
      slice: {
        shape: sliced.shape,
        extents: [
          { start, length },
          { start: 0, length: -1 },
        ],
      },
    }),
  );
  const items = [...Object.entries(whole).map(([key, tensor]) => ({ key, tensor: tensor.host() })), ...slices];
  await writeBundle(join(folder, "bundle"), items, { maxShardBytes: 50_000 });

  for (const compress of [false, true]) await tf.io.writeNpz(join(folder, `${+compress}.npz`), arrays, { compress });
  for (const compression of ["", "GZIP", "ZLIB"] as const) {
    const writer = new tf.io.TFRecordWriter(join(folder, `records${compression}`), { compression });
    for (const n of [1n, 2n, 3n]) await writer.write(tf.io.encodeExample({ n, padding: "x".repeat(200_000) }));
    await writer.close();
  }

  const uninterrupted = startTraining(folder);
  uninterrupted.table.insert(["node"], [7]);
  for (const _ of [1, 2]) {
    uninterrupted.step();
    await uninterrupted.manager.save();
  }

  expect(JSON.parse(await runPython(new URL("files.py", import.meta.url), [folder]))).toEqual({
    bundle: describe({ ...whole, sliced }),
    records: Array(3).fill([1, 2, 3]),
    npz: Array(2).fill(describe(arrays)),
  });

  // Python took the third step, so a fourth from its checkpoint must agree with four steps here.
  const resumed = startTraining(folder);
  expect((await resumed.manager.checkpoints()).map((prefix) => basename(prefix))).toEqual(["ckpt-2", "ckpt-3"]);
  await resumed.manager.restoreOrInitialize();
  for (const step of [resumed.step, uninterrupted.step, uninterrupted.step]) step();
  for (const [i, weight] of resumed.model.weights.entries())
    expectClose(weight, uninterrupted.model.weights[i], { atol: 1e-5 });
  expect(resumed.table.lookup("python").item()).toBe(8n);
});
