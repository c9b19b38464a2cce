import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { seededTensor } from "../support/random.ts";

const shaped = (shape: number[], values: number[]) => tf.tensor(values, { shape });
const dot = (a: tf.Tensor<"float32">, b: tf.Tensor<"float32">) =>
  a.dataSync().reduce((sum, value, i) => sum + value * b.dataSync()[i], 0);

/** Calls the body in a trace that knows only the rank of its argument. */
function withUnknownSizes(body: (x: tf.Tensor<"float32">) => tf.Tensor, x: tf.Tensor<"float32">): tf.Tensor {
  return tf.function(body, {
    inputSignature: [
      new tf.TensorSpec(
        x.shape.map(() => null),
        "float32",
      ),
    ],
  })(x);
}

function gradientOf(body: (x: tf.Tensor<"float32">) => tf.Tensor, x: tf.Tensor<"float32">): tf.Tensor<"float32"> {
  const tape = new tf.GradientTape();
  const y = tape.record(() => {
    tape.watch(x);
    return body(x);
  });
  return tf.convertToTensor(tape.gradient([y], [x])[0] as tf.Tensor<"float32">);
}

test("one-dimensional windows work in both layouts", () => {
  const taps = shaped([2, 1, 1], [1, 10]);
  for (const [dataFormat, shape] of [
    ["NWC", [1, 4, 1]],
    ["NCW", [1, 1, 4]],
  ] as const) {
    const x = shaped([...shape], [1, 2, 3, 4]);
    expectClose(tf.nn.conv1d(x, taps, 1, "SAME", { dataFormat, dilations: 2 }), shaped([...shape], [20, 31, 42, 3]));
    expectClose(tf.nn.maxPool1d(x, 2, 2, "VALID", { dataFormat }), [2, 4]);
    expectClose(tf.nn.avgPool1d(x, 2, 1, "SAME", { dataFormat }), [1.5, 2.5, 3.5, 4]);
  }
  expectClose(
    tf.nn.conv1d(shaped([1, 1, 1], [2]), taps, 1, [
      [0, 0],
      [1, 1],
      [0, 0],
    ]),
    [20, 2],
  );
});

test.each([
  [1, tf.nn.conv1d, tf.nn.conv1dTranspose],
  [2, tf.nn.conv2d, tf.nn.conv2dTranspose],
  [3, tf.nn.conv3d, tf.nn.conv3dTranspose],
] as const)("the %i-D transposed convolution is the adjoint", (rank, convolve, transpose) => {
  const x = seededTensor([2, ...[5, 4, 3].slice(0, rank), 2], 1);
  const filters = seededTensor([...[3, 2, 2].slice(0, rank), 2, 3], 2);
  const y = (convolve as typeof tf.nn.conv1d)(x, filters, 2, "SAME");
  const probe = seededTensor(y.shape, 3);
  const pulled = withUnknownSizes(
    (z) => (transpose as typeof tf.nn.conv1dTranspose)(z, filters, x.shape, 2, "SAME"),
    probe,
  );
  expectClose([dot(pulled as tf.Tensor<"float32">, x)], [dot(y, probe)], { atol: 1e-4 });
});

test("separable convolution, pooling and morphology", () => {
  const x = shaped([1, 2, 2, 1], [1, 4, 3, 2]);
  const [depthwise, pointwise] = [shaped([1, 2, 1, 2], [1, 0, 0, 1]), shaped([1, 1, 2, 1], [1, 10])];
  expectClose(tf.nn.separableConv2d(x, depthwise, pointwise, 1, "VALID"), [41, 23]);
  expectClose(tf.nn.maxPool2d(x, [2, 1], 1, "VALID"), [3, 4]);
  expectClose(tf.nn.avgPool2d(x, 2, 1, "VALID"), [2.5]);
  expectClose(tf.nn.maxPoolWithArgmax(x, [2, 1], 1, "VALID").argmax, [2, 1]);
  const volume = shaped([1, 2, 1, 2, 1], [1, 4, 3, 2]);
  expectClose(tf.nn.maxPool3d(volume, [2, 1, 1], 1, "VALID"), [3, 4]);
  expectClose(tf.nn.avgPool3d(volume, [2, 1, 1], 1, "VALID"), [2, 3]);
  expectClose(tf.nn.dilation2d(x, shaped([1, 2, 1], [0, 2]), 1, "VALID"), [6, 4]);
  expectClose(tf.nn.erosion2d(x, shaped([1, 2, 1], [0, 2]), 1, "VALID"), [-1, 1]);
  expectStatus(() => tf.nn.maxPool2d(x, [1, 1, 1], 1, "VALID"), "INVALID_ARGUMENT", /ksize/);
});

