import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { unzip, zip } from "../../src/formats/zip.ts";
import * as tf from "../../src/index.ts";
import { expectClose, expectRejection } from "../support/expect.ts";
import { root, temporaryFolder } from "../support/process.ts";
import { floats, writeTfjsModel } from "../support/tfjs.ts";

const { Input, Sequential, layers, loadModel } = tf.keras;
const fixture = (name: string): string => join(root, "test/fixtures/keras-files", name);
const scratch = (name: string): string => join(temporaryFolder(), name);
const answers = JSON.parse(readFileSync(fixture("answers.json"), "utf8"));
const TOLERANCE = { rtol: 1e-4, atol: 1e-5 };

async function expectAnswers(path: string, { inputs, outputs }: any): Promise<void> {
  const results = await (await tf.loadModel(path)).run({ ...inputs }, { outputs: Object.keys(outputs) });
  for (const [i, expected] of outputs.entries()) expectClose(results[i], expected, TOLERANCE);
}

/** A copy of a fixture whose config has been changed. */
async function withConfig(change: (config: any) => void): Promise<string> {
  const files = await unzip(readFileSync(fixture("trained3.keras")), "fixture");
  const config = JSON.parse(new TextDecoder().decode(files.get("config.json")));
  change(config);
  files.set("config.json", new TextEncoder().encode(JSON.stringify(config)));
  const path = scratch("changed.keras");
  writeFileSync(path, await zip(files, false));
  return path;
}

describe("a file from Python", () => {
  test.each(["branches3.keras", "branches3.h5", "branches2.keras", "branches2.h5"])(
    "%s gives Keras's answers",
    (name) => expectAnswers(fixture(name), answers[name.split(".")[0]]),
  );

  test.each(["branches3.h5", "branches2.h5"])("%s gives them after it is saved again", async (name) => {
    const path = scratch("again.keras");
    await (await loadModel(fixture(name))).save(path);
    await expectAnswers(path, answers[name.split(".")[0]]);
  });

  test.each(["trained3.keras", "trained2.h5"])("%s takes the next step that Keras takes", async (name) => {
    const { inputs, afterStep } = answers[name.split(".")[0]];
    const [model, x] = [await loadModel(fixture(name)), tf.tensor(inputs[0])];
    await model.trainOnBatch(x, tf.slice(x, ":", ":1"));
    expectClose(model.apply(x), afterStep[0], TOLERANCE);
  });

  test("has its inputs and outputs by name, and exports as a SavedModel", async () => {
    const { inputs, outputs } = answers.branches3;
    const [feeds, folder] = [{ features: inputs[0], ids: inputs[1] }, scratch("exported")];
    expectClose((await (await tf.loadModel(fixture("branches3.keras"))).run(feeds)).last, outputs[1], TOLERANCE);
    await tf.savedModel.save(await loadModel(fixture("branches3.keras")), folder);
    expectClose((await (await tf.loadModel(folder)).run(feeds)).output_1, outputs[1], TOLERANCE);
  });
});

test("a TF.js layers model finds its weights by name", async () => {
  const dense = (name: string, extra = {}) => ({ class_name: "Dense", config: { name, units: 1, ...extra } });
  const config = [dense("first", { batch_input_shape: [null, 2], use_bias: false }), dense("second")];
  const weights = [
    floats("second/bias", [1], [1]),
    floats("second/kernel", [1, 1], [10]),
    floats("first/kernel", [2, 1], [2, 3]),
  ];
  const folder = writeTfjsModel([], weights, {
    format: "layers-model",
    modelTopology: { class_name: "Sequential", config },
  });
  expectClose((await loadModel(folder)).apply([[1, 1]]), [51]);
  expectClose((await (await tf.loadModel(folder)).run({ 0: [[1, 0]] })).output, [21]);
});

