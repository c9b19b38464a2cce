// Ops that only old or rewritten graphs hold. Each stands for current ones.

import { attr } from "../../core/attrs.ts";
import { indexTypes, numericTypes, quantizedTypes } from "../../core/dtypes.ts";
import { blank, fromNumbers, numbersOf } from "../../core/elements.ts";
import { indicesUpTo, mergeDims, UNKNOWN, withRank } from "../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../core/tensor.ts";
import { BatchToSpaceND, SpaceToBatchND } from "../array/blocks.ts";
import { Fill } from "../array/shapes.ts";
import { add, mul, neg, sub, sum, zerosLike } from "../compose.ts";
import { defineOp } from "../define.ts";
import { shapeFrom } from "../inference.ts";
import { Rsqrt } from "../math/exponential.ts";
import "./utilities.ts";
import { paddedConvolution } from "./padded-convolution.ts";

export const Reverse = defineOp("Reverse", {
  inputs: { tensor: "T", dims: "bool" },
  outputs: { output: "T" },
  attrs: { T: attr.type([...numericTypes, "bool", "string"]) },
  shape({ tensor: { shape }, dims }) {
    mergeDims(
      withRank(dims.shape, 1, "dims")[0],
      shape?.length ?? UNKNOWN,
      "the length of dims and the rank of tensor",
    );
    return shape;
  },
  constantInputs: ["dims"],
  movesOnly: true,
  lower: ({ tensor, dims }) => tensor.reverse(indicesUpTo(tensor.rank).filter((axis) => numbersOf(dims)[axis])),
  gradient: { saves: ["dims"], tensor: (upstream, { dims }): Tensor => Reverse({ tensor: upstream, dims }) },
});

const blockSize = attr.int(undefined, { minimum: 2 });
const squareOf = (size: number): Tensor => fromNumbers("int32", [2], [size, size]);

function blockedShape(
  { op }: typeof SpaceToBatchND | typeof BatchToSpaceND,
  input: TensorInfo,
  size: number,
  margins: TensorInfo,
) {
  const image = { dtype: input.dtype, shape: withRank(input.shape, 4, "input") };
  return op.infer([image, squareOf(size).info(), margins], { T: input.dtype })[0].shape;
}

export const SpaceToBatch = defineOp("SpaceToBatch", {
  inputs: { input: "T", paddings: "Tpaddings" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Tpaddings: attr.type(indexTypes, "int32"), block_size: blockSize },
  shape: ({ input, paddings }, { block_size }) => blockedShape(SpaceToBatchND, input, block_size, paddings),
  expand: ({ input, paddings }, { block_size }) =>
    SpaceToBatchND({ input, block_shape: squareOf(block_size), paddings }),
  gradient: {
    saves: ["paddings"],
    input: (input, { paddings }, { block_size }) =>
      BatchToSpaceND({ input, block_shape: squareOf(block_size), crops: paddings }),
  },
});

export const BatchToSpace = defineOp("BatchToSpace", {
  inputs: { input: "T", crops: "Tidx" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), block_size: blockSize, Tidx: attr.type(indexTypes, "int32") },
  shape: ({ input, crops }, { block_size }) => blockedShape(BatchToSpaceND, input, block_size, crops),
  expand: ({ input, crops }, { block_size }) => BatchToSpaceND({ input, block_shape: squareOf(block_size), crops }),
  gradient: {
    saves: ["crops"],
    input: (input, { crops }, { block_size }) =>
      SpaceToBatchND({ input, block_shape: squareOf(block_size), paddings: crops }),
  },
});

export const BatchNormWithGlobalNormalization = defineOp("BatchNormWithGlobalNormalization", {
  inputs: { t: "T", m: "T", v: "T", beta: "T", gamma: "T" },
  outputs: { result: "T" },
  attrs: {
    T: attr.type([...numericTypes, ...quantizedTypes]),
    variance_epsilon: attr.float(),
    scale_after_normalization: attr.bool(),
  },
  shape({ t, ...vectors }) {
    const shape = withRank(t.shape, 4, "t");
    const channels = Object.entries(vectors).reduce(
      (size, [name, vector]) => mergeDims(size, withRank(vector.shape, 1, name)[0], `the channels of t and of ${name}`),
      shape[3],
    );
    return shape.with(3, channels);
  },
  expand({ t, m, v, beta, gamma }, { variance_epsilon, scale_after_normalization }) {
    const precision = Rsqrt({ x: add(v, variance_epsilon) });
    return add(mul(sub(t, m), scale_after_normalization ? mul(precision, gamma) : precision), beta);
  },
  gradient: {
    saves: ["t", "m", "v", "gamma"],
    all(upstream, { t, m, v, gamma }, { variance_epsilon, scale_after_normalization }) {
      const precision = Rsqrt({ x: add(v, variance_epsilon) });
      const scale = scale_after_normalization ? mul(precision, gamma) : precision;
      const [beta, moment] = [upstream, mul(upstream, sub(t, m))].map((terms) => sum(terms, [0, 1, 2]));
      return {
        t: mul(upstream, scale),
        m: neg(mul(beta, scale)),
        v: mul(mul(moment, scale), mul(mul(precision, precision), -0.5)),
        beta,
        gamma: scale_after_normalization ? mul(moment, precision) : zerosLike(gamma),
      };
    },
  },
});

export const FusedPadConv2D = defineOp("FusedPadConv2D", {
  inputs: { input: "T", paddings: "int32", filter: "T" },
  ...paddedConvolution,
});

/** Its elements are always zeros, as TensorFlow's are only with `init`. */
export const Empty = defineOp("Empty", {
  inputs: { shape: "int32" },
  outputs: { output: "dtype" },
  attrs: { dtype: attr.type(), init: attr.bool(false) },
  shape: ({ shape }) => shapeFrom(shape, "shape"),
  expand: ({ shape }, { dtype }) => Fill({ dims: shape, value: blank(dtype, []) }),
  gradient: null,
});

export const GuaranteeConst = defineOp("GuaranteeConst", {
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type() },
  shape: ({ input }) => input.shape,
  movesOnly: true,
  isIdentity: true,
  lower: ({ input }) => input,
});
