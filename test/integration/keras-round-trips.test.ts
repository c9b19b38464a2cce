// Training passes from here to Keras and back through files, with each of the rarer optimizers and losses.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeAll, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { runPython } from "../support/python.ts";

const { Input, Sequential, layers, loadModel, losses, mixedPrecision, optimizers } = tf.keras;
const { FeatureSpace } = tf.keras.utils;

const X = [
  [1, 2, 0, 4],
  [3, 3, 1, 0],
];
const Y = [
  [1, 0, 0],
  [0, 0, 1],
];
const TABLE = {
  size: [0.5, 2.5, 4.5, 1.5],
  colour: ["red", "blue", "red", "red"],
  age: [10.5, 20.5, 30.5, 40.5],
  id: [7, 8, 9, 7],
  raw: [0.25, 0.5, 0.75, 1],
};

interface Case extends tf.keras.CompileOptions {
  readonly policy?: tf.keras.PolicyName;
  readonly loraRank?: number;
  /** Of a probability. The default is for float32; a step of float16 is 2^-11, and one of bfloat16 2^-8. */
  readonly atol?: number;
}

const learningRate = 0.05;
const sgd = () => new optimizers.SGD({ learningRate, momentum: 0.5 });
const CASES: Record<string, Case> = {
  Lamb: { optimizer: new optimizers.Lamb({ learningRate }), loss: new losses.Dice() },
  Adafactor: { optimizer: new optimizers.Adafactor({ learningRate }), loss: new losses.Tversky({ alpha: 0.3 }) },
  Ftrl: { optimizer: new optimizers.Ftrl({ learningRate }), loss: new losses.CategoricalFocalCrossentropy() },
  ScheduleFreeAdamW: {
    optimizer: new optimizers.ScheduleFreeAdamW({ learningRate, epsilon: 1e-3 }),
    loss: new losses.BinaryFocalCrossentropy(),
  },
  MultiOptimizer: {
    optimizer: new optimizers.MultiOptimizer(
      new optimizers.OptimizerMap(sgd(), { ".*/head/.*": new optimizers.Adam({ learningRate }) }),
    ),
  },
  mixed_float16: { policy: "mixed_float16", optimizer: sgd(), atol: 2 ** -8 },
  mixed_bfloat16: { policy: "mixed_bfloat16", optimizer: sgd(), atol: 2 ** -5 },
  LoRA: { loraRank: 2, optimizer: sgd() },
};

async function trained({ policy, loraRank, atol: _, ...compile }: Case) {
  mixedPrecision.setGlobalPolicy(policy ?? null);
  tf.random.setSeed(1);
  const model = new Sequential([
    Input([4], { dtype: "int32" }),
    new layers.Embedding(5, 4, { loraRank, embeddingsInitializer: "he_uniform" }),
    new layers.Conv1D(3, 2, { loraRank, activation: "tanh" }),
    new layers.LayerNormalization(),
    new layers.EinsumDense("abc,cd->abd", [3, 2], { loraRank }),
    new layers.Flatten(),
    new layers.Dense(3, { loraRank, name: "head", activation: "softmax" }),
  ]);
  model.compile({ loss: "mse", ...compile });
  for (let step = 0; step < 2; step++) await model.trainOnBatch(X, Y);
  mixedPrecision.setGlobalPolicy(null);
  return model;
}

const folder = mkdtempSync(join(tmpdir(), "tensorloom-"));
const models: Record<string, tf.keras.Sequential> = {};
const answer = (model: tf.keras.Model): tf.Tensor => tf.reshape(tf.cast(model.apply(X), "float32"), [-1]);
let inKeras: Record<string, { dtype: string; answers: number[][] }>;
let features: tf.keras.utils.FeatureSpace;

beforeAll(async () => {
  for (const [name, each] of Object.entries(CASES)) {
    models[name] = await trained(each);
    await models[name].save(join(folder, `${name}.keras`));
  }
  await models.Lamb.saveWeights(join(folder, "parts.weights.json"), { maxShardSize: 100 / 2 ** 30 });
  features = new FeatureSpace(
    {
      size: "float_normalized",
      colour: "string_categorical",
      age: FeatureSpace.floatDiscretized(3),
      id: "integer_hashed",
      raw: "float",
    },
    { crosses: [["colour", "age"]], crossingDim: 4, hashingDim: 5 },
  );
  await features.adapt(TABLE);
  await features.save(join(folder, "features.keras"));
  writeFileSync(join(folder, "cases.json"), JSON.stringify({ names: Object.keys(CASES), x: X, y: Y, table: TABLE }));
  inKeras = JSON.parse(await runPython(new URL("keras-round-trips.py", import.meta.url), [folder]));
  return () => rmSync(folder, { recursive: true });
}, 300_000);

afterEach(() => mixedPrecision.setGlobalPolicy(null));

test.each(Object.keys(CASES))("%s goes on in Keras, and then here", async (name) => {
  const [{ policy, loraRank, atol = 1e-4 }, { dtype, answers }] = [CASES[name], inKeras[name]];
  mixedPrecision.setGlobalPolicy(policy ?? null);
  const again = await loadModel(join(folder, `${name}.again.keras`));
  for (const [step, model] of [models[name], again].entries()) {
    expect(model.apply(X).dtype).toBe(dtype);
    expectClose(answer(model), answers[step], { rtol: 0, atol });
    // Keras zeroes both of LoRA's factors when it loads, so its next step is another. keras-training compares steps.
    if (loraRank) continue;
    await model.trainOnBatch(X, Y);
    expectClose(answer(model), answers[step + 1], { rtol: 0, atol });
  }
  expect(again.optimizer?.constructor).toBe(models[name].optimizer?.constructor);
  expect(again.trainableWeights.length).toBe(models[name].trainableWeights.length);
});

test("Keras reads our shards", () =>
  expectClose(inKeras.shards.answers[0], inKeras.Lamb.answers[0], { rtol: 0, atol: 0 }));

test("a FeatureSpace encodes as Keras's does, and each opens the other's files", async () => {
  const [expected, fromOurFile] = inKeras.features.answers;
  const encoder = await loadModel<object>(join(folder, "encoder.keras"));
  const columns = Object.fromEntries(Object.entries(TABLE).map(([name, column]) => [name, column.map((x) => [x])]));
  const results = [features, await FeatureSpace.load(join(folder, "theirs.keras"))].map((space) => space.apply(TABLE));
  for (const encoded of [...results, encoder.apply(columns), tf.tensor(fromOurFile)])
    expectClose(tf.reshape(encoded, [-1]), expected, { rtol: 0, atol: 1e-5 });
});
