// Tensor's chained methods. Each is the public function of its name, with the tensor as the first argument.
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
import * as math from "./math/index.ts";
import * as nn from "./nn/index.ts";
import type { TensorLike, UncheckedTensor } from "./types.ts";

/** The tensor that a method is called on. Typing it, and not the class, lets each method limit its dtypes. */
export type Receiver<D extends DType> = Tensor<D> | UncheckedTensor;

/** The arguments that are left for a method once its tensor has taken the place of a function's first. */
export type ArgumentsAfterFirst<F> = F extends (first: never, ...rest: infer Rest) => unknown ? Rest : never;

/** A method of tensors of the dtypes `A`, whose result has the tensor's dtype. */
export type Method<A extends DType, Arguments extends readonly unknown[] = []> = <D extends A>(
  this: Receiver<D>,
  ...args: Arguments
) => Tensor<D>;

/** A method of tensors of the dtypes `A` that takes another of the same dtype, and gives that dtype. */
export type BinaryMethod<A extends DType> = <D extends A>(this: Receiver<D>, y: TensorLike<NoInfer<D>>) => Tensor<D>;

/** As `BinaryMethod`, but it gives bools. */
export type ComparisonMethod<A extends DType> = <D extends A>(
  this: Receiver<D>,
  y: TensorLike<NoInfer<D>>,
) => Tensor<"bool">;

/** As `BinaryMethod`, but integers give floats. */
export type DivisionMethod = <D extends NumericDType>(
  this: Receiver<D>,
  y: TensorLike<NoInfer<D>>,
) => Tensor<math.QuotientDType<D>>;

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
  readonly abs: <D extends InexactDType | SignedDType>(this: Receiver<D>) => Tensor<math.PartDType<D>>;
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
  readonly softmax: Method<FloatDType, ArgumentsAfterFirst<typeof nn.softmax>>;
  /** `tf.nn.logSoftmax` of this tensor. */
  readonly logSoftmax: Method<FloatDType, ArgumentsAfterFirst<typeof nn.softmax>>;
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
};

for (const [name, implementation] of Object.entries(functions)) {
  function method(this: never, ...args: never[]): unknown {
    return implementation(this, ...args);
  }
  // Not enumerable, like the methods of a class.
  Object.defineProperty(Tensor.prototype, name, { value: method, writable: true, configurable: true });
}
