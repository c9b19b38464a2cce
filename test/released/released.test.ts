import { cpSync, readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { runProgram, temporaryFolder } from "../support/process.ts";
import { STEPS, train } from "./backup.ts";
import { buildModels, images, points, targets } from "./program.ts";
import { scaled } from "./snapshot.ts";

const stored = (name: string) => fileURLToPath(new URL(`../fixtures/released/${name}`, import.meta.url));

test("a program of the first release compiles against the built declarations", () => {
  const { status, stdout } = runProgram(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "test/released"]);
  expect([stdout, status]).toEqual(["", 0]);
});

test("subclasses of the first release still train", async () => {
  const { regressor } = buildModels();
  const { history } = await regressor.fit(points, targets, { verbose: false });
  // The errors are 2 and 4, and each weight's gradient is minus the mean of the points.
  expect(history).toEqual({ loss: [3], batches: [1] });
  for (const weight of regressor.getWeights()) expect(weight.item()).toBeCloseTo(1.15, 6);
});

test("the first release's checkpoint restores whole, and agrees with its SavedModel", async () => {
  const models = buildModels();
  const status = await new tf.train.Checkpoint(models).restore(stored("checkpoint"));
  const served = await (await tf.loadModel(stored("saved_model"))).run({ inputs: images() });
  expectClose(await models.convnet.predict(images()), served.output_0, { atol: 1e-6 });

  // Slots are restored as they are made. With the first step's gradient in them, the second step is by their mean.
  await models.regressor.fit(points, targets, { verbose: false });
  for (const weight of models.regressor.getWeights())
    expect(weight.item()).toBeCloseTo(1.15 + (0.1 * (1.5 + 1.5 * 1.15)) / 2, 5);
  await models.convnet.fit(images(), [0, 2], { verbose: false });
  expect(models.convnet.optimizer?.iterations.item()).toBe(4n);
  status.assertConsumed();
});

test("a released backup of fit, from its sixth step, goes on to the weight that the whole run gives", async () => {
  const folder = temporaryFolder();
  cpSync(stored("backup"), folder, { recursive: true });
  let [weight, velocity] = [0, 0];
  for (let step = 0; step < STEPS; step++) {
    velocity = 0.5 * velocity - 0.1 * 2 * (weight - 2);
    weight += velocity;
  }
  expect(await train(folder)).toEqual({ weight: expect.closeTo(weight, 5), steps: STEPS - 6 });
});

test("a released snapshot is neither served nor removed, and still loads whole", async () => {
  const folder = temporaryFolder();
  cpSync(stored("snapshots"), folder, { recursive: true });
  const [name] = readdirSync(folder);
  const valuesOf = async (dataset: tf.data.Dataset<{ scaled: tf.Tensor }>) =>
    (await dataset.toArray()).map((element) => element.scaled.item());
  expect(await valuesOf(scaled(folder, 3))).toEqual([0n, 3n, 6n, 9n]);
  expect(await valuesOf(await tf.data.Dataset.load(`${folder}/${name}`))).toEqual([0n, 2n, 4n, 6n]);
});
