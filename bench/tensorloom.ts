import { join } from "node:path";
import * as tf from "tensorloom";
import { noise, OP_CASES, type OpCase, type OpInput, valuesOf } from "./ops.ts";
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

function opTrial({ op, inputs, attrs }: OpCase): Trial {
  const tensorOf = (input: OpInput, salt: number): tf.Tensor | tf.Tensor[] => {
    if (Array.isArray(input) && typeof input[0] === "string") return input.flatMap((each) => tensorOf(each, salt));
    if (typeof input !== "string") return tf.tensor(input as number[], { dtype: "int32" });
    const { dtype, shape, values } = valuesOf(input, salt);
    return tf.cast(tf.tensor(values, { shape }), dtype as tf.DType);
  };
  const tensors = inputs.map(tensorOf);
  const run = (): tf.Tensor[] => tf.execute(op, tensors, attrs);
  return { answer: () => tf.cast(run()[0], "float32").dataSync(), run };
}

/** The answer is a prediction before any step, since contenders differ in their dropout. */
async function kerasTrial(path: string, batch: number): Promise<Trial> {
  const model = await tf.keras.loadModel(path);
  const { dtype, shape: partial } = model.inputs[0];
  const draw = (shape: number[], salt: number, bound: number): tf.Tensor =>
    tf.multiply(
      tf.tensor(
        noise(
          shape.reduce((a, b) => a * b),
          salt,
        ),
        { shape },
      ),
      bound,
    );
  const x = tf.cast(draw([batch, ...(partial.slice(1) as number[])], 0, dtype === "int32" ? 20_000 : 1), dtype);
  const y = tf.cast(draw([batch], 1, 10), "int32");
  return {
    answer: async () => (await model.predictOnBatch(x)).dataSync() as Float32Array,
    run: () => model.trainOnBatch(x, y),
  };
}

await tf.ready();
await contend(async ([kind, name, detail], cache): Promise<Trial> => {
  if (kind === "train") return { convnet, lstm, transformer }[name as "lstm"]();
  if (kind === "keras") return kerasTrial(join(cache, "trainees", `${name}.keras`), Number(detail));
  if (kind === "op") return opTrial(OP_CASES[Number(name)]);
  if (kind === "tfjs")
    return modelTrial(join(cache, name, "model.json"), tf.tensor(pattern(224 * 224 * 3), { shape: [1, 224, 224, 3] }));
  if (kind === "model" || kind === "int8" || kind === "sync") {
    const { bytes, dtype, shape } = readModelInput(cache, name, Number(detail));
    return (kind === "sync" ? syncTrial : modelTrial)(
      join(cache, "models", name, kind === "int8" ? "int8.tflite" : "model"),
      tf.fromBytes(bytes, { dtype, shape }),
    );
  }
  if (kind === "matmul") {
    const { m, k, n, aShape, bShape, transposeA, transposeB, dtype } = parseMatmul(name, detail);
    const [a, b] = [
      tf.tensor(pattern(m * k, 1), { shape: aShape, dtype }),
      tf.tensor(pattern(k * n, 2), { shape: bShape, dtype }),
    ];
    const run = (): tf.Tensor<typeof dtype> => tf.matmul(a, b, { transposeA, transposeB });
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