test("activations", () => {
  expectClose(tf.nn.gelu([-1, 0, 1]), [-0.15865526, 0, 0.8413447]);
  expectClose(tf.nn.gelu([-1, 1], { approximate: true }), [-0.158808, 0.841192]);
  expectClose(tf.nn.swish([1], { beta: 2 }), [1 / (1 + Math.exp(-2))]);
  expectClose(tf.nn.leakyRelu([-1, 1], { alpha: 3 }), [-3, 1]);
  expectClose(
    tf.nn.softmax(
      [
        [0, 0],
        [Math.log(3), 0],
      ],
      { axis: 0 },
    ),
    [0.25, 0.5, 0.75, 0.5],
  );
  expectClose(tf.nn.biasAdd([[[1], [2]]], [10, 20], { dataFormat: "NCW" }), [11, 22]);
});

test("cross-entropies take any rank", () => {
  const logits = shaped([2, 1, 2], [0, Math.log(3), 0, 0]);
  const expected = shaped([2, 1], [Math.log(4), Math.log(2)]);
  expectClose(
    withUnknownSizes((x) => tf.nn.sparseSoftmaxCrossEntropyWithLogits([[0], [1]], x), logits),
    expected,
  );
  expectClose(
    withUnknownSizes((x) => tf.nn.softmaxCrossEntropyWithLogits([[[1, 0]], [[0, 1]]], x), logits),
    expected,
  );
  expectClose(tf.nn.softmaxCrossEntropyWithLogits([[1], [0]], [[0], [Math.log(3)]], { axis: 0 }), [Math.log(4)]);
  expectStatus(() => tf.nn.sparseSoftmaxCrossEntropyWithLogits([[0, 1]], logits), "INVALID_ARGUMENT", /labels/);
  expectClose(tf.nn.sigmoidCrossEntropyWithLogits([1, 0, 1], [0, 200, -200]), [Math.LN2, 200, 200]);
  expectClose(
    gradientOf((x) => tf.nn.sigmoidCrossEntropyWithLogits([1], x), tf.tensor([0])),
    [-0.5],
  );
  expectClose(tf.nn.weightedCrossEntropyWithLogits([1, 0], [0, 0], 3), [3 * Math.LN2, Math.LN2]);
});

test("the cross-entropy has a second derivative", () => {
  const slope = (x: tf.Tensor<"float32">) => gradientOf((z) => tf.nn.sparseSoftmaxCrossEntropyWithLogits([0], z), x);
  expectClose(
    gradientOf((x) => tf.multiply(slope(x), [1, 0]), tf.tensor([[0, 0]])),
    [0.25, -0.25],
  );
});

test("normalization", () => {
  const x = shaped([2, 2], [1, 2, 3, 8]);
  const { mean, variance } = tf.nn.moments(x, [0]);
  expectClose(mean, tf.tensor([2, 5]));
  expectClose(variance, tf.tensor([1, 9]));
  expectClose(tf.nn.batchNormalization(x, mean, variance, [0, 1], 2, 0), [-2, -1, 2, 3]);
  expectClose(tf.nn.batchNormalization(x, mean, variance, null, null, 0), [-1, -1, 1, 1]);
  expectClose(
    tf.nn.l2Normalize(
      [
        [3, 4],
        [0, 0],
      ],
      { axis: 1 },
    ),
    [0.6, 0.8, 0, 0],
  );
  expectClose(tf.nn.l2Loss(x), [39]);
  expectClose(tf.nn.localResponseNormalization([[[[3, 4]]]], { bias: 0 }), [0.6, 0.8]);
});