describe("a file from here", () => {
  const dense = (...units: number[]) => new Sequential([Input([2]), ...units.map((count) => new layers.Dense(count))]);

  class Tagger extends tf.keras.Model {
    readonly embedding: tf.keras.layers.Embedding;
    readonly heads = [new layers.Dense(2), new layers.Dense(1)];
    constructor(options: tf.keras.layers.LayerOptions & { width: number }) {
      super(options);
      this.embedding = new layers.Embedding(4, options.width);
    }
    protected call(ids: tf.Tensor): tf.Tensor {
      return this.heads.reduce((x, head) => head.apply(x), this.embedding.apply(ids));
    }
  }

  test("holds a subclassed model, which opens once its class is given", async () => {
    const [model, ids, path] = [
      new Tagger({ width: 3 }),
      tf.tensor([[1, 3]], { dtype: "int32" }),
      "ram://files/a.keras",
    ];
    const expected = model.apply(ids);
    await model.save(path);
    await expectRejection(loadModel(path), "UNIMPLEMENTED", /unknown: Tagger/);
    expectClose((await loadModel(path, { customObjects: { Tagger } })).apply(ids), expected.dataSync() as Float32Array);
  });

  test("keeps a layer shared between nested models", async () => {
    const [shared, path] = [new layers.Dense(2), scratch("shared.keras")];
    await new Sequential([Input([2]), new Sequential([shared]), new Sequential([shared])]).save(path);
    expect((await loadModel(path)).weights).toHaveLength(2);
  });

  test("changes all the weights or none", async () => {
    const [saved, same, other, path] = [dense(3, 1), dense(3, 1), dense(3, 2), scratch("a.weights.h5")];
    const valuesOf = (model: tf.keras.Model) => model.getWeights().map((weight) => weight.arraySync());
    const before = valuesOf(other);
    await saved.saveWeights(path);
    await same.loadWeights(path);
    expect(valuesOf(same)).toEqual(valuesOf(saved));
    await expectRejection(other.loadWeights(path), "INVALID_ARGUMENT", /a\.weights\.h5: .*needs float32 \[3, 2\]/);
    expect(valuesOf(other)).toEqual(before);
    await expectRejection(loadModel(path), "INVALID_ARGUMENT", /only weights/);
  });

  test("is refused for a wrong name, an unbuilt model or a function without a name", async () => {
    const custom = new Sequential([Input([1]), new layers.Dense(1, { activation: (x: tf.Tensor) => x })]);
    await expectRejection(dense(1).save(scratch("a.h5")), "INVALID_ARGUMENT", /must end in \.keras/);
    await expectRejection(new Sequential([new layers.Dense(1)]).save(scratch("a.keras")), "FAILED_PRECONDITION");
    await expectRejection(custom.save(scratch("a.keras")), "INVALID_ARGUMENT", /function .* activation/);
  });
});

describe("a file that cannot be read", () => {
  test("lists every unknown layer and Lambda at once", async () => {
    const entry = (class_name: string, name: string) => ({ module: "mine", class_name, config: { name } });
    const path = await withConfig(({ config }) =>
      config.layers.push(entry("Zeta", "z"), entry("Alpha", "a"), entry("Lambda", "double")),
    );
    await expectRejection(tf.loadModel(path), "UNIMPLEMENTED", /unknown: Alpha, Zeta\..*Python code.*: double/);
  });

  test("names an option that is not supported", async () => {
    const path = await withConfig(({ config }) => Object.assign(config.layers[1].config, { novelty: 4 }));
    await expectRejection(loadModel(path), "UNIMPLEMENTED", /novelty = 4/);
  });

  test.each(["trained3.keras", "trained2.h5"])("%s is damaged when it is cut short", async (name) => {
    const [bytes, path] = [readFileSync(fixture(name)), scratch(name)];
    for (const length of [0, 9, bytes.length >> 1]) {
      writeFileSync(path, bytes.subarray(0, length));
      await expectRejection(loadModel(path), "DATA_LOSS", /trained/);
    }
  });

  test("gives a model or a status error, whichever value of its config is replaced", async () => {
    const places = (json: any): [any, string][] =>
      Object.keys(Object(json) === json ? json : {}).flatMap((key): [any, string][] => [
        [json, key],
        ...places(json[key]),
      ]);
    const property = fc.asyncProperty(
      fc.nat(),
      fc.constantFrom<unknown>(null, -1, "x", [], {}),
      async (index, value) => {
        const path = await withConfig((config) => {
          const [holder, key] = places(config)[index % places(config).length];
          holder[key] = value;
        });
        await loadModel(path, { compile: false }).catch((error) => expect(error).toBeInstanceOf(tf.StatusError));
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 25 });
  });
});
