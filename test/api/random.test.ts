// The expected numbers are those of the same calls in Python, under TensorFlow 2.19.

import { afterEach, expect, test, vi } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { testEveryBackend, testEveryMode } from "../support/modes.ts";

const { random } = tf;
const SIX = [0, 1, 2, 3, 4, 5];
const LOGITS = [
  [0, 1, 2],
  [3, 0, 3],
];

afterEach(() => random.setSeed(null));

test.each([
  [1234, [0.53803933, 0.36461866], [0.32536471, 0.1387006]],
  [0, [0.29197514, 0.20656645], [0.55541408, 0.22129297]],
  [-7, [0.59997857, 0.7441417], [0.35099792, 0.414433]],
  [2 ** 40 + 5, [0.06441069, 0.50389373], [0.85340893, 0.71821606]],
])("the global seed %d gives Python's sequence", (seed, first, second) => {
  random.setSeed(seed);
  expectClose(random.uniform([2]), first);
  expectClose(random.uniform([2]), second);
});

test("the sequence is still Python's after 700 calls", () => {
  random.setSeed(5);
  for (let i = 1; i < 700; i++) random.uniform([1]);
  expectClose(random.uniform([1]), [0.06045055]);
});

testEveryBackend("every distribution follows the global seed", () => {
  random.setSeed(5);
  expectClose(random.normal([3], { mean: 1, stddev: 2 }), [0.63938665, -0.90057254, 0.92071903]);
  expectClose(random.truncatedNormal([5]), [0.22652864, 0.8106553, 0.74660939, 0.77497029, -0.62821633]);
  expectClose(random.uniform([4], { minval: -5, maxval: 100, dtype: "int32" }), [49, 61, 0, 83]);
  expectClose(random.shuffle(SIX), [1, 5, 0, 3, 2, 4]);
  expectClose(random.categorical(LOGITS, 5), [2, 2, 2, 2, 1, 1, 0, 0, 2, 0]);
  expectClose(random.uniform([2], { minval: -1, maxval: 3, dtype: "float64" }), [-0.93915881, 0.64822661]);
});

testEveryBackend("an op's own seed picks a sequence, and each call goes on in it", () => {
  const seed = 3;
  const draws = [
    [() => random.uniform([2], { seed }), [0.38692939, 0.36002624], [0.19575107, 0.07571161]],
    [() => random.normal([2], { seed }), [1.06166208, -0.87857831]],
    [
      () => random.truncatedNormal([3], { seed }),
      [1.0616621, -0.8785783, 0.1118722],
      [-0.1665053, -0.3023496, -1.2736471],
    ],
    [() => random.uniform([3], { maxval: 1000, dtype: "int64", seed }), [935, 900, 503], [238, 489, 834]],
    [() => random.shuffle(SIX, { seed }), [5, 4, 2, 0, 3, 1], [1, 3, 4, 5, 2, 0]],
    [() => random.categorical(LOGITS, 5, { seed }), [1, 2, 0, 2, 2, 2, 0, 2, 0, 0], [2, 2, 2, 2, 1, 0, 0, 2, 2, 0]],
  ] as const;
  for (const [draw, ...results] of draws) for (const expected of results) expectClose(draw(), expected);
});

testEveryBackend("a function gives new numbers at each call, and repeats them after setSeed", () => {
  const draw = tf.function(() => [random.uniform([]), random.uniform([])]);
  for (let round = 0; round < 2; round++) {
    random.setSeed(9);
    expectClose(
      draw().map((x) => x.dataSync()[0]),
      [0.08012962, 0.99037385],
    );
    expectClose(
      draw().map((x) => x.dataSync()[0]),
      [0.21256793, 0.76697242],
    );
  }
});

test("a function that is inlined twice does not repeat itself", () => {
  random.setSeed(9);
  const inner = tf.function(() => random.uniform([1]));
  const [first, second] = tf.function(() => [inner(), inner()])();
  expectClose(first, [0.08012962]);
  expectClose(second, [0.21256793]);
});

test("a trace that was dropped from its function's cache goes on in its sequence", () => {
  const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  random.setSeed(9);
  const direct = tf.function((_: tf.Tensor) => random.uniform([]));
  const nested = tf.function((_: tf.Tensor) => tf.function(() => random.uniform([]))());
  for (const expected of [0.08012962, 0.21256793]) {
    for (let size = 0; size < 300; size++)
      for (const draw of [direct, nested]) expectClose(draw(tf.zeros([size])), [expected]);
  }
  warn.mockRestore();
});

test("an op-seeded sequence outlasts any number of other draws", () => {
  const draw = () => random.uniform([2], { seed: 3 });
  expectClose(draw(), [0.38692939, 0.36002624]);
  for (let seed = 4; seed < 17_000; seed++) random.shuffle([0], { seed });
  expectClose(draw(), [0.19575107, 0.07571161]);
});

test("a function traced without a seed is unpredictable until one is set", () => {
  const draw = tf.function(() => random.uniform([8]));
  const after = (seed: number | null) => {
    random.setSeed(seed);
    return draw().arraySync();
  };
  expect(after(null)).not.toEqual(after(null));
  expect(after(1)).toEqual(after(1));
  expect(after(1)).not.toEqual(after(2));
});

testEveryMode("a seed gives the same bits on any number of threads", (run) => {
  const [one, ...more] = [1, 2, 3].map((threads) => {
    tf.config.threads = threads;
    random.setSeed(11);
    const results = run(() => [random.uniform([70_001]), random.normal([70_001])]);
    return Buffer.concat(results.map((result) => new Uint8Array(result.dataSync().buffer)));
  });
  for (const other of more) expect(other.equals(one)).toBe(true);
});

testEveryMode("stateless draws depend on their seed alone", (run) => {
  const check = (draw: (seed: tf.Tensor<"int32">) => tf.Tensor, expected: number[]) =>
    expectClose(run(draw, tf.tensor([1, 2], { dtype: "int32" })), expected);
  check((seed) => random.statelessUniform([2], seed, { minval: 2, maxval: 5 }), [4.53218126, 2.57613611]);
  check((seed) => random.statelessNormal([3], seed, { mean: 1, stddev: 2 }), [2.08822012, 1.41476059, 1.14712858]);
  check((seed) => random.statelessTruncatedNormal([3], seed), [0.54411012, 0.20738031, 0.07356432]);
  check((seed) => random.statelessUniform([3], seed, { maxval: 10, dtype: "int32" }), [0, 9, 4]);
  check((seed) => random.statelessShuffle([0, 1, 2, 3, 4], seed), [0, 2, 1, 4, 3]);
  check((seed) => random.statelessCategorical([[0, 1, 2]], 6, seed), [2, 2, 1, 2, 2, 2]);
  expect(random.split([1, 2]).arraySync()).toEqual([
    [1105988140, 1738052849],
    [-335576002, 370444179],
  ]);
});

test("bad arguments are refused", () => {
  expectStatus(() => random.setSeed(0.5), "INVALID_ARGUMENT", /whole number/);
  expectStatus(() => random.uniform([2], { dtype: "int32" }), "INVALID_ARGUMENT", /maxval/);
  expectStatus(() => random.uniform([2], { dtype: "int32", minval: 3, maxval: 3 }), "INVALID_ARGUMENT", /greater/);
  expectStatus(() => random.normal([-1]), "INVALID_ARGUMENT", /negative/);
  expectStatus(() => random.normal([2 ** 20, 2 ** 20]), "RESOURCE_EXHAUSTED");
  expectStatus(() => random.statelessNormal([2], [1, 2, 3]), "INVALID_ARGUMENT", /seed/);
});
