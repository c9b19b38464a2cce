// What each elementwise primitive means, for one element of each kind of dtype. This is the definition that the
// vector code is tested against.

import type { Complex } from "../../core/tensor.ts";
import type { BinaryOp, CompareOp, UnaryOp } from "../primitives.ts";
import * as complex from "./complex.ts";
import { erf, erfc } from "./special/erf.ts";
import { digamma, lgamma } from "./special/gamma.ts";
import { erfinv, ndtri } from "./special/integrals.ts";

/** Results may be wider than the dtype: storing them wraps or rounds. */
type Functions<T> = Partial<Record<UnaryOp | BinaryOp | CompareOp, (a: T, b: T) => T | boolean>>;

function roundToEven(x: number): number {
  const nearest = Math.round(x);
  return nearest - x === 0.5 && nearest % 2 !== 0 ? nearest - 1 : nearest;
}

/** C's `pow`, which differs from JavaScript's for a base of 1 or -1. */
function power(base: number, exponent: number): number {
  return base === 1 || (base === -1 && Math.abs(exponent) === Number.POSITIVE_INFINITY) ? 1 : base ** exponent;
}

/** Wraps at 64 bits. A negative exponent gives 1; the op refuses it. */
function integerPower(base: bigint, exponent: bigint): bigint {
  let result = 1n;
  for (let rest = exponent, factor = base; rest > 0n; rest >>= 1n, factor = BigInt.asIntN(64, factor * factor)) {
    if (rest & 1n) result = BigInt.asIntN(64, result * factor);
  }
  return result;
}

const same = <T>(a: T): T => a;
const alreadyWhole = { floor: same, ceil: same, round: same, trunc: same };

const comparisons = {
  eq: <T>(a: T, b: T): boolean => a === b,
  ne: <T>(a: T, b: T): boolean => a !== b,
  lt: <T>(a: T, b: T): boolean => a < b,
  le: <T>(a: T, b: T): boolean => a <= b,
};

export const floatFunctions: Functions<number> = {
  ...comparisons,
  neg: (a) => -a,
  abs: Math.abs,
  floor: Math.floor,
  ceil: Math.ceil,
  round: roundToEven,
  trunc: Math.trunc,
  sqrt: Math.sqrt,
  exp: Math.exp,
  expm1: Math.expm1,
  log: Math.log,
  log1p: Math.log1p,
  logistic: (a) => 1 / (1 + Math.exp(-a)),
  tanh: Math.tanh,
  erf,
  erfc,
  sin: Math.sin,
  cos: Math.cos,
  lgamma,
  digamma,
  erfinv,
  ndtri,
  atan2: Math.atan2,
  hypot: Math.hypot,
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => a / b,
  rem: (a, b) => a % b,
  pow: power,
  min: Math.min,
  max: Math.max,
};

/** For integers of up to 32 bits. */
export const integerFunctions: Functions<number> = {
  ...comparisons,
  ...alreadyWhole,
  neg: (a) => -a,
  abs: Math.abs,
  not: (a) => ~a,
  add: (a, b) => (a + b) | 0,
  sub: (a, b) => a - b,
  mul: Math.imul,
  div: (a, b) => (b === 0 ? 0 : Math.trunc(a / b)),
  rem: (a, b) => (b === 0 ? 0 : a % b),
  pow: (a, b) => Number(BigInt.asIntN(32, integerPower(BigInt(a), BigInt(b)))),
  min: Math.min,
  max: Math.max,
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  shl: (a, b) => a << b,
  shr: (a, b) => (a < 0 ? a >> b : a >>> b),
};

export const boolFunctions: Functions<number> = { ...integerFunctions, not: (a) => a ^ 1, add: (a, b) => a | b };

export const bigFunctions: Functions<bigint> = {
  ...comparisons,
  ...alreadyWhole,
  neg: (a) => -a,
  abs: (a) => (a < 0n ? -a : a),
  not: (a) => ~a,
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => BigInt.asIntN(64, a * b),
  div: (a, b) => (b === 0n ? 0n : a / b),
  rem: (a, b) => (b === 0n ? 0n : a % b),
  pow: integerPower,
  min: (a, b) => (b < a ? b : a),
  max: (a, b) => (b > a ? b : a),
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  shl: (a, b) => a << (b & 63n),
  shr: (a, b) => a >> (b & 63n),
};

export const complexFunctions: Functions<Complex> = {
  ...complex,
  eq: (a, b) => a.real === b.real && a.imag === b.imag,
  ne: (a, b) => a.real !== b.real || a.imag !== b.imag,
};

/** As in TensorFlow, each of the four real products is rounded to float32. */
export const complex64Functions: Functions<Complex> = {
  ...complexFunctions,
  mul: (a, b) => ({
    real: Math.fround(a.real * b.real) - Math.fround(a.imag * b.imag),
    imag: Math.fround(a.real * b.imag) + Math.fround(a.imag * b.real),
  }),
};

const sameBytes = (a: Uint8Array, b: Uint8Array): boolean =>
  a.length === b.length && a.every((byte, i) => byte === b[i]);

export const stringFunctions: Functions<Uint8Array> = { eq: sameBytes, ne: (a, b) => !sameBytes(a, b) };
