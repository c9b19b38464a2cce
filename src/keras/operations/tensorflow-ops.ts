// The functions of TensorFlow that Keras 2 wraps as `TFOpLambda` layers, by the full names that its files give them.

import { toSizes } from "../../api/array/arguments.ts";
import * as array from "../../api/array/index.ts";
import { overBatch } from "../../api/image/batches.ts";
import { resize } from "../../api/image/index.ts";
import { gather, oneHot, where } from "../../api/indexing/index.ts";
import * as math from "../../api/math/index.ts";
import { moveAxis } from "../../api/nn/axes.ts";
import * as nn from "../../api/nn/index.ts";
import * as reduce from "../../api/reduction/index.ts";
import { isFloat } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ResizeBicubic, ResizeBilinear, ResizeNearestNeighbor } from "../../ops/image/resize.ts";
import { Select } from "../../ops/math/selection.ts";
import { lookUp } from "../names.ts";
import { type BinaryOperation, binary, type Compute, getItem, unary } from "./arguments.ts";
import { castTo, promoteAsTensorFlow as promote, toTensor } from "./dtypes.ts";
import { findMirrored } from "./mirrored.ts";

type Table = Record<string, Compute>;

const ofTwo = (fn: BinaryOperation, name = "y"): Compute => binary(fn, promote, name);

/** Python 2's `/`, which rounds integers down. */
const olderDivide = (x: Tensor<"float32">, y: Tensor<"float32">): Tensor =>
  isFloat(x.dtype) ? math.divide(x, y) : math.floorDiv(x, y);

const elementwise = (): Table => ({
  "math.add __operators__.add": ofTwo(math.add),
  "math.subtract": ofTwo(math.subtract),
  "math.multiply": ofTwo(math.multiply),
  "math.divide math.truediv": ofTwo(math.divide),
  "math.floordiv compat.v1.floor_div": ofTwo(math.floorDiv),
  "compat.v1.div": ofTwo(olderDivide),
  realdiv: ofTwo(math.realDiv),
  truncatediv: ofTwo(math.truncateDiv),
  "math.divide_no_nan": ofTwo(math.divideNoNan),
  "math.floormod math.mod": ofTwo(math.floorMod),
  "math.pow": ofTwo(math.pow),
  "math.maximum": ofTwo(math.maximum),
  "math.minimum": ofTwo(math.minimum),
  "math.squared_difference": ofTwo(math.squaredDifference),
  "math.atan2": ofTwo(math.atan2, "x"),
  "math.equal": ofTwo(math.equal),
  "math.not_equal": ofTwo(math.notEqual),
  "__operators__.eq": ofTwo(math.equal, "other"),
  "__operators__.ne": ofTwo(math.notEqual, "other"),
  "math.greater": ofTwo(math.greater),
  "math.greater_equal": ofTwo(math.greaterEqual),
  "math.less": ofTwo(math.less),
  "math.less_equal": ofTwo(math.lessEqual),
  "math.logical_and": ofTwo(math.logicalAnd),
  "math.logical_or": ofTwo(math.logicalOr),
  "math.logical_xor": ofTwo(math.logicalXor),
  "math.logical_not": unary(math.logicalNot),
  "math.negative": unary(math.negative),
  "math.abs": unary(math.abs),
  "math.sign": unary(math.sign),
  "math.square": unary(math.square),
  "math.round": unary(math.round),
  "math.floor": unary(math.floor),
  "math.ceil": unary(math.ceil),
  "math.sqrt": unary(math.sqrt),
  "math.rsqrt": unary(math.rsqrt),
  "math.reciprocal": unary(math.reciprocal),
  "math.exp": unary(math.exp),
  "math.expm1": unary(math.expm1),
  "math.log": unary(math.log),
  "math.log1p": unary(math.log1p),
  "math.sin": unary(math.sin),
  "math.cos": unary(math.cos),
  "math.tan": unary(math.tan),
  "math.sinh": unary(math.sinh),
  "math.cosh": unary(math.cosh),
  "math.tanh": unary(math.tanh),
  "math.erf": unary(math.erf),
  "math.is_nan": unary(math.isNan),
  identity: unary(array.identity),
  stop_gradient: unary(array.stopGradient),
  cast: (x, { dtype }) => math.cast(x, dtype),
  // A hint applies to plain values only.
  "convert_to_tensor compat.v1.convert_to_tensor": (x, { dtype, dtype_hint: _hint, preferred_dtype: _preferred }) =>
    castTo(x, dtype),
  clip_by_value: (x, { clip_value_min, clip_value_max }, _, numbers) =>
    math.clipByValue(...(promote([x, clip_value_min, clip_value_max], numbers) as [never, never, never])),
  where: (condition, { x, y }, _, numbers) =>
    x === undefined ? where(condition) : where(condition, ...(promote([x, y], numbers) as [Tensor, Tensor])),
  // This one does not broadcast: a vector of conditions picks whole rows.
  "compat.v1.where": (condition, { x, y }, _, numbers) => {
    if (x === undefined) return where(condition);
    const [t, e] = promote([x, y], numbers);
    return Select({ condition, t, e });
  },
});

