// Eager control flow is plain JavaScript on a tape, so it is the reference for the gradients of If, Case and While.

import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { type Float, flowPrograms, input, isPositive, matrix, type Program, repeat } from "../support/flow-programs.ts";

const anyRows = { inputSignature: [new tf.TensorSpec([null, 3])] };
const { programs, slopeOf } = flowPrograms(new tf.Variable(matrix));

function expectSameResults(actual: Program, expected: Program): void {
  for (const x of [input, tf.negative(input)]) expectClose(actual(x), expected(x), { rtol: 2e-4, atol: 1e-5 });
}

describe.each(Object.entries(programs))("%s", (_, program) => {
  test("under a tape inside the function", () => {
    expectSameResults(tf.function(slopeOf(program)), slopeOf(program));
  });

  test("under a tape outside the function, with an unknown size", () => {
    expectSameResults(slopeOf(tf.function(program, anyRows)), slopeOf(program));
  });

  test("in forward mode", () => {
    const tangentOf = (f: Program) => (x: Float) => {
      const accumulator = new tf.autodiff.ForwardAccumulator(x, tf.cos(x));
      return accumulator.jvp(
        accumulator.record(() => f(x)),
        { unconnectedGradients: "zero" },
      );
    };
    expectSameResults(tf.function(tangentOf(program)), tangentOf(program));
    expectSameResults(tangentOf(tf.function(program)), tangentOf(program));
  });

  test("to the second order, with the tapes on either side", () => {
    const expected = slopeOf(slopeOf(program));
    expectSameResults(tf.function(expected, anyRows), expected);
    expectSameResults(slopeOf(slopeOf(tf.function(program))), expected);
  });
});

test("a loop's derivatives of x^5 are those of calculus, to the third order", () => {
  const derivative =
    (f: Program): Program =>
    (x) => {
      const tape = new tf.GradientTape();
      const y = tape.record(() => {
        tape.watch(x);
        return f(x);
      });
      return tape.gradient(y, x) as Float;
    };
  const first = derivative((x) => repeat(4, (power) => tf.multiply(power, x), x));

  const values = [first, derivative(first), derivative(derivative(first))].map((f) => tf.function(f)(tf.tensor(2)));

  expect(values.map((value) => value.item())).toEqual([80, 160, 240]);
});

test("the gradient uses the random values that the loop drew, and repeats no write", () => {
  const iterations = new tf.Variable(0);
  const noisy = tf.function((x: Float) =>
    repeat(
      3,
      (h) => {
        iterations.assignAdd(1);
        return tf.multiply(h, tf.multiply(iterations, tf.random.uniform([4])));
      },
      x,
    ),
  );
  const [tape, ones] = [new tf.GradientTape({ watchAccessedVariables: false }), tf.ones([4])];

  const product = tape.record(() => {
    tape.watch(ones);
    return noisy(ones);
  });

  expectClose(tape.gradient(product, ones) as Float, product);
  expect(iterations.item()).toBe(3);
});

test("a source that no branch or iteration depends on has no gradient", () => {
  const tape = new tf.GradientTape();
  const unrelated = tf.function((x: Float) =>
    tf.cond(
      isPositive(x),
      () => repeat(2, (h) => tf.add(h, tf.stopGradient(x)), tf.zerosLike(x)),
      () => tf.onesLike(x),
    ),
  );

  const y = tape.record(() => {
    tape.watch(input);
    return unrelated(input);
  });

  expect(tape.gradient(y, input)).toBeNull();
});
