// One compiled function meets many sizes. Eager ops, which are planned for each size, give the expected values.

import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { countCompilations } from "../support/compilations.ts";
import { expectClose } from "../support/expect.ts";
import { seededTensor } from "../support/random.ts";

const CHANNELS = 4;
const weights = (...shape: number[]) => new tf.Variable(seededTensor(shape, shape.length, { low: -0.4, high: 0.4 }));
const [dense, wide, bias, table] = [weights(4, 20), weights(4, 300), weights(4), weights(90, 4)];
const [filter, depthwise, filter3d] = [weights(3, 3, 4, 6), weights(3, 3, 4, 1), weights(2, 3, 2, 1, 3)];
const [toMany, manyChannels] = [weights(4, 64), weights(3, 3, 64, 64)];

const sizeAt = (x: any, axis: number): any => tf.slice(tf.shape(x), axis);
const op = (name: string, inputs: any[], attrs: any = {}): any => tf.execute(name, inputs, attrs)[0];
const idsOf = (x: any, count: number): any =>
  tf.cast(tf.multiply(tf.abs(tf.reduceMax(x, { axis: 3 })), count - 1), "int32");

type Case = (x: any) => any;

/** Each takes `[batch, height, width, 4]`, and is compiled as a whole, gradient included. */
const differentiable: Record<string, Case> = {
  "elementwise and broadcasting": (x) =>
    tf.where(
      tf.greater(x, 0),
      tf.multiply(x, bias),
      tf.subtract(tf.reduceMean(x, { axis: 1, keepDims: true }), tf.tanh(x)),
    ),
  "sum of all": (x) => tf.multiply(tf.reduceSum(tf.square(x)), 1e-3),
  "mean over the batch and the pixels": (x) => tf.reduceMean(tf.square(x), { axis: [0, 1, 2] }),
  "maximum over the width": (x) => tf.reduceMax(x, { axis: 2 }),
  "softmax over a size that varies": (x) => tf.nn.softmax(tf.transpose(x, { perm: [0, 1, 3, 2] })),
  "product with weights": (x) => tf.nn.relu(tf.matmul(x, dense)),
  "product with wide weights": (x) => tf.matmul(tf.reduceMean(x, { axis: [1, 2] }), wide),
  attention: (x) => tf.matmul(tf.nn.softmax(tf.matmul(x, x, { transposeB: true })), x),
  einsum: (x) => tf.einsum("bqhd,bkhd->bhqk", x, tf.tanh(x)),
  tensordot: (x) => tf.tensordot(x, dense, 1),
  convolution: (x) => tf.nn.biasAdd(tf.slice(tf.nn.conv2d(x, filter, 1, "SAME"), "...", ":4"), bias),
  "strided convolution": (x) => tf.nn.conv2d(x, filter, 2, "SAME"),
  "valid convolution": (x) => tf.nn.conv2d(x, filter, 3, "VALID"),
  "dilated convolution": (x) => tf.nn.conv2d(x, filter, 1, "SAME", { dilations: 2 }),
  "depthwise convolution": (x) => tf.nn.depthwiseConv2d(x, depthwise, 2, "SAME"),
  "3-D convolution": (x) => tf.nn.conv3d(tf.expandDims(x, 4), filter3d, 2, "SAME"),
  "Winograd's convolution": (x) => tf.nn.conv2d(tf.matmul(x, toMany), manyChannels, 1, "SAME"),
  "max pooling": (x) => tf.nn.maxPool2d(x, 2, 2, "VALID"),
  "overlapping max pooling": (x) => tf.nn.maxPool2d(x, 3, 2, "SAME"),
  "average pooling": (x) => tf.nn.avgPool2d(x, 3, 2, "SAME"),
  "batch normalization": (x) => op("FusedBatchNormV3", [x, bias, bias, bias, bias], { is_training: true }),
  "reshape by shape arithmetic": (x) =>
    tf.tanh(
      tf.reshape(
        tf.transpose(x, { perm: [0, 2, 1, 3] }),
        tf.stack([sizeAt(x, 0), tf.multiply(sizeAt(x, 1), sizeAt(x, 2)), 2, -1]),
      ),
    ),
  "a size as a value": (x) => tf.divide(x, tf.sqrt(tf.cast(sizeAt(x, 1), "float32"))),
  "strided slices": (x) => tf.multiply(tf.slice(x, ":", "1::2", "::-1"), tf.slice(x, ":", "-1:", ":", ":1")),
  "a slice of weights up to a size": (x) => tf.add(x, tf.slice(table, { stop: sizeAt(x, 2) })),
  "concat and split": (x) => tf.multiply(...(tf.split(tf.concat([x, tf.tanh(x)], 1), 2, { axis: 1 }) as [any, any])),
  "pad to a multiple": (x) =>
    tf.pad(x, tf.stack([[0, 0], tf.stack([1, tf.floorMod(tf.negative(sizeAt(x, 1)), 8)]), [2, 0], [0, 0]] as any)),
  "mirror pad": (x) =>
    tf.pad(
      x,
      [
        [0, 0],
        [1, 2],
        [2, 1],
        [0, 0],
      ],
      { mode: "REFLECT" },
    ),
  "tile and stack": (x) => tf.stack([tf.tile(x, [1, 2, 1, 3]), tf.tile(tf.reverse(x, [2]), [1, 2, 1, 3])], { axis: 2 }),
  gather: (x) => tf.gather(x, [2, 0, 2], { axis: 2 }),
  "band part": (x) => tf.linalg.bandPart(tf.matmul(x, x, { transposeB: true }), -1, 0),
  "depth to space": (x) => op("DepthToSpace", [x], { block_size: 2 }),
  "bilinear resize to a size": (x) => op("ResizeBilinear", [x, [7, 9]], { half_pixel_centers: true }),
  "bilinear resize by a factor": (x) => op("ResizeBilinear", [x, tf.multiply(tf.slice(tf.shape(x), "1:3"), 2)]),
  "nearest resize by a factor": (x) =>
    op("ResizeNearestNeighbor", [x, tf.multiply(tf.slice(tf.shape(x), "1:3"), 3)], { half_pixel_centers: true }),
  "local response normalization": (x) => op("LRN", [x], { depth_radius: 1 }),
  "gather and scatter by tuples": (x) =>
    op("TensorScatterAdd", [
      x,
      [
        [0, 2],
        [0, 1],
      ],
      op("GatherNd", [
        x,
        [
          [0, 0],
          [0, 2],
        ],
      ]),
    ]),
  "cross-entropy": (x) => tf.nn.sparseSoftmaxCrossEntropyWithLogits(idsOf(x, 4), x),
};

