// A browser cannot carry a value across an await. This runs the library with the browser's version of that module.

import { afterAll, expect, test, vi } from "vitest";

vi.mock("../../src/core/async-local.node.ts", () => import("../../src/core/async-local.browser.ts"));
// Test files share their modules, so the next one would get the browser's version too.
afterAll(() => {
  vi.doUnmock("../../src/core/async-local.node.ts");
  vi.resetModules();
});

test("in a browser, a tf.function in a pipeline draws the same numbers however far prefetch reads ahead", async () => {
  vi.resetModules();
  const tf = await import("../../src/index.ts");
  const { FOLLOWS_AWAITS } = await import("../../src/core/async-local.node.ts");
  expect(FOLLOWS_AWAITS).toBe(false);

  const lossesWith = async (bufferSize: number): Promise<number[]> => {
    tf.random.setSeed(1);
    const layer = new tf.keras.layers.GaussianNoise(1);
    const noisy = tf.function(() => [tf.random.normal([2, 1]), layer.apply([[0], [0]], { training: true })]);
    const model = new tf.keras.Sequential([tf.keras.Input([1]), new tf.keras.layers.Dense(1)]);
    model.compile({ optimizer: "sgd", loss: "mse" });
    const data = tf.data.Dataset.range(20).map(noisy).prefetch(bufferSize);
    const first = await model.fit(data, { stepsPerEpoch: 2, verbose: 0 });
    const second = await model.fit(data, { stepsPerEpoch: 2, verbose: 0 });
    return [...first.history.loss, ...second.history.loss];
  };
  expect(await lossesWith(8)).toEqual(await lossesWith(1));
});
