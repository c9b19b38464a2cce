// Passes that spare a copy or a pass over memory, against the interpreter.

import fc from "fast-check";
import { expect, vi } from "vitest";
import { concat, gather, iota, matmul, pad } from "../../src/compiler/builders.ts";
import { convolve } from "../../src/compiler/convolution.ts";
import { interpret } from "../../src/compiler/interpreter/interpret.ts";
import type { Target } from "../../src/compiler/ir/target.ts";
import { averagePool, maxPool } from "../../src/compiler/pooling.ts";
import { describeSchedule } from "../../src/compiler/schedule/describe.ts";
import { scheduleProgram } from "../../src/compiler/schedule/schedule.ts";
import type { Value } from "../../src/compiler/value.ts";
import type { WindowAxis } from "../../src/compiler/windows.ts";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { seededNumbers } from "../support/random.ts";
import { upTo } from "./cases.ts";
import { type Build, compile, type Guarded, testEveryEmitter, toProgram } from "./harness.ts";

const CHANNELS = 16;

/** Small whole numbers, which any order of sums leaves exact. */
const whole = (shape: number[], seed: number): tf.Tensor =>
  tf.tensor(
    seededNumbers(
      shape.reduce((a, b) => a * b),
      seed,
      -3,
      3,
    ).map(Math.round),
    { shape },
  );
const small = (x: Value): Value => x.min(9).max(-9);

const sameAxes = (x: Value, taps: number): WindowAxis[] =>
  x.shape.slice(1, 3).map((input) => ({ input, output: input, taps, stride: 1, dilation: 1, padBefore: taps >> 1 }));

/** Both between guards and with its intermediates in one arena. */
function expectExact(run: Guarded, build: Build, tensors: tf.Tensor[], reference = build): void {
  const inputs = tensors.map((tensor) => tensor.host());
  const expected = interpret(toProgram(reference, tensors))(inputs);
  for (const results of [run(build, ...tensors), compile(toProgram(build, tensors))(inputs)])
    for (const [i, actual] of results.entries()) expectClose(actual, expected[i], { rtol: 0, atol: 0 });
}

const kernelsOf = (build: Build, tensors: tf.Tensor[], target: Target): string[] =>
  describeSchedule(scheduleProgram({ ...toProgram(build, tensors), invariantInputs: [] }, target).now()).split("\n");

testEveryEmitter("a dense block copies no activations", (run, { target }) => {
  const tensors = [whole([2, 5, 7, CHANNELS], 1), whole([4 * CHANNELS, CHANNELS], 2)];
  const build: Build = (image, weights) => {
    let x = image.abs();
    for (let layer = 0; layer < 3; layer++) x = concat([x, small(matmul(x, weights.sliceAxis(0, 0, x.shape[3])))], 3);
    return x;
  };
  expectExact(run, build, tensors);
  const copies = kernelsOf(build, tensors, target).filter((line) => /^map (70|2x35|2x5x7)x\d+: x0$/.test(line));
  expect(copies).toEqual([]);
});

testEveryEmitter("a value with a second reader is written straight into its padding", (run, { target }) => {
  const tensors = [whole([2, 5, 7, CHANNELS], 1)];
  const build: Build = (image) => {
    const x = image.abs();
    return maxPool(x, sameAxes(x, 3)).sub(x);
  };
  expectExact(run, build, tensors);
  expect(kernelsOf(build, tensors, target).filter((line) => line.endsWith(": x0"))).toEqual([]);
});

/** Each keeps the batch and the pixels. */
const STEPS: ((a: Value, b: Value, weights: Value) => Value)[] = [
  (a, b) => (a.shape[3] + b.shape[3] <= 4 * CHANNELS ? concat([a, b], 3) : a),
  (a, b) => concat([a.sliceAxis(3, 0, CHANNELS), b.neg()], 3).sliceAxis(3, 0, 2 * CHANNELS),
  (a, b) =>
    concat([a, a.abs()], 0)
      .sliceAxis(0, 1, a.shape[0])
      .max(b.sliceAxis(3, 1, 1)),
  (a, b) => small(a.add(b.sum([3], true))),
  (a, b) => small(a.sub(b.sum([1, 2, 3], true))),
  (a) => a.sub(a.reduce("max", [3], true)).max(-9),
  (a) => a.reverse([2]).abs(),
  (a) => maxPool(a, sameAxes(a, 3)),
  (a) =>
    pad(a, [
      [0, 0],
      [1, 0],
      [0, 2],
      [0, 0],
    ]).slice([0, 0, 1, 0], a.dims),
  (a) => a.reshape([a.size]).reverse([0]).reshape(a.dims).neg(),
  (a) => a.bitcast("uint8").bitcast("float32").abs(),
  (a, _, weights) => small(matmul(a, weights.sliceAxis(0, 0, a.shape[3]))),
  (a, _, weights) =>
    matmul(small(a), weights.sliceAxis(0, 0, a.shape[3]))
      .sliceAxis(3, 0, CHANNELS)
      .min(9)
      .max(-9),
  (a, _, weights) =>
    small(convolve(a, weights.sliceAxis(0, 0, a.shape[3]).broadcastTo([3, 3, a.shape[3], CHANNELS]), sameAxes(a, 3))),
  (a) => {
    const rows = a.reshape([a.shape[0], a.size / a.shape[0]]);
    return small(matmul(small(matmul(rows, rows.permute([1, 0]))), rows)).reshape(a.dims);
  },
];

