import fc from "fast-check";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";

const odd = (low: number, high: number) => fc.integer({ min: low, max: high }).map((half) => 2 * half + 1);
const shapes = fc.tuple(odd(5, 9), odd(10, 16), odd(16, 24));

/** The elements of a tensor of rank 3, from a function of the index. */
function tabulate([a, b, c]: readonly number[], at: (i: number, j: number, k: number) => number): Float32Array {
  return Float32Array.from({ length: a * b * c }, (_, n) => at(Math.floor(n / (b * c)), Math.floor(n / c) % b, n % c));
}

type Read = (i: number, j: number, k: number) => number;

interface Move {
  readonly apply: (x: tf.Tensor<"float32">) => tf.Tensor<"float32">;
  readonly expected: (read: Read, shape: readonly number[]) => Float32Array;
}

const reflect = (i: number, size: number): number => size - 1 - Math.abs(size - 1 - Math.abs(i));

const moves: Record<string, Move> = {
  Transpose: {
    apply: (x) => tf.transpose(x, { perm: [2, 0, 1] }),
    expected: (read, [a, b, c]) => tabulate([c, a, b], (i, j, k) => read(j, k, i)),
  },
  ReverseV2: {
    apply: (x) => tf.reverse(x, [0, -1]),
    expected: (read, [a, b, c]) => tabulate([a, b, c], (i, j, k) => read(a - 1 - i, j, c - 1 - k)),
  },
  Roll: {
    apply: (x) => tf.roll(x, [3, -5], [1, 2]),
    expected: (read, [a, b, c]) => tabulate([a, b, c], (i, j, k) => read(i, (j + b - 3) % b, (k + 5) % c)),
  },
  Tile: {
    apply: (x) => tf.tile(x, [2, 1, 2]),
    expected: (read, [a, b, c]) => tabulate([2 * a, b, 2 * c], (i, j, k) => read(i % a, j, k % c)),
  },
  StridedSlice: {
    apply: (x) => tf.slice(x, "1:", "::-2", "2::1"),
    expected: (read, [a, b, c]) =>
      tabulate([a - 1, (b + 1) / 2, c - 2], (i, j, k) => read(i + 1, b - 1 - 2 * j, k + 2)),
  },
  StridedSliceGrad: {
    apply: (x) => gradientOf((input) => tf.slice(input, "1:", "::-2", "1::3"))(x),
    expected: (read, shape) =>
      tabulate(shape, (i, j, k) => (i > 0 && j % 2 === 0 && k % 3 === 1 ? 2 * read(i, j, k) : 0)),
  },
  PadV2: {
    apply: (x) =>
      tf.pad(
        x,
        [
          [1, 0],
          [0, 0],
          [2, 3],
        ],
        { constantValues: 7 },
      ),
    expected: (read, [a, b, c]) =>
      tabulate([a + 1, b, c + 5], (i, j, k) => (i < 1 || k < 2 || k >= c + 2 ? 7 : read(i - 1, j, k - 2))),
  },
  MirrorPad: {
    apply: (x) =>
      tf.pad(
        x,
        [
          [0, 0],
          [4, 1],
          [2, 3],
        ],
        { mode: "REFLECT" },
      ),
    expected: (read, [a, b, c]) =>
      tabulate([a, b + 5, c + 5], (i, j, k) => read(i, reflect(j - 4, b), reflect(k - 2, c))),
  },
  "SplitV and ConcatV2": {
    apply: (x) => tf.concat(tf.split(x, [5, -1], { axis: 2 }).reverse(), 2),
    expected: (read, shape) => tabulate(shape, (i, j, k) => read(i, j, (k + 5) % shape[2])),
  },
  "Unpack and Pack": {
    apply: (x) => tf.stack(tf.unstack(x), { axis: -1 }),
    expected: (read, [a, b, c]) => tabulate([b, c, a], (i, j, k) => read(k, i, j)),
  },
  SpaceToBatchND: {
    apply: (x) => tf.spaceToBatch(x, [2], [[0, 1]]),
    expected: (read, [a, b, c]) =>
      tabulate([2 * a, (b + 1) / 2, c], (i, j, k) => {
        const row = 2 * j + Math.floor(i / a);
        return row < b ? read(i % a, row, k) : 0;
      }),
  },
};

for (const [name, { apply, expected }] of Object.entries(moves)) {
  testEveryMode(`${name} moves every element of a large tensor`, (run) => {
    const property = fc.property(shapes, (shape) => {
      const x = seededTensor(shape, 1);
      const values = x.dataSync();
      const read: Read = (i, j, k) => values[(i * shape[1] + j) * shape[2] + k];
      expectClose(run(apply, x), expected(read, shape), { rtol: 0, atol: 0 });
    });
    fc.assert(property, { seed: 1, numRuns: 2 });
  });
}

