// The functions of `keras.ops`, by the names of their classes. Python's operators and Keras's masks become these too.

import * as array from "../../api/array/index.ts";
import { resize } from "../../api/image/index.ts";
import { gather, oneHot, where } from "../../api/indexing/index.ts";
import { einsum, tensordot } from "../../api/linalg/index.ts";
import * as math from "../../api/math/index.ts";
import * as nn from "../../api/nn/index.ts";
import * as reduce from "../../api/reduction/index.ts";
import { fromValues } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { indicesUpTo, normalizeAxis } from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { type ActivationName, getActivation } from "../activations.ts";
import { binary, type Compute, castTo, promote, reduction, toFloat, unary } from "./arguments.ts";

const toBool = (x: Tensor): Tensor => castTo(x, "bool");
const toLayout = (format?: string) => (format === "channels_first" ? "NCHW" : "NHWC");
const flatten = (x: Tensor): Tensor => array.reshape(x, [-1]);
const activation = (name: ActivationName): Compute => unary(getActivation(name));
const onFloats = (fn: (x: never) => Tensor): Compute => unary((x) => fn(toFloat(x) as never));

function toIndex(index: unknown): array.SliceIndex {
  if (!isPlainObject(index)) return index as array.SliceIndex;
  if (index.class_name === "__ellipsis__") return "...";
  const { start, stop, step } = (index.config ?? index) as array.SliceRange;
  return { start: start ?? undefined, stop: stop ?? undefined, step: step ?? undefined };
}

export const getItem = (x: Tensor, key: unknown): Tensor => array.slice(x, ...[key].flat().map(toIndex));

function permute(x: Tensor, change: (axes: number[], at: (axis: number) => number) => void): Tensor {
  const perm = indicesUpTo(x.rank);
  change(perm, (axis) => normalizeAxis(axis, x.rank));
  return array.transpose(x, { perm });
}

const position =
  (find: typeof reduce.argMax): Compute =>
  (x, { axis, keepdims }) => {
    const found = math.cast(find(axis === undefined ? (flatten(x) as never) : x, { axis: axis ?? 0 }), "int32");
    return keepdims ? array.expandDims(found, axis) : found;
  };

function split(x: Tensor, sections: number | number[], axis = 0): Tensor[] {
  if (typeof sections === "number") return array.split(x, sections, { axis });
  const whole = new Array<array.SliceIndex>(normalizeAxis(axis, x.rank)).fill(":");
  return [0, ...sections].map((start, i) => array.slice(x, ...whole, { start, stop: sections[i] }));
}

function take(x: Tensor, given: unknown, axis: number): Tensor {
  const indices = given instanceof Tensor ? math.cast(given, "int32") : fromValues(given, "int32");
  const size = array.slice(array.shape(x), axis);
  return gather(x, where(math.less(indices, 0), math.add(indices, size), indices), {
    axis: normalizeAxis(axis, x.rank),
  });
}

function normalize(x: Tensor<"float32">, axis: number, order: number, epsilon = 1e-7): Tensor {
  const total = reduce.reduceSum(math.pow(math.abs(x), order), { axis, keepDims: true });
  return math.divide(x, math.maximum(math.pow(total, 1 / order), epsilon));
}

function checkMode(given: string | undefined, supported: string, name: string): void {
  if (given && given !== supported) throw invalidArgument(`${name} = ${given} is not supported.`);
}