testEveryEmitter(
  "a random graph of concatenations and paddings gives what the interpreter gives",
  (run) => {
    // Half of the steps concatenate.
    const step = fc.tuple(fc.oneof(fc.constant(0), fc.nat(STEPS.length - 1)), fc.nat(2), fc.nat(5), fc.nat(5));
    const graphs = fc.tuple(upTo(2), upTo(4), upTo(5), fc.array(step, { minLength: 4, maxLength: 12, size: "max" }));
    const property = fc.property(graphs, ([batch, height, width, steps]) => {
      const build: Build = (image, weights) => {
        const values = [image.abs(), matmul(image, weights.sliceAxis(0, 0, CHANNELS))];
        for (const [kind, a, b] of steps)
          values.push(STEPS[kind](values.at(-1 - (a % values.length))!, values.at(-1 - (b % values.length))!, weights));
        return values.slice(2).filter((_, i) => steps[i][3] === 0 || i >= steps.length - 2);
      };
      expectExact(run, build, [whole([batch, height, width, CHANNELS], 1), whole([4 * CHANNELS, CHANNELS], 2)]);
    });
    fc.assert(property, { seed: 3, numRuns: Number(process.env.FUSION_RUNS ?? 60) });
  },
  [2],
);

testEveryEmitter(
  "a large input is pooled without being copied into its padding",
  (run) => {
    for (const [taps, stride, padBefore, padAfter] of [
      [3, 2, 0, 1],
      [3, 1, 1, 1],
      [4, 3, 3, 2],
      [2, 2, 0, 0],
    ]) {
      const shape = [1, 40, 53, 32];
      const axes = shape.slice(1, 3).map((input) => {
        const output = Math.floor((padBefore + input + padAfter - taps) / stride) + 1;
        return { input, output, taps, stride, dilation: 1, padBefore };
      });
      const pools = (x: Value): Value[] => [maxPool(x, axes), averagePool(x, axes)];
      // A computed image is padded whole.
      expectExact(run, pools, [whole(shape, 1)], (x) => pools(x.mul(1)));
    }
  },
  [2],
);

testEveryEmitter("vectors cross the pixels of an image with few channels", (run, { target }) => {
  const tensors = [whole([3, 20, 24, 3], 1), whole([3], 2), whole([6], 3)];
  const build: Build = (image, mean, scales) =>
    pad(image.sub(mean).mul(scales.sliceAxis(0, 5, 3, -2)), [
      [0, 0],
      [1, 1],
      [1, 1],
      [0, 0],
    ]);
  expectExact(run, build, tensors);
  expect(kernelsOf(build, tensors, target)).toContainEqual(expect.stringMatching(/^map 3x20x72: mul/));
});

testEveryEmitter("vectors cross groups of a few channels, in a map and in a reduction", (run, { target }) => {
  const tensors = [whole([2, 60, 8, 3], 1), whole([2, 1, 8, 1], 2)];
  const build: Build = (x, mean) => [x.max(mean), x.min(mean).sum([1])];
  expectExact(run, build, tensors);
  const kernels = kernelsOf(build, tensors, target);
  expect(kernels).toContainEqual(expect.stringMatching(/^map 2x60x24: max/));
  expect(kernels).toContainEqual(expect.stringMatching(/^reduce 2x24 over 60/));
});

testEveryEmitter("results that are stored past the caches are whole, wherever their rows start", (run, { target }) => {
  const builds: Build[] = [
    (x) => x.mul(x),
    (x) => x.cast("float64").sub(x.sliceAxis(3, 0, 1).cast("float64")),
    (x) => x.cast("int8").reshape([x.size]).add(1),
    (x) => concat([x, x.sliceAxis(3, 1, 37)], 3),
    (x) => x.reshape([96, x.size / 96]).permute([1, 0]),
    (x) => x.reshape([x.size / 72, 72]).permute([1, 0]),
    (x) => maxPool(x, sameAxes(x, 3)),
    (x) => gather(x.reshape([x.size / 72, 72]), iota([50]).mul(7).and(63)),
  ];
  const cache = vi.spyOn(target.caches, "level3", "get").mockReturnValue(1024);
  try {
    const tensors = [whole([2, 6, 12, 48], 1)];
    for (const build of builds) expectExact(run, build, tensors);
    const { steps } = scheduleProgram(toProgram(builds[0], tensors), target).now();
    expect(steps[0].spec).toMatchObject({ streams: target.prefetches });
  } finally {
    cache.mockRestore();
  }
});
