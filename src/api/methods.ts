// Tensor's chained methods. Each is a public function, with the tensor as the first argument.
// They are added from here because `core` cannot import the ops.

import type {
  DType,
  FloatDType,
  IndexDType,
  InexactDType,
  NumericDType,
  RealDType,
  SignedDType,
} from "../core/dtypes.ts";
import { Tensor } from "../core/tensor.ts";
import * as array from "./array/index.ts";
import * as indexing from "./indexing/index.ts";
import type { PartDType } from "./math/complex.ts";
import * as math from "./math/index.ts";
import * as nn from "./nn/index.ts";
import * as reduction from "./reduction/index.ts";
import type { IndexLike, QuotientDType, TensorLike, UncheckedTensor } from "./types.ts";

/** The tensor that a method is called on. Typing it, and not the class, lets each method limit its dtypes. */
type Receiver<D extends DType> = Tensor<D> | UncheckedTensor;

/** A method of tensors of the dtypes `A`, whose result has the tensor's dtype. */
type Method<A extends DType, Arguments extends readonly unknown[] = []> = <D extends A>(
  this: Receiver<D>,
  ...args: Arguments
) => Tensor<D>;

/** A method of tensors of the dtypes `A` that takes another of the same dtype, and gives that dtype. */
type BinaryMethod<A extends DType> = <D extends A>(this: Receiver<D>, y: TensorLike<NoInfer<D>>) => Tensor<D>;

/** As `BinaryMethod`, but it gives bools. */
type ComparisonMethod<A extends DType> = <D extends A>(this: Receiver<D>, y: TensorLike<NoInfer<D>>) => Tensor<"bool">;

/** As `BinaryMethod`, but integers give floats. */
type DivisionMethod = <D extends NumericDType>(
  this: Receiver<D>,
  y: TensorLike<NoInfer<D>>,
) => Tensor<QuotientDType<D>>;

/** A method that reduces some or all of the axes. */
type ReduceMethod<A extends DType> = Method<A, [options?: reduction.ReduceOptions]>;

/** A method that gives positions along an axis. */
type ArgReduceMethod = <D extends IndexDType = "int64">(
  this: Receiver<RealDType | "bool">,
  options?: reduction.ArgReduceOptions<D>,
) => Tensor<NoInfer<D>>;

