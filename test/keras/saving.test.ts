import { join } from "node:path";
import { expect, test } from "vitest";
import { decodeHdf5 } from "../../src/formats/hdf5.ts";
import { formatJson, parseJson, WholeFloat } from "../../src/formats/json.ts";
import { unzip, zip } from "../../src/formats/zip.ts";
import * as tf from "../../src/index.ts";
import { readFile, writeFile } from "../../src/io/files.ts";
import { expectClose } from "../support/expect.ts";
import { root } from "../support/process.ts";

const { Input, Sequential, layers, loadModel } = tf.keras;
const PATH = "ram://saving/model.keras";

test("save and saveWeights take every value when they are called", async () => {
  const lookup = new layers.IntegerLookup({ vocabulary: [5, 6], outputMode: "one_hot" });
  const dense = new layers.Dense(1, { kernelInitializer: "ones" });
  const model = new Sequential([Input([], { dtype: "int64" }), lookup, dense]);
  model.compile({ optimizer: new tf.keras.optimizers.SGD({ learningRate: 0.5 }), loss: "mse" });
  const saving = [model.save(PATH), model.saveWeights("ram://saving/model.weights.h5")];
  dense.kernel.assign(tf.zeros([3, 1]));
  lookup.setVocabulary([7, 8]);
  dense.trainable = false;
  Object.assign(model.optimizer ?? {}, { learningRate: 0 });
  await Promise.all(saving);

  const loaded = await loadModel(PATH);
  expect(loaded.layers[0].getConfig().vocabulary).toEqual([-1, 5, 6]);
  expect(loaded.trainableWeights).toHaveLength(2);
  await model.loadWeights("ram://saving/model.weights.h5");
  for (const each of [loaded, model]) {
    expectClose(each.weights[0], [1, 1, 1]);
    expect(each.optimizer?.learningRate).toBe(0.5);
  }
});

test("a model within another keeps its own optimizer, though it was frozen since", async () => {
  const critic = new Sequential([Input([1]), new layers.Dense(1)]);
  critic.compile({ optimizer: "adam", loss: "mse" });
  await critic.trainOnBatch([[1]], [[3]]);
  critic.trainable = false;
  const gan = new Sequential([Input([1]), new layers.Dense(1), critic]);
  const stateOf = (model: object) => (model as tf.keras.Model).optimizer?.variables.map((v) => v.arraySync());
  await gan.save(PATH);
  expect(stateOf((await loadModel(PATH)).layers[1])).toEqual(stateOf(critic));
  expect(stateOf((await loadModel(PATH, { compile: false })).layers[1])).toBeUndefined();
  await gan.save(PATH, { includeOptimizer: false });
  expect(stateOf((await loadModel(PATH)).layers[1])).toBeUndefined();
});

test("a subclass files a layer under its field's name, as Keras does, whatever that is", async () => {
  class Wrapper extends tf.keras.Model {
    readonly network = new layers.Dense(1, { useBias: false });
    readonly encoder = new layers.Dense(1, { useBias: false });
    protected call(x: tf.Tensor): tf.Tensor {
      return this.network.apply(this.encoder.apply(x));
    }
  }
  const [model, path] = [new Wrapper(), "ram://saving/wrapper.weights.h5"];
  model.apply([[1]]);
  await model.saveWeights(path);
  // Keras meets `encoder`, then `layers`, and then `network`.
  expect([...(await decodeHdf5(await readFile(path), path)).tensors.keys()]).toEqual([
    "encoder/vars/0",
    "layers/dense/vars/0",
  ]);
});

test("infinities in the options of weights are saved", async () => {
  const dense = new layers.Dense(1, {
    biasInitializer: new tf.keras.initializers.Constant(-Infinity),
    kernelConstraint: new tf.keras.constraints.MaxNorm({ maxValue: Infinity }),
  });
  await new Sequential([Input([1]), dense]).save(PATH);
  expect((await loadModel(PATH)).layers[0].getConfig()).toMatchObject({
    bias_initializer: { config: { value: -Infinity } },
    kernel_constraint: { config: { max_value: Infinity } },
  });
});

test.each([true, false])("training: %s on a call stays fixed through a file", async (training) => {
  const input = Input([1]);
  const outputs = new layers.BatchNormalization({ epsilon: 0 }).apply(input, { training });
  await tf.keras.model({ inputs: input, outputs }).save(PATH);
  expectClose((await loadModel(PATH)).apply([[2], [4]], { training: !training }), training ? [-1, 1] : [2, 4]);
});

test("a file of the first release keeps its floats and its fixed training, also when it is saved again", async () => {
  const model = await loadModel(join(root, "test/fixtures/keras-files/released.keras"));
  await model.save(PATH);
  for (const each of [model, await loadModel(PATH)])
    expectClose(each.apply([[200], [1]], { training: true }), [400, 2]);
});

test("ids beyond 2^53 keep every digit in a list that starts with a number", async () => {
  const big = 2n ** 53n + 1n;
  const lookup = new layers.IntegerLookup({ vocabulary: [3, big] });
  const model = new Sequential([Input([3], { dtype: "int64" }), lookup]);
  expect(lookup.getVocabulary()).toEqual([-1, 3, big]);
  expect((await model.predict([[3, big, big - 1n]])).arraySync()).toEqual([[1n, 2n, 0n]]);
});

test("JSON keeps Python's numbers, and leaves text that looks like them alone", () => {
  const text = '{"a":[NaN,-Infinity,9007199254740993,2.0,2,1e+21],"NaN":"\\" NaN 9007199254740993"}';
  const json = parseJson(text, { bigints: true, wholeFloats: true });
  expect(json).toEqual({
    a: [NaN, -Infinity, 9007199254740993n, new WholeFloat(2), 2, new WholeFloat(1e21)],
    NaN: '" NaN 9007199254740993',
  });
  expect(parseJson(formatJson(json), { bigints: true, wholeFloats: true })).toEqual(json);
});

const utf16 = (text: string) => Buffer.from(`\uFEFF${text}`, "utf16le");
const vocabularies: [string, Uint8Array][] = [
  ["CR", Buffer.from("one\rtwo\r")],
  ["CRLF", Buffer.from("one\r\ntwo")],
  ["a byte order mark", Buffer.from("\uFEFFone\ntwo\n")],
  ["UTF-16", utf16("one\r\ntwo\r\n")],
];

test.each(vocabularies)("a vocabulary with %s finds its words", async (_, content) => {
  const words = tf.tensor(["two", "one", "three"]);
  await writeFile("ram://saving/words.txt", content);
  const { StaticHashTable, TextFileIndex, TextFileInitializer } = tf.lookup;
  const initializer = new TextFileInitializer(
    "ram://saving/words.txt",
    "string",
    TextFileIndex.WHOLE_LINE,
    "int64",
    TextFileIndex.LINE_NUMBER,
  );
  expect(new StaticHashTable(initializer, -1).lookup(words).arraySync()).toEqual([1n, 0n, -1n]);

  await new Sequential([Input([], { dtype: "string" }), new layers.StringLookup()]).save(PATH);
  const files = await unzip(await readFile(PATH), PATH);
  await writeFile(PATH, await zip(files.set("assets/layers/string_lookup/vocabulary.txt", content), false));
  expect((await loadModel(PATH)).apply(words).arraySync()).toEqual([2n, 1n, 0n]);
});
