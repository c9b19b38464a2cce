// `keras.ops`, `keras.random` and the files of retired layers, against Keras. `functions.py` in the fixtures records them.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { writeFile } from "../../src/io/files.ts";
import { expectClose, expectRejection, expectStatus } from "../support/expect.ts";
import { root } from "../support/process.ts";

interface Encoded {
  readonly dtype: tf.DType;
  readonly shape: number[];
  readonly data: string;
}

const recorded: {
  values: Record<string, Encoded>;
  calls: Record<string, Encoded[]>;
  eagerCalls: Record<string, Encoded[]>;
  files: Record<
    string,
    { file: string; inputs: Encoded[]; outputs: Encoded[]; logs: tf.keras.Logs; afterStep: Encoded }
  >;
  folders: Record<string, { files: Record<string, string>; output: Encoded }>;
} = JSON.parse(gunzipSync(readFileSync(join(root, "test/fixtures/keras-files/functions.json.gz"))).toString());

const { Input, layers, loadModel, models, ops, random, utils } = tf.keras;
const bytesOf = (text: string): Uint8Array => new Uint8Array(Buffer.from(text, "base64"));
const decode = ({ dtype, shape, data }: Encoded): tf.Tensor => tf.fromBytes(bytesOf(data), { dtype, shape });
const values = Object.fromEntries(Object.entries(recorded.values).map(([name, value]) => [name, decode(value)]));

const evaluate = (call: string, scope: object): any =>
  new Function("ops", "random", ...Object.keys(scope), `return ${call}`)(ops, random, ...Object.values(scope));

function expectResults(results: unknown, expected: readonly Encoded[]): void {
  const actual = [results].flat() as tf.Tensor[];
  expect(actual.map(({ dtype, shape }) => [dtype, shape])).toEqual(expected.map(({ dtype, shape }) => [dtype, shape]));
  for (const [i, tensor] of actual.entries())
    expectClose(tf.cast(tensor, "float64"), tf.cast(decode(expected[i]), "float64"), { rtol: 1e-4, atol: 2e-5 });
}

async function savedAgain(model: tf.keras.AnyModel): Promise<tf.keras.AnyModel> {
  await model.save("ram://functions/again.keras");
  return loadModel("ram://functions/again.keras");
}

async function fileOf(name: string): Promise<string> {
  await writeFile("ram://functions/model.h5", bytesOf(recorded.files[name].file));
  return "ram://functions/model.h5";
}

test.each(Object.entries({ ...recorded.calls, ...recorded.eagerCalls }))("%s", (call, expected) =>
  expectResults(evaluate(call, values), expected),
);

test("every call also works in a functional model, which is saved and loaded", async () => {
  const inputs = Object.fromEntries(
    Object.entries(values).map(([name, { shape, dtype }]) => [
      name,
      Input(shape.slice(1), { dtype, batchSize: shape[0] }),
    ]),
  );
  const outputs = Object.keys(recorded.calls).flatMap((call) => evaluate(call, inputs));
  const model = await savedAgain(tf.keras.model({ inputs, outputs }));
  expectResults(model.apply(values), Object.values(recorded.calls).flat());
});

test("mistakes in a call are named", () => {
  expectStatus(() => ops.sum(values.x, { keepDims: true } as object), "INVALID_ARGUMENT", /Did you mean "keepdims"/);
  expectStatus(() => ops.sum(values.x, 1, { axis: 0 }), "INVALID_ARGUMENT", /axis is given twice/);
  expectStatus(() => ops.sin(values.x, 1), "INVALID_ARGUMENT", /at most 1/);
  expectStatus(() => (ops.add as (x: unknown) => unknown)(values.x), "INVALID_ARGUMENT", /x2 is missing/);
  expectStatus(() => ops.zeros(Input([1])), "INVALID_ARGUMENT", /takes no KerasTensor/);
});

test("the functions that take functions", () => {
  expect(ops.foriLoop(1, 4, (i, product) => ops.multiply(product, i), tf.scalar(2)).item()).toBe(12);
  expect(ops.switch(7, [(x) => x, (x) => ops.negative(x)], tf.scalar(2)).item()).toBe(-2);
});