const forwardOnly: Record<string, Case> = {
  "embedding and one-hot": (x) => tf.add(tf.gather(table, idsOf(x, 90)), tf.oneHot(idsOf(x, 4), 4)),
  patches: (x) =>
    op("ExtractImagePatches", [x], {
      ksizes: [1, 2, 3, 1],
      strides: [1, 2, 1, 1],
      rates: [1, 1, 1, 1],
      padding: "SAME",
    }),
  "evenly spaced numbers": (x) => op("LinSpace", [-1, 1, sizeAt(x, 2)]),
  "Fourier transform": (x) => op("Real", [op("RFFT", [x, [4]])]),
  "range and fill": (x) =>
    tf.add(tf.cast(tf.range(sizeAt(x, 1)), "float32"), tf.fill(tf.slice(tf.shape(x), ":2"), 0.5)),
  "argmax over a size that varies": (x) => tf.argMax(x, { axis: 1, outputType: "int32" } as any),
  "stateless random numbers": (x) => tf.add(op("StatelessRandomNormal", [tf.shape(x), tf.tensor([1n, 2n])]), x),
  "a size scaled as a float": (x) =>
    op("ResizeBilinear", [x, tf.cast(tf.multiply(tf.cast(tf.slice(tf.shape(x), "1:3"), "float32"), 0.7), "int32")]),
};

