// Python opens the SavedModels that are written here, and must give the same answers.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expected, fixture } from "../models/fixtures.ts";
import { expectClose } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { runPython } from "../support/python.ts";
import { seededTensor } from "../support/random.ts";

type Floats = tf.Tensor<"float32">;

class Model extends tf.Module {
  readonly weights = [new tf.Variable(seededTensor([3, 2], 1)), new tf.Variable([0.1, -0.2])];
  readonly count = new tf.Variable(10, { dtype: "int32", trainable: false });
  readonly vocabulary = new tf.savedModel.Asset(fixture("module/assets/words.txt"));
  readonly ids = new tf.lookup.StaticHashTable(
    new tf.lookup.KeyValueTensorInitializer(["one", "two"], [1, 2], { valueDType: "int32" }),
    -1,
  );
  readonly scores = new tf.lookup.MutableHashTable("string", "float32", 0);

  readonly predict = tf.function((x) => ({ y: tf.tanh(tf.add(tf.matmul(x, this.weights[0]), this.weights[1])) }), {
    inputSignature: [new tf.TensorSpec([null, 3], "float32", "x")],
  });
  readonly shift = tf.function((x: Floats, up: boolean) => tf.add(x, up ? 1 : -1));
  readonly advance = tf.function(() => this.count.assignAdd(1).read(), { inputSignature: [] });
  readonly readAsset = tf.function(() => tf.io.readFile(this.vocabulary), { inputSignature: [] });
  readonly lookUp = tf.function((words) => ({ ids: this.ids.lookup(words), scores: this.scores.lookup(words) }), {
    inputSignature: [new tf.TensorSpec([null], "string", "words")],
  });
}

test("Python opens a module, a Keras model and a model that was loaded and changed", async () => {
  const folder = temporaryFolder();
  const [x, images] = [tf.tensor(expected.x), seededTensor([3, 8, 8, 1], 2)];
  writeFileSync(join(folder, "inputs.json"), JSON.stringify({ x: expected.x, images: images.arraySync() }));

  const module = new Model();
  module.scores.insert(["two"], [2.5]);
  const shifted = [module.shift(x, true), module.shift(x, false)];
  const { predict, advance, lookUp } = module;
  await tf.savedModel.save(module, join(folder, "module"), {
    signatures: { serving_default: predict, advance, lookUp },
  });

  const { Conv2D, Dense, Dropout, Flatten, MaxPooling2D } = tf.keras.layers;
  const keras = new tf.keras.Sequential([
    tf.keras.Input([8, 8, 1]),
    new Conv2D(4, 3, { activation: "relu" }),
    new MaxPooling2D(),
    new Flatten(),
    new Dropout(0.5),
    new Dense(3, { activation: "softmax" }),
  ]);
  await tf.savedModel.save(keras, join(folder, "keras"));

  const tuned = await tf.savedModel.load<{ weights: tf.Variable[]; __call__: (...args: unknown[]) => Floats }>(
    fixture("module"),
  );
  tuned.weights[1].assign([1, 1]);
  await tf.savedModel.save(tuned, join(folder, "tuned"), { signatures: tuned.signatures.serving_default });

  const answers = JSON.parse(await runPython(new URL("saved-models.py", import.meta.url), [folder]));
  const tape = new tf.GradientTape();
  const { y } = tape.record(() => predict(x));
  const expectSame = (nested: number[][], own: unknown): void =>
    expectClose(nested.flat(), own as Floats, { atol: 1e-5 });
  for (const way of ["predict", "signature", "session"]) expectSame(answers[way].y, y);
  expectSame(answers.gradient, tape.gradient(y, module.weights[0]));
  expect(answers.traces).toEqual(shifted.map((tensor) => tensor.arraySync()));
  expect(answers.counts).toEqual([11, 12, 12]);
  for (const way of ["lookUp", "lookUpInSession", "tunedLookUp"]) {
    expect(answers[way]).toEqual({ ids: [2, -1], scores: [2.5, 0] });
  }
  expect(answers.asset).toBe("zero\none\ntwo\n");
  expectSame(answers.keras, keras.apply(images));
  expect(answers.kerasVariables).toBe(4);
  expectSame(answers.tuned, tuned.__call__(x, true));
});
