import { describe, expect, test } from "vitest";
import { savedFlags } from "../../src/autodiff/backward.ts";
import { getOp } from "../../src/core/dispatch.ts";
import * as tf from "../../src/index.ts";
import type { DefinedOp } from "../../src/ops/define.ts";
import { type Floats, testEveryPlacement } from "../support/derivatives.ts";
import { expectClose, expectStatus } from "../support/expect.ts";

const points = [0.5, -1, 2];
const x = tf.tensor(points);
const valuesOf = (gradient: tf.Tensor | tf.IndexedSlices | null) =>
  gradient && tf.convertToTensor(gradient).arraySync();

function recorded<T>(source: tf.TensorNest, body: () => T, options?: tf.GradientTapeOptions): [tf.GradientTape, T] {
  const tape = new tf.GradientTape(options);
  tape.watch(source);
  return [tape, tape.record(body)];
}

testEveryPlacement("derivatives up to the third", ({ inner, outer }) => {
  const f = inner((t) => tf.multiply(t, tf.sin(t)));
  const { sin, cos } = Math;
  const expected = [
    (t: number) => sin(t) + t * cos(t),
    (t: number) => 2 * cos(t) - t * sin(t),
    (t: number) => -3 * sin(t) - t * cos(t),
  ];
  let derivative = f;
  for (const formula of expected) {
    derivative = inner(tf.grad(derivative));
    expectClose(outer(derivative)(x), points.map(formula));
  }
});

testEveryPlacement("a gradient penalty reaches a variable", ({ inner, outer }) => {
  const w = new tf.Variable(3);
  const slope = tf.grad(inner((t) => tf.multiply(w, tf.square(t))));
  // The sum of (2wt)² has the derivative 8w Σt².
  const penalized = outer((t) => tf.grad(() => tf.square(slope(t)))(w));
  expectClose(penalized(x), [8 * 3 * 5.25]);
});

test("a compiled call serves each choice of watched tensors", () => {
  const [a, b, c] = [2, 3, 5].map((value) => tf.tensor(value));
  const f = tf.function((p: Floats, q: Floats) => tf.multiply(tf.multiply(tf.square(p), tf.square(q)), c));
  for (const [source, expected] of [
    [a, 180],
    [b, 120],
    [c, 36],
  ] as const) {
    const [tape, y] = recorded(source, () => f(a, b));
    expect(valuesOf(tape.gradient(y, source))).toBe(expected);
  }
});

test("a product saves only the factor that a wanted gradient reads", () => {
  const op = getOp("MatMul") as DefinedOp;
  expect(savedFlags(op, {}, [true, false])).toEqual([false, true, false]);
  expect(savedFlags(op, {}, [true, true])).toEqual([true, true, false]);
});

describe("a tape from outside a function", () => {
  test("gives gradients inside it", () => {
    const [tape, y] = recorded(x, () => tf.square(x), { persistent: true });
    const pull = tf.function((seed: Floats) => tape.gradient(y, x, { outputGradients: seed }));
    expect(valuesOf(pull(tf.ones([3])))).toEqual([1, -2, 4]);
    expect(valuesOf(pull(x))).toEqual([0.5, 2, 8]);
  });

  test("records inside it, in each trace", () => {
    const w = new tf.Variable(3);
    const tape = new tf.GradientTape({ persistent: true });
    const step = tf.function((t: Floats) =>
      tape.gradient(
        tape.record(() => tf.multiply(tf.square(w), t)),
        w,
      ),
    );
    expect([valuesOf(step(x)), valuesOf(step(tf.tensor(2)))]).toEqual([9, 12]);
  });
});

test("stopRecording hides ops from that tape alone", () => {
  const [outer, inner] = [new tf.GradientTape(), new tf.GradientTape()];
  outer.watch(x);
  inner.watch(x);
  const y = outer.record(() =>
    inner.record(() =>
      tf.multiply(
        x,
        inner.stopRecording(() => tf.square(x)),
      ),
    ),
  );
  expect(valuesOf(inner.gradient(y, x))).toEqual([0.25, 1, 4]);
  expect(valuesOf(outer.gradient(y, x))).toEqual([0.75, 3, 12]);
});

test("watchedVariables and reset", () => {
  const [a, b, frozen] = [new tf.Variable(2), new tf.Variable(3), new tf.Variable(4, { trainable: false })];
  const tape = new tf.GradientTape();
  const y = tape.record(() => {
    const before = tf.multiply(tf.add(b, frozen), a);
    expect(tape.watchedVariables()).toEqual([b, a]);
    tape.reset();
    return tf.multiply(before, a);
  });
  expect(tape.gradient(y, [a, b]).map(valuesOf)).toEqual([14, null]);
  expect(tape.watchedVariables()).toEqual([a]);
  expectStatus(() => tape.gradient(y, a), "FAILED_PRECONDITION", /persistent/);
});