/** These have an op that takes only plain numbers, or a shape that depends on the data. */
const withSingleSteps: Record<string, Case> = {
  roll: (x) => tf.tanh(tf.roll(tf.exp(x), 2, 1)),
  "cumulative sum": (x) => tf.multiply(tf.cumsum(x, { axis: 1 }), x),
  "top k": (x) => tf.reduceSum(tf.topK(tf.transpose(x, { perm: [0, 3, 1, 2] }), 2).values, { axis: 1 }),
  "space to batch": (x) => tf.tanh(op("SpaceToBatchND", [x, [1], [[1, 2]]])),
  "boolean mask": (x) => tf.divide(tf.booleanMask(x, tf.greater(x, 0)), tf.cast(tf.size(x), "float32")),
  "a branch on a size": (x) =>
    tf.cond(
      tf.greater(sizeAt(x, 1), 12),
      () => tf.tanh(x),
      () => tf.exp(x),
    ),
  "a loop over a size": (x) =>
    tf.scan((total: any, row: any) => tf.tanh(tf.add(total, row)), tf.transpose(x, { perm: [1, 0, 2, 3] })),
};

const withGradients =
  (compute: Case): Case =>
  (x) => {
    const tape = new tf.GradientTape();
    const y = tape.record(() => {
      tape.watch(x);
      return tf.sin(compute(x));
    });
    const gradients = tape.gradient(y, [x, dense, wide, bias, table, filter, depthwise, filter3d, manyChannels]);
    return [y, ...gradients.flatMap((gradient) => (gradient ? tf.convertToTensor(gradient) : []))];
  };

/** Heights and widths on both sides of the vector and tile widths, in a scattered order. */
const SHAPES = Array.from({ length: 24 }, (_, i) => [
  5 + ((i * 2) % 3),
  8 + ((i * 7) % 26),
  6 + ((i * 11) % 29),
  CHANNELS,
]);
const singleOps = (text: string): string[] => text.match(/^op (?!ReadVariableOp)\w+/gm) ?? [];

/** Gives the last kernels, and what was compiled after the first three sizes. */
async function checkSizes(compute: Case) {
  const compiled = tf.function(compute, { inputSignature: [new tf.TensorSpec([null, null, null, CHANNELS])] });
  const inputs = SHAPES.map((shape, i) => seededTensor(shape, i));
  const results = inputs.slice(0, 3).map((x) => compiled(x));
  const counts = await countCompilations(() => results.push(...inputs.slice(3).map((x) => compiled(x))));
  const kernels = compiled.getConcreteFunction().describeKernels();
  const extremes = [
    [1, 9, 7],
    [2, 3, 3],
    [3, 4, 70],
    [2, 5, 4],
  ].map((sizes) => seededTensor([...sizes, CHANNELS], 0));
  for (const [i, x] of [...inputs, ...extremes].entries()) {
    const [actual, expected] = [results[i] ?? compiled(x), compute(x)].map((result) => [result].flat());
    for (const [j, wanted] of expected.entries()) {
      const peak = wanted.size === 0 ? 0 : Number(tf.reduceMax(tf.abs(wanted)).item());
      expectClose(actual[j], wanted, { atol: 1e-6 + 1e-4 * peak });
    }
  }
  return { kernels, ...counts };
}

const fused = [
  ...Object.entries(differentiable).map(([name, compute]) => [name, withGradients(compute)] as const),
  ...Object.entries(forwardOnly),
];

test.each(fused)(
  "%s stays in compiled segments, and needs few plans for many sizes",
  async (_, compute) => {
    const { kernels, graph, schedule } = await checkSizes(compute);
    expect(singleOps(kernels)).toEqual([]);
    expect(kernels).not.toMatch(/then, for the shapes/);
    expect(graph).toBeLessThanOrEqual(2);
    expect(schedule).toBeLessThanOrEqual(3);
  },
  60_000,
);

test.each(Object.entries(withSingleSteps))(
  "%s runs between segments that need few new plans",
  async (_, compute) => {
    expect((await checkSizes(compute)).graph).toBeLessThanOrEqual(4);
  },
  60_000,
);
