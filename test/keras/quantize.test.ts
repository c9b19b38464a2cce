import { join } from "node:path";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectRejection, expectStatus } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { seededTensor } from "../support/random.ts";

const { Input, Sequential, layers } = tf.keras;

function twoLayers(name = "net") {
  const [hidden, head] = [new layers.Dense(256, { name: "hidden" }), new layers.Dense(3, { name: "head" })];
  const model = new Sequential([Input([192]), hidden, head], { name });
  model.setWeights(model.weights.map(({ shape }, i) => tf.mul(seededTensor(shape, i), 0.1)));
  return model;
}

// Rounding moves each weight by at most half a step, and those errors add up as the root of their number.
for (const [mode, atol, kernel] of [
  ["int8", 0.02, /by dot 192x256/],
  ["int4", 0.2, /by int4 64x256/],
] as const) {
  test(`a trained model in ${mode} keeps its answers, uses a narrow kernel, and is saved`, async () => {
    const [model, x, path] = [twoLayers(), seededTensor([4, 192], 9), join(temporaryFolder(), "model.keras")];
    model.compile({ optimizer: "adam", loss: "mse" });
    await model.trainOnBatch(x, tf.zeros([4, 3]));
    const before = await model.predict(x);
    model.quantize(mode);
    expect(model.trainableWeights.map(({ name }) => name)).toEqual(["hidden/bias", "head/bias"]);
    tf.profiler.start();
    const after = await model.predict(x);
    expect(tf.profiler.stop().table()).toMatch(kernel);
    expectClose(after, before.dataSync() as Float32Array, { rtol: 0, atol });

    await model.save(path, { includeOptimizer: false });
    const clone = tf.keras.models.cloneModel(model);
    await clone.loadWeights(path);
    for (const copy of [clone, await tf.keras.loadModel(path)])
      expect((await copy.predict(x)).dataSync()).toEqual(after.dataSync());
    await expectRejection(twoLayers().loadWeights(path), "INVALID_ARGUMENT", /hidden has 2 weights/);
    expect((await model.trainOnBatch(x, tf.zeros([4, 3]))).loss).toBeGreaterThan(0);
  });
}

test("quantize refuses other modes, bad blocks, and a model with nothing to quantize", () => {
  const model = twoLayers();
  expectStatus(() => model.quantize("float8" as "int8"), "INVALID_ARGUMENT", /"int8" or "int4"/);
  expectStatus(() => model.quantize("int4", { blockSize: 0 }), "INVALID_ARGUMENT", /blockSize/);
  model.quantize("int8");
  expectStatus(() => model.quantize("int4"), "FAILED_PRECONDITION", /not yet quantized/);
  expectStatus(() => new Sequential([new layers.Dense(1)]).quantize("int8"), "FAILED_PRECONDITION", /built/);
});

test("weights go to and from a safetensors file by their paths", async () => {
  const [model, path] = [twoLayers(), join(temporaryFolder(), "net.safetensors")];
  await model.saveWeights(path);
  expect((await tf.io.openSafetensors(path)).names).toEqual([
    "net/hidden/kernel",
    "net/hidden/bias",
    "net/head/kernel",
    "net/head/bias",
  ]);
  const copy = tf.keras.models.cloneModel(model);
  await copy.loadWeights(path);
  expect(copy.weights.map((weight) => weight.dataSync())).toEqual(model.weights.map((weight) => weight.dataSync()));
  await expectRejection(twoLayers("other").loadWeights(path), "INVALID_ARGUMENT", /other\/hidden\/kernel/);
});

test("a model of several megabytes, whose weights are read in place from its archive, is loaded exactly", async () => {
  const [model, path] = [new Sequential([Input([700]), new layers.Dense(701)]), join(temporaryFolder(), "large.keras")];
  await model.save(path);
  const [saved, loaded] = await Promise.all(
    [model, await tf.keras.loadModel(path)].map(({ weights }) => weights[0].bytes()),
  );
  expect(Buffer.compare(saved as Uint8Array, loaded as Uint8Array)).toBe(0);
});
