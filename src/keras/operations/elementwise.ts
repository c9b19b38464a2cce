// The functions of `keras.ops` that work on each element.

import * as array from "../../api/array/index.ts";
import * as bitwise from "../../api/bitwise/index.ts";
import { whileLoop } from "../../api/control-flow/loops.ts";
import * as indexing from "../../api/indexing/index.ts";
import * as math from "../../api/math/index.ts";
import * as reduce from "../../api/reduction/index.ts";
import { type DType, dtypes, isFloat, isInteger } from "../../core/dtypes.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, sub } from "../../ops/compose.ts";
import { sizesOf } from "../layers/sizes.ts";
import { flatten, knownSize, sliceAlong } from "./axes.ts";
import { definer } from "./definition.ts";
import {
  boolsAsInts,
  castTo,
  type NumberKind,
  type Promotion,
  promoteStrongly,
  promoteTo,
  promoteWeakly,
  toBool,
  toFloat,
  toTensor,
} from "./dtypes.ts";

const [numpy, special, core] = ["numpy", "math", "core"].map(definer);

type Unary = (x: Tensor) => Tensor;
type Binary = (a: Tensor, b: Tensor) => Tensor;

const unary = (fn: Unary) => numpy("x", fn);
const onFloats = (fn: Unary, define = numpy) => define("x", (x) => fn(toFloat(x)));
const binary = (fn: Binary, promote: Promotion = promoteStrongly) =>
  numpy("x1, x2", (a, b, numbers) => fn(...(promote([a, b], numbers) as [Tensor, Tensor])));
const arithmetic = (fn: Binary) => binary(fn, promoteWeakly);
const logical = (fn: Binary) => binary((a, b) => fn(toBool(a), toBool(b)));
/** Integers give float32. A number counts as a float from the start, so that 256 does not wrap around in a byte. */
const fractional = (fn: Binary, promote = promoteWeakly) =>
  binary(fn, (values) => promote(values, "float").map(toFloat));

const isUnsigned = (x: Tensor): boolean => /^(uint|bool)/.test(x.dtype);
const signed: Unary = (x) => (x.dtype.startsWith("uint") ? math.cast(x, "int32") : x);
const absolute: Unary = (x) => (isUnsigned(x) ? array.identity(x) : math.abs(x));
const isComplex = (x: Tensor): boolean => x.dtype.startsWith("complex");
const imaginary: Unary = (x) => (isComplex(x) ? math.imag(x) : array.zerosLike(x));
const invert: Unary = (x) => (x.dtype === "bool" ? math.logicalNot(x) : bitwise.invert(x));

function round(x: Tensor, decimals: number): Tensor {
  if (decimals === 0 || (decimals > 0 && isInteger(x.dtype))) return math.round(x);
  const factor = 10 ** decimals;
  return castTo(div(math.round(mul(toFloat(x), factor)), factor), x.dtype);
}

/** The logarithm of the sum of two powers of a base, given the base's natural logarithm. */
const logOfSum =
  (unit: number): Binary =>
  (a, b) => {
    const gap = math.abs(sub(a, b));
    return indexing.where(
      math.isNan(gap),
      add(a, b),
      add(math.maximum(a, b), div(math.log1p(math.exp(mul(gap, -unit))), unit)),
    );
  };

const ignoringNan =
  (choose: Binary): Binary =>
  (a, b) =>
    isFloat(a.dtype) ? indexing.where(math.isNan(a), b, indexing.where(math.isNan(b), a, choose(a, b))) : choose(a, b);

function hypotenuse(a: Tensor, b: Tensor): Tensor {
  const [long, short] = [math.maximum, math.minimum].map((choose) => choose(math.abs(a), math.abs(b)));
  return mul(long, math.sqrt(add(math.square(math.divideNoNan(short, long)), 1)));
}

/** Euclid's algorithm. */
function greatestCommonDivisor(a: Tensor, b: Tensor): Tensor {
  const zeros = mul(mul(a, 0), b);
  const step = (x: Tensor, y: Tensor): [Tensor, Tensor] => {
    const isDone = math.equal(y, 0);
    return [indexing.where(isDone, x, y), math.floorMod(x, indexing.where(isDone, 1, y))];
  };
  const start: [Tensor, Tensor] = [add(absolute(a), zeros), add(absolute(b), zeros)];
  return whileLoop((_, y) => reduce.reduceAny(math.notEqual(y, 0)), step, start)[0];
}

function isClose(x1: unknown, x2: unknown, rtol: number, atol: number, equalNan: boolean, numbers: NumberKind): Tensor {
  const [a, b] = promoteStrongly([x1, x2], numbers);
  if (!isFloat(a.dtype)) return math.equal(a, b);
  const isNear = math.logicalAnd(
    math.isFinite(b),
    math.lessEqual(math.abs(sub(a, b)), add(mul(math.abs(b), rtol), atol)),
  );
  const close = math.logicalOr(isNear, math.equal(a, b));
  return equalNan ? math.logicalOr(close, math.logicalAnd(math.isNan(a), math.isNan(b))) : close;
}

