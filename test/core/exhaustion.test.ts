import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";
import { backends } from "../support/modes.ts";

const MANY = 2 ** 16;
const column = () => tf.ones([MANY, 1]);

const absurd: Record<string, () => unknown> = {
  zeros: () => tf.zeros([MANY, MANY]),
  "random numbers": () => tf.random.normal([MANY, MANY]),
  "nested values": () => tf.tensor(new Array(MANY).fill(new Array(MANY).fill(0))),
  "a broadcast": () => tf.add(column(), tf.transpose(column())),
  "a compiled product": () => tf.function((x: tf.Tensor) => tf.matmul(x, x, { transposeB: true }))(column()),
  strings: () => tf.fill([2 ** 30], "a"),
  "nested empty arrays": () => tf.zeros([MANY, MANY, 0]).arraySync(),
  "a list of tensors": () => tf.unstack(tf.zeros([2 ** 30, 0])),
};

describe.each(backends)("on %s", (backend) => {
  test.each(Object.keys(absurd))("asking for too much is RESOURCE_EXHAUSTED, and the next op works: %s", (name) => {
    tf.config.backend = backend;
    expectStatus(absurd[name], "RESOURCE_EXHAUSTED", /beyond the limit/);
    expect(tf.matmul(column(), column(), { transposeA: true }).item()).toBe(MANY);
  });
});