test("gamma and beta variates have their distributions' moments, and a generator advances", () => {
  const seed = new random.SeedGenerator(1);
  const moments = (x: tf.Tensor): tf.Tensor => tf.stack(ops.moments(x, [0]));
  expectClose(moments(random.gamma([40000], 0.3, { seed })), [0.3, 0.3], { rtol: 0.06 });
  expectClose(moments(random.beta([40000], 2, 6, { seed })), [1 / 4, 1 / 48], { rtol: 0.03 });
  expect(random.normal([], { seed }).item()).not.toBe(random.normal([], { seed }).item());
});

test("binomial counts and eigenvalues are those of Keras 3.15", () => {
  expect(random.binomial([6], 20, 0.3, { seed: 7 }).arraySync()).toEqual([7, 3, 6, 5, 9, 5]);
  const [values, vectors] = ops.eig([
    [2, 1],
    [0, 3],
  ]);
  expectClose(tf.abs(values), tf.tensor([2, 3]));
  expectClose(
    tf.abs(vectors),
    tf.tensor([
      [1, Math.SQRT1_2],
      [0, Math.SQRT1_2],
    ]),
  );
});

describe("Keras 2's files", () => {
  const names = Object.keys(recorded.files).filter((name) => name !== "a Python lambda");

  test.each(names)("%s gives Keras's answers, also when it is saved again", async (name) => {
    const [{ inputs, outputs }, model] = [recorded.files[name], await loadModel(await fileOf(name))];
    const given =
      inputs.length > 1
        ? Object.fromEntries(model.inputs.map(({ name }, i) => [name, decode(inputs[i])]))
        : decode(inputs[0]);
    for (const each of [model as tf.keras.AnyModel, await savedAgain(model)]) expectResults(each.apply(given), outputs);
  });

  test("added losses and metrics take part in training, also in a clone", async () => {
    const [{ logs, afterStep }, model] = [
      recorded.files["AddLoss and AddMetric"],
      await loadModel(await fileOf("AddLoss and AddMetric")),
    ];
    const clone = models.cloneModel(model);
    clone.setWeights(model.getWeights());
    clone.compileFromConfig(model.getCompileConfig() ?? {});
    for (const each of [await savedAgain(model), clone, model]) {
      const { loss, size } = await each.trainOnBatch(values.x, values.x);
      expectClose([loss, size], [logs.loss, logs.size]);
      expectResults(each.apply(values.x), [afterStep]);
    }
  });

  test("a Python lambda takes a function by its layer's name", async () => {
    const path = await fileOf("a Python lambda");
    await expectRejection(loadModel(path), "UNIMPLEMENTED", /customObjects: \{ "triple"/);
    const triple = (x: tf.Tensor, { factor }: { factor: number }) => tf.multiply(x, factor);
    const model = await loadModel(path, { customObjects: { triple } });
    await model.save("ram://functions/lambda.keras");
    const again = await loadModel("ram://functions/lambda.keras", { customObjects: { triple } });
    expectResults(again.apply(values.x), recorded.files["a Python lambda"].outputs);
  });
});

test.each(Object.entries(recorded.folders))(
  "an architecture in JSON takes the weights of %s",
  async (weights, { files, output }) => {
    for (const [name, file] of Object.entries(files)) await writeFile(`ram://parts/${name}`, bytesOf(file));
    await expectRejection(loadModel("ram://parts/model.json"), "INVALID_ARGUMENT", /modelFromJson/);
    const first = models.modelFromJson(bytesOf(files["model.json"]));
    for (const model of [first, models.modelFromJson(first.toJson())]) {
      await model.loadWeights(`ram://parts/${weights}`);
      expectResults(model.apply(values.x), [output]);
    }
  },
);

describe("layers that draw other numbers than Keras", () => {
  // Each image has one value, which is its class.
  const images = tf.broadcastTo(tf.reshape(tf.range(4, { dtype: "float32" }), [4, 1, 1, 1]), [4, 64, 64, 1]);

  test.each([
    [layers.MixUp, 1e-5],
    [layers.CutMix, 0.1],
  ] as const)("%o mixes the labels as it mixes the images", (type, atol) => {
    const mixed = new type({ seed: 3 }).apply({ images, labels: tf.eye(4) }) as tf.keras.layers.LabelledImages;
    expectClose(tf.reduceMean(mixed.images, { axis: [1, 2, 3] }), tf.linalg.matvec(mixed.labels, [0, 1, 2, 3]), {
      atol,
    });
    expect(tf.reduceMin(tf.linalg.diagPart(mixed.labels)).item()).toBeLessThan(0.9);
  });

  test.each([layers.RandAugment, layers.AugMix])(
    "%o changes images anew in each compiled call, and only in training",
    (type) => {
      const [layer, photos] = [new type({ seed: 1 }), tf.multiply(values.images, 255)];
      const augment = tf.function((x: tf.Tensor) => layer.apply(x));
      const results = [0, 1, 2, 3].map(() => augment(photos));
      expect(new Set(results.map((x) => tf.reduceSum(x).item())).size).toBeGreaterThan(2);
      expectClose(tf.clipByValue(tf.stack(results), -1e-3, 255.001), tf.stack(results));
      expectClose(layer.apply(photos, { training: false }), photos);
    },
  );
});

test("MaxNumBoundingBoxes pads the boxes and their labels", () => {
  const bounding_boxes = { boxes: tf.ones([1, 1, 4]), labels: tf.ones([1, 1]) };
  const { boxes, labels } = new layers.MaxNumBoundingBoxes(2).apply({
    images: tf.ones([1, 2, 2, 3]),
    bounding_boxes,
  }).bounding_boxes;
  expect([boxes.shape, labels.arraySync()]).toEqual([[1, 2, 4], [[1, -1]]]);
});

describe("utils", () => {
  test("padSequences, toCategorical and normalize", () => {
    expect(utils.padSequences([[1], [2, 3, 4]], { maxlen: 2 }).arraySync()).toEqual([
      [0, 1],
      [3, 4],
    ]);
    expect(
      utils
        .padSequences(
          [
            [],
            [
              [1, 2],
              [3, 4],
            ],
          ],
          { maxlen: 1, padding: "post", truncating: "post", value: 9 },
        )
        .arraySync(),
    ).toEqual([[[9, 9]], [[1, 2]]]);
    expect(utils.toCategorical([[1], [0]]).arraySync()).toEqual([
      [0, 1],
      [1, 0],
    ]);
    expectStatus(() => utils.toCategorical([3], 3), "INVALID_ARGUMENT", /from 0 to 2/);
    expectClose(
      utils.normalize([
        [3, 4],
        [0, 0],
      ]),
      [0.6, 0.8, 0, 0],
    );
  });

  test("timeseriesDatasetFromArray pairs each window with the target of its first step", async () => {
    const steps = [0, 1, 2, 3, 4, 5, 6, 7];
    const batches = [];
    for await (const batch of utils.timeseriesDatasetFromArray(steps, steps, 2, {
      startIndex: 1,
      sequenceStride: 2,
      samplingRate: 3,
    }))
      batches.push(batch.map((x) => x.arraySync()));
    expect(batches).toEqual([
      [
        [
          [1, 4],
          [3, 6],
        ],
        [1, 3],
      ],
    ]);
  });

  test("plotModel draws each call and each connection", () => {
    const x = Input([2], { name: "a<b" });
    const picture = utils.plotModel(tf.keras.model({ inputs: x, outputs: ops.add(x, new layers.Dense(2).apply(x)) }));
    expect([/<rect/g, /marker-end/g, /a&#60;b/g].map((part) => picture.match(part)?.length)).toEqual([3, 3, 1]);
  });
});

test("getLayer checks and types a layer's class", () => {
  const model = new tf.keras.Sequential([Input([2]), new layers.Dense(3, { name: "dense" })]);
  expect(model.getLayer("dense", layers.Dense).kernel.shape).toEqual([2, 3]);
  expectStatus(() => model.getLayer("dense", layers.Conv1D), "INVALID_ARGUMENT", /is no Conv1D/);
});
