import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { runPython } from "../support/python.ts";

const { Input, Sequential, layers, optimizers } = tf.keras;
const TOLERANCE = { rtol: 1e-4, atol: 1e-4 };
const TARGETS = [[1], [-1]];

function convolutional() {
  const model = new Sequential([
    Input([6, 6, 1]),
    new layers.Conv2D(2, 3, { useBias: false, kernelRegularizer: "l2" }),
    new layers.BatchNormalization(),
    new layers.MaxPooling2D(),
    new layers.Flatten(),
    new layers.Dense(1),
  ]);
  return { model, optimizer: new optimizers.Adam({ learningRate: 0.05 }), inputs: [tf.random.normal([2, 6, 6, 1])] };
}

/** Its shared, nested and frozen layers lie at different depths, which decide their paths in the file. */
function branching() {
  const [ids, features, inner] = [Input([4], { dtype: "int32" }), Input([4]), Input([4])];
  const [shared, frozen] = [new layers.Dense(4, { activation: "tanh" }), new layers.Dense(4, { trainable: false })];
  const tower = tf.keras.model({ inputs: inner, outputs: shared.apply(frozen.apply(inner)) });
  const steps = new layers.Embedding(5, 4, { maskZero: true }).apply(ids);
  const attended = new layers.MultiHeadAttention(2, 2).apply([steps, steps], { useCausalMask: true });
  const joined = new layers.Concatenate().apply([
    new layers.Dense(4).apply(features),
    new layers.Bidirectional(new layers.LSTM(2)).apply(attended),
    new layers.GRU(4).apply(steps, { initialState: tower.apply(shared.apply(tower.apply(features))) }),
  ]);
  const model = tf.keras.model({ inputs: [ids, features], outputs: new layers.Dense(1).apply(joined) });
  const given = tf.tensor([1, 2, 0, 0, 4, 3, 2, 1], { dtype: "int32", shape: [2, 4] });
  const learningRate = new optimizers.schedules.ExponentialDecay(0.1, 2, 0.5);
  return {
    model,
    optimizer: new optimizers.SGD({ learningRate, momentum: 0.9 }),
    inputs: [given, tf.random.normal([2, 4])],
  };
}

function textual() {
  const words = new layers.TextVectorization({ outputSequenceLength: 3 });
  words.adapt(["the cat sat", "the dog"]);
  const model = new Sequential([
    Input([1], { dtype: "string" }),
    words,
    new layers.Embedding(6, 2),
    new layers.Flatten(),
    new layers.Dense(1),
  ]);
  return {
    model,
    optimizer: new optimizers.RMSprop({ learningRate: 0.01 }),
    inputs: [tf.tensor([["The dog sat"], ["a cat"]])],
  };
}

test("Keras opens our files, gives the same answers, and takes the same next step", async () => {
  tf.random.setSeed(1);
  const [folder, cases, ours] = [temporaryFolder(), {} as any, {} as any];
  for (const make of [convolutional, branching, textual]) {
    const { model, optimizer, inputs } = make() as { model: any; optimizer: unknown; inputs: tf.Tensor[] };
    const x = inputs.length > 1 ? inputs : inputs[0];
    model.compile({ optimizer, loss: "mse", metrics: ["mae"] });
    for (let step = 0; step < 2; step++) await model.trainOnBatch(x, TARGETS);
    await model.save(join(folder, `${make.name}.keras`));
    await model.saveWeights(join(folder, `${make.name}.weights.h5`));
    const before = model.apply(x);
    await model.trainOnBatch(x, TARGETS);
    ours[make.name] = { before, after: model.apply(x), restored: before };
    cases[make.name] = { inputs: inputs.map((input) => input.arraySync()), targets: TARGETS };
  }
  writeFileSync(join(folder, "cases.json"), JSON.stringify(cases));
  const theirs = JSON.parse(await runPython(new URL("keras-files.py", import.meta.url), [folder]));
  expect(Object.keys(theirs)).toEqual(Object.keys(ours));
  for (const name of Object.keys(ours))
    for (const moment of ["before", "after", "restored"])
      expectClose(ours[name][moment], theirs[name][moment], TOLERANCE);
});

