// Reductions, products, random numbers, transforms, and arithmetic on segments and sparse tensors.

import * as tf from "../../../src/index.ts";
import { type Case, type Cases, type Draw, each, int32, int64 } from "./draw.ts";

/** Each way that the reduced axes can lie in memory has its own schedule. */
function reductions(make: (draw: Draw, shape: number[], length: number) => tf.Tensor): Case[] {
  return [[2], [0, 1], [1], [0, 1, 2]].map((axes) => (draw) => {
    const shape = draw.cube();
    const length = axes.reduce((product, axis) => product * shape[axis], 1);
    return [[make(draw, shape, length), axes], { keep_dims: draw.flag() }];
  });
}

function product(batchOfX: number[], batchOfY: number[], flags: readonly string[], more = {}): Case {
  return (draw) => {
    const [rows, depth, columns] = batchOfX.length > 0 ? draw.sizes(61, 37, 67) : draw.sizes(131, 67, 151);
    const [flipsX, flipsY] = [draw.flag(), draw.flag()];
    const x = draw.floats([...batchOfX, ...(flipsX ? [depth, rows] : [rows, depth])]);
    const y = draw.floats([...batchOfY, ...(flipsY ? [columns, depth] : [depth, columns])]);
    return [[x, y], { [flags[0]]: flipsX, [flags[1]]: flipsY, ...more }];
  };
}

const ADJOINTS = ["adj_x", "adj_y"];

const seed = (draw: Draw): tf.Tensor => draw.indices([2], 2 ** 30);
const PHILOX = 1;
const keyAndCounter = (draw: Draw) => [...[1, 2].map((count) => draw.integers([count], 0, 2 ** 40, "uint64")), PHILOX];

function complex(draw: Draw, shape: number[]): tf.Tensor {
  return tf.execute("Complex", [draw.floats(shape), draw.floats(shape)])[0];
}

/** The transforms over the last axes, which have these lengths. */
function fourierCases(suffix: string, batch: number, ...choices: number[][]): Cases {
  const over = (make: (draw: Draw, shape: number[], lengths: number[]) => tf.Tensor[]): Case[] =>
    choices.map((lengths) => (draw) => [make(draw, [...draw.sizes(batch), ...lengths], lengths)]);
  return {
    ...each(
      `FFT${suffix} IFFT${suffix}`,
      over((draw, shape) => [complex(draw, shape)]),
    ),
    [`RFFT${suffix}`]: over((draw, shape, lengths) => [draw.floats(shape), int32(lengths)]),
    [`IRFFT${suffix}`]: over((draw, shape, lengths) => [complex(draw, shape), int32(lengths)]),
  };
}

/** Ids that rise to `segments - 1`. */
const sortedIds = (count: number, segments: number): tf.Tensor =>
  int32(Array.from({ length: count }, (_, i) => Math.floor((i * segments) / count)));

/** The indices, values and shape of a sparse tensor. */
function sparse(draw: Draw, shape: number[], least = 20_000): tf.Tensor[] {
  const [count] = draw.sizes(least);
  return [draw.coordinates(count, shape), draw.floats([count]), int64(shape)];
}

