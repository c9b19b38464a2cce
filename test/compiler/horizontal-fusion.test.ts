// Elementwise kernels with several results, against the interpreter.

import fc from "fast-check";
import { expect, test } from "vitest";
import { x86Target } from "../../src/backends/x86/processor.ts";
import { concat, iota, matmul } from "../../src/compiler/builders.ts";
import { interpret } from "../../src/compiler/interpreter/interpret.ts";
import { scheduleProgram } from "../../src/compiler/schedule/schedule.ts";
import { select, type Value } from "../../src/compiler/value.ts";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { seededNumbers, seededTensor } from "../support/random.ts";
import { type Build, compile, testEveryEmitter, toProgram } from "./harness.ts";

const half = (x: Value, which: number): Value => x.sliceAxis(1, (which * x.shape[1]) / 2, x.shape[1] / 2);
const small = (x: Value): Value => x.min(50).max(-50);

/** Each keeps the shape, and keeps to small whole numbers, which any order of sums leaves exact. */
const STEPS: ((a: Value, b: Value) => Value)[] = [
  (a, b) => small(a.add(b)),
  (a, b) => small(a.mul(b)),
  (a, b) => select(a.lt(b), a, b.neg()),
  (a, b) => a.lt(b).cast("float32"),
  (a) => a.cast("int8").cast("float32").sub(1),
  (a, b) => concat([half(a, 1).add(half(b, 0)), half(b, 1).neg()], 1),
  (a, b) => concat([half(a, 0), half(b, 0).abs()], 1),
  (a, b) => a.reverse([0]).sub(b),
  (a, b) => a.reverse([1]).max(b),
  (a, b) => small(a.sub(b.sum([1], true))),
  (a, b) => a.min(b.sliceAxis(0, 0, 1)),
  (a, b) =>
    small(
      matmul(
        matmul(small(a), b.permute([1, 0]))
          .min(2)
          .max(-2),
        a,
      ),
    ),
  (a) => a.bitcast("uint8").bitcast("float32").add(1),
  (a) => iota(a.shape).cast("float32").min(a),
];

const randomGraph = fc.record({
  shape: fc.tuple(fc.integer({ min: 1, max: 5 }), fc.constantFrom(8, 16, 22, 80)),
  steps: fc.array(fc.tuple(fc.nat(STEPS.length - 1), fc.nat(2), fc.nat(5), fc.boolean()), {
    minLength: 3,
    maxLength: 14,
    size: "max",
  }),
});

testEveryEmitter(
  "a random graph with many results gives what the interpreter gives",
  (run) => {
    fc.assert(
      fc.property(randomGraph, ({ shape, steps }) => {
        const tensors = [1, 2, 3].map((seed) =>
          tf.tensor(seededNumbers(shape[0] * shape[1], seed, -5, 5).map(Math.round), { shape }),
        );
        const build: Build = (...values) => {
          for (const [step, a, b] of steps)
            values.push(STEPS[step](values.at(-1 - a)!, values.at(-1 - (b % values.length))!));
          return values.slice(3).filter((_, i) => steps[i][3] || i === steps.length - 1);
        };
        const inputs = tensors.map((tensor) => tensor.host());
        const expected = interpret(toProgram(build, tensors))(inputs);
        for (const results of [run(build, ...tensors), compile(toProgram(build, tensors))(inputs)])
          for (const [i, actual] of results.entries()) expectClose(actual, expected[i], { rtol: 0, atol: 0 });
      }),
      { seed: 5, numRuns: Number(process.env.FUSION_RUNS ?? 80) },
    );
  },
  [2],
);

test("a step of Adam is one kernel", () => {
  const build: Build = (gradient, first, second, weight) => {
    const moments = [first.add(gradient.sub(first).mul(0.1)), second.add(gradient.square().sub(second).mul(0.001))];
    return [...moments, weight.sub(moments[0].div(moments[1].sqrt().add(1e-7)))];
  };
  const tensors = [1, 2, 3, 4].map((seed) => seededTensor([30, 20], seed));
  expect(scheduleProgram(toProgram(build, tensors), x86Target()).now().steps).toHaveLength(1);
});
