// Five steps of training, from the same weights and batches, here and in Keras.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { formatKerasJson } from "../../src/keras/configs/json.ts";
import { snakeKeys } from "../../src/keras/serialization.ts";
import { expectClose } from "../support/expect.ts";
import { runPython } from "../support/python.ts";
import { seededTensor } from "../support/random.ts";

const { Input, Sequential, layers, losses, metrics, optimizers } = tf.keras;
const { Dense, Embedding, Flatten, LayerNormalization } = layers;
const { Adadelta, Adagrad, Adam, Adamax, AdamW, Lion, Nadam, RMSprop, SGD, schedules } = optimizers;

/** keras-training.py has their twins. */
const MODELS = {
  embedding: () =>
    new Sequential([
      Input([5], { dtype: "int32" }),
      new Embedding(7, 3),
      new Flatten(),
      new Dense(3, { kernelRegularizer: "l2", kernelConstraint: new tf.keras.constraints.MaxNorm({ maxValue: 1 }) }),
    ]),
  convnet: () =>
    new Sequential([
      Input([8, 8, 2]),
      new layers.Conv2D(4, 3, { useBias: false }),
      new layers.BatchNormalization({ momentum: 0.5 }),
      new layers.ReLU(),
      new layers.MaxPooling2D(2),
      new Flatten(),
      new layers.Dropout(0.25, { seed: 1 }),
      new Dense(3, { activation: "softmax" }),
    ]),
  lstm: () =>
    new Sequential([
      Input([5], { dtype: "int32" }),
      new Embedding(7, 4, { maskZero: true }),
      new layers.LSTM(6, { returnSequences: true }),
      new Dense(3, { activation: "softmax" }),
    ]),
  transformer() {
    const inputs = Input([5], { dtype: "int32" });
    const residual = (x: tf.keras.KerasTensor, change: tf.keras.KerasTensor) =>
      new LayerNormalization().apply(new layers.Add().apply([x, change]));
    let x = new Embedding(7, 8).apply(inputs);
    x = residual(x, new layers.MultiHeadAttention(2, 4).apply(x, { value: x, useCausalMask: true }));
    x = residual(x, new Dense(8).apply(new Dense(16, { activation: "gelu" }).apply(x)));
    return tf.keras.model({ inputs, outputs: new Dense(3).apply(x) });
  },
  adapted: () =>
    new Sequential([
      Input([5], { dtype: "int32" }),
      new Embedding(7, 4, { loraRank: 2 }),
      new layers.Conv1D(3, 2, { loraRank: 2, loraAlpha: 3, activation: "tanh" }),
      new layers.EinsumDense("abc,cd->abd", [4, 2], { loraRank: 1 }),
      new Flatten(),
      new Dense(3, { loraRank: 2, kernelRegularizer: "l2" }),
    ]),
  heads() {
    const inputs = [Input([2], { name: "left" }), Input([3], { name: "right" })];
    const joined = new layers.Concatenate().apply(inputs);
    const outputs = [new Dense(1, { name: "size" }), new Dense(1, { activation: "sigmoid", name: "kind" })];
    return tf.keras.model({ inputs, outputs: outputs.map((head) => head.apply(joined)) });
  },
};

interface Case {
  readonly model: keyof typeof MODELS;
  readonly x: tf.keras.Examples;
  readonly y: tf.keras.Examples;
  readonly compile: tf.keras.CompileOptions;
  readonly fit?: tf.keras.FitOptions;
}

/** Five batches, the last of them short. */
const [EXAMPLES, BATCH_SIZE] = [18, 4];
const reals = (shape: number[], seed: number) => seededTensor([EXAMPLES, ...shape], seed).arraySync() as number[];
const classes = (shape: number[], seed: number, count: number) =>
  tf.cast(seededTensor([EXAMPLES, ...shape], seed, { low: 0, high: count }), "int32").arraySync() as number[];
const fromLogits = () => new losses.SparseCategoricalCrossentropy({ fromLogits: true });

