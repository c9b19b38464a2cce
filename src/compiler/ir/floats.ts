// The bits of float lanes.

import type { KernelBuilder } from "./builder.ts";
import type { Vec } from "./instructions.ts";
import { type FloatType, signBitOf } from "./types.ts";

export const FLOAT_FORMATS = {
  f32: { fractionBits: 23, bias: 127 },
  f64: { fractionBits: 52, bias: 1023 },
} as const;

export const formatOf = (x: Vec) => FLOAT_FORMATS[x.type as FloatType];

export const abs = (k: KernelBuilder, x: Vec): Vec => k.and(x, signBitOf(x.type) - 1n);
export const negate = (k: KernelBuilder, x: Vec): Vec => k.xor(x, signBitOf(x.type));

/** A zero with the sign of `x`. */
export const signOf = (k: KernelBuilder, x: Vec): Vec => k.and(x, signBitOf(x.type));
export const withSignOf = (k: KernelBuilder, x: Vec, magnitude: Vec): Vec => k.or(magnitude, signOf(k, x));

/** The first `digits` bits of a float. By default half of them, so that the product of two such is exact. */
export function head(k: KernelBuilder, x: Vec, digits = (formatOf(x).fractionBits + 1) >> 1): Vec {
  return k.and(x, -(2 ** (formatOf(x).fractionBits + 1 - digits)));
}
