// Tiny files from Keras 2 and Keras 3, with their answers. `variants.py` in the fixtures writes them.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import * as tf from "../../src/index.ts";
import { writeFile } from "../../src/io/files.ts";
import { expectClose, expectRejection, type Tolerance } from "../support/expect.ts";
import { root } from "../support/process.ts";

interface Encoded {
  readonly dtype: tf.DType;
  readonly shape: number[];
  readonly data: string;
}

type Case = Record<"ending" | "file", string> &
  Record<"inputs" | "outputs" | "afterStep" | "unspecified" | "inTraining", Encoded[]>;

const { layers, loadModel, optimizers } = tf.keras;
const groups: Record<string, Record<string, Case>> = JSON.parse(
  gunzipSync(readFileSync(join(root, "test/fixtures/keras-files/variants.json.gz"))).toString(),
);
const casesOf = (group: string) => Object.entries(groups[group]);
const decode = ({ dtype, shape, data }: Encoded): tf.Tensor =>
  tf.fromBytes(new Uint8Array(Buffer.from(data, "base64")), { dtype, shape });
const TOLERANCE = { rtol: 1e-4, atol: 2e-5 };

async function fileOf({ ending, file }: Case): Promise<string> {
  const path = `ram://variants/model.${ending}`;
  await writeFile(path, new Uint8Array(Buffer.from(file, "base64")));
  return path;
}

async function savedAgain(model: tf.keras.Model): Promise<string> {
  await model.save("ram://variants/again.keras");
  return "ram://variants/again.keras";
}

function expectTensor(actual: tf.Tensor, encoded: Encoded, tolerance: Tolerance = TOLERANCE): void {
  const expected = decode(encoded);
  if (expected.dtype.includes("float"))
    expectClose(actual, expected, expected.dtype === "float64" ? { rtol: 1e-12, atol: 0 } : tolerance);
  else expect([actual.dtype, actual.arraySync()]).toEqual([expected.dtype, expected.arraySync()]);
}

async function expectAnswers(path: string, { inputs, outputs }: Case, tolerance?: Tolerance): Promise<void> {
  const results = await (await tf.loadModel(path)).run({ ...inputs.map(decode) } as never, {
    outputs: Object.keys(outputs),
  });
  for (const [i, expected] of outputs.entries()) expectTensor(results[i], expected, tolerance);
}

beforeEach(() => void vi.spyOn(console, "warn"));
afterEach(() => {
  const warnings = vi.mocked(console.warn).mock.calls;
  vi.restoreAllMocks();
  expect(warnings).toEqual([]);
});

describe.each(["functions", "masks", "others"])("%s", (group) => {
  test.each(casesOf(group))("%s gives Keras's answers, also when it is saved again", async (_, entry) => {
    const path = await fileOf(entry);
    await expectAnswers(path, entry);
    await expectAnswers(await savedAgain(await loadModel(path)), entry);
  });
});

test.each(casesOf("dtypes"))(
  "%s gives Keras's answers, in Keras 2's dtype, also when saved again",
  async (_, entry) => {
    const path = await fileOf(entry);
    await expectAnswers(path, entry);
    await expectAnswers(await savedAgain(await loadModel(path)), entry);
  },
);

test.each(casesOf("halves"))("%s gives Keras's dtypes and answers, also when it is saved again", async (_, entry) => {
  const [path, sixteenBits] = [await fileOf(entry), { rtol: 2 ** -6, atol: 2 ** -4 }];
  await expectAnswers(path, entry, sixteenBits);
  const model = await loadModel(path);
  await expectAnswers(await savedAgain(model), entry, sixteenBits);
  const clone = tf.keras.models.cloneModel(model);
  for (const [i, weight] of clone.weights.entries()) weight.assign(model.weights[i]);
  await expectAnswers(await savedAgain(clone), entry, sixteenBits);
});

test.each(casesOf("refused"))("tf.%s is not taken for the function with the same last name", async (name, entry) => {
  await expectRejection(loadModel(await fileOf(entry)), "UNIMPLEMENTED", new RegExp(`unknown: .*tf\\.${name}`));
});