/** The functions that can also be called on a tensor: `x.add(y).relu()` is `tf.nn.relu(tf.add(x, y))`. */
export interface TensorMethods {
  /** `tf.add` of this tensor. */
  readonly add: BinaryMethod<NumericDType | "string">;
  /** `tf.subtract` of this tensor. */
  readonly subtract: BinaryMethod<NumericDType>;
  /** `tf.subtract` of this tensor. */
  readonly sub: BinaryMethod<NumericDType>;
  /** `tf.multiply` of this tensor. */
  readonly multiply: BinaryMethod<NumericDType>;
  /** `tf.multiply` of this tensor. */
  readonly mul: BinaryMethod<NumericDType>;
  /** `tf.divide` of this tensor. */
  readonly divide: DivisionMethod;
  /** `tf.divide` of this tensor. */
  readonly div: DivisionMethod;
  /** `tf.floorDiv` of this tensor. */
  readonly floorDiv: BinaryMethod<RealDType>;
  /** `tf.floorMod` of this tensor. */
  readonly mod: BinaryMethod<RealDType>;
  /** `tf.maximum` of this tensor. */
  readonly maximum: BinaryMethod<RealDType>;
  /** `tf.minimum` of this tensor. */
  readonly minimum: BinaryMethod<RealDType>;
  /** `tf.pow` of this tensor. */
  readonly pow: BinaryMethod<InexactDType | SignedDType>;
  /** `tf.squaredDifference` of this tensor. */
  readonly squaredDifference: BinaryMethod<InexactDType | IndexDType>;
  /** `tf.negative` of this tensor. */
  readonly negative: Method<InexactDType | SignedDType>;
  /** `tf.negative` of this tensor. */
  readonly neg: Method<InexactDType | SignedDType>;
  /** `tf.sign` of this tensor. */
  readonly sign: Method<InexactDType | SignedDType>;
  /** `tf.abs` of this tensor. */
  readonly abs: <D extends InexactDType | SignedDType>(this: Receiver<D>) => Tensor<PartDType<D>>;
  /** `tf.square` of this tensor. */
  readonly square: Method<NumericDType>;
  /** `tf.reciprocal` of this tensor. */
  readonly reciprocal: Method<InexactDType>;
  /** `tf.sqrt` of this tensor. */
  readonly sqrt: Method<InexactDType>;
  /** `tf.rsqrt` of this tensor. */
  readonly rsqrt: Method<InexactDType>;
  /** `tf.exp` of this tensor. */
  readonly exp: Method<InexactDType>;
  /** `tf.expm1` of this tensor. */
  readonly expm1: Method<InexactDType>;
  /** `tf.log` of this tensor. */
  readonly log: Method<InexactDType>;
  /** `tf.log1p` of this tensor. */
  readonly log1p: Method<InexactDType>;
  /** `tf.sigmoid` of this tensor. */
  readonly sigmoid: Method<InexactDType>;
  /** `tf.sin` of this tensor. */
  readonly sin: Method<InexactDType>;
  /** `tf.cos` of this tensor. */
  readonly cos: Method<InexactDType>;
  /** `tf.tan` of this tensor. */
  readonly tan: Method<InexactDType>;
  /** `tf.tanh` of this tensor. */
  readonly tanh: Method<InexactDType>;
  /** `tf.floor` of this tensor. */
  readonly floor: Method<FloatDType>;
  /** `tf.ceil` of this tensor. */
  readonly ceil: Method<FloatDType>;
  /** `tf.erf` of this tensor. */
  readonly erf: Method<FloatDType>;
  /** `tf.softplus` of this tensor. */
  readonly softplus: Method<FloatDType>;
  /** `tf.round` of this tensor. */
  readonly round: Method<FloatDType | SignedDType>;
  /** `tf.clipByValue` of this tensor. */
  readonly clipByValue: <D extends RealDType>(
    this: Receiver<D>,
    min: TensorLike<NoInfer<D>>,
    max: TensorLike<NoInfer<D>>,
  ) => Tensor<D>;
  /** `tf.matmul` of this tensor. */
  readonly matmul: <D extends NumericDType>(
    this: Receiver<D>,
    b: TensorLike<NoInfer<D>>,
    options?: math.MatmulOptions,
  ) => Tensor<D>;
  /** `tf.cast` of this tensor. */
  readonly cast: <D extends DType>(dtype: D) => Tensor<D>;
  /** `tf.equal` of this tensor. */
  readonly equal: ComparisonMethod<DType>;
  /** `tf.notEqual` of this tensor. */
  readonly notEqual: ComparisonMethod<DType>;
  /** `tf.less` of this tensor. */
  readonly less: ComparisonMethod<RealDType>;
  /** `tf.lessEqual` of this tensor. */
  readonly lessEqual: ComparisonMethod<RealDType>;
  /** `tf.greater` of this tensor. */
  readonly greater: ComparisonMethod<RealDType>;
  /** `tf.greaterEqual` of this tensor. */
  readonly greaterEqual: ComparisonMethod<RealDType>;
  /** `tf.logicalAnd` of this tensor. */
  readonly logicalAnd: BinaryMethod<"bool">;
  /** `tf.logicalOr` of this tensor. */
  readonly logicalOr: BinaryMethod<"bool">;
  /** `tf.logicalNot` of this tensor. */
  readonly logicalNot: Method<"bool">;
  /** `tf.nn.relu` of this tensor. */
  readonly relu: Method<RealDType>;
  /** `tf.nn.softmax` of this tensor. */
  readonly softmax: Method<FloatDType, [options?: nn.AxisOptions]>;
  /** `tf.nn.logSoftmax` of this tensor. */
  readonly logSoftmax: Method<FloatDType, [options?: nn.AxisOptions]>;
  /** `tf.reshape` of this tensor. */
  readonly reshape: Method<DType, [shape: array.SizesLike]>;
  /** `tf.broadcastTo` of this tensor. */
  readonly broadcastTo: Method<DType, [shape: array.SizesLike]>;
  /** `tf.expandDims` of this tensor. */
  readonly expandDims: Method<DType, [axis: IndexLike]>;
  /** `tf.squeeze` of this tensor. */
  readonly squeeze: Method<DType, [options?: array.SqueezeOptions]>;
  /** `tf.transpose` of this tensor. */
  readonly transpose: Method<DType, [options?: array.TransposeOptions]>;
  /** `tf.reverse` of this tensor. */
  readonly reverse: Method<NumericDType | "bool" | "string", [axis: array.SizesLike]>;
  /** `tf.tile` of this tensor. */
  readonly tile: Method<DType, [multiples: array.SizesLike]>;
  /** `tf.pad` of this tensor. */
  readonly pad: <D extends DType>(
    this: Receiver<D>,
    paddings: array.SizesLike,
    options?: array.PadOptions<NoInfer<D>>,
  ) => Tensor<D>;
  /** `tf.slice` of this tensor. */
  readonly slice: Method<DType, readonly array.SliceIndex[] | [begin: array.SizesLike, size: array.SizesLike]>;
  /** `tf.gather` of this tensor. */
  readonly gather: Method<DType, [indices: IndexLike, options?: indexing.GatherOptions]>;
  /** `tf.reduceSum` of this tensor. */
  readonly reduceSum: ReduceMethod<NumericDType>;
  /** `tf.reduceSum` of this tensor. */
  readonly sum: ReduceMethod<NumericDType>;
  /** `tf.reduceMean` of this tensor. */
  readonly reduceMean: ReduceMethod<NumericDType>;
  /** `tf.reduceMean` of this tensor. */
  readonly mean: ReduceMethod<NumericDType>;
  /** `tf.reduceProd` of this tensor. */
  readonly reduceProd: ReduceMethod<NumericDType>;
  /** `tf.reduceMax` of this tensor. */
  readonly reduceMax: ReduceMethod<RealDType>;
  /** `tf.reduceMax` of this tensor. */
  readonly max: ReduceMethod<RealDType>;
  /** `tf.reduceMin` of this tensor. */
  readonly reduceMin: ReduceMethod<RealDType>;
  /** `tf.reduceMin` of this tensor. */
  readonly min: ReduceMethod<RealDType>;
  /** `tf.reduceAll` of this tensor. */
  readonly reduceAll: ReduceMethod<"bool">;
  /** `tf.reduceAny` of this tensor. */
  readonly reduceAny: ReduceMethod<"bool">;
  /** `tf.argMax` of this tensor. */
  readonly argMax: ArgReduceMethod;
  /** `tf.argMin` of this tensor. */
  readonly argMin: ArgReduceMethod;
  /** `tf.cumsum` of this tensor. */
  readonly cumsum: Method<NumericDType, [options?: reduction.CumulativeOptions]>;
}