const activations = (): Table => ({
  "nn.relu": unary(nn.relu),
  "nn.relu6": unary(nn.relu6),
  "nn.elu": unary(nn.elu),
  "nn.selu": unary(nn.selu),
  "math.sigmoid": unary(math.sigmoid),
  "math.log_sigmoid": unary(math.logSigmoid),
  "math.softplus": unary(nn.softplus),
  "nn.softsign math.softsign": unary(nn.softsign),
  "nn.silu nn.swish": (x, { beta = 1 }) => math.multiply(x, math.sigmoid(math.multiply(x, beta))),
  "nn.gelu": (x, { approximate }) => nn.gelu(x, { approximate }),
  "nn.leaky_relu": (x, { alpha }) => nn.leakyRelu(x, { alpha }),
  "nn.softmax compat.v1.nn.softmax compat.v1.math.softmax": (x, { dim, axis = dim }) => nn.softmax(x, { axis }),
  "nn.log_softmax compat.v1.nn.log_softmax compat.v1.math.log_softmax": (x, { dim, axis = dim }) =>
    nn.logSoftmax(x, { axis }),
  "math.l2_normalize compat.v1.math.l2_normalize compat.v1.linalg.l2_normalize": (x, { dim, axis = dim, epsilon }) =>
    nn.l2Normalize(x, { axis, epsilon }),
  "nn.bias_add": (x, { bias, data_format }) =>
    nn.biasAdd(x, bias, { dataFormat: String(data_format).startsWith("NC") ? "NCHW" : "NHWC" }),
});

const reduction =
  (fn: (x: never, options: { axis?: number[]; keepDims?: boolean }) => Tensor): Compute =>
  (x, { reduction_indices, axis = reduction_indices, keep_dims, keepdims = keep_dims }) =>
    fn(x, { axis, keepDims: keepdims });

const position =
  (find: typeof reduce.argMax): Compute =>
  (x, { dimension = 0, axis = dimension, output_type = "int64" as const }) =>
    math.cast(find(x, { axis }), output_type);

const reductions = (): Table => ({
  "math.reduce_sum compat.v1.math.reduce_sum": reduction(reduce.reduceSum),
  "math.reduce_mean compat.v1.math.reduce_mean": reduction(reduce.reduceMean),
  "math.reduce_prod compat.v1.math.reduce_prod": reduction(reduce.reduceProd),
  "math.reduce_max compat.v1.math.reduce_max": reduction(reduce.reduceMax),
  "math.reduce_min compat.v1.math.reduce_min": reduction(reduce.reduceMin),
  "math.reduce_all compat.v1.math.reduce_all": reduction(reduce.reduceAll),
  "math.reduce_any compat.v1.math.reduce_any": reduction(reduce.reduceAny),
  "math.reduce_logsumexp compat.v1.math.reduce_logsumexp": reduction(reduce.reduceLogSumExp),
  "math.reduce_std": reduction(reduce.reduceStd),
  "math.reduce_variance": reduction(reduce.reduceVariance),
  "math.argmax compat.v1.math.argmax": position(reduce.argMax),
  "math.argmin compat.v1.math.argmin": position(reduce.argMin),
  "math.cumsum": (x, { axis, exclusive, reverse }) => reduce.cumsum(x, { axis, exclusive, reverse }),
  "linalg.matmul": (x, named, _, numbers) => {
    // These four only choose a kernel.
    const { a_is_sparse: _a, b_is_sparse: _b, grad_a: _gradA, grad_b: _gradB } = named;
    const [a, b] = promote([x, named.b], numbers).map((operand) => castTo(operand, named.output_type)) as never[];
    const { transpose_a: transposeA, transpose_b: transposeB, adjoint_a: adjointA, adjoint_b: adjointB } = named;
    return math.matmul(a, b, { transposeA, transposeB, adjointA, adjointB });
  },
});

const like =
  (make: (x: Tensor) => Tensor): Compute =>
  (x, { dtype, optimize: _unused }) =>
    castTo(make(x), dtype);

const olderResize =
  (op: unknown): Compute =>
  (images, { size, align_corners, half_pixel_centers }) =>
    (op as typeof ResizeBilinear)({ images, size: toSizes(size) }, { align_corners, half_pixel_centers });

const pooling =
  (...byRank: unknown[]): Compute =>
  (x: Tensor, { ksize, strides, padding, data_format }) =>
    (byRank[x.rank - 3] as typeof nn.maxPool2d)(x, ksize, strides, padding, { dataFormat: data_format });

