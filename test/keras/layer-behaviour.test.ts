import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import * as tf from "../../src/index.ts";
import parts from "../fixtures/keras/layer-parts.json" with { type: "json" };
import { expectClose, expectRejection, expectStatus } from "../support/expect.ts";

const { activations, constraints, initializers, layers } = tf.keras;

const wave = (...shape: number[]) =>
  tf.reshape(
    tf.sin(
      tf.multiply(
        tf.range(
          shape.reduce((a, b) => a * b),
          { dtype: "float32" },
        ),
        1.7,
      ),
    ),
    shape,
  );

async function* batches(...elements: unknown[]) {
  yield* elements;
}

function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "layers-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

test.each(parts)("$class gives Keras's values", ({ class: name, config, values }) => {
  const result =
    name in initializers
      ? (initializers[name as "Zeros"].fromConfig(config) as tf.keras.initializers.Initializer).apply([2, 1, 3])
      : (constraints[name as "NonNeg"].fromConfig(config) as tf.keras.constraints.Constraint).apply(wave(2, 1, 3));
  expectClose(result, values, { atol: 1e-5 });
});

test("sparsemax projects onto the probabilities", () => {
  expectClose(
    activations.sparsemax([
      [1, 0.5, -2],
      [0, 0, 0],
    ]),
    [0.75, 0.25, 0, 1 / 3, 1 / 3, 1 / 3],
  );
});

test("a config names the activations that were given as functions", () => {
  expect(new layers.Dense(1, { activation: activations.swish }).getConfig().activation).toBe("silu");
});

test("an activation may be a layer, as files have it", () => {
  const dense = layers.Dense.fromConfig({ units: 1, kernel_initializer: "ones", activation: new layers.LeakyReLU() });
  expectClose((dense as tf.keras.layers.Dense).apply([[-2]]), [-0.6]);
});

test("an embedding's gradient holds only the rows that were read", () => {
  const embedding = new layers.Embedding(1000, 2);
  const tape = new tf.GradientTape();
  const loss = tape.record(() => tf.reduceSum(embedding.apply([[7, 9]])));
  const gradient = tape.gradient(loss, embedding.embeddings) as tf.IndexedSlices;
  expect(gradient.indices.arraySync()).toEqual([7, 9]);
});

describe("recurrent layers", () => {
  test("start an LSTM's forget gate open", () => {
    const lstm = new layers.LSTM(1);
    lstm.apply(wave(1, 2, 3));
    expect(lstm.cell.bias?.arraySync()).toEqual([0, 1, 0, 0]);
  });

  test("carry their state from batch to batch until it is reset", () => {
    const gru = new layers.GRU(2, { stateful: true });
    const x = wave(2, 4, 3);
    const whole = gru.apply(x);
    gru.resetState();
    const step = tf.function((half: tf.Tensor) => gru.apply(half));
    expectClose(tf.split(x, 2, { axis: 1 }).map((half) => step(half))[1], whole);
    expectStatus(() => gru.apply(wave(3, 4, 3)), "INVALID_ARGUMENT", /needs states of the shapes \[3, 2\]/);
  });

  test("take time as the first axis", () => {
    const [usual, major] = [false, true].map(
      (timeMajor) => new layers.Bidirectional(new layers.LSTM(2, { returnSequences: true, timeMajor })),
    );
    const swap = (x: tf.Tensor) => tf.transpose(x, { perm: [1, 0, 2] });
    const x = wave(2, 4, 3);
    const expected = swap(usual.apply(x));
    major.apply(swap(x));
    major.setWeights(usual.getWeights());
    expectClose(major.apply(swap(x)), expected);
  });

  test("trace a cell of one's own once, whatever the length", () => {
    let calls = 0;
    class RunningSum extends layers.RNNCell {
      readonly stateSize = 1;

      protected call([input, [total]]: tf.keras.layers.CellInput): tf.keras.layers.CellOutput {
        calls++;
        const next = tf.add(total, input);
        return [next, [next]];
      }
    }
    const rnn = new layers.RNN(new RunningSum());
    expect(
      tf
        .function((x: tf.Tensor) => rnn.apply(x))(tf.ones([1, 50, 1]))
        .arraySync(),
    ).toEqual([[50]]);
    expect(calls).toBe(1);
  });
});

