import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectRejection, expectStatus } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { seededTensor } from "../support/random.ts";
import { expected, fixture } from "./fixtures.ts";

type Fn<Result> = tf.savedModel.RestoredFunction<Result>;

interface Fixture {
  weights: tf.Variable<"float32">[];
  count: tf.Variable<"int64">;
  vocabulary: tf.savedModel.Asset;
  __call__: Fn<tf.Tensor<"float32">>;
  predict: Fn<{ y: tf.Tensor; total: tf.Tensor<"float32"> }>;
  describe: Fn<[{ low: tf.Tensor; high: tf.Tensor }, tf.RaggedTensor, null]>;
}

const loadFixture = () => tf.savedModel.load<Fixture>(fixture("module"));
const x = tf.tensor(expected.x);
const y = expected.module.y.flat();

describe("tf.savedModel.load", () => {
  test("gives variables, assets and tables", async () => {
    const { weights, count, vocabulary, signatures } = await loadFixture();
    expect(weights[0].arraySync()).toEqual(expected.kernel);
    expect([count.name, count.trainable, count.item()]).toEqual(["count", false, 10n]);
    expect(vocabulary.path).toBe(fixture("module/assets/words.txt"));
    const { ids, scores } = signatures.look_up({ words: ["two", "ten"] });
    expect([ids.arraySync(), scores.arraySync()]).toEqual([
      [2n, -1n],
      [2.5, 0],
    ]);
    signatures.advance(3);
    expect(count.item()).toBe(13n);
  });

  test("picks a trace by positional, keyword and default arguments", async () => {
    const { __call__: call } = await loadFixture();
    const doubled = y.map((value) => 2 * value);
    expect(call.concreteFunctions).toHaveLength(2);
    expectClose(call(x), y);
    expectClose(call(expected.x, true), doubled);
    expectClose(call({ x, doubled: true }), doubled);
    expectClose(call(x, { doubled: true }), doubled);
    expectStatus(() => call([1, 2]), "INVALID_ARGUMENT", /saved for \(x: float32 \[\?, 3\], doubled: false\) or/);
    expectStatus(() => call(x, { tripled: true }), "INVALID_ARGUMENT");
  });

  test("takes and gives ragged tensors, named tuples and None", async () => {
    const [{ low, high }, rows, nothing] = (await loadFixture()).describe(
      tf.RaggedTensor.fromRowSplits([3, 1, 2], [0, 1, 3]),
    );
    expect([low.item(), high.item(), rows.arraySync(), nothing]).toEqual([1, 3, [[6], [2, 4]], null]);
  });

  test("gives TensorFlow's gradients, eagerly and compiled", async () => {
    const { predict, weights } = await loadFixture();
    const gradients = (input: tf.Tensor<"float32">) => {
      const tape = new tf.GradientTape();
      const total = tape.record(() => {
        tape.watch(input);
        return predict(input).total;
      });
      return tape.gradient(total, [...weights, input]) as tf.Tensor[];
    };
    for (const run of [gradients, tf.function(gradients)]) {
      for (const [i, gradient] of run(x).entries())
        expectClose(gradient, expected.module.gradients[i].flat(), { atol: 1e-5 });
    }
    expect(predict.concreteFunctions[0].trainableVariables).toEqual(weights);
  });

  test("gives the signatures of a TF1 model", async () => {
    const { signatures } = await tf.savedModel.load(fixture("tf1"));
    expectClose(signatures.serving_default({ x }).y, expected.tf1.y.flat());
  });
});

class Scaler extends tf.Module {
  readonly factor = new tf.Variable(2);
  readonly scale = tf.function((values) => tf.multiply(values, this.factor), {
    inputSignature: [new tf.TensorSpec([null], "float32", "values")],
  });
}

const scaled = async (folder: string) => (await tf.loadModel(folder)).runSync({ values: [1, 2] }).output_0.arraySync();