const elementwise = (): Record<string, Compute> => ({
  Add: binary(math.add),
  Subtract: binary(math.subtract),
  Multiply: binary(math.multiply),
  Divide: binary(math.divide, toFloat),
  TrueDivide: binary(math.divide, toFloat),
  DivideNoNan: binary(math.divideNoNan, toFloat),
  FloorDivide: binary(math.floorDiv),
  Mod: binary(math.floorMod),
  Power: binary(math.pow),
  Maximum: binary(math.maximum),
  Minimum: binary(math.minimum),
  Arctan2: binary(math.atan2, toFloat),
  Equal: binary(math.equal),
  NotEqual: binary(math.notEqual),
  Greater: binary(math.greater),
  GreaterEqual: binary(math.greaterEqual),
  Less: binary(math.less),
  LessEqual: binary(math.lessEqual),
  LogicalAnd: binary(math.logicalAnd, toBool),
  LogicalOr: binary(math.logicalOr, toBool),
  LogicalXor: binary(math.logicalXor, toBool),
  LogicalNot: unary((x) => math.logicalNot(math.cast(x, "bool"))),
  Negative: unary(math.negative),
  Abs: unary(math.abs),
  Absolute: unary(math.abs),
  Sign: unary(math.sign),
  Square: unary(math.square),
  Round: unary(math.round),
  Floor: onFloats(math.floor),
  Ceil: onFloats(math.ceil),
  Sqrt: onFloats(math.sqrt),
  Rsqrt: onFloats(math.rsqrt),
  Reciprocal: onFloats(math.reciprocal),
  Exp: onFloats(math.exp),
  Expm1: onFloats(math.expm1),
  Log: onFloats(math.log),
  Log1p: onFloats(math.log1p),
  Sin: onFloats(math.sin),
  Cos: onFloats(math.cos),
  Tan: onFloats(math.tan),
  Sinh: onFloats(math.sinh),
  Cosh: onFloats(math.cosh),
  Tanh: onFloats(math.tanh),
  Arcsin: onFloats(math.asin),
  Arccos: onFloats(math.acos),
  Arctan: onFloats(math.atan),
  Erf: onFloats(math.erf),
  Isnan: onFloats(math.isNan),
  Isinf: onFloats(math.isInf),
  StopGradient: unary(array.stopGradient),
  ConvertToTensor: (x, { dtype }) => castTo(x, dtype),
  Copy: unary(array.identity),
  Log2: onFloats((x) => math.divide(math.log(x), Math.LN2)),
  Log10: onFloats((x) => math.divide(math.log(x), Math.LN10)),
  Cast: (x, { dtype }) => math.cast(x, dtype),
  Clip: (x, { x_min, x_max }) => math.clipByValue(...(promote([x, x_min, x_max]) as [never, never, never])),
  Where: (condition, { x1, x2 }, [a = x1, b = x2]) =>
    where(math.cast(condition, "bool"), ...(promote([a, b]) as [Tensor, Tensor])),
});

const activations = (): Record<string, Compute> => ({
  Relu: activation("relu"),
  ReLU: (x: Tensor<"float32">, { negative_slope = 0, max_value = Infinity, threshold = 0 }) => {
    const below = math.multiply(math.subtract(x, threshold), negative_slope);
    return where(math.greater(x, threshold), math.minimum(x, max_value), below);
  },
  Relu6: activation("relu6"),
  Sigmoid: activation("sigmoid"),
  LogSigmoid: activation("log_sigmoid"),
  HardSigmoid: activation("hard_sigmoid"),
  HardSilu: activation("hard_silu"),
  HardTanh: activation("hard_tanh"),
  Silu: activation("silu"),
  Selu: activation("selu"),
  Mish: activation("mish"),
  Softplus: activation("softplus"),
  Softsign: activation("softsign"),
  Elu: (x, { alpha = 1 }) => where(math.greater(x, 0), x, math.multiply(nn.elu(x), alpha)),
  Gelu: (x, { approximate }) => nn.gelu(x, { approximate }),
  LeakyRelu: (x, { negative_slope }) => nn.leakyRelu(x, { alpha: negative_slope }),
  Softmax: (x, { axis }) => nn.softmax(x, { axis }),
  LogSoftmax: (x, { axis }) => nn.logSoftmax(x, { axis }),
  Normalize: (x, { axis, order, epsilon }) => normalize(x, axis, order, epsilon),
});