test("Keras takes the optimizers in a model's fields from our files", async () => {
  class Pair extends tf.keras.Model {
    readonly maker = new layers.Dense(2);
    readonly critic = new layers.Dense(2);
    readonly makerOptimizer = new optimizers.Adam({ learningRate: 0.1 });
    readonly others = [new optimizers.RMSprop()];
    protected call(x: tf.Tensor): tf.Tensor {
      return this.critic.apply(this.maker.apply(x));
    }
  }
  const [model, folder] = [new Pair(), temporaryFolder()];
  model.apply(tf.ones([1, 2]));
  const both = [model.makerOptimizer, ...model.others];
  for (const [i, { weights }] of [model.maker, model.critic].entries())
    both[i].applyGradients(weights.map((weight) => [tf.random.normal(weight.shape), weight]));
  await model.save(join(folder, "pair.keras"));
  await model.saveWeights(join(folder, "pair.weights.h5"));
  const ours = both.flatMap(({ variables }) =>
    variables.flatMap((v) => Array.from(v.dataSync() as Float32Array, Number)),
  );
  const theirs = JSON.parse(await runPython(new URL("keras-fields.py", import.meta.url), [folder]));
  expect(theirs).toEqual([ours, ours]);
});

test("a LossScaleOptimizer resumes from Keras's files, and Keras resumes from ours", async () => {
  const folder = temporaryFolder();
  const run = async (mode: string) =>
    JSON.parse(await runPython(new URL("keras-loss-scale.py", import.meta.url), [mode, folder]));
  const expected: Record<string, { kernel: number[]; scale: number; steps: number }> = await run("write");
  expect(Object.keys(expected)).toHaveLength(5);
  for (const [name, { kernel, ...counts }] of Object.entries(expected)) {
    const [loaded, again] = [await tf.keras.loadModel(join(folder, name)), join(folder, `again-${name}.keras`)];
    await loaded.save(again);
    for (const model of [loaded, await tf.keras.loadModel(again)]) {
      for (const target of [1, Infinity, -1, 2])
        await model.trainOnBatch(
          [
            [1, -2],
            [0.5, 3],
          ],
          [[target], [target]],
        );
      const { dynamicScale, iterations } = model.optimizer as tf.keras.optimizers.LossScaleOptimizer;
      expect({ name, scale: dynamicScale.item(), steps: Number(iterations.item()) }).toEqual({ name, ...counts });
      expectClose(model.weights[0], kernel, TOLERANCE);
    }
  }
  const resumed = await run("read");
  for (const name of ["3.keras", "3.h5", "automatic.keras"])
    expect(resumed[`again-${name}.keras`]).toEqual(expected[name]);
}, 300_000);

test("Keras opens our files with keras.ops and the rarer layers, and takes the same next step", async () => {
  tf.random.setSeed(1);
  const { ops } = tf.keras;
  const input = Input([4, 6, 3]);
  const images = new layers.Pipeline([
    new layers.Rescaling(0.5),
    new layers.AutoContrast({ valueRange: [-1, 1] }),
  ]).apply(input);
  const steps = new layers.ConvLSTM1D(2, 3, { returnSequences: true }).apply(ops.image.gaussianBlur(images));
  const rows = ops.reshape(ops.getItem(steps, [":", "::-1", { start: 1 }, "..."]), [-1, 4, 6]);
  const attended = [
    new layers.GroupQueryAttention(2, 4, 2, { useGate: true }),
    new layers.MultiHeadAttention(2, 2, { useGate: true }),
  ].reduce((x, layer) => ops.add(x, layer.apply(x)), rows);
  const [best] = ops.topK(ops.einsum("btc,bsc->bts", attended, ops.gelu(rows)), 2);
  const pooled = new layers.AdaptiveMaxPooling1D(2).apply(
    ops.concatenate([best, ops.multiply(ops.median(rows, 2, true), 0.5)], -1),
  );
  const normalized = new layers.SpectralNormalization(new layers.Dense(1)).apply(ops.reshape(pooled, [-1, 6]));
  const model = tf.keras.model({ inputs: input, outputs: normalized });
  const optimizer = new optimizers.LossScaleOptimizer(new optimizers.Muon({ learningRate: 0.01, epsilon: 1e-3 }), {
    initialScale: 4,
  });
  const [folder, x] = [temporaryFolder(), tf.random.normal([2, 4, 6, 3])];
  model.compile({
    optimizer,
    loss: "mse",
    metrics: [new tf.keras.metrics.PrecisionAtRecall(0.5), new tf.keras.metrics.BinaryIoU()],
  });
  await model.trainOnBatch(x, TARGETS);
  await model.save(join(folder, "rare.keras"));
  await model.saveWeights(join(folder, "rare.weights.h5"));
  writeFileSync(join(folder, "cases.json"), JSON.stringify({ rare: { inputs: [x.arraySync()], targets: TARGETS } }));
  const { rare } = JSON.parse(await runPython(new URL("keras-files.py", import.meta.url), [folder]));
  expectClose(model.apply(x, { training: false }), rare.before, TOLERANCE);
  await model.trainOnBatch(x, TARGETS);
  expectClose(model.apply(x), rare.after, TOLERANCE);
});
