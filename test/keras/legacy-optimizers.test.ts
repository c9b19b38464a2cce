import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";

test("Keras 2's decay of the learning rate is refused, unless it is zero", () => {
  const { SGD } = tf.keras.optimizers;
  expect(SGD.fromConfig({ lr: 0.5, decay: 0 }).learningRate).toBe(0.5);
  expect(() => SGD.fromConfig({ lr: 0.5, decay: 0.01 })).toThrow(/decay = 0.01 is not supported/);
});

test("a LossScaleOptimizer skips a step that overflows, and a checkpoint keeps its state", async () => {
  const { LossScaleOptimizer, SGD } = tf.keras.optimizers;
  const make = () => ({
    weight: tf.variable([1]),
    optimizer: new LossScaleOptimizer(new SGD({ learningRate: 0.5, momentum: 0.5 }), {
      initialScale: 4,
      dynamicGrowthSteps: 2,
    }),
  });
  const [first, second] = [make(), make()];
  for (const gradient of [4, Infinity, 2]) first.optimizer.applyGradients([[tf.tensor([gradient]), first.weight]]);
  await new tf.train.Checkpoint(second).restore(await new tf.train.Checkpoint(first).save("ram://loss-scale/ckpt"));
  for (const { optimizer, weight } of [first, second]) {
    optimizer.applyGradients([[tf.tensor([2]), weight]]);
    expect([weight.item(), optimizer.dynamicScale.item(), optimizer.iterations.item()]).toEqual([-1.125, 4, 3n]);
  }
});
