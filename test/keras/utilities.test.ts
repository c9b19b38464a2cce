// FeatureSpace, shards, sounds from folders, averaged weights and MultiOptimizer. keras-round-trips compares with Keras.

import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { listFolder, writeFile } from "../../src/io/files.ts";
import { expectClose, expectRejection, expectStatus } from "../support/expect.ts";

const { callbacks, Input, layers, loadModel, ops, optimizers, Sequential, utils } = tf.keras;
const { FeatureSpace } = utils;

describe("FeatureSpace", () => {
  const table = { size: [1, 3, 1, 3], colour: ["red", "blue", "red", "red"] };
  const expected = [
    [0, 1, 0, -1],
    [0, 0, 1, 1],
    [0, 1, 0, -1],
    [0, 1, 0, 1],
  ];
  const make = () => new FeatureSpace({ size: "float_normalized", colour: "string_categorical" });

  test("learns from a dataset, and encodes batches, single examples and a model's inputs", async () => {
    const [space, rows] = [
      make(),
      tf.data.Dataset.fromTensorSlices({ size: tf.tensor(table.size), colour: tf.tensor(table.colour) }),
    ];
    expectStatus(() => space.apply(table), "FAILED_PRECONDITION", /adapt/);
    await space.adapt(rows);
    expectClose(space.apply(table), expected.flat());
    expectClose(space.apply({ size: 2, colour: "green" }), [1, 0, 0, 0]);
    for await (const batch of rows.batch(4).map((x) => space.apply(x))) expectClose(batch, expected.flat());
    const model = tf.keras.model({ inputs: space.getInputs(), outputs: space.getEncodedFeatures() });
    await model.save("ram://utilities/encoder.keras");
    const loaded = await loadModel<object>("ram://utilities/encoder.keras");
    expectClose(loaded.apply({ size: [[3]], colour: [["blue"]] }), expected[1]);
  });

  test("is saved with what it has learned", async () => {
    const space = make();
    await space.adapt(table);
    await space.save("ram://utilities/space.keras");
    expectClose((await FeatureSpace.load("ram://utilities/space.keras")).apply(table), expected.flat());
    await expectRejection(loadModel("ram://utilities/space.keras"), "INVALID_ARGUMENT", /FeatureSpace.load/);
  });

  test("gives ids only in a record, and names mistakes", () => {
    const features = { age: FeatureSpace.floatDiscretized(null, { binBoundaries: [18, 65], outputMode: "int" }) };
    expect(
      new FeatureSpace(features, { outputMode: "dict" })
        .apply({ age: [5, 70] })
        .age.arraySync()
        .toString(),
    ).toBe("0,2");
    expectStatus(() => new FeatureSpace(features).apply({ age: [5] }), "INVALID_ARGUMENT", /age is int/);
    expectStatus(() => new FeatureSpace(features).apply({ year: [5] }), "INVALID_ARGUMENT", /misses age/);
    expectStatus(() => new FeatureSpace(features, { crosses: [["age", "sex"]] }), "INVALID_ARGUMENT", /names sex/);
  });
});

test("weights are split into shards, and a later save replaces them", async () => {
  const make = () => new Sequential([Input([4]), new layers.Dense(4), new layers.Dense(4)]);
  const [model, other, path] = [make(), make(), "ram://shards/model.weights.json"];
  const shardsAfter = async (bytes: number): Promise<number> => {
    await model.saveWeights(path, { maxShardSize: bytes / 2 ** 30 });
    return (await listFolder("ram://shards")).length - 1;
  };
  expect([await shardsAfter(64), await shardsAfter(80)]).toEqual([4, 2]);
  await expectRejection(shardsAfter(63), "INVALID_ARGUMENT", /64 bytes/);
  await other.loadWeights(path);
  expect(other.getWeights().join()).toBe(model.getWeights().join());
});

