// Each template against naive loops, on both emitters.

import fc from "fast-check";
import { expect } from "vitest";
import { checkedIndices, gather, matmul, philox, scatter } from "../../src/compiler/builders.ts";
import { convolve, convolveFilterGradient, convolveInputGradient } from "../../src/compiler/convolution.ts";
import { averagePool, averagePoolGradient, maxPool, routeToWinners, winningTaps } from "../../src/compiler/pooling.ts";
import type { WindowAxis } from "../../src/compiler/windows.ts";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { seededNumbers, seededTensor } from "../support/random.ts";
import { upTo, windowAxis } from "./cases.ts";
import { type Guarded, testEveryEmitter } from "./harness.ts";

const check = <T>(arbitrary: fc.Arbitrary<T>, numRuns: number, body: (value: T) => void) =>
  fc.assert(fc.property(arbitrary, body), { seed: 7, numRuns, endOnFailure: true });
const ints = (values: ArrayLike<number>) => tf.tensor(Int32Array.from(values), { dtype: "int32" });
const SUMS = { rtol: 1e-4, atol: 2e-4 };

const size = fc.oneof(upTo(20), upTo(90), fc.constantFrom(16, 32, 64, 96));

testEveryEmitter("a product with a bias and an activation matches three loops", (run) => {
  const depth = fc.oneof(size, size, fc.constantFrom(385, 771, 2048, 4100));
  check(
    fc.record({ batch: upTo(2), m: size, n: size, k: depth, flipA: fc.boolean(), flipB: fc.boolean() }),
    40,
    ({ batch, m, n, k, flipA, flipB }) => {
      const tensors = [
        seededTensor(flipA ? [batch, k, m] : [batch, m, k], 1),
        seededTensor(flipB ? [batch, n, k] : [batch, k, n], 2),
        seededTensor([n], 3),
      ];
      const [a, b, bias] = tensors.map((tensor) => tensor.dataSync());
      const expected = Array.from({ length: batch * m * n }, (_, at) => {
        const [z, i, j] = [Math.floor(at / (m * n)), Math.floor(at / n) % m, at % n];
        let sum = bias[j];
        for (let d = 0; d < k; d++)
          sum += a[z * m * k + (flipA ? d * m + i : i * k + d)] * b[z * n * k + (flipB ? j * k + d : d * n + j)];
        return Math.max(sum, 0);
      });
      const [actual] = run(
        (x, y, c) =>
          matmul(flipA ? x.permute([0, 2, 1]) : x, flipB ? y.permute([0, 2, 1]) : y)
            .add(c)
            .max(0),
        ...tensors,
      );
      expectClose(actual, expected, SUMS);
    },
  );
});

testEveryEmitter("a few rows by a wide matrix, as it is or transposed, match three loops", (run) => {
  const sizes = fc.tuple(upTo(2), upTo(9), fc.integer({ min: 2, max: 70 }), fc.integer({ min: 500, max: 600 }));
  check(fc.tuple(sizes, fc.boolean()), 12, ([[batch, m, k, n], flip]) => {
    const tensors = [seededTensor([batch, m, k], 1), seededTensor(flip ? [batch, n, k] : [batch, k, n], 2)];
    const [a, b] = tensors.map((tensor) => tensor.dataSync());
    const expected = new Float64Array(batch * m * n).map((_, at) => {
      const [row, j] = [Math.floor(at / n), at % n];
      let sum = 0;
      for (let d = 0; d < k; d++)
        sum += a[row * k + d] * b[Math.floor(row / m) * n * k + (flip ? j * k + d : d * n + j)];
      return sum;
    });
    expectClose(run((x, y) => matmul(x, flip ? y.permute([0, 2, 1]) : y), ...tensors)[0], expected, SUMS);
  });
});

