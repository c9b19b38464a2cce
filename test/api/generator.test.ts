import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";

const recorded = JSON.parse(readFileSync(new URL("../fixtures/media/generator.json", import.meta.url), "utf8"));

test("a generator draws TensorFlow's numbers, eagerly and in a function", () => {
  const generator = tf.random.Generator.fromSeed(7);
  const draws = [
    generator.normal([2, 3], { mean: 1, stddev: 2 }),
    tf.function(() => generator.uniform([3], { minval: -1, maxval: 3 }))(),
    generator.uniform([4], { minval: 5, maxval: 99, dtype: "int32" }),
    generator.truncatedNormal([3]),
    tf.random.statelessNormal([2], generator.makeSeeds(2).slice(":", 1)),
    generator.split(2)[1].normal([2]),
    generator.normal([]),
  ];
  for (const [i, { shape, values }] of recorded.entries()) {
    expect(draws[i].shape).toEqual(shape);
    expectClose(draws[i], values, { atol: 1e-5 });
  }
});

test("a checkpoint holds a generator's place in its sequence", async () => {
  const generator = tf.random.Generator.fromNonDeterministicState();
  const checkpoint = new tf.train.Checkpoint({ generator });
  const path = await checkpoint.write(`${temporaryFolder()}/state`);
  const [first, second] = [generator.normal([3]).arraySync(), generator.normal([3]).arraySync()];
  await checkpoint.restore(path);
  expect(second).not.toEqual(first);
  expect(generator.normal([3]).arraySync()).toEqual(first);
});
