// The functions of TensorFlow that Keras 2 wraps as `TFOpLambda` layers, by their last names.

import * as array from "../../api/array/index.ts";
import { resize } from "../../api/image/index.ts";
import { gather, oneHot, where } from "../../api/indexing/index.ts";
import * as math from "../../api/math/index.ts";
import * as nn from "../../api/nn/index.ts";
import { argMax, argMin, cumsum } from "../../api/reduction/index.ts";
import type { Tensor } from "../../core/tensor.ts";
import { snakeCase } from "../names.ts";
import { binary, type Compute, castTo, promote, unary } from "./arguments.ts";
import { getItem, kerasOps } from "./keras-ops.ts";

/** Those that take what the same functions of `keras.ops` take. */
const SAME =
  "Add Subtract Multiply Divide DivideNoNan Maximum Minimum Equal NotEqual Greater GreaterEqual Less LessEqual " +
  "LogicalAnd LogicalOr LogicalXor LogicalNot Negative Abs Sign Square Round Floor Ceil Sqrt Rsqrt Reciprocal Exp " +
  "Expm1 Log Log1p Sin Cos Tan Sinh Cosh Tanh Erf StopGradient Cast Relu Relu6 Sigmoid LogSigmoid Selu Elu Softplus " +
  "Softsign Gelu Softmax LogSoftmax ExpandDims Squeeze Stack Unstack Repeat Roll BroadcastTo";

export function tensorflowOps(): Record<string, Compute> {
  const ops = kerasOps();
  const like =
    (make: (x: Tensor) => Tensor): Compute =>
    (x, { dtype, optimize: _unused }) =>
      castTo(make(x), dtype);
  const silu: Compute = (x, { beta = 1 }) => math.multiply(x, math.sigmoid(math.multiply(x, beta)));
  return {
    ...Object.fromEntries(SAME.split(" ").map((name) => [snakeCase(name), ops[name]])),
    ...{ truediv: ops.Divide, floor_div: ops.FloorDivide, floormod: ops.Mod, pow: ops.Power },
    ...{ eq: ops.Equal, ne: ops.NotEqual, atan2: ops.Arctan2, is_nan: ops.Isnan, silu, swish: silu },
    ...{ reduce_sum: ops.Sum, reduce_mean: ops.Mean, reduce_prod: ops.Prod, reduce_max: ops.Max, reduce_min: ops.Min },
    ...{ reduce_std: ops.Std, reduce_variance: ops.Var, reduce_all: ops.All, reduce_any: ops.Any },
    reduce_logsumexp: ops.Logsumexp,
    squared_difference: binary(math.squaredDifference),
    identity: unary(array.identity),
    convert_to_tensor: (x, { dtype }) => castTo(x, dtype),
    getitem: (x, { slice_spec }) => getItem(x, slice_spec),
    slice: (x, { begin, size }) => array.slice(x, begin, size),
    shape: (x, { out_type = "int32" as const }) => math.cast(array.shape(x), out_type),
    reshape: (x, { shape }) => array.reshape(x, shape),
    transpose: (x, { perm }) => array.transpose(x, { perm }),
    concat: (xs, { axis }) => array.concat(promote(xs), axis),
    split: (x, { num_or_size_splits, axis }) => array.split(x, num_or_size_splits, { axis }),
    tile: (x, { multiples }) => array.tile(x, multiples),
    reverse: (x, { axis }) => array.reverse(x, axis),
    pad: (x, { paddings, mode = "constant", constant_values }) =>
      array.pad(x, paddings, { mode: mode.toUpperCase() as never, constantValues: constant_values }),
    gather: (x, { indices, axis, batch_dims }) => gather(x, indices, { axis, batchDims: batch_dims }),
    one_hot: (x, { depth, axis, dtype }) => oneHot(x, depth, { axis, dtype }),
    where: (condition, { x, y }) => where(condition, ...(promote([x, y]) as [Tensor, Tensor])),
    zeros_like: like(array.zerosLike),
    ones_like: like(array.onesLike),
    clip_by_value: (x, { clip_value_min, clip_value_max }) => math.clipByValue(x, clip_value_min, clip_value_max),
    argmax: (x, { axis, output_type = "int64" as const }) => math.cast(argMax(x, { axis }), output_type),
    argmin: (x, { axis, output_type = "int64" as const }) => math.cast(argMin(x, { axis }), output_type),
    cumsum: (x, { axis, exclusive, reverse }) => cumsum(x, { axis, exclusive, reverse }),
    matmul: (a, { b, transpose_a, transpose_b }) =>
      math.matmul(a, b, { transposeA: transpose_a, transposeB: transpose_b }),
    leaky_relu: (x, { alpha }) => nn.leakyRelu(x, { alpha }),
    l2_normalize: (x, { axis, epsilon }) => nn.l2Normalize(x, { axis, epsilon }),
    bias_add: (x, { bias, data_format }) => nn.biasAdd(x, bias, { dataFormat: data_format }),
    depth_to_space: (x, { block_size, data_format }) => array.depthToSpace(x, block_size, { dataFormat: data_format }),
    space_to_depth: (x, { block_size, data_format }) => array.spaceToDepth(x, block_size, { dataFormat: data_format }),
    resize: (x, { size, method, antialias }) => resize(x, size, { method, antialias }),
  };
}