test("sounds from a folder are padded to the longest, or to a given length", async () => {
  const sounds = { "no/a.wav": [[0.5]], "yes/b.wav": [[0.25], [-0.5], [0.125]] };
  for (const [name, samples] of Object.entries(sounds))
    await writeFile(
      `ram://sounds/${name}`,
      ((await tf.audio.encodeWav(samples, 8000).bytes()) as unknown as Uint8Array[])[0],
    );
  const read = async (outputSequenceLength?: number) => {
    const dataset = await utils.audioDatasetFromDirectory("ram://sounds", { shuffle: false, outputSequenceLength });
    for await (const [audio, labels] of dataset) return [tf.squeeze(audio).arraySync(), labels.arraySync()].join(";");
    return "";
  };
  expect([await read(), await read(2)]).toEqual(["0.5,0,0,0.25,-0.5,0.125;0,1", "0.5,0,0.25,-0.5;0,1"]);
});

/** Its loss is the weight itself, so that each step lowers the weight by the learning rate. */
function descending(optimizer: tf.keras.optimizers.Optimizer) {
  const dense = (name: string) => new layers.Dense(1, { name, useBias: false, kernelInitializer: "zeros" });
  const input = Input([1]);
  const model = tf.keras.model({ inputs: input, outputs: ops.add(dense("a").apply(input), dense("b").apply(input)) });
  model.compile({ optimizer, loss: (_: tf.Tensor, yPred: tf.Tensor) => yPred });
  return model;
}

describe("SwapEMAWeights", () => {
  // The weights go -1, -2, -3, and their averages -1, -1.5, -2.25.
  const averaging = () => descending(new optimizers.SGD({ learningRate: 1, useEma: true, emaMomentum: 0.5 }));

  test.each([
    [false, [-1, -2, -3]],
    [true, [-1, -1.5, -2.25]],
  ])("validates with the averages, and trains on without them (swapOnEpoch: %s)", async (swapOnEpoch, expected) => {
    const [model, seen] = [averaging(), [] as unknown[]];
    const watcher = new callbacks.LambdaCallback({
      onEpochEnd() {
        seen.push(this.model.weights[0].item());
      },
    });
    const { history } = await model.fit([[1]], [[0]], {
      epochs: 3,
      verbose: 0,
      validationData: [[[1]], [[0]]],
      callbacks: [new callbacks.SwapEMAWeights({ swapOnEpoch }), watcher],
    });
    expect([history.val_loss, seen, model.weights[0].item()]).toEqual([[-2, -3, -4.5], expected, -2.25]);
  });

  test("predicts with the averages, and puts the weights back", async () => {
    const [model, options] = [averaging(), { callbacks: [new callbacks.SwapEMAWeights()] }];
    for (let step = 0; step < 2; step++) await model.trainOnBatch([[1]], [[0]]);
    expect([(await model.predict([[1]], options)).item(), model.weights[0].item()]).toEqual([-3, -2]);
    await expectRejection(descending(new optimizers.SGD()).predict([[1]], options), "FAILED_PRECONDITION", /useEma/);
  });
});

test("a MultiOptimizer chooses by a map or by a function", async () => {
  const { MultiOptimizer, OptimizerMap, SGD } = optimizers;
  const [slow, fast] = [1, 4].map((learningRate) => new SGD({ learningRate }));
  for (const map of [
    new OptimizerMap(slow, { "b/.*": fast }),
    ({ name }: tf.Variable) => (name[0] === "b" ? fast : slow),
  ]) {
    const model = descending(new MultiOptimizer(map));
    await model.trainOnBatch([[1]], [[0]]);
    expect(["a", "b"].map((name) => model.getLayer(name).weights[0].item())).toEqual([-1, -4]);
  }
  const ambiguous = descending(new MultiOptimizer(new OptimizerMap(slow, { "b/.*": fast, ".*": slow })));
  await expectRejection(ambiguous.trainOnBatch([[1]], [[0]]), "INVALID_ARGUMENT", /several patterns/);
});

test("associativeScan keeps the order of its operands", () => {
  // Composes the maps x -> ax + b.
  const compose = ([a, b]: tf.Tensor[], [c, d]: tf.Tensor[]) => [tf.multiply(a, c), tf.add(tf.multiply(b, c), d)];
  const maps = [tf.tensor([2, 3, 1, 2, 2]), tf.tensor([1, 1, 2, 0, 1])];
  expect(ops.associativeScan(compose, maps)[1].arraySync()).toEqual([1, 4, 6, 12, 25]);
  expect(ops.associativeScan(compose, maps, { reverse: true })[1].arraySync()).toEqual([27, 13, 4, 2, 1]);
});