const learningRate = 0.05;
const OPTIMIZERS = {
  SGD: new SGD({ learningRate }),
  "SGD with Nesterov's momentum and clipnorm": new SGD({ learningRate, momentum: 0.9, nesterov: true, clipnorm: 0.2 }),
  RMSprop: new RMSprop({ learningRate: 0.01 }),
  "RMSprop, centered, with momentum": new RMSprop({ learningRate: 0.01, centered: true, momentum: 0.5, epsilon: 0.01 }),
  Adagrad: new Adagrad({ learningRate }),
  "Adagrad with a schedule and clipvalue": new Adagrad({
    learningRate: new schedules.PiecewiseConstantDecay([1], [1, 0.5]),
    clipvalue: 0.02,
  }),
  Adam: new Adam({ learningRate }),
  "Adam with amsgrad and averages": new Adam({
    learningRate,
    amsgrad: true,
    beta2: 0.5,
    useEma: true,
    emaMomentum: 0.5,
    emaOverwriteFrequency: 3,
  }),
  "AdamW with a schedule and globalClipnorm": new AdamW({
    learningRate: new schedules.ExponentialDecay(0.05, 2, 0.5),
    weightDecay: 0.5,
    globalClipnorm: 0.3,
  }),
  Adamax: new Adamax({ learningRate }),
  Adadelta: new Adadelta({ learningRate: 1 }),
  Nadam: new Nadam({ learningRate }),
  Lion: new Lion({ learningRate: 0.01 }),
  Lamb: new tf.keras.optimizers.Lamb({ learningRate, weightDecay: 0.1 }),
  Adafactor: new tf.keras.optimizers.Adafactor({ learningRate: 0.6, epsilon1: 1e-6, clipThreshold: 0.8 }),
  Ftrl: new tf.keras.optimizers.Ftrl({
    learningRate,
    l1RegularizationStrength: 0.01,
    l2RegularizationStrength: 0.1,
    l2ShrinkageRegularizationStrength: 0.1,
    beta: 0.2,
  }),
  Muon: new tf.keras.optimizers.Muon({ learningRate, adamWeightDecay: 0.3, adamLrRatio: 0.5, adamBeta1: 0.8 }),
  ScheduleFreeAdamW: new tf.keras.optimizers.ScheduleFreeAdamW({ learningRate, warmupSteps: 3, weightDecay: 0.1 }),
};

const CASES: Record<string, Case> = {
  ...Object.fromEntries(
    Object.entries(OPTIMIZERS).map(([name, optimizer]): [string, Case] => [
      name,
      { model: "embedding", x: classes([5], 1, 7), y: classes([], 2, 3), compile: { optimizer, loss: fromLogits() } },
    ]),
  ),
  // Keras can neither scale nor accumulate an embedding's gradient.
  "SGD with accumulation and a scaled loss": {
    model: "convnet",
    x: reals([8, 8, 2], 3),
    y: classes([], 4, 3),
    compile: {
      optimizer: new SGD({ learningRate, momentum: 0.5, gradientAccumulationSteps: 2, lossScaleFactor: 8 }),
      loss: "sparse_categorical_crossentropy",
    },
  },
  "a CNN with batch norm, dropout and class weights": {
    model: "convnet",
    x: reals([8, 8, 2], 3),
    y: classes([], 4, 3),
    compile: {
      optimizer: "adam",
      loss: "sparse_categorical_crossentropy",
      metrics: ["accuracy"],
      weightedMetrics: ["accuracy"],
    },
    fit: { classWeight: { 0: 2, 1: 1, 2: 0.5 } },
  },
  "a masked LSTM with a weight for each step": {
    model: "lstm",
    x: (classes([5], 5, 6) as unknown as number[][]).map((row, i) =>
      row.map((token, t) => (t > i % 5 ? 0 : token + 1)),
    ),
    y: classes([5], 6, 3),
    compile: {
      optimizer: new Adam({ learningRate: 0.01 }),
      loss: "sparse_categorical_crossentropy",
      metrics: ["accuracy"],
    },
    fit: { sampleWeight: classes([5], 7, 3) },
  },
  "layers with LoRA": {
    model: "adapted",
    x: classes([5], 1, 7),
    y: classes([], 2, 3),
    compile: { optimizer: new Adam({ learningRate }), loss: fromLogits() },
  },
  "a transformer": {
    model: "transformer",
    x: classes([5], 8, 7),
    y: classes([5], 9, 3),
    // The keys' bias has no true gradient, and a small epsilon would blow its rounding errors up into whole steps.
    compile: { optimizer: new AdamW({ learningRate: 0.01, epsilon: 1e-3 }), loss: fromLogits(), metrics: ["accuracy"] },
  },
  "two inputs and two outputs, with a validation split": {
    model: "heads",
    x: { left: reals([2], 10), right: reals([3], 11) },
    y: { size: reals([1], 12), kind: classes([1], 13, 2) },
    compile: {
      optimizer: "rmsprop",
      loss: { size: new losses.Huber(), kind: "binary_crossentropy" },
      lossWeights: { size: 0.5, kind: 2 },
      metrics: { size: ["mae", losses.logCosh], kind: ["accuracy", new metrics.AUC(), new metrics.Recall()] },
    },
    // Whole batches, since Keras gives a short one too much weight in the mean of each output's loss.
    fit: { batchSize: 3, validationSplit: 0.15 },
  },
};