/** What is known of a result's shape while `body` is traced with an unknown batch size. */
function tracedShape(body: (x: tf.Tensor<"float32">) => tf.Tensor): tf.PartialShape {
  let found: tf.PartialShape = null;
  const traced = (x: tf.Tensor<"float32">): tf.Tensor => {
    const result = body(x);
    found = result.staticShape;
    return result;
  };
  tf.function(traced, { inputSignature: [new tf.TensorSpec([null, 4, 6], "float32")] })(tf.ones([2, 4, 6]));
  return found;
}

test("known sizes survive the ops that take a shape apart and put it together", () => {
  const shapeFor: ((shape: tf.Tensor<"int32">) => tf.SizesLike)[] = [
    (shape) => [tf.slice(shape, 0), tf.slice(shape, -1), 4],
    (shape) => tf.unstack(shape).map((_, i, sizes) => sizes[(3 - i) % 3]),
    (shape) => tf.concat([tf.slice(shape, [0], [1]), tf.slice(shape, ":0:-1")], 0),
    (shape) => tf.concat([tf.slice(shape, ":1"), tf.expandDims(tf.squeeze(tf.slice(shape, "2:")), 0), [4]], 0),
  ];
  for (const sizes of shapeFor) expect(tracedShape((x) => tf.reshape(x, sizes(tf.shape(x))))).toEqual([-1, 6, 4]);
});

test("shapes are inferred around an unknown size", () => {
  expect(tracedShape((x) => tf.transpose(x))).toEqual([6, 4, -1]);
  expect(tracedShape((x) => tf.tile(x, [2, 2, 1]))).toEqual([-1, 8, 6]);
  expect(tracedShape((x) => tf.slice(x, "1:", tf.newAxis, "...", "::4"))).toEqual([-1, 1, 4, 2]);
  expect(tracedShape((x) => tf.split(x, [1, -1], { axis: 2 })[1])).toEqual([-1, 4, 5]);
  expect(tracedShape((x) => tf.repeat(x, 2, { axis: 1 }))).toEqual([-1, 8, 6]);
  expect(tracedShape((x) => tf.reduceMax(x, { axis: 1 }))).toEqual([-1, 6]);
  expect(tracedShape((x) => tf.squeeze(x))).toBeNull();
});

type Body = (x: tf.Tensor<"float32">) => tf.Tensor<"float32">;

const differentiable: Body[] = [
  (x) => tf.slice(x, [0, 1, 2], [-1, 2, 2]),
  (x) => tf.slice(x, 0, "::2"),
  (x) => tf.concat([x, x], 0),
  (x) => tf.tile(x, [2, 1, 3]),
  (x) => tf.transpose(x),
  (x) => tf.reduceMean(x, { axis: [0, 2] }),
  (x) => tf.reduceProd(x, { axis: 1 }),
  (x) => tf.reduceMin(x, { axis: -1 }),
];

/** The gradient of the sum of the squares of a body's result. */
const gradientOf =
  (body: Body): Body =>
  (x) => {
    const tape = new tf.GradientTape();
    const y = tape.record(() => {
      tape.watch(x);
      return tf.square(body(x));
    });
    return tape.gradient(y, x) as tf.Tensor<"float32">;
  };

test("gradients keep the known sizes of their inputs", () => {
  for (const body of differentiable) expect(tracedShape(gradientOf(body))).toEqual([-1, 4, 6]);
});

test("first and second derivatives do not depend on what is known while tracing", () => {
  const x = seededTensor([2, 4, 6], 4, { low: 0.5, high: 1.5 });
  const inputSignature = [new tf.TensorSpec(null, "float32")] as const;
  for (const body of differentiable) {
    for (const derivative of [gradientOf(body), gradientOf(gradientOf(body))]) {
      expectClose(tf.function(derivative, { inputSignature })(x), derivative(x), { rtol: 1e-4 });
    }
  }
});

test("channels first gives what channels last does", () => {
  const images = seededTensor([2, 4, 6, 8], 2);
  const channelsFirst = (x: tf.Tensor<"float32">) => tf.transpose(x, { perm: [0, 3, 1, 2] });
  for (const move of [tf.spaceToDepth, tf.depthToSpace]) {
    expectClose(move(channelsFirst(images), 2, { dataFormat: "NCHW" }), channelsFirst(move(images, 2)));
  }
});

test("a result beyond the limit of elements is refused", () => {
  expectStatus(() => tf.zeros([2 ** 20, 2 ** 20]), "RESOURCE_EXHAUSTED");
  expectStatus(() => tf.tile([[1, 2]], [2 ** 20, 2 ** 20]), "RESOURCE_EXHAUSTED");
  expectStatus(() => tf.pad([1], [[2 ** 30, 2 ** 30]]), "RESOURCE_EXHAUSTED");
});
