// Complex arithmetic in real primitives. Each function follows its twin in interpreter/complex.ts, which is the reference.

import { realPartOf } from "../core/dtypes.ts";
import { concat } from "./builders.ts";
import { asinh, cosh, sinh, withSignOf } from "./functions.ts";
import type { MapOp } from "./primitives.ts";
import { broadcastAll, select, type Value } from "./value.ts";

/** Complex numbers as two real values. */
export interface ComplexParts {
  readonly real: Value;
  readonly imag: Value;
}

export function splitParts(z: Value): ComplexParts {
  const pairs = z.bitcast(realPartOf(z.dtype));
  return { real: pairs.pick(z.rank, 0), imag: pairs.pick(z.rank, 1) };
}

export function joinParts({ real, imag }: ComplexParts): Value {
  const columns = broadcastAll([real, imag]).map((part) => part.expandDims(part.rank));
  return concat(columns, columns[0].rank - 1).bitcast(real.dtype === "float32" ? "complex64" : "complex128");
}

export const mapParts = ({ real, imag }: ComplexParts, change: (part: Value) => Value): ComplexParts => ({
  real: change(real),
  imag: change(imag),
});

export const modulus = ({ real, imag }: ComplexParts): Value => real.combine("hypot", imag);
export const argument = ({ real, imag }: ComplexParts): Value => imag.combine("atan2", real);

const parts = (real: Value, imag: Value): ComplexParts => ({ real, imag });

export const selectParts = (condition: Value, a: ComplexParts, b: ComplexParts): ComplexParts =>
  parts(select(condition, a.real, b.real), select(condition, a.imag, b.imag));

const isZero = ({ real, imag }: ComplexParts): Value => real.eq(0).and(imag.eq(0));
const neg = (z: ComplexParts): ComplexParts => mapParts(z, (part) => part.neg());
const timesI = ({ real, imag }: ComplexParts): ComplexParts => parts(imag.neg(), real);
const overI = ({ real, imag }: ComplexParts): ComplexParts => parts(imag, real.neg());
const sub = (a: ComplexParts, b: ComplexParts): ComplexParts => parts(a.real.sub(b.real), a.imag.sub(b.imag));

export function multiplyParts(
  a: ComplexParts,
  b: ComplexParts,
  times = (x: Value, y: Value): Value => x.mul(y),
): ComplexParts {
  return parts(times(a.real, b.real).sub(times(a.imag, b.imag)), times(a.real, b.imag).add(times(a.imag, b.real)));
}

function div(dividend: ComplexParts, divisor: ComplexParts): ComplexParts {
  const isSteep = divisor.real.abs().lt(divisor.imag.abs());
  const [a, b] = [dividend, divisor].map((z) => selectParts(isSteep, overI(z), z));
  const ratio = b.imag.div(b.real);
  const byZero = isZero(b);
  const scale = select(byZero, b.real, b.real.add(b.imag.mul(ratio)));
  const top = selectParts(byZero, a, parts(a.real.add(a.imag.mul(ratio)), a.imag.sub(a.real.mul(ratio))));
  return mapParts(top, (part) => part.div(scale));
}

function exp({ real, imag }: ComplexParts): ComplexParts {
  const length = real.exp();
  return parts(length.mul(imag.apply("cos")), select(imag.eq(0), imag, length.mul(imag.apply("sin"))));
}

function expm1({ real, imag }: ComplexParts): ComplexParts {
  const versine = imag.mul(0.5).apply("sin").square().mul(2);
  return parts(real.apply("expm1").mul(imag.apply("cos")).sub(versine), real.exp().mul(imag.apply("sin")));
}

const log = (z: ComplexParts): ComplexParts => parts(modulus(z).log(), argument(z));
const onePlus = ({ real, imag }: ComplexParts): ComplexParts => parts(real.add(1), imag);

function log1p(z: ComplexParts): ComplexParts {
  const far = log(onePlus(z));
  const near = z.real.mul(z.real.add(2)).add(z.imag.square()).apply("log1p").mul(0.5);
  return parts(select(modulus(z).gt(0.5), far.real, near), far.imag);
}

