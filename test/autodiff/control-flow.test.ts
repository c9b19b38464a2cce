import * as tf from "../../src/index.ts";
import { type Floats, testEveryPlacement, type Unary } from "../support/derivatives.ts";
import { expectClose } from "../support/expect.ts";

const x = tf.tensor([0.5, -1, 2]);

const twice =
  (step: Unary): Unary =>
  (t) =>
    tf.whileLoop(
      (iteration) => tf.less(iteration, 2),
      (iteration, value) => [
        tf.add(iteration, 1),
        tf.cond(
          tf.less(iteration, 5),
          () => step(value),
          () => value,
        ),
      ],
      [tf.tensor(0), t],
    )[1];

testEveryPlacement("a custom gradient holds in a branch in a loop", ({ inner, outer }) => {
  const w = new tf.Variable(3);
  const step = tf.customGradient((t: Floats) => {
    const next = tf.add(t, w);
    return [next, (upstream) => [upstream.mul(next).mul(w), null]];
  });
  expectClose(outer(tf.grad(inner(twice(step))))(x), [9 * 3.5 * 6.5, 9 * 2 * 5, 9 * 5 * 8]);
});

testEveryPlacement("recomputation works in a loop and around one", ({ inner, outer }) => {
  const w = new tf.Variable(2);
  const step: Unary = (t) => tf.multiply(tf.square(t), w);
  // Two steps give w³t⁴.
  for (const f of [twice(tf.recomputeGrad(step)), tf.recomputeGrad(twice(step))].map(inner)) {
    expectClose(outer(tf.grad(f))(x), [4, -32, 256]);
    expectClose(outer((t) => tf.grad(() => f(t))(w))(x), [12 * 17.0625]);
  }
});

testEveryPlacement("forward mode and Jacobians pass through a loop", ({ inner, outer }) => {
  const f = inner(twice((t) => tf.square(t)));
  const along: Unary = (t) => {
    const accumulator = new tf.autodiff.ForwardAccumulator(t, [1, 2, 3]);
    return accumulator.jvp(accumulator.record(() => f(t))) as Floats;
  };
  const jacobian: Unary = (t) => {
    const tape = new tf.GradientTape();
    tape.watch(t);
    return tape.jacobian(
      tape.record(() => f(t)),
      t,
    ) as Floats;
  };
  expectClose(outer(along)(x), [0.5, -8, 96]);
  expectClose(outer(jacobian)(x), [0.5, 0, 0, 0, -4, 0, 0, 0, 32]);
});
