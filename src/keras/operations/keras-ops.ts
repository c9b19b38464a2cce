// The functions of `keras.ops`, by the names of their classes. Python's operators and Keras's masks become these too.

import * as array from "../../api/array/index.ts";
import { gather, oneHot, where } from "../../api/indexing/index.ts";
import { einsum, tensordot } from "../../api/linalg/index.ts";
import * as math from "../../api/math/index.ts";
import * as nn from "../../api/nn/index.ts";
import * as reduce from "../../api/reduction/index.ts";
import { dtypes, isInteger } from "../../core/dtypes.ts";
import { unimplemented } from "../../core/errors.ts";
import { indicesUpTo, normalizeAxis } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { XlaDynamicUpdateSlice } from "../../ops/array/updates.ts";
import { type ActivationName, getActivation } from "../activations.ts";
import { relu } from "../builtin/activations.ts";
import { Resizing } from "../layers/preprocessing/images.ts";
import { sizesOf, sortedAxes } from "../layers/sizes.ts";
import { type BinaryOperation, binary, type Compute, getItem, unary } from "./arguments.ts";
import { castTo, promoteAsTensorFlow, promoteStrongly, promoteWeakly, toFloat, toTensor } from "./dtypes.ts";

const toBool = (x: Tensor): Tensor => castTo(x, "bool");
const toLayout = (format?: string) => (format === "channels_first" ? "NCHW" : "NHWC");
const flatten = (x: Tensor): Tensor => array.reshape(x, [-1]);
const activation = (name: ActivationName): Compute => unary(getActivation(name));
const onFloats = (fn: (x: never) => Tensor): Compute => unary((x) => fn(toFloat(x) as never));
const boolsAsInts = (x: Tensor): Tensor => (x.dtype === "bool" ? math.cast(x, "int32") : x);

const signed = (x: Tensor): Tensor => (x.dtype.startsWith("uint") ? math.cast(x, "int32") : x);

const arithmetic = (fn: BinaryOperation): Compute => binary(fn, promoteWeakly, "x2");
const onTensors = (fn: BinaryOperation): Compute => binary(fn, promoteStrongly, "x2");
const logical = (fn: BinaryOperation): Compute =>
  binary(fn, (values, numbers) => promoteStrongly(values, numbers).map(toBool), "x2");

/** Integers give float32. A number counts as a float from the start, so that 256 does not wrap around in a byte. */
const fractional = (fn: BinaryOperation, promote = promoteWeakly): Compute =>
  binary(fn, (values) => promote(values, "float").map(toFloat), "x2");

/** Sums and products of small integers have 32 bits. */
const widened = (x: Tensor): Tensor =>
  isInteger(x.dtype) && dtypes[x.dtype].bytes < 4
    ? math.cast(x, x.dtype.startsWith("u") ? "uint32" : "int32")
    : boolsAsInts(x);

type Reduce = (x: never, options: { axis?: number[]; keepDims?: boolean }) => Tensor;

const reduction =
  (fn: Reduce, prepare = (x: Tensor): Tensor => x): Compute =>
  (x, { axis, keepdims }) =>
    fn(prepare(x) as never, { axis, keepDims: keepdims });

/** A min or max reduction, in which `initial` counts as one more value. */
const extremum =
  (fn: Reduce, choose: BinaryOperation): Compute =>
  (x: Tensor, { axis, keepdims, initial }) => {
    const found = fn(boolsAsInts(x) as never, { axis, keepDims: keepdims });
    return castTo(initial === undefined ? found : choose(found as never, Number(initial) as never), x.dtype);
  };

/** Applies `fn` along an axis, or to the flattened tensor if there is no axis. */
const along = (x: Tensor, axis: number | undefined, fn: (x: never, axis: number) => Tensor): Tensor =>
  axis === undefined ? array.reshape(fn(flatten(x) as never, 0), sizesOf(x)) : fn(x as never, axis);

const absolute = (x: Tensor): Tensor => (/^(uint|bool)/.test(x.dtype) ? array.identity(x) : math.abs(x as never));

function round(x: Tensor, decimals: number): Tensor {
  if (decimals === 0 || (decimals > 0 && isInteger(x.dtype))) return math.round(x as never);
  const factor = 10 ** decimals;
  return castTo(math.divide(math.round(math.multiply(toFloat(x) as Tensor<"float32">, factor)), factor), x.dtype);
}

/** Contracts the last axis of `a` with the second-to-last axis of `b`, or with its only one. */
const dot = (a: Tensor<"float32">, b: Tensor<"float32">): Tensor =>
  a.rank === 0 || b.rank === 0 ? math.multiply(a, b) : tensordot(a, b, [[a.rank - 1], [Math.max(0, b.rank - 2)]]);

function matmul(a: Tensor, b: Tensor): Tensor {
  if (a.rank === 1 || b.rank === 1) return dot(a as never, b as never);
  return math.matmul(...([a, b].map((x) => (x.dtype === "int8" ? widened(x) : x)) as [never, never]));
}

function expandDims(x: Tensor, axes: readonly number[]): Tensor {
  return sortedAxes(axes, x.rank + axes.length).reduce((result, axis) => array.expandDims(result, axis), x);
}

