// Softmax, the normalisations and their gradients as one kernel, against plain arithmetic in float64.

import fc from "fast-check";
import { expect, test } from "vitest";
import { selection } from "../../src/backends/selection.ts";
import { concat, iota, matmul, scatter } from "../../src/compiler/builders.ts";
import { interpret } from "../../src/compiler/interpreter/interpret.ts";
import { describeSchedule } from "../../src/compiler/schedule/describe.ts";
import { scheduleProgram } from "../../src/compiler/schedule/schedule.ts";
import { select, type Value } from "../../src/compiler/value.ts";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { testEveryBackend } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";
import { type Build, compile, testEveryEmitter, toProgram } from "./harness.ts";

const sum = (row: readonly number[]): number => row.reduce((a, b) => a + b, 0);
const mean = (row: readonly number[]): number => sum(row) / row.length;

function softmaxOf(row: readonly number[]): number[] {
  const largest = row.reduce((a, b) => Math.max(a, b));
  const total = sum(row.map((x) => Math.exp(x - largest)));
  return row.map((x) => Math.exp(x - largest) / total);
}

function softmax(x: Value, axis = x.rank - 1): Value {
  const weights = x.sub(x.reduce("max", [axis], true)).exp();
  return weights.div(weights.sum([axis], true));
}

const meanOf = (x: Value): Value => x.sum([x.rank - 1], true).div(x.dims[x.rank - 1]);

interface Case {
  /** Of two arrays of rows, and a weight for each column. */
  readonly build: (x: Value, y: Value, weights: Value) => Value[];
  readonly expected: (x: number[], y: number[], weights: number[]) => number[][];
}

const CASES: Record<string, Case> = {
  "a masked softmax": {
    build: (x, y) => [softmax(select(y.gt(0), x.mul(9), -1e9))],
    expected: (x, y) => [softmaxOf(x.map((each, i) => (y[i] > 0 ? 9 * each : -1e9)))],
  },
  "a cross-entropy and its gradient": {
    build(x, labels) {
      const shifted = x.sub(x.reduce("max", [x.rank - 1], true));
      const weights = shifted.exp();
      const total = weights.sum([x.rank - 1], true);
      return [labels.mul(total.log().sub(shifted)).sum([x.rank - 1]), weights.div(total).sub(labels)];
    },
    expected: (x, labels) => [
      [sum(softmaxOf(x).map((p, i) => -labels[i] * Math.log(p)))],
      softmaxOf(x).map((p, i) => p - labels[i]),
    ],
  },
  "the gradient of a softmax": {
    build: (p, upstream) => [upstream.sub(upstream.mul(p).sum([p.rank - 1], true)).mul(p)],
    expected: (p, upstream) => [p.map((each, i) => each * (upstream[i] - sum(p.map((q, j) => q * upstream[j]))))],
  },
  "a layer normalisation of a residual sum that is also kept": {
    build(x, y, gains) {
      const joined = x.add(y);
      const centred = joined.sub(meanOf(joined));
      return [centred.div(meanOf(centred.square()).add(0.1).sqrt()).mul(gains), joined];
    },
    expected(x, y, gains) {
      const joined = x.map((each, i) => each + y[i]);
      const centred = joined.map((each) => each - mean(joined));
      const deviation = Math.sqrt(mean(centred.map((each) => each ** 2)) + 0.1);
      return [centred.map((each, i) => (each / deviation) * gains[i]), joined];
    },
  },
  "an RMS normalisation that sums in float64": {
    build: (x, _, gains) => [x.div(meanOf(x.cast("float64").square()).add(0.1).sqrt().cast(x.dtype)).mul(gains)],
    expected: (x, _, gains) => [x.map((each, i) => (each / Math.sqrt(mean(x.map((v) => v * v)) + 0.1)) * gains[i])],
  },
};

const operandsFor = (shape: number[], dtype: tf.FloatDType = "float32"): tf.Tensor[] =>
  [shape, shape, shape.slice(-1)].map((each, seed) => seededTensor(each, seed, { dtype }));

function rowsOf(tensor: tf.Tensor): number[][] {
  const [all, length] = [[...(tensor.dataSync() as Float32Array)], tensor.shape[tensor.rank - 1]];
  return Array.from({ length: all.length / length }, (_, row) => all.slice(row * length, (row + 1) * length));
}

