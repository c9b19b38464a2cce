// Checks that raise INVALID_ARGUMENT. Inside `tf.function` they run on every call, though they return nothing.

import {
  type DType,
  type FloatDType,
  type InexactDType,
  isComplex,
  type RealDType,
  realPartOf,
} from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul, rankOf, reshape, shapeOf, sub } from "../../ops/compose.ts";
import { Assert, CheckNumerics } from "../../ops/indexing/debugging.ts";
import { Abs } from "../../ops/math/arithmetic.ts";
import { Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual } from "../../ops/math/comparison.ts";
import { ComplexAbs } from "../../ops/math/complex.ts";
import { All } from "../../ops/reduction/reduce.ts";
import { operand, operands } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";

export interface SummarizeOptions {
  /** How many elements of each tensor the error shows, or -1 for all. 3 by default. */
  readonly summarize?: number;
}

export interface AssertOptions extends SummarizeOptions {
  /** Text for the start of the error. */
  readonly message?: string;
}

const ASSERT_OPTIONS = ["message", "summarize"];

export interface AssertNearOptions extends AssertOptions {
  /** The tolerance as a share of `|y|`. Ten times the dtype's epsilon by default. */
  readonly rtol?: number;
  /** The absolute tolerance. Ten times the dtype's epsilon by default. */
  readonly atol?: number;
}

/** Checks each pair of elements of two tensors of one dtype among `A`, with broadcasting. */
type BinaryAssertion<A extends DType, Options = AssertOptions> = <D extends A = A>(
  x: TensorLike<D>,
  y: TensorLike<NoInfer<D>>,
  options?: Options,
) => void;

/** Checks each element of a tensor. */
type UnaryAssertion = (x: TensorLike<RealDType>, options?: AssertOptions) => void;

/** Fails unless the scalar `condition` is true, with `data` in the error. */
export function assert(
  condition: TensorLike<"bool">,
  data: readonly TensorLike[],
  options: SummarizeOptions = {},
): void {
  const { summarize } = checkOptions("debugging.assert", options, ["summarize"]);
  Assert({ condition, data }, { summarize });
}

/** `tensor` itself, or an error that starts with `message` if it holds NaN or an infinity. Its gradient is checked too. */
export function checkNumerics<D extends FloatDType = "float32">(tensor: TensorLike<D>, message: string): Tensor<D> {
  return CheckNumerics({ tensor }, { message }) as Tensor<D>;
}

function assertAll(
  holds: Tensor,
  claim: string,
  shown: readonly TensorLike[],
  { message, summarize }: AssertOptions = {},
): void {
  const text = `${message ? `${message}: ` : ""}${claim} does not hold`;
  Assert(
    { condition: All({ input: reshape(holds, [-1]), reduction_indices: 0 }), data: [text, ...shown] },
    { summarize },
  );
}

type Comparison = (inputs: { x: Tensor; y: Tensor }) => Tensor;

function binaryAssertion<A extends DType>(symbol: string, compare: Comparison): BinaryAssertion<A> {
  return (first, second, options) => {
    checkOptions(`The assertion x ${symbol} y`, options, ASSERT_OPTIONS);
    const [x, y] = operands(first as TensorLike, second as TensorLike);
    assertAll(compare({ x, y }), `x ${symbol} y`, [x, y], options);
  };
}

function signAssertion(symbol: string, compare: Comparison): UnaryAssertion {
  return (value, options) => {
    checkOptions(`The assertion x ${symbol} 0`, options, ASSERT_OPTIONS);
    const [x, y] = operands(value, 0);
    assertAll(compare({ x, y }), `x ${symbol} 0`, [x], options);
  };
}

/** Fails unless `x == y` everywhere. */
export const assertEqual = binaryAssertion<DType>("==", Equal);

/** Fails unless `x != y` everywhere. */
export const assertNoneEqual = binaryAssertion<DType>("!=", NotEqual);

/** Fails unless `x < y` everywhere. */
export const assertLess = binaryAssertion<RealDType>("<", Less);

/** Fails unless `x <= y` everywhere. */
export const assertLessEqual = binaryAssertion<RealDType>("<=", LessEqual);

/** Fails unless `x > y` everywhere. */
export const assertGreater = binaryAssertion<RealDType>(">", Greater);

/** Fails unless `x >= y` everywhere. */
export const assertGreaterEqual = binaryAssertion<RealDType>(">=", GreaterEqual);

/** Fails unless `x > 0` everywhere. */
export const assertPositive = signAssertion(">", Greater);

/** Fails unless `x < 0` everywhere. */
export const assertNegative = signAssertion("<", Less);

/** Fails unless `x >= 0` everywhere. */
export const assertNonNegative = signAssertion(">=", GreaterEqual);

/** Fails unless `x <= 0` everywhere. */
export const assertNonPositive = signAssertion("<=", LessEqual);

const EPSILONS: Partial<Record<DType, number>> = {
  float16: 2 ** -10,
  bfloat16: 2 ** -7,
  float32: 2 ** -23,
  float64: 2 ** -52,
};

/** Fails unless `|x - y| <= atol + rtol * |y|` everywhere. */
export const assertNear: BinaryAssertion<InexactDType, AssertNearOptions> = (first, second, options = {}) => {
  checkOptions("debugging.assertNear", options, [...ASSERT_OPTIONS, "rtol", "atol"]);
  const [x, y] = operands(first as TensorLike, second as TensorLike);
  const epsilon = EPSILONS[realPartOf(x.dtype)];
  if (!epsilon) throw invalidArgument(`assertNear: x must be a float or complex, but is ${x.dtype}.`);
  const { rtol = 10 * epsilon, atol = 10 * epsilon } = options;
  const magnitude = (z: Tensor): Tensor =>
    isComplex(z.dtype) ? ComplexAbs({ x: z }, { Tout: realPartOf(z.dtype) }) : Abs({ x: z });
  const holds = LessEqual({ x: magnitude(sub(x, y)), y: add(atol, mul(rtol, magnitude(y))) });
  assertAll(holds, `|x - y| <= ${atol} + ${rtol} * |y|`, [x, y], options);
};

/** Fails unless `x` has this rank. */
export function assertRank(x: TensorLike, rank: number, options?: AssertOptions): void {
  checkOptions("debugging.assertRank", options, ASSERT_OPTIONS);
  const tensor = operand(x);
  assertAll(Equal({ x: rankOf(tensor), y: rank }), `rank(x) == ${rank}`, ["shape", shapeOf(tensor)], options);
}