test("a layer of one's own from Keras 2 gets its input's mask beside another tensor", async () => {
  type Options = tf.keras.layers.CallOptions & { other: tf.Tensor };
  class Blend extends layers.Layer<tf.Tensor, tf.Tensor, Options> {
    protected call(x: tf.Tensor, { other, mask }: Options): tf.Tensor {
      return tf.where(tf.expandDims(mask as tf.Tensor<"bool">, -1), x, other);
    }
  }
  const [[, entry]] = casesOf("custom");
  const model = await loadModel<tf.Tensor[], tf.Tensor[]>(await fileOf(entry), { customObjects: { Blend } });
  for (const [i, y] of model.apply(entry.inputs.map(decode)).entries()) expectTensor(y, entry.outputs[i]);
});

test("a clone keeps the mask rules of Keras 2", async () => {
  const entry = groups.masks["L.Multiply()([a, b]) (h5)"];
  const model = await loadModel<tf.Tensor[], tf.Tensor[]>(await fileOf(entry));
  const clone = tf.keras.models.cloneModel(model);
  clone.setWeights(model.getWeights());
  for (const [i, y] of clone.apply(entry.inputs.map(decode)).entries()) expectTensor(y, entry.outputs[i]);
});

test.each(casesOf("training"))("%s holds when Keras says that it does", async (_, entry) => {
  const x = decode(entry.inputs[0]);
  const first = await loadModel(await fileOf(entry));
  const clone = tf.keras.models.cloneModel(first);
  clone.setWeights(first.getWeights());
  for (const model of [await loadModel(await savedAgain(first)), clone, first]) {
    expectTensor(model.apply(x, { training: false }), entry.outputs[0]);
    expectTensor(model.apply(x), entry.unspecified[0]);
    expectTensor(model.apply(x, { training: true }), entry.inTraining[0]);
  }
});

test.each(casesOf("optimizers"))("%s takes the next step that Keras takes", async (_, entry) => {
  const [model, x] = [await loadModel(await fileOf(entry)), decode(entry.inputs[0])];
  await model.trainOnBatch(x, x);
  expectTensor(model.apply(x), entry.afterStep[0]);
});

describe("optimizers in fields", () => {
  class Pair extends tf.keras.Model {
    readonly maker = new layers.Dense(4);
    readonly critic = new layers.Dense(4);
    readonly makerOptimizer = new optimizers.Adam({ learningRate: 0.1 });
    readonly others = [new optimizers.Adam({ learningRate: 0.05 })];

    protected call(x: tf.Tensor): tf.Tensor {
      return this.critic.apply(this.maker.apply(x));
    }

    override trainStep({ x }: { x: tf.Tensor }): Record<string, tf.Tensor> {
      this.step(x);
      return {};
    }

    step(x: tf.Tensor): void {
      for (const [layer, optimizer] of [
        [this.maker, this.makerOptimizer],
        [this.critic, this.others[0]],
      ] as const) {
        const [tape, weights] = [new tf.GradientTape(), layer.trainableWeights];
        const loss = tape.record(() => tf.reduceMean(tf.square(this.apply(x))));
        optimizer.applyGradients(tape.gradient(loss, weights).map((gradient, i) => [gradient, weights[i]]));
      }
    }
  }

  async function open(path: string, x: tf.Tensor): Promise<Pair> {
    if (path.endsWith(".keras")) return (await loadModel(path, { customObjects: { Pair } })) as unknown as Pair;
    const model = new Pair();
    model.apply(x);
    await model.loadWeights(path);
    return model;
  }

  test.each(casesOf("fields"))(
    "of %s go on where they were, eagerly, compiled, and saved before a step",
    async (_, entry) => {
      const [path, x] = [await fileOf(entry), decode(entry.inputs[0])];
      const [eager, compiled] = [await open(path, x), await open(path, x)];
      const again = await open(await savedAgain(eager), x);
      expect(eager.others[0].iterations.item()).toBe(3n);
      eager.step(x);
      compiled.compile();
      await compiled.fit(x, x, { verbose: false, shuffle: false });
      again.step(x);
      for (const model of [eager, compiled, again]) expectTensor(model.apply(x), entry.afterStep[0]);
    },
  );

  test.each(["keras", "weights.h5"])("are whole as soon as a .%s file from here is loaded", async (ending) => {
    const [model, x, path] = [new Pair(), tf.random.normal([2, 4]), `ram://variants/own.${ending}`];
    model.apply(x);
    model.step(x);
    model.makerOptimizer.learningRate = 0.25;
    await (ending === "keras" ? model.save(path) : model.saveWeights(path));
    const stateOf = (pair: Pair) =>
      [pair.makerOptimizer, ...pair.others].map(({ variables }) => variables.map((v) => v.arraySync()));
    expect(stateOf(await open(path, x))).toEqual(stateOf(model));
  });
});