test("dropout keeps the expected value, and shares choices along the noise's axes of size 1", () => {
  const ones = shaped([4000, 2], new Array(8000).fill(1));
  const kept = withUnknownSizes((x) => tf.nn.dropout(x, 0.75, { seed: 1 }), ones) as tf.Tensor<"float32">;
  expect(new Set(kept.dataSync())).toEqual(new Set([0, 4]));
  expectClose([dot(kept, ones) / 8000], [1], { atol: 0.1 });
  const rows = tf.nn.dropout(ones, 0.5, { noiseShape: [4000, 1] }).arraySync() as number[][];
  expect(rows.every(([left, right]) => left === right)).toBe(true);
  expectStatus(() => tf.nn.dropout(ones, 1), "INVALID_ARGUMENT", /rate/);
});

test("embeddingLookup limits the norm of each row", () => {
  expectClose(
    tf.nn.embeddingLookup(
      [
        [3, 4],
        [0, 0.5],
      ],
      [[1, 0]],
      { maxNorm: 1 },
    ),
    shaped([1, 2, 2], [0, 0.5, 0.6, 0.8]),
  );
});

test("ctcLoss sums over alignments, wherever the blank is", () => {
  // Of the nine equally likely paths, three spell one given label and one spells two.
  const logits = shaped([2, 2, 3], new Array(12).fill(0));
  expectClose(
    withUnknownSizes(
      (x) =>
        tf.nn.ctcLoss(
          [
            [1, 0],
            [2, 1],
          ],
          x,
          [1, 2],
          [2, 2],
        ),
      logits,
    ),
    [Math.log(3), Math.log(9)],
  );
  const labels = new tf.SparseTensor([[0, 0]], tf.tensor([2], { dtype: "int32" }), [1, 1]);
  const step = shaped([1, 1, 3], [1, 2, 5].map(Math.log));
  expectClose(tf.nn.ctcLoss(labels, step, null, [1], { blankIndex: -2, logitsTimeMajor: false }), [Math.log(8 / 5)]);
});

test("ctcGreedyDecoder merges repeats and drops blanks", () => {
  const { decoded, negSumLogits } = tf.nn.ctcGreedyDecoder(shaped([4, 1, 2], [1, 0, 2, 0, 0, 3, 4, 0]), [4]);
  expectClose(decoded.values, [0, 0]);
  expectClose(negSumLogits, [-10]);
});

test("sorting is stable, along any axis, for every integer", () => {
  const x = shaped([3, 2], [2, 1, 0, 1, 2, 0]);
  expectClose(
    withUnknownSizes((values) => tf.sort(values, { axis: 0 }), x),
    [0, 0, 2, 1, 2, 1],
  );
  expectClose(tf.argsort(x, { axis: 0 }), [1, 2, 0, 0, 2, 1]);
  expectClose(tf.argsort([1, 3, 3], { direction: "DESCENDING" }), [1, 2, 0]);
  expectClose(tf.sort(tf.tensor([255, 0, 7], { dtype: "uint8" })), [0, 7, 255]);
  expectClose(tf.sort(tf.tensor([1, -(2 ** 31), 2 ** 31 - 1], { dtype: "int32" })), [-(2 ** 31), 1, 2 ** 31 - 1]);
  expectClose(
    gradientOf((values) => tf.multiply(tf.sort(values), [1, 2, 3]), tf.tensor([5, 1, 3])),
    [3, 1, 2],
  );
  expectClose(tf.topK([1, 5, 3], 2).indices, [1, 2]);
  expect(
    tf.nn
      .inTopK(
        [0, 0],
        [
          [3, 1],
          [1, 3],
        ],
        1,
      )
      .arraySync(),
  ).toEqual([true, false]);
});
