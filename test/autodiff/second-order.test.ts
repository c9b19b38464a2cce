// Second derivatives and forward mode, against central differences in float64.

import { test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";

type Doubles = tf.Tensor<"float64">;

/** Distinct values in (0.1, 0.9), so that nothing sits on a kink or a tie. */
function sample(shape: readonly number[], seed: number): Doubles {
  const size = shape.reduce((a, b) => a * b, 1);
  const values = Array.from({ length: size }, (_, i) => 0.1 + 0.8 * (((i + seed) * 0.6180339887) % 1));
  return tf.tensor(values, { dtype: "float64", shape });
}

const [point, direction] = [sample([4, 4], 1), sample([4, 4], 30)];

const image = (x: Doubles) => tf.reshape(x, [1, 4, 2, 2]);
const volume = (x: Doubles) => tf.reshape(x, [1, 2, 2, 2, 2]);
const filter = (x: Doubles) => tf.reshape(x, [2, 2, 2, 2]);
const centred = (x: Doubles) => tf.subtract(x, 0.5);
const other = (x: Doubles) => tf.reverse(x, [0, 1]);
const definite = (x: Doubles) => tf.add(tf.matmul(x, x, { transposeB: true }), tf.eye(4, { dtype: "float64" }));

// biome-ignore format: a table
const unary = [
  "abs", "acos", "asin", "asinh", "atan", "atanh", "cos", "cosh", "digamma", "erf", "erfc", "exp", "expm1", "lgamma", "log",
  "log1p", "logSigmoid", "reciprocal", "rsqrt", "sigmoid", "sin", "sinh", "sqrt", "square", "tan", "tanh", "cumsum", "cumprod",
  "reduceSum", "reduceMean", "reduceMax", "reduceMin", "reduceProd", "reduceLogSumExp", "reduceStd", "reduceVariance", "norm",
  "transpose", "sort",
] as const;
// biome-ignore format: a table
const activations = [
  "relu", "relu6", "leakyRelu", "elu", "selu", "gelu", "silu", "softplus", "softmax", "logSoftmax", "l2Loss",
  "l2Normalize",
] as const;
const binary = ["multiply", "divide", "pow", "atan2", "maximum", "minimum", "squaredDifference", "matmul"] as const;

const functions = { ...tf };

type Case = (x: Doubles) => tf.Tensor;
const cases: Record<string, Case> = {
  ...Object.fromEntries(unary.map((name) => [name, functions[name] as Case])),
  ...Object.fromEntries(activations.map((name) => [name, (x: Doubles) => (tf.nn[name] as Case)(centred(x))])),
  ...Object.fromEntries(
    binary.map((name) => [name, (x: Doubles) => (functions[name] as typeof tf.atan2)(x, other(x))]),
  ),
  einsum: (x) => tf.einsum("ij,kj,k->i", x, x, tf.gather(x, 0)),
  gather: (x) => tf.gather(x, [3, 0, 3]),
  concat: (x) => tf.concat([x, tf.slice(x, [1, 0], [2, 4])], 0),
  pad: (x) =>
    tf.pad(
      x,
      [
        [1, 0],
        [2, 1],
      ],
      { mode: "REFLECT" },
    ),
  tile: (x) => tf.tile(x, [2, 1]),
  where: (x) => tf.where(tf.greater(x, 0.5), x, tf.square(x)),
  clipByValue: (x) => tf.clipByValue(x, 0.3, 0.7),
  unsortedSegmentSum: (x) => tf.unsortedSegmentSum(x, [1, 0, 1, 1], 2),
  inv: (x) => tf.linalg.inv(definite(x)),
  det: (x) => tf.linalg.det(definite(x)),
  cholesky: (x) => tf.linalg.cholesky(definite(x)),
  solve: (x) => tf.linalg.solve(definite(x), x),
  biasAdd: (x) => tf.nn.biasAdd(x, tf.gather(x, 1)),
  conv2d: (x) => tf.nn.conv2d(image(x), filter(x), 1, "SAME"),
  conv3d: (x) => tf.nn.conv3d(volume(x), tf.reshape(x, [2, 1, 2, 2, 2]), 1, "SAME"),
  depthwiseConv2d: (x) => tf.nn.depthwiseConv2d(image(x), filter(x), 1, "SAME"),
  conv2dTranspose: (x) => tf.nn.conv2dTranspose(image(x), filter(x), [1, 4, 2, 2], 1, "SAME"),
  maxPool: (x) => tf.nn.maxPool2d(image(x), 2, 1, "SAME"),
  avgPool: (x) => tf.nn.avgPool2d(image(x), 2, 1, "SAME"),
  softmaxCrossEntropy: (x) => tf.nn.softmaxCrossEntropyWithLogits(tf.nn.softmax(direction), x),
  sparseSoftmaxCrossEntropy: (x) => tf.nn.sparseSoftmaxCrossEntropyWithLogits([0, 3, 1, 1], x),
  sigmoidCrossEntropy: (x) => tf.nn.sigmoidCrossEntropyWithLogits(other(x), centred(x)),
};

const STEP = 1e-6;

function centralDifference(f: (x: Doubles) => Doubles): Doubles {
  const [after, before] = [STEP, -STEP].map((step) => f(tf.add(point, tf.multiply(direction, step))));
  return tf.divide(tf.subtract(after, before), 2 * STEP);
}

test.each(Object.keys(cases))("%s", (name) => {
  const f = cases[name] as (x: Doubles) => Doubles;
  const accumulator = new tf.autodiff.ForwardAccumulator(point, direction);
  const value = accumulator.record(() => f(point));
  expectClose(accumulator.jvp(value) as Doubles, centralDifference(f));

  // The sine makes the upstream gradient vary too.
  const gradient = tf.grad((x: Doubles) => tf.multiply(tf.sin(f(x)), sample(value.shape, 7)));
  const hessianProduct = tf.grad((x: Doubles) => tf.multiply(gradient(x), direction));
  const expected = centralDifference(gradient);
  expectClose(hessianProduct(point), expected);
  expectClose(tf.function(hessianProduct)(point), expected);
});