describe("tf.savedModel.save", () => {
  test("makes a module's only function the default signature", async () => {
    const folder = temporaryFolder();
    await tf.savedModel.save(new Scaler(), folder);
    expect(await scaled(folder)).toEqual([2, 4]);
    const loaded = await tf.savedModel.load<Scaler>(folder);
    loaded.factor.assign(5);
    expect(loaded.scale([1]).arraySync()).toEqual([5]);
  });

  test("saves what a closure holds, and names inputs and outputs by their keys", async () => {
    const folder = temporaryFolder();
    const offset = new tf.Variable(1);
    const table = new tf.lookup.StaticHashTable(new tf.lookup.KeyValueTensorInitializer(["a"], [10]), 0);
    const serve = tf.function(({ word, base }) => ({ sum: tf.add(tf.add(table.lookup(word), base), offset), base }), {
      inputSignature: [{ word: new tf.TensorSpec([], "string"), base: new tf.TensorSpec([]) }],
    });
    await tf.savedModel.save({}, folder, { signatures: { serve } });
    const inputs = { word: "a", base: 100 };
    for (const { sum, base } of [
      (await tf.loadModel(folder)).runSync(inputs),
      (await tf.savedModel.load(folder)).signatures.serve(inputs),
    ]) {
      expect([sum.item(), base.item()]).toEqual([111, 100]);
    }
  });

  test("copies assets of one name apart, and gives functions the copies", async () => {
    const [folder, sources] = [temporaryFolder(), [temporaryFolder(), temporaryFolder()]];
    const assets = sources.map((source, i) => {
      writeFileSync(join(source, "text"), `file ${i}`);
      return new tf.savedModel.Asset(join(source, "text"));
    });
    const read = tf.function(() => assets.map((asset) => tf.io.readFile(asset)), { inputSignature: [] });
    await tf.savedModel.save({ read }, folder);
    for (const source of sources) rmSync(join(source, "text"));
    const { signatures } = await tf.savedModel.load(folder);
    for (const outputs of [(await tf.loadModel(folder)).runSync({}), signatures.serving_default()]) {
      expect([outputs.output_0.item(), outputs.output_1.item()]).toEqual(["file 0", "file 1"]);
    }
  });

  test("gives a Keras model its call as the default signature", async () => {
    const folder = temporaryFolder();
    const { Dense, Dropout } = tf.keras.layers;
    const model = new tf.keras.Sequential([new Dense(4, { activation: "relu" }), new Dropout(0.5), new Dense(2)]);
    await expectRejection(tf.savedModel.save(model, folder), "FAILED_PRECONDITION", /until it has been called/);
    model.apply(x);
    await tf.savedModel.save(model, folder);
    const inputs = seededTensor([5, 3], 1);
    expectClose((await tf.loadModel(folder)).runSync({ inputs }).output_0, model.apply(inputs));
  });

  test("saves a fine-tuned model again, with its signatures, tables and assets", async () => {
    const [folder, model] = [temporaryFolder(), await loadFixture()];
    for (const weight of model.weights) weight.assign(tf.zerosLike(weight));
    const { exotic, ...signatures } = model.signatures;
    await tf.savedModel.save(model, folder, { signatures });
    const reloaded = await tf.loadModel(folder);
    expect(reloaded.runSync({ x }).total.item()).toBe(0);
    const { ids, scores } = reloaded.runSync({ words: ["two"] }, { signature: "look_up" });
    expect([ids.arraySync(), scores.arraySync()]).toEqual([[2n], [2.5]]);
    expect(readFileSync(join(folder, "assets/words.txt"), "utf8")).toBe("zero\none\ntwo\n");
    expectClose((await tf.savedModel.load<Fixture>(folder)).__call__(x, true), [0, 0, 0, 0]);
  });

  test("replaces an earlier model, and keeps the folder's other files", async () => {
    const [folder, module] = [temporaryFolder(), new Scaler()];
    mkdirSync(join(folder, "assets"));
    writeFileSync(join(folder, "assets/notes.txt"), "mine");
    await tf.savedModel.save(module, folder);
    module.factor.assign(3);
    await tf.savedModel.save(module, folder);
    expect(await scaled(folder)).toEqual([3, 6]);
    expect(readdirSync(folder).sort()).toEqual(["assets", "saved_model.pb", "variables"]);
    expect(existsSync(join(folder, "assets/notes.txt"))).toBe(true);
  });

  test("leaves the earlier model whole when it fails", async () => {
    const [folder, module] = [temporaryFolder(), new Scaler()];
    await tf.savedModel.save(module, folder);
    module.factor.assign(3);
    const missing = new tf.savedModel.Asset(join(folder, "missing.txt"));
    await expectRejection(tf.savedModel.save(Object.assign(module, { missing }), folder), "NOT_FOUND", /missing\.txt/);
    expect(await scaled(folder)).toEqual([2, 4]);
    expect(readdirSync(folder).sort()).toEqual(["saved_model.pb", "variables"]);
  });

  test("refuses a signature that has no trace, or is no tf.function", async () => {
    const save = (signatures: tf.savedModel.SignatureFunction) =>
      tf.savedModel.save({}, temporaryFolder(), { signatures });
    await expectRejection(save(tf.function(tf.square)), "INVALID_ARGUMENT", /inputSignature/);
    await expectRejection(save(tf.square), "INVALID_ARGUMENT", /Only a tf\.function/);
  });
});