const kernelsOf = (build: Build, tensors: readonly tf.Tensor[]): string[] =>
  describeSchedule(scheduleProgram(toProgram(build, tensors), selection().machine.target).now()).split("\n");

// Rows on both sides of every vector width, alone and in several blocks.
const SHAPES = [
  [1, 2],
  [37, 3],
  [2, 150, 7],
  [19, 10],
  [3, 16],
  [40, 21],
  [1, 33],
  [5, 13, 200],
];

for (const [name, { build, expected }] of Object.entries(CASES)) {
  testEveryEmitter(
    `${name} is one kernel, and is right`,
    (run) => {
      for (const tensors of [...SHAPES.map((shape) => operandsFor(shape)), operandsFor([9, 21], "float64")]) {
        const [x, y, [weights]] = tensors.map(rowsOf);
        const rows = x.map((row, i) => expected(row, y[i], weights));
        for (const [i, actual] of run(build as Build, ...tensors).entries())
          expectClose(
            actual,
            rows.flatMap((results) => results[i]),
            { rtol: 1e-5, atol: 2e-5 },
          );
        expect(kernelsOf(build as Build, tensors), `${tensors[0].shape}`).toHaveLength(1);
      }
    },
    [3],
  );
}

testEveryEmitter("a softmax over a middle axis is one kernel, and is right", (run) => {
  const x = seededTensor([2, 21, 50], 1);
  const [actual] = run((logits) => softmax(logits, 1), x);
  expectClose(
    tf.transpose(actual, { perm: [0, 2, 1] }),
    rowsOf(tf.transpose(x, { perm: [0, 2, 1] })).flatMap(softmaxOf),
  );
  expect(kernelsOf((logits) => softmax(logits, 1), [x])).toHaveLength(1);
});

testEveryEmitter(
  "an infinity or a NaN spoils its own row of a softmax, wherever it lies",
  (run) => {
    for (const length of [3, 21]) {
      const rows = [NaN, Infinity, -Infinity].flatMap((odd) =>
        rowsOf(seededTensor([length, length], 2)).map((row, i) => row.with(i, odd)),
      );
      rows.push(new Array(length).fill(-Infinity));
      expectClose(run((x) => softmax(x), tf.tensor(rows))[0], rows.flatMap(softmaxOf));
    }
  },
  [1],
);

testEveryEmitter(
  "a softmax over a vocabulary is one kernel, and its sums stay accurate",
  (run) => {
    // Equal terms all round the same way, which is the worst case for a running sum.
    const x = tf.tensor(new Float32Array(8 * 50257).fill(-2.3).with(7, 0), { shape: [8, 50257] });
    expectClose(run((logits) => softmax(logits), x)[0], rowsOf(x).flatMap(softmaxOf), { rtol: 4e-6, atol: 0 });
    expect(kernelsOf((logits) => softmax(logits), [x])).toHaveLength(1);
  },
  [3],
);

testEveryEmitter(
  "a softmax keeps its precision down to the smallest normal number",
  (run) => {
    const row = [...Array.from({ length: 500 }, (_, i) => Math.fround(-0.2137 * i)), -1e9, -Infinity];
    const [actual] = run((logits) => softmax(logits), tf.tensor([row]));
    expectClose(actual, softmaxOf(row), { rtol: 1e-6, atol: 2 ** -126 });
    expect([...actual.dataSync()].slice(-2)).toEqual([0, 0]);
  },
  [1],
);

testEveryBackend("a softmax may overwrite its logits", () => {
  const build: Build = (x, identity) =>
    matmul(softmax(matmul(x, identity).reshape([60, 21])).reshape([30, 42]), identity);
  const tensors = [seededTensor([30, 42], 1), tf.eye(42)];
  const [actual] = compile(toProgram(build, tensors))(tensors.map((tensor) => tensor.host()));
  expectClose(actual, rowsOf(tf.reshape(tensors[0], [60, 21])).flatMap(softmaxOf));
});

test("a sum over the columns that reads the middle of a normalisation does not break it up", () => {
  const build: Build = (x, y) => {
    const centred = x.sub(meanOf(x)).mul(y);
    return [centred.sum([0]), centred.div(meanOf(centred.square()).sqrt())];
  };
  expect(kernelsOf(build, operandsFor([40, 50])).map((line) => line.split(" ")[0])).toEqual(["rows", "reduce"]);
});