const LARGEST: Partial<Record<DType, number>> = {
  float16: 65504,
  bfloat16: 2 ** 128 - 2 ** 120,
  float32: 2 ** 128 - 2 ** 104,
  float64: Number.MAX_VALUE,
};

export function nanToNumber(x: Tensor, nan = 0, high = LARGEST[x.dtype] ?? 0, low = -(LARGEST[x.dtype] ?? 0)): Tensor {
  if (!isFloat(x.dtype)) return array.identity(x);
  const finite = indexing.where(math.equal(x, Infinity), high, indexing.where(math.equal(x, -Infinity), low, x));
  return indexing.where(math.isNan(x), nan, finite);
}

/** The positions of the true elements, as one vector for each axis. */
const nonzero = (x: Tensor): Tensor[] =>
  array.unstack(math.cast(indexing.where(toBool(x)), "int32"), { axis: 1, num: x.rank });

/** Reads the bytes of the last axis as another dtype. */
function view(x: Tensor, dtype: DType = x.dtype): Tensor {
  const [ratio, leading] = [dtypes[dtype].bytes / dtypes[x.dtype].bytes, sizesOf(x).slice(0, -1)];
  if (ratio === 1) return array.bitcast(x, dtype as "int32");
  const length = knownSize(x, -1) / ratio;
  if (!Number.isInteger(length))
    throw invalidArgument(`the last axis does not hold a whole number of ${dtype} values.`);
  return array.reshape(array.bitcast(ratio > 1 ? array.reshape(x, [...leading, length, ratio]) : x, dtype as "int32"), [
    ...leading,
    length,
  ]);
}

