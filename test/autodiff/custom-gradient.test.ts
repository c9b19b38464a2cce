import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { type Floats, testEveryPlacement, type Unary } from "../support/derivatives.ts";
import { expectClose, expectStatus } from "../support/expect.ts";

const points = [0.5, -1, 2];
const x = tf.tensor(points);

describe("tf.customGradient", () => {
  const softplus = tf.customGradient((t: Floats) => {
    const sum = tf.add(1, tf.exp(t));
    return [tf.log(sum), (upstream) => tf.multiply(upstream, tf.subtract(1, tf.divide(1, sum)))];
  });

  testEveryPlacement("replaces a gradient that would be NaN", ({ inner, outer }) => {
    expectClose(outer(tf.grad(inner(softplus)))(tf.tensor([0, 100])), [0.5, 1]);
  });

  testEveryPlacement("is differentiated again through what it closes over", ({ inner, outer }) => {
    const expected = points.map((t) => Math.exp(t) / (1 + Math.exp(t)) ** 2);
    expectClose(outer(tf.grad(tf.grad(inner(softplus))))(x), expected);
  });

  testEveryPlacement("may use itself in its gradient", ({ inner, outer }) => {
    const odd: Unary = tf.customGradient((t: Floats) => [tf.exp(t), (upstream) => upstream.mul(odd(t)).mul(2)]);
    expectClose(
      outer(tf.grad(tf.grad(inner(odd))))(x),
      points.map((t) => 4 * Math.exp(t)),
    );
  });

  testEveryPlacement("has several arguments and results", ({ inner, outer }) => {
    const pair = tf.customGradient((a: Floats, _count: number, b: Floats) => [
      { a, b, position: tf.argMax(a) },
      (upstream) => [tf.add(tf.multiply(upstream.a, 3), upstream.b), null],
    ]);
    expectClose(outer(tf.grad(inner((t) => pair(t, 2, tf.square(t)).a)))(x), [3, 3, 3]);
  });

  testEveryPlacement("gives gradients to the variables that it reads", ({ inner, outer }) => {
    const w = new tf.Variable(3);
    const scale = inner(
      tf.customGradient((t: Floats) => [
        tf.multiply(t, w),
        (upstream, variables) => [tf.multiply(upstream, w), variables.map(() => tf.reduceMax(t))],
      ]),
    );
    expectClose(outer(tf.grad(scale))(x), [3, 3, 3]);
    expectClose(outer((t) => tf.grad(() => scale(t))(w))(x), [2]);
  });

  testEveryPlacement("reports a faulty gradient only when it is needed", ({ inner, outer }) => {
    const w = new tf.Variable(3, { name: "weight" });
    const forgetful = inner(tf.customGradient((t: Floats) => [tf.multiply(t, w), (upstream) => upstream]));
    expectClose(outer(forgetful)(x), [1.5, -3, 6]);
    expectStatus(() => outer(tf.grad(forgetful))(x), "INVALID_ARGUMENT", /variables weight/);
  });

  test("checks what it is given", () => {
    const misshapen = tf.customGradient((t: Floats) => [t, (upstream) => tf.reduceSum(upstream)]);
    expectStatus(() => tf.grad(misshapen)(x), "INVALID_ARGUMENT", /\[\].*\[3\]/);
    expectStatus(() => tf.customGradient((t: Floats) => t as never)(x), "INVALID_ARGUMENT", /\[result, gradient/);
  });
});

// The expected values are TensorFlow 2.19's.
describe("a tensor that a custom gradient's function closes over", () => {
  const [a, c] = [tf.tensor(2), tf.tensor(3)];
  const closing = (over: Floats, t: Floats) =>
    tf.customGradient((u: Floats) => [u.mul(over).mul(over), (upstream) => upstream.mul(100)])(t);
  const gradientsOf = (watched: tf.Tensor[], f: () => tf.Tensor, sources = watched) => {
    const tape = new tf.GradientTape();
    tape.watch(watched);
    return tape.gradient(tape.record(f), sources);
  };
  const plain = (gradients: unknown[]) => gradients.map((gradient) => gradient && (gradient as Floats).item());

  test("has its ordinary gradient unless an argument is watched too", () => {
    expect(plain(gradientsOf([c], () => closing(c, a)))).toEqual([12]);
    expect(plain(gradientsOf([a, c], () => closing(c, a)))).toEqual([100, null]);
    expect(plain(gradientsOf([a], () => closing(a.mul(2), a)))).toEqual([100]);
  });

  test("may come from a variable, or be a frozen one", () => {
    const [w, frozen] = [new tf.Variable(5), new tf.Variable(3, { trainable: false })];
    expect(plain(gradientsOf([w], () => closing(w.mul(1), a)))).toEqual([20]);
    expect(plain(gradientsOf([frozen], () => closing(frozen, a)))).toEqual([12]);
  });

  test("is judged by each tape for itself", () => {
    let [y, inner]: [tf.Tensor, unknown[]] = [a, []];
    const outer = gradientsOf([c], () => {
      inner = gradientsOf([a], () => (y = closing(c, a)));
      return y;
    });
    expect(plain([...inner, ...outer])).toEqual([100, 12]);
  });

  test("has none inside tf.function", () => {
    expect(tf.function((over: Floats) => gradientsOf([over], () => closing(over, a)))(c)).toEqual([null]);
  });

  test("has its tangent carried forward, eager and traced", () => {
    const tangents = (t: Floats, over: Floats) =>
      [[over], [t, over]].map((primals) => {
        const accumulator = new tf.autodiff.ForwardAccumulator(
          primals,
          primals.map(() => 1),
        );
        return accumulator.jvp(accumulator.record(() => closing(over, t)));
      });
    for (const f of [tangents, tf.function(tangents)]) expect(plain(f(a, c))).toEqual([12, 21]);
  });
});

describe("tf.recomputeGrad", () => {
  testEveryPlacement(
    "reaches arguments, variables and what is closed over, to the second order",
    ({ inner, outer }) => {
      const w = new tf.Variable(3);
      const cube = tf.recomputeGrad(tf.function((t: Floats) => t.mul(t).mul(t)));
      const f = inner((t) => {
        const closedOver = tf.multiply(t, 2);
        return tf.recomputeGrad((u: Floats) => cube(u).mul(closedOver).mul(w))(t);
      });
      // f is 2wt⁴.
      expectClose(
        outer(tf.grad(f))(x),
        points.map((t) => 24 * t ** 3),
      );
      expectClose(
        outer(tf.grad(tf.grad(f)))(x),
        points.map((t) => 72 * t ** 2),
      );
      expectClose(outer((t) => tf.grad(() => f(t))(w))(x), [2 * (0.0625 + 1 + 16)]);
    },
  );

  test("runs the function again only for a gradient", () => {
    let runs = 0;
    const f = tf.recomputeGrad((t: Floats) => {
      runs++;
      return tf.sin(t);
    });
    f(x);
    expect(runs).toBe(1);
    expectClose(tf.grad(f)(x), points.map(Math.cos));
    expect(runs).toBe(3);
  });
});