function moveAxes(x: Tensor, source: number | number[], destination: number | number[]): Tensor {
  const [from, to] = [source, destination].map((axes) => [axes].flat().map((axis) => normalizeAxis(axis, x.rank)));
  const others = indicesUpTo(x.rank).filter((axis) => !from.includes(axis));
  const perm = indicesUpTo(x.rank).map((axis) => from[to.indexOf(axis)] ?? others.shift());
  return array.transpose(x, { perm });
}

/** The shape or the counts, whichever is shorter, is padded with leading ones. */
function tile(x: Tensor, counts: readonly number[]): Tensor {
  const raised = expandDims(x, indicesUpTo(Math.max(0, counts.length - x.rank)));
  return array.tile(raised, [...new Array(raised.rank - counts.length).fill(1), ...counts]);
}

const position =
  (find: typeof reduce.argMax): Compute =>
  (x: Tensor, { axis, keepdims }) => {
    const values = boolsAsInts(axis === undefined ? flatten(x) : x);
    const found = math.cast(find(values as never, { axis: axis ?? 0 }), "int32");
    return keepdims ? expandDims(found, axis === undefined ? indicesUpTo(x.rank) : [axis]) : found;
  };

function split(x: Tensor, sections: number | number[], axis = 0): Tensor[] {
  if (typeof sections === "number") return array.split(x, sections, { axis });
  const whole = new Array<array.SliceIndex>(normalizeAxis(axis, x.rank)).fill(":");
  return [0, ...sections].map((start, i) => array.slice(x, ...whole, { start, stop: sections[i] }));
}

function take(x: Tensor, given: unknown, axis: number): Tensor {
  const indices = math.cast(toTensor(given, "int"), "int32");
  const size = array.slice(array.shape(x), axis);
  return gather(x, where(math.less(indices, 0), math.add(indices, size), indices), {
    axis: normalizeAxis(axis, x.rank),
  });
}

function normalize(x: Tensor<"float32">, axis: number, order: number, epsilon = 1e-7): Tensor {
  const total = reduce.reduceSum(math.pow(math.abs(x), order), { axis, keepDims: true });
  return math.divide(x, math.maximum(math.pow(total, 1 / order), epsilon));
}

const elementwise = (): Record<string, Compute> => ({
  Add: arithmetic(math.add),
  Subtract: arithmetic(math.subtract),
  Multiply: arithmetic(math.multiply),
  Divide: fractional(math.divide),
  TrueDivide: fractional(math.divide),
  DivideNoNan: fractional(math.divideNoNan),
  FloorDivide: arithmetic(math.floorDiv),
  Mod: onTensors((a, b) => math.floorMod(boolsAsInts(a) as never, boolsAsInts(b) as never)),
  Power: arithmetic((a: Tensor, b) => castTo(math.pow(signed(a) as never, signed(b) as never), a.dtype)),
  Maximum: arithmetic(math.maximum),
  Minimum: arithmetic(math.minimum),
  Arctan2: fractional(math.atan2, promoteStrongly),
  Equal: onTensors(math.equal),
  NotEqual: onTensors(math.notEqual),
  Greater: onTensors(math.greater),
  GreaterEqual: onTensors(math.greaterEqual),
  Less: onTensors(math.less),
  LessEqual: onTensors(math.lessEqual),
  LogicalAnd: logical(math.logicalAnd),
  LogicalOr: logical(math.logicalOr),
  LogicalXor: logical(math.logicalXor),
  LogicalNot: unary((x) => math.logicalNot(math.cast(x, "bool"))),
  Negative: unary(math.negative),
  Abs: unary(absolute),
  Absolute: unary(absolute),
  Sign: unary(math.sign),
  Square: unary((x) => math.square(boolsAsInts(x) as never)),
  Round: (x, { decimals = 0 }) => round(x, decimals),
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
  Clip: (x, { x_min, x_max }) => math.clipByValue(boolsAsInts(x) as never, x_min, x_max),
  Where: (condition, { x1, x2 }, [a = x1, b = x2], numbers) => {
    if ((a ?? b ?? undefined) === undefined) throw unimplemented("where with only a condition is not supported.");
    return where(math.cast(condition, "bool"), ...(promoteWeakly([a, b], numbers) as [Tensor, Tensor]));
  },
});

const activations = (): Record<string, Compute> => ({
  Relu: activation("relu"),
  ReLU: (x, { negative_slope, max_value, threshold }) =>
    relu(x, { negativeSlope: negative_slope, maxValue: max_value, threshold }),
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
  Softmax: (x, { axis }) => along(x, axis, (logits, at) => nn.softmax(logits, { axis: at })),
  LogSoftmax: (x, { axis }) => along(x, axis, (logits, at) => nn.logSoftmax(logits, { axis: at })),
  Normalize: (x, { axis, order, epsilon }) => normalize(x, axis, order, epsilon),
});