export const elementwise = {
  add: arithmetic(math.add),
  subtract: arithmetic(math.subtract),
  multiply: arithmetic(math.multiply),
  divide: fractional(math.divide),
  trueDivide: fractional(math.divide),
  divideNoNan: fractional(math.divideNoNan),
  floorDivide: arithmetic(math.floorDiv),
  mod: binary((a, b) => math.floorMod(boolsAsInts(a), boolsAsInts(b))),
  fmod: binary((a, b) => math.truncateMod(boolsAsInts(a), boolsAsInts(b))),
  power: arithmetic((a, b) => castTo(math.pow(signed(a), signed(b)), a.dtype)),
  maximum: arithmetic(math.maximum),
  minimum: arithmetic(math.minimum),
  fmax: arithmetic(ignoringNan(math.maximum)),
  fmin: arithmetic(ignoringNan(math.minimum)),
  arctan2: fractional(math.atan2, promoteStrongly),
  hypot: fractional(hypotenuse),
  logaddexp: fractional(logOfSum(1)),
  logaddexp2: fractional(logOfSum(Math.LN2)),
  heaviside: fractional((x, atZero) =>
    indexing.where(math.less(x, 0), 0, indexing.where(math.greater(x, 0), 1, atZero)),
  ),
  ldexp: fractional((x, exponent) =>
    indexing.where(math.logicalOr(math.equal(x, 0), math.isInf(x)), x, mul(x, math.pow(2, exponent))),
  ),
  nextafter: fractional(math.nextafter),
  gcd: binary(greatestCommonDivisor),
  lcm: binary((a, b) => mul(absolute(a), math.floorDiv(absolute(b), math.maximum(greatestCommonDivisor(a, b), 1)))),
  equal: binary(math.equal),
  notEqual: binary(math.notEqual),
  greater: binary(math.greater),
  greaterEqual: binary(math.greaterEqual),
  less: binary(math.less),
  lessEqual: binary(math.lessEqual),
  isclose: numpy("x1, x2, rtol=1e-5, atol=1e-8; equalNan=false", isClose),
  allclose: numpy(
    "AllClose: x1, x2; rtol=1e-5, atol=1e-8, equalNan=false",
    (...args: Parameters<typeof isClose>): Tensor => reduce.reduceAll(isClose(...args)),
  ),
  isin: numpy("IsIn: x1, x2; assumeUnique=false, invert=false", (x1, x2, _, inverts, numbers): Tensor => {
    const [x, among] = promoteStrongly([x1, x2], numbers);
    return math.notEqual(reduce.reduceAny(math.equal(array.expandDims(x, -1), flatten(among)), { axis: -1 }), inverts);
  }),
  logicalAnd: logical(math.logicalAnd),
  logicalOr: logical(math.logicalOr),
  logicalXor: logical(math.logicalXor),
  logicalNot: unary((x) => math.logicalNot(toBool(x))),
  bitwiseAnd: binary(bitwise.bitwiseAnd),
  bitwiseOr: binary(bitwise.bitwiseOr),
  bitwiseXor: binary(bitwise.bitwiseXor),
  bitwiseInvert: unary(invert),
  bitwiseNot: unary(invert),
  bitwiseLeftShift: arithmetic(bitwise.leftShift),
  bitwiseRightShift: arithmetic(bitwise.rightShift),
  leftShift: arithmetic(bitwise.leftShift),
  rightShift: arithmetic(bitwise.rightShift),
  negative: unary(math.negative),
  abs: unary(absolute),
  absolute: unary(absolute),
  fabs: onFloats(math.abs),
  sign: unary(math.sign),
  signbit: unary((x) => math.less(isFloat(x.dtype) ? array.bitcast(castTo(x, "float32"), "int32") : boolsAsInts(x), 0)),
  square: unary((x) => math.square(boolsAsInts(x))),
  round: numpy("x; decimals=0", round),
  floor: onFloats(math.floor),
  ceil: onFloats(math.ceil),
  trunc: unary((x) =>
    isFloat(x.dtype) ? indexing.where(math.less(x, 0), math.ceil(x), math.floor(x)) : array.identity(x),
  ),
  sqrt: onFloats(math.sqrt),
  cbrt: onFloats((x) => mul(math.sign(x), math.pow(math.abs(x), 1 / 3))),
  rsqrt: onFloats(math.rsqrt, special),
  reciprocal: onFloats(math.reciprocal),
  exp: onFloats(math.exp),
  exp2: onFloats((x) => math.pow(2, x)),
  expm1: onFloats(math.expm1),
  log: onFloats(math.log),
  log1p: onFloats(math.log1p),
  log2: onFloats((x) => div(math.log(x), Math.LN2)),
  log10: onFloats((x) => div(math.log(x), Math.LN10)),
  sin: onFloats(math.sin),
  cos: onFloats(math.cos),
  tan: onFloats(math.tan),
  sinh: onFloats(math.sinh),
  cosh: onFloats(math.cosh),
  tanh: onFloats(math.tanh),
  arcsin: onFloats(math.asin),
  arccos: onFloats(math.acos),
  arctan: onFloats(math.atan),
  arcsinh: onFloats(math.asinh),
  arccosh: onFloats(math.acosh),
  arctanh: onFloats(math.atanh),
  sinc: onFloats((x) =>
    indexing.where(math.equal(x, 0), 1, math.divideNoNan(math.sin(mul(x, Math.PI)), mul(x, Math.PI))),
  ),
  deg2rad: onFloats((x) => mul(x, Math.PI / 180)),
  rad2deg: onFloats((x) => mul(x, 180 / Math.PI)),
  i0: onFloats(math.besselI0),
  erf: onFloats(math.erf, special),
  erfc: onFloats(math.erfc, special),
  erfinv: onFloats(math.erfinv, special),
  isnan: onFloats(math.isNan),
  isinf: onFloats(math.isInf),
  isfinite: onFloats(math.isFinite),
  isposinf: onFloats((x) => math.equal(x, Infinity)),
  isneginf: onFloats((x) => math.equal(x, -Infinity)),
  isreal: onFloats((x) => math.equal(imaginary(x), 0)),
  nanToNum: numpy("x; nan=0, posinf?, neginf?", nanToNumber),
  real: unary((x) => (isComplex(x) ? math.real(x) : array.identity(x))),
  imag: unary(imaginary),
  angle: onFloats(math.angle),
  conj: unary((x) => (isComplex(x) ? math.conj(x) : array.identity(x))),
  conjugate: unary((x) => (isComplex(x) ? math.conj(x) : array.identity(x))),
  viewAsComplex: special("x", (x: Tensor): Tensor => math.complex(sliceAlong(x, -1, 0), sliceAlong(x, -1, 1))),
  viewAsReal: special("x", (x: Tensor): Tensor => array.stack([math.real(x), math.imag(x)], { axis: -1 })),
  view: numpy("x; dtype?", view),
  copy: unary(array.identity),
  array: numpy("x1; dtype?", convert),
  convertToTensor: core("x1; dtype?", convert),
  stopGradient: core("x", (x): Tensor => array.stopGradient(x)),
  cast: core("x; dtype", (x, dtype): Tensor => math.cast(x, dtype)),
  saturateCast: core("x; dtype", (x, dtype): Tensor => math.saturateCast(x, dtype)),
  clip: numpy("x; xMin, xMax", (x, least, most): Tensor => math.clipByValue(boolsAsInts(x), least, most)),
  nonzero: numpy("x", nonzero),
  where: numpy("condition, x1?, x2?", (condition, a, b, numbers): Tensor => {
    if (a === undefined || b === undefined)
      throw unimplemented("where needs both choices. For positions, use nonzero.");
    return indexing.where(toBool(condition), ...(promoteWeakly([a, b], numbers) as [Tensor, Tensor]));
  }),
  select: numpy("xs, x1, default=0", (conditions: unknown[], choices: unknown[], otherwise, numbers) => {
    const [last, ...values] = promoteWeakly([otherwise, ...choices], numbers);
    return values.reduceRight(
      (rest: Tensor, value, i) => indexing.where(toBool(toTensor(conditions[i], numbers)), value, rest),
      last,
    );
  }),
};

/** Plain values go straight to a float dtype, so that float64 keeps their digits. */
function convert(x: unknown, dtype: DType | undefined, numbers: NumberKind): Tensor {
  return dtype ? promoteTo(x, dtype, numbers) : toTensor(x, numbers);
}
