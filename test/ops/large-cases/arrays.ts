// Ops that move elements: shapes, joins, slices, gathers, scatters and diagonals.

import { type Case, type Cases, type Draw, each, int32, int64 } from "./draw.ts";

/** Three tensors that differ only along `axis`. */
function pieces(draw: Draw, axis: number) {
  const shape = draw.cube();
  return draw.sizes(3, 17, 29).map((length) => draw.floats(shape.with(axis, length)));
}

const paddings = (draw: Draw): number[][] => [0, 1, 2].map(() => [draw.integer(0, 5), draw.integer(1, 5)]);

/** The begin, end and strides of a slice that takes most of `shape`, and the shape that results. */
function stridedSlice(draw: Draw) {
  const [taken, strides] = [draw.cube(), [draw.pick(1, -1), draw.pick(1, 2), draw.pick(1, -1, 2)]];
  const spans = taken.map((size, axis) => size * Math.abs(strides[axis]));
  const begin = spans.map((span, axis) => (strides[axis] > 0 ? 1 : span));
  const end = spans.map((span, axis) => (strides[axis] > 0 ? span + 1 : 0));
  return { whole: spans.map((span) => span + 2), taken, bounds: [begin, end, strides].map(int32) };
}

const mirrored: Case = (draw) => [
  [draw.floats(draw.cube()), paddings(draw)],
  { mode: draw.pick("REFLECT", "SYMMETRIC") },
];

/** Rows and single elements take different paths. */
const scatters = [1, 2].map(
  (depth): Case =>
    (draw) => {
      const shape = draw.matrix();
      const [count] = draw.sizes(depth === 1 ? 200 : 20_000);
      const indices = draw.coordinates(count, shape.slice(0, depth), draw.pick("int32", "int64"));
      return [[draw.floats(shape), indices, draw.floats([count, ...shape.slice(depth)])]];
    },
);

const band = int32([-2, 4]);
const alignments = (draw: Draw, name: string) =>
  name.endsWith("V3") ? { align: draw.pick("LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT") } : {};

function bandCases(version: string): Cases {
  return {
    [`MatrixDiag${version}`]: (draw) => {
      const [batch, , side] = draw.cube();
      return [[draw.floats([batch, 7, side]), band, side, side + 6, 0.5], alignments(draw, version)];
    },
    [`MatrixDiagPart${version}`]: (draw) => [
      [draw.floats(draw.sizes(201, 19, 23)), band, 0.5],
      alignments(draw, version),
    ],
    [`MatrixSetDiag${version}`]: (draw) => {
      const [batch, , side] = draw.cube();
      return [[draw.floats([batch, side, side + 6]), draw.floats([batch, 7, side]), band], alignments(draw, version)];
    },
  };
}