const reductions = (): Record<string, Compute> => ({
  Sum: reduction(reduce.reduceSum, widened),
  Mean: reduction(reduce.reduceMean, toFloat),
  Prod: (x, { axis, keepdims, dtype }) =>
    reduce.reduceProd((dtype ? castTo(x, dtype) : widened(x)) as never, { axis, keepDims: keepdims }),
  Max: extremum(reduce.reduceMax, math.maximum),
  Amax: extremum(reduce.reduceMax, math.maximum),
  Min: extremum(reduce.reduceMin, math.minimum),
  Amin: extremum(reduce.reduceMin, math.minimum),
  Std: reduction(reduce.reduceStd, toFloat),
  Var: reduction(reduce.reduceVariance, toFloat),
  Logsumexp: reduction(reduce.reduceLogSumExp),
  All: reduction(reduce.reduceAll, toBool),
  Any: reduction(reduce.reduceAny, toBool),
  Argmax: position(reduce.argMax),
  Argmin: position(reduce.argMin),
  Cumsum: (x, { axis, dtype }) =>
    reduce.cumsum(boolsAsInts(castTo(axis === undefined ? flatten(x) : x, dtype)) as never, { axis: axis ?? 0 }),
  Dot: onTensors(dot),
  Tensordot: (a, { axes = 2 }, [b], numbers) =>
    tensordot(...(promoteStrongly([a, b], numbers) as [never, never]), axes),
  Matmul: onTensors(matmul),
  Einsum: (x, { subscripts }, rest, numbers) =>
    einsum(subscripts, ...(promoteStrongly([x, ...rest], numbers) as never[])),
});

const rearrangements = (): Record<string, Compute> => ({
  GetItem: (x, { key }, [index = key]) => getItem(x, index),
  Reshape: (x, { newshape }) => array.reshape(x, newshape),
  Slice: (x, { shape }, [start]) => array.slice(x, start, shape),
  SliceUpdate: (input, _, [start, update]) =>
    XlaDynamicUpdateSlice({
      input,
      update,
      indices: Array.isArray(start) ? array.stack(promoteAsTensorFlow(start, "int")) : start,
    }),
  DepthToSpace: (x, { block_size, data_format }) =>
    array.depthToSpace(x, block_size, { dataFormat: toLayout(data_format) }),
  SpaceToDepth: (x, { block_size, data_format }) =>
    array.spaceToDepth(x, block_size, { dataFormat: toLayout(data_format) }),
  Ravel: unary(flatten),
  ExpandDims: (x, { axis }) => expandDims(x, [axis].flat()),
  Squeeze: (x, { axis }) => array.squeeze(x, { axis }),
  Transpose: (x, { axes }) => array.transpose(x, { perm: axes }),
  Swapaxes: (x, { axis1, axis2 }) => moveAxes(x, [axis1, axis2], [axis2, axis1]),
  Moveaxis: (x, { source, destination }) => moveAxes(x, source, destination),
  Concatenate: (xs, { axis = 0 }, _, numbers) => array.concat(promoteStrongly(xs, numbers), axis),
  Stack: (xs, { axis }, _, numbers) => array.stack(promoteWeakly(xs, numbers), { axis }),
  Unstack: (x, { axis, num }) => array.unstack(x, { axis, num }),
  Split: (x, { indices_or_sections, axis }) => split(x, indices_or_sections, axis),
  Tile: (x, { repeats }) => tile(x, [repeats].flat()),
  Repeat: (x, { repeats, axis }) => array.repeat(x, repeats, { axis }),
  Flip: (x: Tensor<"float32">, { axis = indicesUpTo(x.rank) }) => array.reverse(x, [axis].flat()),
  Roll: (x, { shift, axis }) => along(x, axis, (values, at) => array.roll(values, shift, at)),
  BroadcastTo: (x, { shape }) => array.broadcastTo(x, shape),
  Pad: (x, { pad_width, mode = "constant", constant_values }, [value = constant_values]) =>
    array.pad(x, pad_width, { mode: mode.toUpperCase() as never, constantValues: value }),
  Take: (x, { axis, indices }, [given = indices], numbers) => {
    const values = toTensor(x, numbers);
    return take(axis === undefined ? flatten(values) : values, given, axis ?? 0);
  },
  OneHot: (x, { num_classes, axis, dtype }) => oneHot(math.cast(x, "int32"), num_classes, { axis, dtype }),
  ZerosLike: (x, { dtype }) => castTo(array.zerosLike(x), dtype),
  OnesLike: (x, { dtype }) => castTo(array.onesLike(x), dtype),
  Resize: (x: Tensor, named) => {
    const [height, width] = named.size as number[];
    const resizing = new Resizing(height, width, {
      name: "resize",
      interpolation: named.interpolation,
      antialias: named.antialias,
      cropToAspectRatio: named.crop_to_aspect_ratio,
      padToAspectRatio: named.pad_to_aspect_ratio,
      fillMode: named.fill_mode,
      fillValue: named.fill_value,
      dataFormat: named.data_format,
    });
    // The other methods give float32 for any dtype.
    return castTo(resizing.apply(x), named.interpolation === "nearest" ? x.dtype : undefined);
  },
});

export const kerasOps = (): Record<string, Compute> => ({
  ...elementwise(),
  ...activations(),
  ...reductions(),
  ...rearrangements(),
});
