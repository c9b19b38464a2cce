import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";

test("Keras 2's decay of the learning rate is refused, unless it is zero", () => {
  const { SGD } = tf.keras.optimizers;
  expect(SGD.fromConfig({ lr: 0.5, decay: 0 }).learningRate).toBe(0.5);
  expect(() => SGD.fromConfig({ lr: 0.5, decay: 0.01 })).toThrow(/decay = 0.01 is not supported/);
});
