// tfjs-node's API.

import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import * as ours from "tensorloom";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import * as tf from "../../src/tfjs/node/index.node.ts";
import { root, runProgram, temporaryFolder } from "../support/process.ts";

beforeEach(async () => void (await tf.setBackend("tensorflow")));

const PIXELS = [
  [
    [255, 0, 0],
    [0, 255, 0],
  ],
  [
    [0, 0, 255],
    [9, 8, 7],
  ],
];

function linear() {
  const model = tf.sequential({ layers: [tf.layers.dense({ inputShape: [2], units: 1 })] });
  model.setWeights([tf.tensor([[2], [3]]), tf.tensor([1])]);
  model.compile({ optimizer: "sgd", loss: "meanSquaredError" });
  return model;
}

test.each([
  ["commonjs", 'const tf = require("tensorloom/tfjs-node"); const { tensor } = tf;'],
  ["module", 'import * as tf from "tensorloom/tfjs-node"; import { tensor } from "tensorloom/tfjs-node";'],
])("the built package serves a %s program", (type, head) => {
  const script = `${head} console.log(tf.getBackend(), typeof tf.io.fileSystem, typeof tf.layers.dense, tensor([3]).square().arraySync());`;
  const { stdout, stderr } = runProgram(process.execPath, [`--input-type=${type}`, "-e", script], { cwd: root });
  expect([stdout, stderr]).toEqual(["tensorflow function function [ 9 ]\n", ""]);
});

test("a PNG keeps its pixels, as int32", async () => {
  const file = Buffer.from(await tf.node.encodePng(tf.tensor3d(PIXELS)));
  for (const image of [tf.node.decodePng(file), tf.node.decodeImage(file)])
    expect([image.dtype, image.arraySync()]).toEqual(["int32", PIXELS]);
  expect(tf.node.decodeImage(file, 4).shape).toEqual([2, 2, 4]);
});

test("a JPEG keeps a plain grey, and takes its options by position", async () => {
  const file = await tf.node.encodeJpeg(tf.fill([16, 8, 3], 128), "rgb", 100);
  const image = tf.node.decodeJpeg(file, 1, 2);
  expect([image.shape, new Set(image.dataSync())]).toEqual([[8, 4, 1], new Set([128])]);
});

test("what is no image is refused", () => {
  expect(() => tf.node.decodeImage(Buffer.from("not an image"))).toThrow(/DecodeImage/);
  expect(() => tf.node.decodeImage("photo.png" as never)).toThrow(/must be a Uint8Array/);
  expect(() => tf.node.decodePng(new Uint8Array(), 0, "float32")).toThrow(/int32/);
});

test("a model is saved and loaded at a relative file:// path", async () => {
  const folder = relative(".", join(temporaryFolder(), "a model"));
  await linear().save(`file://${folder}`, { includeOptimizer: true });
  for (const source of [`file://${folder}/model.json`, tf.io.fileSystem(join(folder, "model.json"))]) {
    const model = await tf.loadLayersModel(source);
    expect((model.predict(tf.tensor([[1, 10]])) as tf.Tensor).arraySync()).toEqual([[33]]);
    expect(model.optimizer.getClassName()).toBe("SGD");
  }
  await expect(tf.loadLayersModel(`file://${folder}/other.json`)).rejects.toMatchObject({ code: "NOT_FOUND" });
});

test("a SavedModel takes tensors by name or in order, and gives int32 for int64", async () => {
  const folder = temporaryFolder();
  const inputSignature = [new ours.TensorSpec([null], "int64", "b"), new ours.TensorSpec([null], "int64", "a")];
  const subtract = ours.function((b: ours.Tensor, a: ours.Tensor) => ({ y: ours.subtract(a, b) }), { inputSignature });
  await ours.savedModel.save(new ours.Module(), folder, { signatures: subtract });

  const [{ tags, signatureDefs }] = await tf.node.getMetaGraphsFromSavedModel(folder);
  expect([tags, Object.keys(signatureDefs)]).toEqual([["serve"], ["serving_default"]]);
  expect(signatureDefs.serving_default.inputs.a).toMatchObject({ dtype: "int32", tfDtype: "DT_INT64", shape: [-1] });
  const model = await tf.node.loadSavedModel(folder);
  const [a, b] = [tf.tensor1d([5], "int32"), tf.tensor1d([2], "int32")];
  expect((model.predict({ b, a }) as tf.NamedTensorMap).y.dataSync()).toEqual(Int32Array.of(3));
  expect((model.predict([a, b]) as tf.Tensor[])[0].arraySync()).toEqual([3]);
  expect(() => model.predict(a)).toThrow("takes a, b, but got 1");
  expect(tf.node.getNumOfSavedModels()).toBe(1);
  model.dispose();
  expect(tf.node.getNumOfSavedModels()).toBe(0);
  expect(() => model.predict([a, b])).toThrow(/deleted/);
});

test("fit prints its epochs, and tensorBoard writes a run for training and one for validation", async () => {
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const [folder, x, y] = [temporaryFolder(), tf.tensor([[1, 1]]), tf.tensor([[4]])];
  const callbacks = tf.node.tensorBoard(folder, { updateFreq: "batch", histogramFreq: 1 });
  await linear().fit(x, y, { validationData: [x, y], callbacks });

  expect(log.mock.calls.flat()).toEqual(["Epoch 1 / 1", expect.stringMatching(/loss=4\.00 val_loss=/)]);
  const textOf = (run: string) => readFileSync(join(folder, run, readdirSync(join(folder, run))[0]), "latin1");
  expect(textOf("train")).toMatch(/batch_loss.*epoch_loss.*kernel/s);
  expect(textOf("val")).toContain("epoch_loss");
});

test("loadModel takes the artifacts of a layers model, or a handler", async () => {
  let artifacts: tf.io.ModelArtifacts = {};
  await linear().save(
    tf.io.withSaveHandler(async (given) => {
      artifacts = given;
      return { modelArtifactsInfo: tf.io.getModelArtifactsInfoForJSON(given) };
    }),
  );
  const data = artifacts.weightData as ArrayBuffer;
  const inPieces = { ...artifacts, weightData: [data.slice(0, 5), data.slice(5)] };
  for (const source of [artifacts, inPieces, tf.io.fromMemory(artifacts)]) {
    const model = await ours.loadModel(source);
    const [name] = Object.keys(model.signatures.serving_default.inputs);
    expect(Object.values(model.runSync({ [name]: [[1, 10]] }))[0].arraySync()).toEqual([[33]]);
  }
  await expect(ours.loadModel({ ...artifacts, weightData: data.slice(4) })).rejects.toMatchObject({
    code: "DATA_LOSS",
  });
  await expect(ours.loadModel({ modelTopology: data })).rejects.toThrow("modelTopology must be parsed JSON");
});

test("loadModel takes the artifacts of a graph model", async () => {
  const float = { type: "DT_FLOAT" };
  const node = [
    { name: "x", op: "Placeholder", attr: { dtype: float } },
    { name: "w", op: "Const", attr: { dtype: float, value: { tensor: { dtype: "DT_FLOAT", tensorShape: {} } } } },
    { name: "y", op: "Mul", input: ["x", "w"], attr: { T: float } },
  ];
  const weightSpecs = [{ name: "w", shape: [], dtype: "float32" }];
  const model = await ours.loadModel({ modelTopology: { node }, weightSpecs, weightData: Float32Array.of(3).buffer });
  expect(model.runSync({ x: [1, 2] }).y.arraySync()).toEqual([3, 6]);
});