const reductions = (): Record<string, Compute> => ({
  Sum: reduction(reduce.reduceSum, (x) => (x.dtype === "bool" ? math.cast(x, "int32") : x)),
  Mean: reduction(reduce.reduceMean, toFloat),
  Prod: reduction(reduce.reduceProd),
  Max: reduction(reduce.reduceMax),
  Amax: reduction(reduce.reduceMax),
  Min: reduction(reduce.reduceMin),
  Amin: reduction(reduce.reduceMin),
  Std: reduction(reduce.reduceStd, toFloat),
  Var: reduction(reduce.reduceVariance, toFloat),
  Logsumexp: reduction(reduce.reduceLogSumExp),
  All: reduction(reduce.reduceAll, toBool),
  Any: reduction(reduce.reduceAny, toBool),
  Argmax: position(reduce.argMax),
  Argmin: position(reduce.argMin),
  Cumsum: (x, { axis }) => reduce.cumsum(axis === undefined ? (flatten(x) as never) : x, { axis: axis ?? 0 }),
  Dot: binary((a: Tensor<"float32">, b: Tensor<"float32">) =>
    tensordot(a, b, [[a.rank - 1], [Math.max(0, b.rank - 2)]]),
  ),
  Tensordot: (a, { axes }, [b]) => tensordot(a, b, axes),
  Matmul: binary((a: Tensor<"float32">, b: Tensor<"float32">) =>
    b.rank === 1 ? reduce.reduceSum(math.multiply(a, b), { axis: -1 }) : math.matmul(a, b),
  ),
  Einsum: (x, { subscripts }, rest) => einsum(subscripts, ...(promote([x, ...rest]) as never[])),
});

const rearrangements = (): Record<string, Compute> => ({
  GetItem: (x, { key }, [index = key]) => getItem(x, index),
  Reshape: (x, { newshape }) => array.reshape(x, newshape),
  Slice: (x, { shape }, [start]) => array.slice(x, start, shape),
  DepthToSpace: (x, { block_size, data_format }) =>
    array.depthToSpace(x, block_size, { dataFormat: toLayout(data_format) }),
  SpaceToDepth: (x, { block_size, data_format }) =>
    array.spaceToDepth(x, block_size, { dataFormat: toLayout(data_format) }),
  Ravel: unary(flatten),
  ExpandDims: (x, { axis }) => array.expandDims(x, axis),
  Squeeze: (x, { axis }) => array.squeeze(x, { axis }),
  Transpose: (x, { axes }) => array.transpose(x, { perm: axes }),
  Swapaxes: (x, { axis1, axis2 }) =>
    permute(x, (axes, at) => {
      [axes[at(axis1)], axes[at(axis2)]] = [at(axis2), at(axis1)];
    }),
  Moveaxis: (x, { source, destination }) =>
    permute(x, (axes, at) => axes.splice(at(destination), 0, ...axes.splice(at(source), 1))),
  Concatenate: (xs, { axis = 0 }) => array.concat(promote(xs), axis),
  Stack: (xs, { axis }) => array.stack(promote(xs), { axis }),
  Unstack: (x, { axis, num }) => array.unstack(x, { axis, num }),
  Split: (x, { indices_or_sections, axis }) => split(x, indices_or_sections, axis),
  Tile: (x: Tensor, { repeats }) => {
    const counts: number[] = [repeats].flat();
    return array.tile(x, [...new Array(Math.max(0, x.rank - counts.length)).fill(1), ...counts]);
  },
  Repeat: (x, { repeats, axis }) => array.repeat(x, repeats, { axis }),
  Flip: (x: Tensor<"float32">, { axis = indicesUpTo(x.rank) }) => array.reverse(x, [axis].flat()),
  Roll: (x, { shift, axis }) => array.roll(x, shift, axis),
  BroadcastTo: (x, { shape }) => array.broadcastTo(x, shape),
  Pad: (x, { pad_width, mode = "constant", constant_values }, [value = constant_values]) =>
    array.pad(x, pad_width, { mode: mode.toUpperCase() as never, constantValues: value }),
  Take: (x, { axis, indices }, [given = indices]) => take(axis === undefined ? flatten(x) : x, given, axis ?? 0),
  OneHot: (x, { num_classes, axis, dtype }) => oneHot(math.cast(x, "int32"), num_classes, { axis, dtype }),
  ZerosLike: (x, { dtype }) => castTo(array.zerosLike(x), dtype),
  OnesLike: (x, { dtype }) => castTo(array.onesLike(x), dtype),
  Resize: (x, { size, interpolation, antialias, data_format, fill_mode, fill_value: _unused }) => {
    checkMode(data_format, "channels_last", "data_format");
    checkMode(fill_mode, "constant", "fill_mode");
    return resize(x, size, { method: interpolation, antialias });
  },
});

export const kerasOps = (): Record<string, Compute> => ({
  ...elementwise(),
  ...activations(),
  ...reductions(),
  ...rearrangements(),
});
