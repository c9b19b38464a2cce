// Random programs, fused and vectorised, against the interpreter, which runs one primitive at a time.

import fc from "fast-check";
import { expect, test } from "vitest";
import { x86Target } from "../../src/backends/x86/processor.ts";
import { matmul } from "../../src/compiler/builders.ts";
import { convolve } from "../../src/compiler/convolution.ts";
import { interpret } from "../../src/compiler/interpreter/interpret.ts";
import { scheduleProgram } from "../../src/compiler/schedule/schedule.ts";
import { select, type Value } from "../../src/compiler/value.ts";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { seededTensor } from "../support/random.ts";
import { randomProgram } from "./cases.ts";
import { type Build, compile, testEveryEmitter, toProgram } from "./harness.ts";

testEveryEmitter(
  "a random program gives what the interpreter gives",
  (run) => {
    fc.assert(
      fc.property(randomProgram, ({ build, tensors }) => {
        const expected = interpret(toProgram(build, tensors))(tensors.map((tensor) => tensor.host()));
        // Once between guards, and once in the arena, where buffers take one another's places.
        const inArena = compile(toProgram(build, tensors))(tensors.map((tensor) => tensor.host()));
        for (const [i, actual] of [...run(build, ...tensors), ...inArena].entries())
          expectClose(actual, expected[i % 2], { rtol: 0, atol: 0 });
      }),
      { seed: 11, numRuns: Number(process.env.FUSION_RUNS ?? 120) },
    );
  },
  [2],
);

testEveryEmitter(
  "a formula with more live values than registers is right",
  (run) => {
    const tensors = Array.from({ length: 24 }, (_, seed) => seededTensor([5, 43], seed));
    const build: Build = (...values) => {
      const waves = values.map((value, i) => (i < 20 ? value.apply("tanh") : value));
      const forwards = waves.reduce((total, wave) => select(total.lt(wave), total.add(wave), total.mul(wave)).min(4));
      return waves.reduceRight((total, wave) => total.mul(0.5).add(wave), forwards);
    };
    const [expected] = interpret(toProgram(build, tensors))(tensors.map((tensor) => tensor.host()));
    expectClose(run(build, ...tensors)[0], expected, { rtol: 1e-5, atol: 1e-5 });
  },
  [1],
);

const planOf = (build: Build, ...shapes: number[][]) =>
  scheduleProgram(
    toProgram(
      build,
      shapes.map((shape) => seededTensor(shape, 0)),
    ),
    x86Target(),
  ).now();
const templatesOf = (build: Build, ...shapes: number[][]) =>
  planOf(build, ...shapes).steps.map(({ spec }) => spec.template);

test("a chain of elementwise ops, views and a reduction is one kernel", () => {
  expect(templatesOf((x, y) => x.permute([1, 0]).sub(y).square().sum([1]).div(40).sqrt(), [40, 50], [40])).toEqual([
    "loops",
  ]);
});

test("a convolution, its bias and its activation are one kernel", () => {
  const axis = { input: 12, output: 10, taps: 3, stride: 1, dilation: 1, padBefore: 0 };
  expect(
    templatesOf((x, f, b) => convolve(x, f, [axis, axis]).add(b).max(0), [2, 12, 12, 8], [3, 3, 8, 32], [32]),
  ).toEqual(["gemm"]);
});

test("a reshape runs no kernel", () => {
  expect(templatesOf((x) => x.reshape([6, 100]), [20, 30])).toEqual([]);
});

test("the arena is reused along a chain", () => {
  const chain: Build = (x, w) => Array.from({ length: 10 }).reduce((h: Value) => matmul(h, w).max(0), x);
  expect(planOf(chain, [64, 32], [32, 32]).arenaBytes).toBe(2 * 64 * 32 * 4);
});

test("a buffer with no other reader is overwritten, unless it is read out of order", () => {
  const arenaOf = (transform: (h: Value) => Value) => {
    const build: Build = (x, w) => {
      const h = matmul(x, w);
      return matmul(transform(h).sub(h.reduce("max", [1], true)), w);
    };
    return Math.floor(planOf(build, [32, 32], [32, 32]).arenaBytes / (32 * 32 * 4));
  };
  expect([arenaOf((h) => h), arenaOf((h) => h.permute([1, 0]))]).toEqual([1, 2]);
});

test("one kernel serves every length", () => {
  const kernels = [300, 301, 5000, 77777].map(
    (length) => planOf((x, y) => x.mul(length).add(y), [length], [length]).steps[0].kernel,
  );
  expect(new Set(kernels).size).toBe(1);
});

testEveryEmitter("a sum over a product's batch is one product, with the answer of the two steps", (run) => {
  const [a, b] = [seededTensor([3, 4, 7, 20], 1), seededTensor([3, 4, 20, 33], 2)];
  for (const axes of [[0], [1], [1, 0], [0, 2]]) {
    const [sum] = run((x, y) => matmul(x, y).sum(axes), a, b);
    expectClose(sum, tf.reduceSum(tf.matmul(a, b), { axis: axes }), { atol: 1e-4 });
  }
  const { steps } = planOf((x, y) => matmul(x, y).sum([0, 1]), a.shape as number[], b.shape as number[]);
  expect(steps.filter(({ spec }) => spec.template === "loops" && spec.reduction)).toEqual([]);
});