test("unconnected sources give zeros on request, and output gradients may be plain", () => {
  const unused = new tf.Variable([1, 2]);
  const [tape, y] = recorded(x, () => tf.square(x), { persistent: true });
  const found = tape.gradient(
    { y },
    { x, unused },
    { unconnectedGradients: "zero", outputGradients: { y: [2, 0, 1] } },
  );
  expect([valuesOf(found.x), valuesOf(found.unused)]).toEqual([
    [2, -0, 4],
    [0, 0],
  ]);
  expectStatus(() => tape.gradient(y, x, { unconnectedGradients: "one" as never }), "INVALID_ARGUMENT", /"zero"/);
  expectStatus(() => tape.gradient(y, x, { outputGradients: [1, 2] }), "INVALID_ARGUMENT", /\[2\]/);
});

describe("Jacobians", () => {
  const jacobian = (f: (t: Floats) => Floats) => (t: Floats) => {
    const [tape, y] = recorded(t, () => f(t));
    return tape.jacobian(y, t, { unconnectedGradients: "zero" });
  };

  testEveryPlacement("of a running product", ({ inner, outer }) => {
    const expected = tf.tensor([
      [1, 0, 0],
      [-1, 0.5, 0],
      [-2, 1, -0.5],
    ]);
    expectClose(outer(jacobian(inner((t) => tf.cumprod(t))))(x), expected);
  });

  testEveryPlacement("of a large target", ({ inner, outer }) => {
    const t = tf.range(0, 100, 1, { dtype: "float32" });
    expectClose(outer(jacobian(inner(tf.square)))(t), tf.linalg.diag(tf.multiply(t, 2)));
  });

  testEveryPlacement("of a batch", ({ inner, outer }) => {
    const f = inner((t) =>
      tf.matmul(tf.square(t), [
        [1, 2, 3],
        [4, 5, 6],
      ]),
    );
    const found = outer((t) => {
      const [tape, y] = recorded(t, () => f(t));
      return tape.batchJacobian(y, t) as Floats;
    })(
      tf.tensor([
        [1, 2],
        [3, 4],
      ]),
    );
    expectClose(
      found,
      tf.tensor([
        [
          [2, 16],
          [4, 20],
          [6, 24],
        ],
        [
          [6, 32],
          [12, 40],
          [18, 48],
        ],
      ]),
    );
  });

  testEveryPlacement("of a Jacobian is the Hessian", ({ inner, outer }) => {
    expectClose(
      outer(jacobian(inner(jacobian((t) => tf.reduceProd(t)))))(x),
      tf.tensor([
        [0, 2, -1],
        [2, 0, 0.5],
        [-1, 0.5, 0],
      ]),
    );
  });

  test("of rows of a variable, of nothing, and by what is unconnected", () => {
    const table = new tf.Variable([1, 2, 3]);
    const [tape, rows] = recorded(x, () => tf.gather(table, [2, 0]), { persistent: true });
    expect(tape.jacobian(rows, [table, x]).map(valuesOf)).toEqual([
      [
        [0, 0, 1],
        [1, 0, 0],
      ],
      null,
    ]);
    expect(tape.jacobian(rows, x, { unconnectedGradients: "zero" }).shape).toEqual([2, 3]);
    expect(jacobian((t) => tf.slice(t, [0], [0]))(x).shape).toEqual([0, 3]);
    expectStatus(() => tape.batchJacobian(rows, table), "INVALID_ARGUMENT", /rank 2/);
  });
});

describe("tf.grad", () => {
  test("takes structures, plain numbers and further arguments", () => {
    const f = ({ a, b }: { a: Floats; b: Floats; unused: Floats }, n: number) => tf.multiply(tf.pow(a, n), b);
    const two = tf.tensor(2);
    const { value, grad } = tf.valueAndGrad(f)({ a: two, b: two, unused: two }, 3);
    expect([value, grad.a, grad.b, grad.unused].map(valuesOf)).toEqual([16, 24, 8, 0]);
    expect(
      tf
        .grad((t) => tf.square(t))([1, 2])
        .arraySync(),
    ).toEqual([2, 4]);
    expectStatus(() => tf.grad((t: tf.Tensor) => t)(tf.range(3)), "INVALID_ARGUMENT", /int32/);
  });

  test("does not confuse an inner variable with an outer one", () => {
    const f = (t: Floats) => tf.multiply(t, tf.grad((u) => tf.add(t, u))(t));
    expect(tf.grad(f)(1).item()).toBe(1);
  });
});