export const arrays: Cases = {
  Cast: (["int32", "float16", "bfloat16", "uint8", "int16", "bool"] as const).flatMap((dtype): Case[] => [
    (draw) => [[draw.floats(draw.matrix(), 0, 250)], { DstT: dtype }],
    (draw) => [
      [dtype === "bool" ? draw.bools(draw.matrix()) : draw.integers(draw.matrix(), 0, 250, dtype)],
      { DstT: "float32" },
    ],
  ]),
  Bitcast: (draw) => [[draw.floats(draw.matrix())], { type: draw.pick("int32", "uint8") }],
  Reshape: (draw) => [[draw.floats(draw.cube()), [-1]]],
  ExpandDims: (draw) => [[draw.floats(draw.cube()), draw.integer(0, 3)]],
  Squeeze: (draw) => [[draw.floats([...draw.matrix(), 1])]],
  ...each("EnsureShape PlaceholderWithDefault", (draw) => [[draw.floats(draw.matrix())], { shape: [null, null] }]),
  IdentityN: (draw) => [[[draw.floats(draw.matrix()), draw.bools(draw.cube())]]],
  Fill: (draw) => [[draw.cube(), draw.floats([])]],
  BroadcastTo(draw) {
    const shape = draw.cube();
    return [[draw.floats(shape.with(draw.integer(0, 2), 1)), shape]];
  },
  Tile: (draw) => [[draw.floats(draw.sizes(31, 37)), draw.sizes(5, 7)]],

  ConcatV2(draw) {
    const axis = draw.integer(0, 2);
    return [[pieces(draw, axis), axis]];
  },
  Concat(draw) {
    const axis = draw.integer(0, 2);
    return [[axis, pieces(draw, axis)]];
  },
  Pack(draw) {
    const shape = draw.matrix();
    return [[[0, 1, 2].map(() => draw.floats(shape))], { axis: draw.integer(0, 2) }];
  },
  Unpack(draw) {
    const axis = draw.integer(1, 2);
    return [[draw.floats(draw.matrix().toSpliced(axis, 0, 3))], { num: 3, axis }];
  },
  Split(draw) {
    const [shape, axis] = [draw.cube(), draw.integer(1, 2)];
    return [[axis, draw.floats(shape.with(axis, 3 * shape[axis]))], { num_split: 3 }];
  },
  SplitV: (draw) => [[draw.floats(draw.cube()), [3, -1, 1], draw.integer(1, 2)], { num_split: 3 }],

  Pad: (draw) => [[draw.floats(draw.cube()), paddings(draw)]],
  PadV2: (draw) => [[draw.floats(draw.cube()), paddings(draw), draw.floats([])]],
  ...each("MirrorPad MirrorPadGrad", mirrored),
  Slice: (draw) => [[draw.floats(draw.cube()), [1, 2, draw.integer(0, 4)], [-1, 33, 39]]],
  StridedSlice(draw) {
    const { whole, bounds } = stridedSlice(draw);
    return [[draw.floats(whole), ...bounds]];
  },
  StridedSliceGrad(draw) {
    const { whole, taken, bounds } = stridedSlice(draw);
    return [[int32(whole), ...bounds, draw.floats(taken)]];
  },
  TensorStridedSliceUpdate(draw) {
    const { whole, taken, bounds } = stridedSlice(draw);
    return [[draw.floats(whole), ...bounds, draw.floats(taken)]];
  },

  Transpose: (draw) => [[draw.floats(draw.cube()), draw.pick([0, 2, 1], [1, 0, 2], [2, 0, 1], [2, 1, 0])]],
  Reverse: (draw) => [[draw.floats(draw.cube()), draw.pick([true, false, false], [false, true, true])]],
  ReverseV2: (draw) => [[draw.floats(draw.cube()), draw.pick([0], [2], [1, 2])]],
  Roll: (draw) => [[draw.floats(draw.cube()), [draw.integer(1, 9), -draw.integer(1, 9)], [0, 2]]],
  ReverseSequence(draw) {
    const shape = draw.cube();
    const axis = draw.integer(1, 2);
    return [[draw.floats(shape), draw.indices([shape[0]], shape[axis] + 1)], { seq_dim: axis }];
  },
  SpaceToBatchND(draw) {
    const [batch, height, width, channels] = draw.sizes(3, 9, 5, 19);
    return [
      [
        draw.floats([batch, 3 * height - 2, 5 * width - 4, channels]),
        [3, 5],
        [
          [0, 2],
          [3, 1],
        ],
      ],
    ];
  },
  BatchToSpaceND: (draw) => [
    [
      draw.floats([45, ...draw.sizes(9, 5, 19)]),
      [3, 5],
      [
        [0, 2],
        [3, 1],
      ],
    ],
  ],
  SpaceToDepth(draw) {
    const [batch, height, width, channels] = draw.sizes(3, 9, 11, 13);
    return [[draw.floats([batch, 3 * height, 3 * width, channels])], { block_size: 3 }];
  },
  DepthToSpace: (draw) => [[draw.floats([...draw.sizes(3, 9, 11), 9 * 13])], { block_size: 3 }],

  Gather(draw) {
    const shape = draw.matrix();
    return [[draw.floats(shape), draw.indices(draw.sizes(13, 17), shape[0])]];
  },
  GatherV2: [0, 1].map(
    (batch_dims): Case =>
      (draw) => {
        const [shape, axis] = [draw.cube(), draw.integer(1, 2)];
        const indices = draw.indices([...shape.slice(0, batch_dims), 41], shape[axis]);
        return [[draw.floats(shape), indices, axis], { batch_dims }];
      },
  ),
  GatherNd: [2, 3].map(
    (depth): Case =>
      (draw) => {
        const shape = draw.cube();
        const [count] = draw.sizes(depth === 2 ? 900 : 20_000);
        return [[draw.floats(shape), draw.coordinates(count, shape.slice(0, depth))]];
      },
  ),
  ScatterNd(draw) {
    const [shape, [count]] = [draw.cube(), draw.sizes(900)];
    return [[draw.coordinates(count, shape.slice(0, 2)), draw.floats([count, shape[2]]), int64(shape)]];
  },
  ...each("TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax", scatters),
  OneHot(draw) {
    const [count, depth] = draw.matrix();
    return [[draw.indices([count], depth + 5), depth, draw.floats([]), draw.floats([])], { axis: draw.pick(0, -1) }];
  },

  Diag: (draw) => [[draw.floats(draw.sizes(201))]],
  DiagPart(draw) {
    const shape = draw.sizes(17, 19);
    return [[draw.floats([...shape, ...shape])]];
  },
  MatrixDiag: (draw) => [[draw.floats(draw.sizes(23, 41))]],
  MatrixDiagPart: (draw) => [[draw.floats(draw.sizes(3001, 5, 7))]],
  MatrixSetDiag(draw) {
    const shape = draw.cube();
    return [[draw.floats(shape), draw.floats([shape[0], Math.min(shape[1], shape[2])])]];
  },
  ...bandCases("V2"),
  ...bandCases("V3"),
  MatrixBandPart: (draw) => [[draw.floats(draw.cube()), int64(draw.integer(-1, 9)), int64(draw.integer(0, 9))]],
};