const rearrangements = (): Table => ({
  "__operators__.getitem": (x, { slice_spec }) => getItem(x, slice_spec),
  slice: (x, { begin, size }) => array.slice(x, begin, size),
  "shape compat.v1.shape": (x, { out_type = "int32" as const }) => math.cast(array.shape(x), out_type),
  reshape: (x, { shape }) => array.reshape(x, shape),
  "expand_dims compat.v1.expand_dims": (x, { dim, axis = dim }) => array.expandDims(x, axis),
  "squeeze compat.v1.squeeze": (x, { squeeze_dims, axis = squeeze_dims }) => array.squeeze(x, { axis }),
  "transpose compat.v1.transpose": (x, { perm, conjugate }) => array.transpose(x, { perm, conjugate }),
  "image.transpose": (x) => moveAxis(x, -3, -2),
  concat: (xs, { axis }, _, numbers) => array.concat(promote([xs].flat(), numbers), axis),
  stack: (xs, { axis }, _, numbers) => array.stack(promote(xs, numbers), { axis }),
  unstack: (x, { axis, num }) => array.unstack(x, { axis, num }),
  // The number of parts is known from the sizes.
  split: (x, { num_or_size_splits, axis, num: _unused }) => array.split(x, num_or_size_splits, { axis }),
  tile: (x, { multiples }) => array.tile(x, multiples),
  repeat: (x, { repeats, axis }) => array.repeat(x, repeats, { axis }),
  reverse: (x, { axis }) => array.reverse(x, axis),
  roll: (x, { shift, axis }) => array.roll(x, shift, axis),
  broadcast_to: (x, { shape }) => array.broadcastTo(x, shape),
  "pad compat.v1.pad": (x, { paddings, mode = "constant", constant_values }) => {
    const constantValues = mode.toUpperCase() === "CONSTANT" ? constant_values : undefined;
    return array.pad(x, paddings, { mode: mode.toUpperCase() as never, constantValues });
  },
  // Indices are always checked.
  "gather compat.v1.gather": (x, { indices, axis, batch_dims, validate_indices: _unused }) =>
    gather(x, indices, { axis, batchDims: batch_dims }),
  one_hot: (x, { depth, axis, dtype, on_value, off_value }, _, numbers) => {
    const given = [on_value, off_value].filter((value) => value !== undefined);
    const chosen = dtype ?? (given.length > 0 ? promote(given, numbers)[0].dtype : "float32");
    return oneHot(x, depth, { axis, dtype: chosen, onValue: on_value, offValue: off_value });
  },
  "zeros_like compat.v1.zeros_like": like(array.zerosLike),
  "ones_like compat.v1.ones_like": like(array.onesLike),
  "nn.depth_to_space compat.v1.nn.depth_to_space": (x, { block_size, data_format }) =>
    array.depthToSpace(x, block_size, { dataFormat: data_format }),
  "nn.space_to_depth compat.v1.nn.space_to_depth": (x, { block_size, data_format }) =>
    array.spaceToDepth(x, block_size, { dataFormat: data_format }),
  "compat.v1.image.resize_bilinear": olderResize(ResizeBilinear),
  "compat.v1.image.resize_bicubic": olderResize(ResizeBicubic),
  "compat.v1.image.resize_nearest_neighbor": olderResize(ResizeNearestNeighbor),
  "compat.v1.image.resize compat.v1.image.resize_images": (images: Tensor, { size, method = 0, align_corners }) => {
    const methods = { bilinear: ResizeBilinear, nearest: ResizeNearestNeighbor, bicubic: ResizeBicubic };
    const op = lookUp(methods, Object.keys(methods)[method] ?? method, "method");
    return overBatch(
      "resize",
      images,
      (batch) => olderResize(op)(batch as never, { size, align_corners }, [], "int") as Tensor,
    );
  },
  range: (start, { limit, delta, dtype }, _, numbers) => {
    const bounds = promote([...(limit === undefined ? [0, start] : [start, limit]), delta ?? 1], numbers);
    return math.range(...(bounds.map((bound) => castTo(bound, dtype)) as [Tensor, Tensor, Tensor]));
  },
  "math.scalar_mul compat.v1.math.scalar_mul": ofTwo(math.multiply, "x"),
  "nn.crelu compat.v1.nn.crelu": (x, { axis = -1 }) => nn.relu(array.concat([x, math.negative(x)], axis)),
  fill: (dims, { value }, _, numbers) => array.fill(dims, toTensor(value, numbers)),
  "nn.max_pool": pooling(nn.maxPool1d, nn.maxPool2d, nn.maxPool3d),
  "nn.avg_pool": pooling(nn.avgPool1d, nn.avgPool2d, nn.avgPool3d),
  "image.resize": (x, { size, method, antialias, preserve_aspect_ratio }) =>
    resize(x, size, { method, antialias, preserveAspectRatio: preserve_aspect_ratio }),
});

/**
 * A key lists all the names of one function. A function of `compat.v1` is among them only where it computes the same,
 * and differs at most in the older names of its arguments.
 */
export function findTensorflowOp(name: string): Compute | undefined {
  const entries = Object.entries({ ...elementwise(), ...activations(), ...reductions(), ...rearrangements() });
  return entries.find(([names]) => names.split(" ").includes(name))?.[1] ?? findMirrored(name);
}
