import { join } from "node:path";
import * as tf from "tensorloom";
import { contend, parseMatmul, pattern, readModelInput, type Trial } from "./protocol.ts";
import { convnet, lstm, transformer } from "./training.ts";

const REPEATS = 1000;

async function modelTrial(path: string, input: tf.Tensor): Promise<Trial> {
  const model = await tf.loadModel(path);
  const [name] = Object.keys(Object.values(model.signatures)[0].inputs);
  const run = async (): Promise<Float32Array> =>
    Object.values(await model.run({ [name]: input }))[0].dataSync() as Float32Array;
  return { answer: run, run };
}

/** Blocking calls of a model that takes microseconds. */
async function syncTrial(path: string, input: tf.Tensor): Promise<Trial> {
  const model = await tf.loadModel(path);
  const [{ inputs, outputs }] = Object.values(model.signatures);
  const [[name], [result]] = [Object.keys(inputs), Object.keys(outputs)];
  const { dtype, shape } = input;
  const values = input.dataSync();
  // As the peer does, each call takes a plain array and gives one.
  const call = (): Float32Array =>
    model.runSync({ [name]: tf.tensor(values, { dtype, shape }) })[result].dataSync() as Float32Array;
  return { answer: call, repeats: REPEATS, run: () => Array.from({ length: REPEATS }, call) };
}

await tf.ready();
await contend(async ([kind, name, detail], cache): Promise<Trial> => {
  if (kind === "train") return { convnet, lstm, transformer }[name as "lstm"]();
  if (kind === "tfjs")
    return modelTrial(join(cache, name, "model.json"), tf.tensor(pattern(224 * 224 * 3), { shape: [1, 224, 224, 3] }));
  if (kind === "model" || kind === "sync") {
    const { bytes, dtype, shape } = readModelInput(cache, name, Number(detail));
    return (kind === "sync" ? syncTrial : modelTrial)(
      join(cache, "models", name, "model"),
      tf.fromBytes(bytes, { dtype, shape }),
    );
  }
  if (kind === "matmul") {
    const { m, k, n, aShape, bShape, transposeA, transposeB } = parseMatmul(name, detail);
    const [a, b] = [tf.tensor(pattern(m * k, 1), { shape: aShape }), tf.tensor(pattern(k * n, 2), { shape: bShape })];
    const run = (): tf.Tensor<"float32"> => tf.matmul(a, b, { transposeA, transposeB });
    return { answer: () => run().dataSync(), run };
  }
  const [x, y] = [tf.tensor(pattern(16, 1)), tf.tensor(pattern(16, 2))];
  return {
    answer: () => tf.add(x, y).dataSync(),
    repeats: REPEATS,
    run() {
      for (let i = 0; i < REPEATS; i++) tf.add(x, y);
    },
  };
});
