import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";

const skip = (state: tf.Variable, delta: number): tf.Tensor =>
  tf.execute("RngReadAndSkip", [state.handle, 1, delta], {})[0];

test("RngReadAndSkip gives the state, and advances its counter by 256 for each number", () => {
  const state = new tf.Variable([-256n, 7n, 9n], { dtype: "int64" });
  expect(skip(state, 3).arraySync()).toEqual([-256n, 7n, 9n]);
  expect(state.arraySync()).toEqual([512n, 8n, 9n]);
});

test("RngReadAndSkip refuses a state that is too short", () => {
  expectStatus(() => skip(new tf.Variable([1n], { dtype: "int64" }), 1), "INVALID_ARGUMENT", /at least 3/);
});