function start({ model, compile }: Case): tf.keras.AnyModel {
  const built: tf.keras.AnyModel = MODELS[model]();
  const isVariance = (name: string): boolean => name.endsWith("variance");
  built.setWeights(
    built.weights.map(({ name, shape }, i) =>
      seededTensor(shape, 100 + i, { low: isVariance(name) ? 0.1 : -0.5, high: 0.5 }),
    ),
  );
  built.compile(compile);
  return built;
}

interface Outcome {
  readonly history: Record<string, number[]>;
  readonly weights: number[][];
  readonly optimizer: number[][];
  readonly compile: tf.keras.KerasConfig;
}

let inKeras: Record<string, Outcome>;

beforeAll(async () => {
  const orders = Object.entries(CASES).map(([name, each]) => {
    const model = start(each);
    const weights = model.getWeights().map((weight) => weight.arraySync());
    return [
      name,
      { ...each, weights, compile: model.getCompileConfig(), fit: snakeKeys({ batchSize: BATCH_SIZE, ...each.fit }) },
    ];
  });
  const folder = mkdtempSync(join(tmpdir(), "tensorloom-"));
  writeFileSync(join(folder, "cases.json"), formatKerasJson(Object.fromEntries(orders)));
  inKeras = JSON.parse(await runPython(new URL("keras-training.py", import.meta.url), [join(folder, "cases.json")]));
  return () => rmSync(folder, { recursive: true });
}, 300_000);

test.each(Object.keys(CASES))("%s ends where Keras does", async (name) => {
  const [each, expected, within] = [CASES[name], inKeras[name], { rtol: 0, atol: 1e-4 }];
  const model = start(each);
  // Keras was compiled from our config, and this is from the one that it wrote back.
  model.compileFromConfig(expected.compile);
  const { history } = await model.fit(each.x, each.y, {
    batchSize: BATCH_SIZE,
    shuffle: false,
    verbose: 0,
    ...each.fit,
  });

  expect(Object.keys(history).sort()).toEqual(Object.keys(expected.history).sort());
  for (const [figure, values] of Object.entries(expected.history)) expectClose(history[figure], values, within);
  for (const [i, weight] of model.weights.entries()) expectClose(weight, expected.weights[i], within);
  const variables = model.optimizer?.variables ?? [];
  expect([variables.length, variables[0].item()]).toEqual([expected.optimizer.length, 5n]);
  for (const [i, variable] of variables.entries()) expectClose(variable, expected.optimizer[i], within);
});
