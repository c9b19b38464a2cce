// The vector code of each elementwise primitive, for each kind of dtype.

import { type DType, type DTypeKind, dtypes, isHalf } from "../../core/dtypes.ts";
import { internal } from "../../core/errors.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import { quotient, remainder } from "../ir/division.ts";
import { erf, erfc } from "../ir/erf.ts";
import { abs, negate } from "../ir/floats.ts";
import type { BinaryVectorOp, UnaryVectorOp, Vec } from "../ir/instructions.ts";
import { exp, expm1, log, log1p, logistic, pow, tanh } from "../ir/math.ts";
import { cos, sin } from "../ir/trigonometry.ts";
import type { MapOp } from "../primitives.ts";
import { atan2, digamma, erfinv, hypot, lgamma, ndtri } from "./special.ts";

type Emit = (k: KernelBuilder, a: Vec, b: Vec, dtype: DType) => Vec;
type Ops = Partial<Record<MapOp, Emit>>;

/** The primitives that are the IR's instruction of the same name. */
const unary = (...ops: (UnaryVectorOp & MapOp)[]): Ops =>
  Object.fromEntries(ops.map((op): [MapOp, Emit] => [op, (k, a) => k.unary(op, a)]));
const binary = (...ops: (BinaryVectorOp & MapOp)[]): Ops =>
  Object.fromEntries(ops.map((op): [MapOp, Emit] => [op, (k, a, b) => k.binary(op, a, b)]));

const same: Emit = (_, a) => a;

const NUMBER_OPS = binary("add", "sub", "mul", "eq", "ne", "lt", "le");
const BITWISE_OPS: Ops = { ...binary("and", "or", "xor"), not: (k, a) => k.not(a) };

const FLOAT_OPS: Ops = {
  ...NUMBER_OPS,
  ...binary("div"),
  ...unary("floor", "ceil", "round", "trunc", "sqrt"),
  neg: negate,
  abs,
  exp: (k, a) => exp(k, a),
  expm1,
  log,
  log1p,
  logistic,
  tanh,
  erf,
  erfc,
  pow,
  sin,
  cos,
  lgamma,
  digamma,
  erfinv,
  ndtri,
  atan2,
  hypot,
  // The instruction keeps a NaN in `a`. One in `b` is put back by setting every bit.
  min: (k, a, b) => k.fill(k.min(a, b), k.ne(b, b)),
  max: (k, a, b) => k.fill(k.max(a, b), k.ne(b, b)),
};

/** By repeated squaring. A negative exponent counts as 0. */
function wholePower(k: KernelBuilder, base: Vec, exponent: Vec): Vec {
  const [result, factor, rest] = [k.like(base, 1), base, k.max(exponent, 0)].map((start) => k.copy(start));
  k.loop(() => {
    k.copy(k.select(k.eq(k.and(rest, 1), 0), result, k.mul(result, factor)), result);
    k.copy(k.mul(factor, factor), factor);
    k.copy(k.shift("shr", rest, 1), rest);
    k.if(k.any(k.ne(rest, 0)), "==", 0, () => k.break());
  });
  return result;
}

const INTEGER_OPS: Ops = {
  ...NUMBER_OPS,
  ...BITWISE_OPS,
  ...binary("min", "max"),
  neg: (k, a) => k.sub(0, a),
  floor: same,
  ceil: same,
  round: same,
  trunc: same,
  div: quotient,
  rem: remainder,
  pow: wholePower,
  dot(k, a, b) {
    const sum = k.copy(k.like(a, 0));
    k.dot(a, b, sum);
    return sum;
  },
};

const OPS: Partial<Record<DTypeKind, Ops>> = {
  float: FLOAT_OPS,
  signed: { ...INTEGER_OPS, abs: (k, a) => k.max(a, k.sub(0, a)) },
  unsigned: { ...INTEGER_OPS, abs: same },
  bool: {
    ...BITWISE_OPS,
    min: BITWISE_OPS.and,
    max: BITWISE_OPS.or,
    eq: (k, a, b) => k.not(k.xor(a, b)),
    ne: BITWISE_OPS.xor,
  },
};

const emitterOf = (op: MapOp, dtype: DType): Emit | undefined =>
  isHalf(dtype) ? undefined : OPS[dtypes[dtype].kind]?.[op];

/** Whether there is vector code for an op, other than a cast, a select or a shift, on this dtype. */
export const hasVectorOp = (op: MapOp, dtype: DType): boolean => emitterOf(op, dtype) !== undefined;

export function emitOp(k: KernelBuilder, op: MapOp, dtype: DType, a: Vec, b: Vec): Vec {
  const emit = emitterOf(op, dtype);
  if (!emit) throw internal(`There is no vector code for ${op} on ${dtype}.`);
  return emit(k, a, b, dtype);
}