function sqrt(z: ComplexParts): ComplexParts {
  const { real, imag } = z;
  const larger = real.abs().add(modulus(z)).mul(0.5).sqrt();
  const smaller = imag.div(larger.mul(2));
  const root = selectParts(real.ge(0), parts(larger, smaller), parts(smaller.abs(), withSignOf(imag, larger)));
  return selectParts(isZero(z).or(imag.abs().eq(Number.POSITIVE_INFINITY)), parts(imag.abs(), imag), root);
}

function pow(base: ComplexParts, exponent: ComplexParts): ComplexParts {
  const ofZero = parts(isZero(exponent).cast(base.real.dtype), base.real.like(0));
  return selectParts(isZero(base), ofZero, exp(multiplyParts(exponent, log(base))));
}

const sin = ({ real, imag }: ComplexParts): ComplexParts =>
  parts(real.apply("sin").mul(cosh(imag)), real.apply("cos").mul(sinh(imag)));
const cos = ({ real, imag }: ComplexParts): ComplexParts =>
  parts(real.apply("cos").mul(cosh(imag)), real.apply("sin").neg().mul(sinh(imag)));

function tanh({ real, imag }: ComplexParts): ComplexParts {
  const [rise, run] = [sinh(real), imag.apply("cos")];
  const scale = rise.square().add(run.square());
  return parts(
    select(real.abs().gt(20), withSignOf(real, real.like(1)), rise.mul(cosh(real)).div(scale)),
    imag.apply("sin").mul(run).div(scale),
  );
}

function asin(z: ComplexParts): ComplexParts {
  const [a, b] = [sqrt(onePlus(neg(z))), sqrt(onePlus(z))];
  return parts(
    z.real.combine("atan2", a.real.mul(b.real).sub(a.imag.mul(b.imag))),
    asinh(a.real.mul(b.imag).sub(a.imag.mul(b.real))),
  );
}

function acos(z: ComplexParts): ComplexParts {
  const [a, b] = [sqrt(onePlus(neg(z))), sqrt(onePlus(z))];
  return parts(a.real.combine("atan2", b.real).mul(2), asinh(b.real.mul(a.imag).sub(b.imag.mul(a.real))));
}

function acosh(z: ComplexParts): ComplexParts {
  const [a, b] = [sqrt(parts(z.real.sub(1), z.imag)), sqrt(onePlus(z))];
  return parts(asinh(a.real.mul(b.real).add(a.imag.mul(b.imag))), a.imag.combine("atan2", b.real).mul(2));
}

const atanh = (z: ComplexParts): ComplexParts => mapParts(sub(log1p(z), log1p(neg(z))), (part) => part.mul(0.5));

function sign(z: ComplexParts): ComplexParts {
  const length = modulus(z);
  return mapParts(z, (part) => select(length.eq(0), 0, part.div(length)));
}

type ComplexFunction = (a: ComplexParts, b: ComplexParts) => ComplexParts;

/** Computes complex64 in float64, where the sum of two products would cancel or overflow. */
const widened =
  (compute: ComplexFunction): ComplexFunction =>
  (a, b) => {
    const [wideA, wideB] = [a, b].map((z) => mapParts(z, (part) => part.cast("float64")));
    return mapParts(compute(wideA, wideB), (part) => part.cast(a.real.dtype));
  };

/** The primitives from complex numbers to complex numbers. One of a single operand ignores the second. */
export const COMPLEX_FUNCTIONS: Partial<Record<MapOp, ComplexFunction>> = {
  neg,
  conj: ({ real, imag }) => parts(real, imag.neg()),
  add: (a, b) => parts(a.real.add(b.real), a.imag.add(b.imag)),
  sub,
  exp,
  sin,
  cos,
  sinh: (z) => overI(sin(timesI(z))),
  cosh: (z) => cos(timesI(z)),
  mul: multiplyParts,
  div: widened(div),
  pow: widened(pow),
  sign: widened(sign),
  sqrt: widened(sqrt),
  expm1: widened(expm1),
  log: widened(log),
  log1p: widened(log1p),
  tanh: widened(tanh),
  tan: widened((z) => overI(tanh(timesI(z)))),
  asin: widened(asin),
  acos: widened(acos),
  atan: widened((z) => overI(atanh(timesI(z)))),
  asinh: widened((z) => overI(asin(timesI(z)))),
  acosh: widened(acosh),
  atanh: widened(atanh),
};
