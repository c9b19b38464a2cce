// The kinds of division, in primitives. This file imports no op.

import { checked } from "../../compiler/builders.ts";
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

/** Has the sign of `x`. */
export function remainder(x: Value, y: Value): Value {
  return x.combine("rem", checkedDivisor(y));
}

/** Where rounding a quotient towards zero, which left `rest`, rounded it up. */
const wasRoundedUp = (rest: Value, y: Value): Value => rest.ne(0).and(rest.lt(0).ne(y.lt(0)));

export function floorQuotient(x: Value, y: Value): Value {
  const truncated = quotient(x, y);
  if (!isInteger(x.dtype)) return truncated.apply("floor");
  return select(wasRoundedUp(x.sub(truncated.mul(y)), y), truncated.sub(1), truncated);
}

/** Has the sign of `y`. */
export function floorRemainder(x: Value, y: Value): Value {
  const rest = remainder(x, y);
  return select(wasRoundedUp(rest, y), rest.add(y), rest);
}