testEveryBackend("a softmax is right as its sizes vary across the width of a vector", () => {
  const traced = tf.function((x: tf.Tensor) => tf.nn.softmax(x));
  for (const [rows, length] of [
    [30, 40],
    [31, 50],
    [35, 33],
    [70, 3],
    [2, 17],
    [300, 16],
    [90, 7],
    [3, 900],
  ]) {
    const x = seededTensor([rows, length], rows);
    expectClose(traced(x), rowsOf(x).flatMap(softmaxOf));
  }
});

/** Each gives a value of its operands' square shape. Small whole numbers keep every sum exact. */
const STEPS: ((a: Value, b: Value) => Value)[] = [
  (a, b) => a.add(b).min(9).max(-9),
  (a, b) => select(a.lt(b), a.neg(), b),
  (a, b) => a.sub(b.reduce("max", [2], true)).max(-9),
  (a, b) =>
    a
      .add(a.mul(b).sum([2], true).mul(2).add(1))
      .min(9)
      .max(-9),
  (a, b) => a.max(b.reduce("min", [1], true)),
  (a, b) => a.min(b.reduce("max", [2]).expandDims(1)),
  (a, b) => select(iota(a.dims, 2).lt(3), a, b.cast("int32").reduce("min", [2], true).cast("float32")),
  (a, b) => a.min(b.reduce("max", [0, 1], true)),
  (a) => a.permute([0, 2, 1]),
  (a) => a.reverse([2]),
  (a, b) => matmul(a, b).min(9).max(-9),
  (a, b) => concat([a.sliceAxis(2, 0, 1), b.sliceAxis(2, 1, b.shape[2] - 1)], 2),
  (a, b) => scatter("replace", a, iota([1]), b.sliceAxis(0, 0, 1)),
];

testEveryEmitter(
  "a random tangle of reductions, maps and views gives what the interpreter gives",
  (run) => {
    const steps = fc.array(fc.tuple(fc.nat(STEPS.length - 1), fc.nat(2), fc.nat(4)), { minLength: 3, maxLength: 14 });
    fc.assert(
      fc.property(steps, fc.constantFrom(3, 9, 21, 32), fc.nat(20), (chosen, length, extra) => {
        const build: Build = (...values) => {
          for (const [step, a, b] of chosen)
            values.unshift(STEPS[step](values[a % values.length], values[b % values.length]));
          return [values[0], values[extra % values.length]];
        };
        const tensors = [0, 1].map((seed) => tf.round(seededTensor([2, length, length], seed, { low: -9, high: 9 })));
        const inputs = tensors.map((tensor) => tensor.host());
        const expected = interpret(toProgram(build, tensors))(inputs);
        // Once between guards, and once in the arena, where buffers take one another's places.
        for (const [i, actual] of [...run(build, ...tensors), ...compile(toProgram(build, tensors))(inputs)].entries())
          expectClose(actual, expected[i % 2], { rtol: 0, atol: 0 });
      }),
      { seed: 3, numRuns: Number(process.env.FUSION_RUNS ?? 40) },
    );
  },
  [2],
);

testEveryEmitter(
  "a mean and a variance over an image take one pass, and stay accurate when the mean is large",
  (run, { target }) => {
    // Batch normalisation, instance normalisation, groups of 4 channels, and channels first.
    const layouts = [
      { shape: [3, 1013, 1, 45], axes: [0, 1, 2] },
      { shape: [2, 1000, 1, 72], axes: [1, 2] },
      { shape: [2, 1100, 16, 4], axes: [1, 3] },
      { shape: [5, 6, 1, 4500], axes: [0, 2, 3] },
    ];
    for (const { shape, axes } of layouts) {
      const x = tf.add(seededTensor(shape, 1), 100);
      const moments = (given: Value): Value[] => {
        const average = (terms: Value): Value =>
          terms.sum(axes, true).div(axes.reduce((count, axis) => count * shape[axis], 1));
        const centre = average(given);
        return [centre, average(given.sub(centre).square())];
      };
      const exact = interpret(toProgram((given) => moments(given.cast("float64")), [x]))([x.host()]);
      for (const [i, actual] of run(moments, x).entries())
        expectClose(actual, exact[i].dataSync() as Float64Array, { rtol: 2e-6, atol: 0 });
      const kernels = describeSchedule(scheduleProgram(toProgram(moments, [x]), target).now());
      expect(kernels).toMatch(/^rows .*sum\(x0\).*sum\(mul\(sub/m);
    }
  },
);