export const numeric: Cases = {
  ...each(
    "Cumsum Cumprod CumulativeLogsumexp",
    [0, 1, 2].map((axis) => (draw) => [
      [draw.floats(draw.cube(), 0.9, 1.1), int32(axis)],
      { exclusive: axis === 1, reverse: draw.flag() },
    ]),
  ),
  TopK: (draw) => [[draw.floats(draw.matrix())], { k: 7 }],
  TopKV2: (draw) => [[draw.integers(draw.matrix(), -50, 50, "int64"), int32(150)]],
  NthElement: (draw) => [[draw.floats(draw.matrix()), int32(30)], { reverse: draw.flag() }],
  StatelessMultinomial: (draw) => [[draw.floats(draw.matrix(), -5, 5), int32(9), int64([3, 4])]],
  StatelessTruncatedNormal: (draw) => [[int32(draw.matrix()), int64([5, 6])], { dtype: "float32" }],
  StatelessTruncatedNormalV2: (draw) => [
    [
      int32(draw.matrix()),
      tf.tensor([7], { dtype: "uint64" }),
      tf.tensor([2n ** 64n - 900n, 1n], { dtype: "uint64" }),
      int32(1),
    ],
    { dtype: "float64" },
  ],
  // Their terms cancel near their roots.
  ...each("Lgamma Digamma", (draw) => [[draw.floats(draw.sizes(121, 141), -6, 20)]]),
  ...each(
    "Sum Mean Max Min EuclideanNorm",
    reductions((draw, shape) => draw.floats(shape)),
  ),
  Prod: reductions((draw, shape) => draw.floats(shape, 0.99, 1.01)),
  All: reductions((draw, shape, length) => draw.bools(shape, 1 - 0.7 / length)),
  Any: reductions((draw, shape, length) => draw.bools(shape, 0.7 / length)),
  // Whole numbers make ties.
  ...each(
    "ArgMax ArgMin",
    [0, 1].map(
      (axis): Case =>
        (draw) => [
          [draw.integers(draw.matrix(), -99, 99, "float32"), axis],
          { output_type: draw.pick("int32", "int64") },
        ],
    ),
  ),
  AddN(draw) {
    const shape = draw.matrix();
    return [[Array.from({ length: 5 }, () => draw.floats(shape))]];
  },
  Range: [
    (draw) => [[int32(-7), 3 * draw.sizes(50_000)[0] - 7, 3]],
    (draw) => [[tf.tensor(0.25), draw.sizes(50_000)[0] / 2, 0.5]],
  ],
  LinSpace: (draw) => [[draw.floats([]), draw.floats([], 2, 9), draw.sizes(50_000)[0]]],
  Bucketize: (draw) => [[draw.floats(draw.matrix())], { boundaries: [...draw.numbers(draw.sizes(9), -1, 1).sort()] }],
  HistogramFixedWidth: (draw) => [[draw.floats(draw.matrix()), [-0.75, 0.5], draw.sizes(101)[0]]],
  Bincount(draw) {
    const shape = draw.sizes(40_000);
    return [[draw.integers(shape, 0, 999), 901, draw.floats(shape)]];
  },
  DenseBincount: [false, true].map(
    (binary_output): Case =>
      (draw) => {
        const shape = draw.matrix();
        return [[draw.integers(shape, 0, 199), 151, draw.floats(binary_output ? [0] : shape)], { binary_output }];
      },
  ),

  MatMul: product([], [], ["transpose_a", "transpose_b"]),
  BatchMatMul: product([5], [5], ADJOINTS),
  BatchMatMulV2: product([3, 1], [3], ADJOINTS),
  BatchMatMulV3: product([5], [], ADJOINTS, { Tout: "float32" }),
  Einsum(draw) {
    const [batch, rows, columns, heads, depth] = draw.sizes(3, 41, 43, 3, 19);
    const operands = [rows, columns].map((length) => draw.floats([batch, length, heads, depth]));
    return [[operands], { equation: draw.pick("bqhd,bkhd->bhqk", "bqhd,bkhd->kqb") }];
  },
  Cross(draw) {
    const shape = [...draw.sizes(15_000), 3];
    return [[draw.floats(shape), draw.floats(shape)]];
  },
  TridiagonalMatMul(draw) {
    const shape = draw.cube();
    return [[...[0, 1, 2].map(() => draw.floats([shape[0], 1, shape[1]])), draw.floats(shape)]];
  },

  ...each("LowerBound UpperBound", (draw) => {
    const [rows, width, count] = draw.sizes(3, 101, 9001);
    return [[tf.cumsum(draw.integers([rows, width], 0, 3), { axis: 1 }), draw.integers([rows, count], -5, 140)]];
  }),

  StatelessRandomGetKeyCounter: (draw) => [[seed(draw)]],
  ...each("StatelessRandomUniform StatelessRandomNormal", (draw) => [[draw.matrix(), seed(draw)]]),
  StatelessRandomUniformFullInt: (draw) => [[draw.matrix(), seed(draw)], { dtype: "int32" }],
  StatelessRandomUniformInt: (draw) => [[draw.matrix(), seed(draw), int32(-5), draw.integer(9, 2 ** 30)]],
  ...each("StatelessRandomUniformV2 StatelessRandomNormalV2", (draw) => [[draw.matrix(), ...keyAndCounter(draw)]]),
  StatelessRandomUniformFullIntV2: (draw) => [[draw.matrix(), ...keyAndCounter(draw)], { dtype: "int32" }],
  StatelessRandomUniformIntV2: (draw) => [[draw.matrix(), ...keyAndCounter(draw), int32(-5), draw.integer(9, 2 ** 30)]],

  // A power of two, a product of small primes and a prime.
  ...fourierCases("", 71, [256], [225], [131]),
  ...fourierCases("2D", 19, [27, 35]),
  ...fourierCases("3D", 15, [7, 9, 15]),
  AudioSpectrogram: (draw) => [
    [draw.floats([...draw.sizes(6001), 3])],
    { window_size: 201, stride: 131, magnitude_squared: draw.flag() },
  ],
  Mfcc: (draw) => [[draw.floats([3, ...draw.sizes(41), 257], 0.1, 1), 16_000]],

  ...each("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMin UnsortedSegmentMax", (draw) => {
    const shape = draw.matrix();
    return [[draw.floats(shape), draw.integers([shape[0]], -1, 91, draw.pick("int32", "int64")), 91]];
  }),
  ...each(
    "SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments",
    (draw) => {
      const [shape, [count]] = [draw.matrix(), draw.sizes(301)];
      return [[draw.floats(shape), draw.indices([count], shape[0]), sortedIds(count, 89), 91]];
    },
  ),
  ...each("SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad", (draw) => {
    const [shape, [count]] = [draw.matrix(), draw.sizes(301)];
    return [[draw.floats(shape), draw.indices([count], 91), sortedIds(count, shape[0]), 91]];
  }),

  SparseReduceSum: (draw) => [[...sparse(draw, draw.cube()), draw.pick([0], [1, 2])], { keep_dims: draw.flag() }],
  ...each("SparseTensorDenseAdd SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv", (draw) => {
    const shape = draw.matrix();
    return [[...sparse(draw, shape), draw.floats(shape, 0.5, 2)]];
  }),
  SparseTensorDenseMatMul(draw) {
    const [[rows, depth, columns], adjoint_a, adjoint_b] = [draw.sizes(171, 211, 45), draw.flag(), draw.flag()];
    const a = sparse(draw, adjoint_a ? [depth, rows] : [rows, depth], 1001);
    return [[...a, draw.floats(adjoint_b ? [columns, depth] : [depth, columns])], { adjoint_a, adjoint_b }];
  },
  ...each("SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad", (draw) => {
    const [count] = draw.sizes(30_000);
    return [[draw.integers([count], 0, count + 100, "int64"), draw.floats([count + 100])]];
  }),
};