testEveryEmitter(
  "a result too large for the caches is right, aligned or not",
  (run) => {
    const [m, n] = [2051, 1552];
    const tensors = [seededTensor([m, 2], 1), seededTensor([2, n], 2)];
    const [a, b] = tensors.map((tensor) => tensor.dataSync());
    for (const product of [run(matmul, ...tensors)[0], tf.matmul(tensors[0], tensors[1])]) {
      const isWrong = (value: number, at: number) => {
        const [i, j] = [Math.floor(at / n), at % n];
        return !(Math.abs(value - a[2 * i] * b[j] - a[2 * i + 1] * b[n + j]) < 1e-5);
      };
      expect((product.dataSync() as Float32Array).findIndex(isWrong)).toBe(-1);
    }
  },
  [3],
);

testEveryEmitter("a product of several blocks in every direction matches three loops", (run) => {
  const [m, n, k] = [401, 531, 403];
  const tensors = [seededTensor([k, m], 1), seededTensor([k, n], 2)];
  const [a, b] = tensors.map((tensor) => tensor.dataSync());
  const expected = new Float64Array(m * n);
  for (let d = 0; d < k; d++)
    for (let i = 0; i < m; i++) for (let j = 0; j < n; j++) expected[i * n + j] += a[d * m + i] * b[d * n + j];
  expectClose(run((x, y) => matmul(x.permute([1, 0]), y), ...tensors)[0], expected, SUMS);
});

/** Visits each pair of an output pixel and an input pixel that a tap joins. */
function eachTap(batch: number, [h, w]: WindowAxis[], visit: (output: number, input: number, tap: number) => void) {
  for (let output = 0; output < batch * h.output * w.output; output++) {
    for (let tap = 0; tap < h.taps * w.taps; tap++) {
      const y =
        (Math.floor(output / w.output) % h.output) * h.stride + Math.floor(tap / w.taps) * h.dilation - h.padBefore;
      const x = (output % w.output) * w.stride + (tap % w.taps) * w.dilation - w.padBefore;
      if (y >= 0 && y < h.input && x >= 0 && x < w.input)
        visit(output, (Math.floor(output / (h.output * w.output)) * h.input + y) * w.input + x, tap);
    }
  }
}

function expectConvolution(
  run: Guarded,
  [batch, h, w, [groups, ins, outs]]: [number, WindowAxis<number>, WindowAxis<number>, number[]],
): void {
  const tensors = [
    seededTensor([batch, h.input, w.input, groups * ins], 1),
    seededTensor([h.taps, w.taps, ins, groups * outs], 2),
    seededTensor([batch, h.output, w.output, groups * outs], 3),
  ];
  const [x, filter, upstream] = tensors.map((tensor) => tensor.dataSync());
  const [dx, dFilter, y] = tensors.map((tensor) => new Float64Array(tensor.size));
  eachTap(batch, [h, w], (output, input, tap) => {
    for (let o = 0; o < groups * outs; o++) {
      for (let i = 0; i < ins; i++) {
        const [xAt, fAt, yAt] = [
          (input * groups + Math.floor(o / outs)) * ins + i,
          (tap * ins + i) * groups * outs + o,
          output * groups * outs + o,
        ];
        y[yAt] += x[xAt] * filter[fAt];
        dx[xAt] += upstream[yAt] * filter[fAt];
        dFilter[fAt] += upstream[yAt] * x[xAt];
      }
    }
  });
  const actual = run(
    (a, f, g) => [
      convolve(a, f, [h, w]),
      convolveInputGradient(a.shape, f, g, [h, w]),
      convolveFilterGradient(a, f.shape, g, [h, w]),
    ],
    ...tensors,
  );
  for (const [i, expected] of [y, dx, dFilter].entries()) expectClose(actual[i], expected, SUMS);
}

testEveryEmitter("a convolution and both its gradients match direct sums", (run) => {
  const channels = fc.oneof(
    fc.tuple(fc.constant(1), upTo(19), upTo(37)),
    fc.tuple(upTo(3), upTo(5), upTo(9)),
    fc.tuple(upTo(37), fc.constant(1), fc.constant(1)),
  );
  check(fc.tuple(upTo(4), windowAxis(2), windowAxis(2), channels), 25, (sizes) => expectConvolution(run, sizes));
});

