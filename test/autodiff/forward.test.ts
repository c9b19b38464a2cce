import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { type Floats, testEveryPlacement, type Unary } from "../support/derivatives.ts";
import { expectClose, expectStatus } from "../support/expect.ts";

const points = [0.5, -1, 2];
const x = tf.tensor(points);
const direction = [1, 2, 3];

const along =
  (f: Unary): Unary =>
  (t) => {
    const accumulator = new tf.autodiff.ForwardAccumulator(t, direction);
    return accumulator.jvp(
      accumulator.record(() => f(t)),
      { unconnectedGradients: "zero" },
    );
  };

testEveryPlacement("a Jacobian-vector product", ({ inner, outer }) => {
  expectClose(outer(along(inner((t) => tf.cumprod(t))))(x), [1, -1 + 2 * 0.5, -2 + 2 - 3 * 0.5]);
});

testEveryPlacement("Hessian products, in each order of the two modes", ({ inner, outer }) => {
  const f = inner((t) => tf.sin(t));
  const expected = points.map((t, i) => -Math.sin(t) * direction[i]);
  expectClose(outer(along(tf.grad(f)))(x), expected);
  expectClose(outer(tf.grad(along(f)))(x), expected);
  expectClose(
    outer(along(along(f)))(x),
    expected.map((value, i) => value * direction[i]),
  );
});

test("variables are primals, also when only rows are read", () => {
  const [table, scale] = [new tf.Variable([1, 2, 3]), new tf.Variable(2)];
  const accumulator = new tf.autodiff.ForwardAccumulator({ table, scale }, { table: [10, 20, 30], scale: 1 });
  const y = accumulator.record(tf.function(() => tf.multiply(tf.gather(table, [2, 0]), scale)));
  expect(accumulator.jvp([y, x]).map((tangent) => tangent?.arraySync() ?? null)).toEqual([[63, 21], null]);
});

test("a complex product is not conjugated", () => {
  const z = tf.tensor({ real: 1, imag: 2 }, { dtype: "complex64" });
  const accumulator = new tf.autodiff.ForwardAccumulator(z, z);
  expect(accumulator.jvp(accumulator.record(() => tf.square(z)))?.item()).toEqual({ real: -6, imag: 8 });
});

test("an op without a gradient matters only to what depends on it", () => {
  const opaque = (t: Floats) => tf.execute("PreventGradient", [t])[0] as Floats;
  expectClose(along((t) => tf.add(t, tf.stopGradient(opaque(t))))(x), direction);
  expectStatus(() => along((t) => tf.sin(opaque(t)))(x), "NOT_FOUND", /PreventGradient/);
  const through = tf.customGradient((t: Floats) => [opaque(t), (upstream) => tf.multiply(upstream, 2)]);
  expectClose(along(through)(x), [2, 4, 6]);
});

test("tangents must fit their primals", () => {
  expectStatus(() => new tf.autodiff.ForwardAccumulator(x, [1, 2]), "INVALID_ARGUMENT", /\[2\].*\[3\]/);
  expectStatus(() => new tf.autodiff.ForwardAccumulator([x, x], [x, x]), "INVALID_ARGUMENT", /twice/);
});
