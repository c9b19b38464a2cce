// Division of integer lanes, which no target has. It goes by way of floats.

import { type DType, dtypes } from "../../core/dtypes.ts";
import type { KernelBuilder } from "./builder.ts";
import { cast } from "./casts.ts";
import type { Vec } from "./instructions.ts";

function unsignedQuotient64(k: KernelBuilder, a: Vec, b: Vec): Vec {
  // A little too small, by more than the four roundings together, so that no estimate exceeds the quotient.
  const inverse = k.div(1 - 2 ** -50, k.convert(b, "f64"));
  const estimate = (x: Vec): Vec => cast(k, k.mul(k.convert(x, "f64"), inverse), "float64", "uint64");
  // The first estimate has 49 good bits, and with the second the quotient is at most one short.
  const first = estimate(a);
  const rest = k.sub(a, k.mul(first, b));
  const second = estimate(rest);
  const sum = k.add(first, second);
  return k.select(k.lt(k.sub(rest, k.mul(second, b)), b), sum, k.add(sum, 1));
}

function quotientByNonZero(k: KernelBuilder, a: Vec, b: Vec, dtype: DType): Vec {
  if (dtype === "uint64") return unsignedQuotient64(k, a, b);
  if (dtype === "int64") {
    const negatedIf = (sign: Vec, x: Vec): Vec => k.select(k.unary("signMask", sign), k.sub(0, x), x);
    const magnitude = unsignedQuotient64(k, k.unsigned(negatedIf(a, a)), k.unsigned(negatedIf(b, b)));
    return negatedIf(k.xor(a, b), k.signed(magnitude));
  }
  // With more bits than the integers have, rounding never reaches the next whole number.
  const float = dtypes[dtype].bytes === 4 ? "float64" : "float32";
  return cast(k, k.div(cast(k, a, dtype, float), cast(k, b, dtype, float)), float, dtype);
}

/** Rounds towards zero. Like the remainder, it is 0 where the divisor is. */
export const quotient = (k: KernelBuilder, a: Vec, b: Vec, dtype: DType): Vec =>
  k.keep(quotientByNonZero(k, a, b, dtype), k.ne(b, 0));

export const remainder = (k: KernelBuilder, a: Vec, b: Vec, dtype: DType): Vec =>
  k.keep(k.sub(a, k.mul(quotientByNonZero(k, a, b, dtype), b)), k.ne(b, 0));