testEveryEmitter("depthwise convolutions of any window, in blocks of rows and past them, match direct sums", (run) => {
  const channels = fc.tuple(
    fc.oneof(upTo(37, 2), fc.constantFrom(16, 32)),
    fc.constant(1),
    fc.constantFrom(1, 1, 2, 3),
  );
  check(fc.tuple(upTo(2), windowAxis(2, 3, 3), windowAxis(3, 11, 26), channels), 20, (sizes) =>
    expectConvolution(run, sizes),
  );
});

testEveryEmitter("transposes, in whole squares and past them, move every element", (run) => {
  const side = fc.oneof(upTo(50), fc.constantFrom(16, 32));
  check(
    fc.tuple(upTo(2), side, side, fc.constantFrom("float32", "int32", "float64", "uint8")),
    25,
    ([batch, m, n, dtype]) => {
      const count = batch * m * n;
      const values = Array.from({ length: count }, (_, i) => (dtype === "uint8" ? i % 127 : i));
      const [x, y] = [
        [batch, m, n],
        [batch, n, m],
      ].map((shape) => tf.tensor(values, { shape, dtype }));
      const moved = values.map((_, i) => values[i - (i % (m * n)) + (i % m) * n + (Math.floor(i / m) % n)]);
      const [plain, sum] = run((a, b) => [a.permute([0, 2, 1]), b.add(a.permute([0, 2, 1]))], x, y);
      expect(Array.from(plain.dataSync(), Number)).toEqual(moved);
      expect(Array.from(sum.dataSync(), Number)).toEqual(moved.map((value, i) => value + values[i]));
    },
  );
});

testEveryEmitter("pooling and its gradients match direct loops", (run) => {
  check(fc.tuple(upTo(5), windowAxis(1), windowAxis(1), upTo(41)), 20, ([batch, h, w, channels]) => {
    const tensors = [
      seededTensor([batch, h.input, w.input, channels], 1),
      seededTensor([batch, h.output, w.output, channels], 2),
    ];
    const [x, upstream] = tensors.map((tensor) => tensor.dataSync());
    const members: number[][] = Array.from(upstream, () => []);
    eachTap(batch, [h, w], (output, input) => {
      for (let c = 0; c < channels; c++) members[output * channels + c].push(input * channels + c);
    });
    fc.pre(members.every((window) => window.length > 0));
    const winners = members.map((window) => window.reduce((best, at) => (x[at] > x[best] ? at : best)));
    const [dMax, dMean] = [new Float64Array(x.length), new Float64Array(x.length)];
    for (const [i, window] of members.entries()) {
      dMax[winners[i]] += upstream[i];
      for (const at of window) dMean[at] += upstream[i] / window.length;
    }
    const means = members.map((window) => window.reduce((sum, at) => sum + x[at], 0) / window.length);
    const axes = [h, w];
    const actual = run(
      (a, g) => [
        maxPool(a, axes),
        averagePool(a, axes),
        routeToWinners(a.shape, winningTaps(a, axes), g, axes),
        averagePoolGradient(a.shape, g, axes),
      ],
      ...tensors,
    );
    for (const [i, expected] of [winners.map((at) => x[at]), means, dMax, dMean].entries())
      expectClose(actual[i], expected);
  });
});