describe("adapt", () => {
  test("gathers statistics over uneven batches, and ignores labels", async () => {
    const layer = new layers.Normalization();
    await layer.adapt(batches([tf.tensor([[1], [2], [3]]), tf.zeros([3])], tf.tensor([[10]]), tf.tensor([[99]])), {
      steps: 2,
    });
    expectClose(layer.mean, [4]);
    expectClose(layer.variance, [12.5]);
  });

  test("reaches a function that was traced before", async () => {
    const layer = new layers.TextVectorization({ vocabulary: ["b"] });
    const ids = tf.function((text: tf.Tensor) => layer.apply(text));
    const text = tf.tensor(["a b"], { dtype: "string" });
    expect(ids(text).arraySync()).toEqual([[1n, 2n]]);
    await layer.adapt(batches(["A a"], "b"));
    expect(layer.getVocabulary()).toEqual(["", "[UNK]", "a", "b"]);
    expect(ids(text).arraySync()).toEqual([[2n, 3n]]);
  });

  test("changes nothing when a batch is bad", async () => {
    const layer = new layers.Normalization();
    layer.adapt([[1], [3]]);
    await expectRejection(layer.adapt(batches([[5]], [[1, 2]])), "INVALID_ARGUMENT", /does not fit/);
    expectClose(layer.mean, [2]);
  });

  test("is kept in a Keras file, line breaks included", async () => {
    const vectorize = new layers.TextVectorization({ split: "character", standardize: null, outputMode: "tf_idf" });
    vectorize.adapt(["a\nb", "b"]);
    const model = new tf.keras.Sequential([tf.keras.Input([1], { dtype: "string" }), vectorize]);
    const path = join(temporaryFolder(), "model.keras");
    await model.save(path);
    const loaded = await tf.keras.loadModel(path);
    const [rare, common] = [Math.log(2), Math.log(5 / 3)];
    expectClose(loaded.apply(tf.tensor([["\n\nb"]], { dtype: "string" })) as tf.Tensor, [0, common, 0, 2 * rare]);
  });
});

describe("random image layers", () => {
  const images = tf.tile(tf.tensor([[[[1], [2], [3]]]]), [40, 1, 1, 1]);
  const distinct = (batch: tf.Tensor) => [...new Set((batch.arraySync() as unknown[]).map(String))].sort();

  test("flip some images, unless told that this is not training", () => {
    const flip = new layers.RandomFlip({ mode: "horizontal", seed: 1 });
    expect(distinct(flip.apply(images))).toEqual(["1,2,3", "3,2,1"]);
    expect(distinct(flip.apply(images, { training: false }))).toEqual(["1,2,3"]);
  });

  test("crop at every offset", () => {
    const crop = new layers.RandomCrop(1, 2, { seed: 1 });
    expect(
      distinct(
        tf.concat(
          Array.from({ length: 12 }, () => crop.apply(images, { training: true })),
          0,
        ),
      ),
    ).toEqual(["1,2", "2,3"]);
  });

  test("scale contrast about the mean", () => {
    const [low, middle, high] = new layers.RandomContrast(0.5, { seed: 1 })
      .apply(images, { training: true })
      .dataSync() as Float32Array;
    expectClose([middle, low + high], [2, 4]);
    expect(low).not.toBe(1);
  });
});

test("a loaded SavedModel trains as a layer", async () => {
  const folder = temporaryFolder();
  const gain = new tf.Variable([[1]]);
  const serve = tf.function((x: tf.Tensor) => tf.matmul(x, gain), {
    inputSignature: [new tf.TensorSpec([null, 1], "float32")],
  });
  await tf.savedModel.save({ gain, serve }, folder);
  const restored = await tf.savedModel.load(folder);
  const layer = new layers.TFSMLayer(restored);
  const model = new tf.keras.Sequential([tf.keras.Input([1]), layer]);
  model.compile({ optimizer: new tf.keras.optimizers.SGD({ learningRate: 0.25 }), loss: "mse" });
  await model.fit(tf.tensor([[1]]), tf.tensor([[3]]), { verbose: 0 });
  expectClose(layer.weights[0], [2]);
  expectStatus(() => new layers.TFSMLayer(restored, { callEndpoint: "run" }), "NOT_FOUND", /endpoints are: serve/);
});

test("a Lambda runs, and cannot be saved", () => {
  const square = new layers.Lambda((x) => tf.multiply(x, x));
  expectClose(square.apply([[3]]), [9]);
  expectStatus(() => square.getConfig(), "UNIMPLEMENTED", /cannot be saved/);
});

test.each<[RegExp, () => unknown]>([
  [/no option "kernelRegulariser"/, () => new layers.Dense(1, { kernelRegulariser: "l2" } as object)],
  [/"l3" is not a known regularizer/, () => new layers.LSTM(1, { biasRegularizer: "l3" as "l2" })],
  [/"causal" is not a known padding/, () => new layers.Conv2D(1, 1, { padding: "causal" as "same" })],
  [/\[batch, time, features\]/, () => new layers.GRU(1).apply(wave(2, 3))],
  [/fixed batch size/, () => new layers.GRU(1, { stateful: true }).apply(tf.keras.Input([2, 3]))],
  [/array of tensors/, () => new layers.Add().apply(wave(2, 3) as never)],
  [/cannot take the shape \[4\]/, () => new layers.Reshape([4]).apply(wave(2, 6))],
  [/leaves nothing/, () => new layers.Cropping1D(1).apply(wave(1, 2, 1))],
  [/groups do not divide/, () => new layers.GroupNormalization().apply(wave(1, 2, 3))],
  [/"a" more than once/, () => new layers.StringLookup({ vocabulary: ["a", "a"] })],
  [
    /These are not.*zebra/s,
    () => new layers.StringLookup({ vocabulary: ["a"], numOovIndices: 0 }).apply(["a", "zebra"]),
  ],
  [/one string for each example/, () => new layers.TextVectorization().apply([["a", "b"]])],
])("refuses bad input: %s", (message, attempt) => expectStatus(attempt, "INVALID_ARGUMENT", message));
