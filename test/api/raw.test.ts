import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";

testEveryMode("inputs and attributes go by name", (run) => {
  const product = run((a) => tf.raw.MatMul({ a, b: [[3, 4]], transpose_b: true }), tf.tensor([[1, 2]]));

  expect(product.arraySync()).toEqual([[11]]);
});

test("a list is an array, and several outputs come by name", () => {
  expect(tf.raw.AddN({ inputs: [1, 2, 3] }).item()).toBe(6);
  expect(tf.raw.StringSplitV2({ input: ["a b"], sep: " " }).shape.arraySync()).toEqual([1n, 2n]);
});

test("a missing input and an unknown name are refused", () => {
  expectStatus(() => tf.raw.Neg({} as any), "INVALID_ARGUMENT", /Neg: x is undefined/);
  expectStatus(() => tf.raw.Neg({ x: 1, y: 2 } as any), "INVALID_ARGUMENT", /no attribute y/);
});

test("the ops can be listed", () => {
  expect(Object.keys(tf.raw)).toContain("MatMul");
  expect("NoSuchOp" in tf.raw).toBe(false);
});
