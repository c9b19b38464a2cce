import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { backends, testEveryBackend, testEveryMode } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";
import { compare } from "./compare.ts";
import { programs } from "./programs.ts";
import { Reference } from "./reference.ts";

/** Under an emulator, CI has time for fewer. */
const PROGRAMS_PER_SEED = Number(process.env.PROGRAMS_PER_SEED ?? 100);

for (const seed of [1, 2, 3, 4, 5]) {
  test(`random programs give the reference's values and gradients, eager and compiled [seed ${seed}]`, async () => {
    const property = fc.asyncProperty(programs, async (program) => {
      // Vitest gives up on a worker whose event loop has not turned for a minute.
      await setImmediate();
      return compare(program, backends);
    });
    await fc.assert(property, { seed, numRuns: PROGRAMS_PER_SEED });
  }, 600_000);
}

for (const width of [4, 8, 16, 24, 32]) {
  testEveryMode(`a product reads a transposed and reshaped operand whose panels of ${width} are strided`, (run) => {
    const [a, t] = [seededTensor([8, 12], 1), seededTensor([width, 2, 12], 2)];
    const reference = new Reference();
    const [left, right] = [a, t].map((x) => reference.leaf(x.shape, x.dataSync()));
    const expected = reference.einsum("hd,btd->htb", left, right).values;
    expectClose(
      run((a, t) => tf.matmul(a, tf.reshape(tf.transpose(t), [12, -1])), a, t),
      expected,
    );
    expectClose(
      run((a, t) => tf.einsum("btd,hd->htb", t, a), a, t),
      expected,
    );
  });
}

testEveryBackend("a model that reshapes and permutes a dense layer's result fits a linear map", async () => {
  const { Dense, Permute, Reshape } = tf.keras.layers;
  const model = new tf.keras.Sequential([
    tf.keras.Input([8]),
    new Dense(160),
    new Reshape([10, 16]),
    new Permute([2, 1]),
  ]);
  model.compile({ optimizer: new tf.keras.optimizers.SGD({ learningRate: 100 }), loss: "mse" });
  const x = seededTensor([32, 8], 1, { low: -0.5, high: 0.5 });
  const y = tf.reshape(tf.matmul(x, seededTensor([8, 160], 2)), [32, 16, 10]);
  await model.fit(x, y, { epochs: 300, verbose: 0 });
  expect((await model.evaluate(x, y)).loss).toBeLessThan(1e-8);
});