declare module "../core/tensor.ts" {
  interface Tensor<D extends DType> extends TensorMethods {}
}

const functions: Record<keyof TensorMethods, (...args: never[]) => unknown> = {
  add: math.add,
  subtract: math.subtract,
  sub: math.subtract,
  multiply: math.multiply,
  mul: math.multiply,
  divide: math.divide,
  div: math.divide,
  floorDiv: math.floorDiv,
  mod: math.floorMod,
  maximum: math.maximum,
  minimum: math.minimum,
  pow: math.pow,
  squaredDifference: math.squaredDifference,
  negative: math.negative,
  neg: math.negative,
  sign: math.sign,
  abs: math.abs,
  square: math.square,
  reciprocal: math.reciprocal,
  sqrt: math.sqrt,
  rsqrt: math.rsqrt,
  exp: math.exp,
  expm1: math.expm1,
  log: math.log,
  log1p: math.log1p,
  sigmoid: math.sigmoid,
  sin: math.sin,
  cos: math.cos,
  tan: math.tan,
  tanh: math.tanh,
  floor: math.floor,
  ceil: math.ceil,
  erf: math.erf,
  softplus: math.softplus,
  round: math.round,
  clipByValue: math.clipByValue,
  matmul: math.matmul,
  cast: math.cast,
  equal: math.equal,
  notEqual: math.notEqual,
  less: math.less,
  lessEqual: math.lessEqual,
  greater: math.greater,
  greaterEqual: math.greaterEqual,
  logicalAnd: math.logicalAnd,
  logicalOr: math.logicalOr,
  logicalNot: math.logicalNot,
  relu: nn.relu,
  softmax: nn.softmax,
  logSoftmax: nn.logSoftmax,
  reshape: array.reshape,
  broadcastTo: array.broadcastTo,
  expandDims: array.expandDims,
  squeeze: array.squeeze,
  transpose: array.transpose,
  reverse: array.reverse,
  tile: array.tile,
  pad: array.pad,
  slice: array.slice,
  gather: indexing.gather,
  reduceSum: reduction.reduceSum,
  sum: reduction.reduceSum,
  reduceMean: reduction.reduceMean,
  mean: reduction.reduceMean,
  reduceProd: reduction.reduceProd,
  reduceMax: reduction.reduceMax,
  max: reduction.reduceMax,
  reduceMin: reduction.reduceMin,
  min: reduction.reduceMin,
  reduceAll: reduction.reduceAll,
  reduceAny: reduction.reduceAny,
  argMax: reduction.argMax,
  argMin: reduction.argMin,
  cumsum: reduction.cumsum,
};

for (const [name, implementation] of Object.entries(functions)) {
  function method(this: never, ...args: never[]): unknown {
    return implementation(this, ...args);
  }
  // Not enumerable, like the methods of a class.
  Object.defineProperty(Tensor.prototype, name, { value: method, writable: true, configurable: true });
}
