// The kinds of division, in primitives. This file imports no op.

import { checked } from "../../compiler/builders.ts";
import { withSignOf } from "../../compiler/functions.ts";
import { select, type Value } from "../../compiler/value.ts";
import { isInteger } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";

/** An integer divisor fails the run if it has a zero. */
function checkedDivisor(y: Value): Value {
  if (!isInteger(y.dtype)) return y;
  return checked(y, y.eq(0), y, (_, position) =>
    invalidArgument(`integer division by zero, at flat position ${position} of the divisor.`),
  );
}

/** Integers round towards zero. */
export const quotient = (x: Value, y: Value): Value => x.div(checkedDivisor(y));

const FRACTION_BITS = 23;
const EXPONENT_BIAS = 127;

/** The float32 power of two that has this biased exponent. */
const powerOfTwo = (exponent: Value): Value => exponent.combine("shl", FRACTION_BITS).bitcast("float32");

/** A positive float32 as `mantissa * 2 ** (exponent - 150)`, with both parts int32. */
function decompose(x: Value): { mantissa: Value; exponent: Value } {
  const bits = x.bitcast("int32");
  const exponent = bits.combine("shr", FRACTION_BITS).max(1);
  return { mantissa: bits.sub(exponent.sub(1).combine("shl", FRACTION_BITS)), exponent };
}

/** `factor * 2 ** shift` modulo `modulus`, by repeated squaring. The shift has 8 bits, and the others 24. */
function shiftedModulo(factor: Value, shift: Value, modulus: Value): Value {
  const float = (x: Value): Value => x.cast("float32");
  const inverse = float(modulus).reciprocal();
  const nearestMultiple = (estimate: Value): Value => estimate.mul(inverse).apply("round").cast("int32").mul(modulus);
  const reduce = (x: Value): Value => x.sub(nearestMultiple(float(x)));
  // The product and the multiple both wrap, but their difference is small, and so is exact.
  const multiply = (a: Value, b: Value): Value => reduce(a.mul(b).sub(nearestMultiple(float(a).mul(float(b)))));

  let power = reduce(powerOfTwo(shift.combine("shr", 4).add(EXPONENT_BIAS)).cast("int32"));
  for (const bit of [8, 4, 2, 1]) power = multiply(power, select(shift.and(bit).eq(0), power, power.add(power)));
  const rest = multiply(power, factor);
  return select(rest.lt(0), rest.add(modulus), rest);
}

/** C's `fmodf` in vector code. It is exact, which `x - trunc(x / y) * y` is not: that gives 0 for 1 modulo 0.1. */
function float32Remainder(x: Value, y: Value): Value {
  const [dividend, divisor] = [decompose(x.abs()), decompose(y.abs())];
  const rest = shiftedModulo(dividend.mantissa, dividend.exponent.sub(divisor.exponent).max(0), divisor.mantissa);
  const scale = powerOfTwo(divisor.exponent);
  const magnitude = rest
    .cast("float32")
    .mul(2 ** -FRACTION_BITS)
    .mul(scale);
  const isDefined = x.abs().lt(Number.POSITIVE_INFINITY).and(y.abs().gt(0));
  return select(x.abs().lt(y.abs()), x, select(isDefined, withSignOf(x, magnitude), Number.NaN));
}

/** Has the sign of `x`. */
export function remainder(x: Value, y: Value): Value {
  return x.dtype === "float32" ? float32Remainder(x, y) : x.combine("rem", checkedDivisor(y));
}

/** Whether truncating a quotient, with the remainder `rest`, rounded it up. */
const wasRoundedUp = (rest: Value, y: Value): Value => rest.ne(0).and(rest.lt(0).ne(y.lt(0)));

/** For integers. */
export function floorQuotient(x: Value, y: Value): Value {
  const truncated = quotient(x, y);
  return select(wasRoundedUp(x.sub(truncated.mul(y)), y), truncated.sub(1), truncated);
}

/** Has the sign of `y`. */
export function floorRemainder(x: Value, y: Value): Value {
  const rest = remainder(x, y);
  return select(wasRoundedUp(rest, y), rest.add(y), rest);
}