testEveryEmitter("reductions over any axes match a direct loop", (run) => {
  const shapes = fc.oneof(
    fc.array(upTo(37), { minLength: 1, maxLength: 3 }),
    fc.tuple(upTo(9001), upTo(9)),
    fc.tuple(upTo(5), upTo(9001)),
  );
  check(fc.tuple(shapes, upTo(7), fc.constantFrom("add", "max", "min")), 40, ([shape, mask, op]) => {
    const axes = shape.map((_, axis) => axis).filter((axis) => mask & (1 << axis));
    const x = seededTensor(shape, 1);
    const expected: number[] = [];
    for (const [position, value] of x.dataSync().entries()) {
      let [at, scale, rest] = [0, 1, position];
      for (let axis = shape.length - 1; axis >= 0; rest = Math.floor(rest / shape[axis--])) {
        if (!axes.includes(axis)) [at, scale] = [at + scale * (rest % shape[axis]), scale * shape[axis]];
      }
      const term = Math.fround(value * 3);
      expected[at] =
        expected[at] === undefined ? term : op === "add" ? expected[at] + term : Math[op](expected[at], term);
    }
    expectClose(run((a) => a.mul(3).reduce(op, axes), x)[0], expected, SUMS);
  });
});

testEveryEmitter("gather and scatter match direct loops", (run) => {
  check(fc.tuple(upTo(3), upTo(30), upTo(300), upTo(200)), 15, ([outer, rows, inner, count]) => {
    const indices = Array.from(seededNumbers(count, 1, -2, rows + 2), Math.floor);
    const tensors = [seededTensor([outer, rows, inner], 2), seededTensor([count, inner], 3)];
    const [source, updates] = tensors.map((tensor) => tensor.dataSync());
    const [gathered, scattered] = run(
      (s, u, i) => [gather(s, i, 1), scatter("add", s.pick(0, 0), i, u)],
      ...tensors,
      ints(indices),
    );

    const clamped = (at: number) => Math.min(Math.max(indices[Math.floor(at / inner) % count], 0), rows - 1);
    expectClose(
      gathered,
      Array.from(
        { length: outer * count * inner },
        (_, at) => source[(Math.floor(at / (count * inner)) * rows + clamped(at)) * inner + (at % inner)],
      ),
      { rtol: 0, atol: 0 },
    );
    const expected = source.slice(0, rows * inner);
    for (const [i, row] of indices.entries())
      for (let j = 0; j < inner && row >= 0 && row < rows; j++) expected[row * inner + j] += updates[i * inner + j];
    expectClose(scattered, expected, { rtol: 0, atol: 0 });
  });
});

testEveryEmitter("a failed check names the first bad index", (run) => {
  const indices = tf.tensor(
    Array.from({ length: 9000 }, (_, i) => (i === 8191 ? 2n ** 32n + 1n : i === 8500 ? -1n : 2n)),
  );
  expectStatus(
    () => run((x, i) => gather(x, checkedIndices(i, 3, "ids")), seededTensor([3, 5], 1), indices),
    "INVALID_ARGUMENT",
    /ids has 4294967297 at flat position 8191/,
  );
});

testEveryEmitter("Philox matches 64-bit arithmetic, across a carry in its counter", (run) => {
  const [key, counter] = [
    [0x12345678, 0x9abcdef0],
    [0xfffffff0, 0xffffffff, 0xffffffff, 7],
  ];
  const start = counter.reduceRight((sum, word) => (sum << 32n) + BigInt(word), 0n);
  const low = (value: bigint) => BigInt.asUintN(32, value);
  const expected = Array.from({ length: 1003 }, (_, block) => {
    let words = [0n, 32n, 64n, 96n].map((shift) => low((start + BigInt(block)) >> shift));
    for (let round = 0n; round < 10n; round++) {
      const [p, q] = [words[0] * 0xd2511f53n, words[2] * 0xcd9e8d57n];
      words = [
        (q >> 32n) ^ words[1] ^ low(BigInt(key[0]) + round * 0x9e3779b9n),
        low(q),
        (p >> 32n) ^ words[3] ^ low(BigInt(key[1]) + round * 0xbb67ae85n),
        low(p),
      ];
    }
    return words.map((word) => Number(word) | 0);
  });
  expect([...run((k, c) => philox(k, c, 4011), ints(key), ints(counter))[0].storage]).toEqual(
    expected.flat().slice(0, 4011),
  );
});
