// A recomputed function must give the gradients, the state and the later random numbers that the plain one gives.

import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { Machine } from "../../src/backends/machine.ts";
import * as tf from "../../src/index.ts";
import { type Floats, testEveryPlacement, type Unary } from "../support/derivatives.ts";
import { expectClose, expectStatus } from "../support/expect.ts";

afterEach(() => tf.random.setSeed(null));

const { layers } = tf.keras;
const ones = tf.ones([64]);

const masks: Record<string, () => Unary> = {
  "tf.random": () => (t) => t.mul(tf.random.normal([64])).mul(tf.random.uniform([64])),
  "an op seed": () => (t) => t.mul(tf.random.normal([64], { seed: 3 })),
  "tf.nn.dropout": () => (t) => tf.nn.dropout(t, 0.5),
  "a Dropout layer": () => {
    const layer = new layers.Dropout(0.5);
    return (t) => layer.apply(layer.apply(tf.reshape(t, [64]), { training: true }), { training: true }) as Floats;
  },
  "a compiled function": () => tf.function((t: Floats) => t.mul(tf.random.normal([64]))),
  "a nested recomputation": () => tf.recomputeGrad((t: Floats) => t.mul(tf.random.normal([64]))),
  "a branch in a loop": () =>
    tf.function((t: Floats) => {
      const noisy = (u: Floats) =>
        tf.cond(
          tf.greater(tf.size(u), 0),
          () => u.mul(tf.random.normal([64])),
          () => u,
        );
      return tf.whileLoop(
        (i) => tf.less(i, 2),
        (i, u) => [tf.add(i, 1), tf.reshape(noisy(u), [64])],
        [tf.tensor(0), tf.reshape(t, [64])],
      )[1];
    }),
};

for (const [name, make] of Object.entries(masks)) {
  testEveryPlacement(`the gradient has the mask that ${name} drew`, ({ inner, outer }) => {
    const f = inner(tf.recomputeGrad(make()));
    // The function is linear, so at 1 its value is its gradient.
    const both = outer((t) => {
      const tape = new tf.GradientTape();
      tape.watch(t);
      const y = tape.record(() => f(t));
      return tf.stack([y, tf.convertToTensor(tape.gradient(y, t) as Floats)]);
    });
    const [[value, gradient], [next]] = [tf.unstack(both(ones)), tf.unstack(both(ones))];
    expectClose(gradient, value, { atol: 1e-5 });
    expect(next.arraySync()).not.toEqual(value.arraySync());
  });
}

testEveryPlacement("batch statistics are updated once", ({ inner, outer }) => {
  const layer = new layers.BatchNormalization({ momentum: 0.5 });
  const f = inner(tf.recomputeGrad((t: Floats) => layer.apply(tf.reshape(t, [2, 1]), { training: true }) as Floats));
  outer(tf.grad(f))(tf.tensor([2, 6]));
  const [, , mean, variance] = layer.getWeights();
  expectClose(mean, [2]);
  expectClose(variance, [2.5]);
});

testEveryPlacement("variables have the values that the first run saw, to the second order", ({ inner, outer }) => {
  const count = new tf.Variable(1, { trainable: false });
  const f = tf.recomputeGrad((t: Floats) => t.mul(t).mul(count.assignAdd(1)));
  const twice = inner((t) => f(t).add(f(t)));
  expectClose(outer(tf.grad(twice))(tf.tensor(5)), [2 * 5 * (2 + 3)]);
  expectClose(outer(tf.grad(tf.grad(twice)))(tf.tensor(5)), [2 * (4 + 5)]);
  expect(count.item()).toBe(5);
});

testEveryPlacement("the second derivative by a variable passes through its logged value", ({ inner, outer }) => {
  const w = new tf.Variable(3);
  const f = inner(tf.recomputeGrad((t: Floats) => t.mul(w).mul(w).mul(w)));
  expectClose(outer((t) => tf.grad(() => tf.grad(() => f(t))(w))(w))(tf.tensor(2)), [6 * 3 * 2]);
});

test("the second run uses up no random numbers", () => {
  const after = (wrap: (f: Unary) => Unary) => {
    tf.random.setSeed(4);
    const gradient = tf.grad(wrap(masks["tf.random"]()))(ones);
    return [gradient.arraySync(), tf.random.uniform([2]).arraySync()];
  };
  expect(after(tf.recomputeGrad)).toEqual(after((f) => f));
});

test("weights that are drawn on first use do not take the place of later draws", () => {
  let weights: tf.Variable<"float32"> | undefined;
  const f = tf.recomputeGrad((t: Floats) => {
    weights ??= new tf.Variable(tf.random.normal([64], { stddev: 2 }));
    return t.mul(weights).mul(tf.random.normal([64]));
  });
  const tape = new tf.GradientTape();
  tape.watch(ones);
  const y = tape.record(() => f(ones));
  expectClose(tape.gradient(y, ones) as Floats, y, { atol: 1e-5 });
});

test("a function that draws differently the second time is refused", () => {
  let runs = 0;
  const f = tf.recomputeGrad((t: Floats) => (runs++ === 0 ? t.mul(tf.random.normal([64])) : t.mul(2)));
  expectStatus(() => tf.grad(f)(ones), "FAILED_PRECONDITION", /RandomStandardNormal less often/);
});

test("inside a step of fit, the intermediates of one block at a time take memory", async () => {
  const [rows, wide, depth] = [256, 512, 8];
  const starts = vi.spyOn(Machine.prototype, "start");
  onTestFinished(() => starts.mockRestore());
  const largestArena = async (wrap: (f: any) => any) => {
    class Block extends layers.Layer {
      up = new layers.Dense(wide, { activation: "tanh" });
      down = new layers.Dense(8);
      call(x: any): any {
        return wrap((x: any) => this.down.apply(this.up.apply(x)))(x);
      }
    }
    const model = new tf.keras.Sequential([tf.keras.Input([8]), ...Array.from({ length: depth }, () => new Block())]);
    model.compile({ optimizer: "sgd", loss: "mse" });
    starts.mockClear();
    await model.trainOnBatch(tf.ones([rows, 8]), tf.ones([rows, 8]));
    return Math.max(...starts.mock.calls.map(([list]) => list.arenaBytes)) / (4 * rows * wide);
  };
  expect(await largestArena((f) => f)).toBeGreaterThanOrEqual(depth);
  expect(await largestArena(tf.recomputeGrad)).toBeLessThan(depth / 2);
});
