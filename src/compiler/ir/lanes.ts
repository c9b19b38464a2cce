// How each dtype lies in a 32-bit lane: bools as masks, integers extended, and 16-bit floats as their bits.

import { type DType, dtypes, isFloat } from "../../core/dtypes.ts";
import type { KernelBuilder } from "./builder.ts";
import type { ElementBytes, Vec } from "./instructions.ts";
import { abs, SIGN_BIT } from "./math.ts";

export const bytesOf = (dtype: DType): ElementBytes => dtypes[dtype].bytes as ElementBytes;

/** Wraps an integer into the dtype's range. */
function wrap(k: KernelBuilder, x: Vec, dtype: DType): Vec {
  const spare = 32 - 8 * bytesOf(dtype);
  if (spare === 0) return x;
  return dtypes[dtype].kind === "signed" ? k.shift("sar", k.shift("shl", x, spare), spare) : k.and(x, -1 >>> spare);
}

export function afterLoad(k: KernelBuilder, x: Vec, dtype: DType): Vec {
  if (dtype === "bool") return k.binary("igt", x, 0);
  return dtypes[dtype].kind === "signed" ? wrap(k, x, dtype) : x;
}

export function beforeStore(k: KernelBuilder, x: Vec, dtype: DType): Vec {
  if (dtype === "bool") return k.shift("shr", x, 31);
  return dtypes[dtype].kind === "signed" && bytesOf(dtype) < 4 ? k.and(x, 2 ** (8 * bytesOf(dtype)) - 1) : x;
}

function toFloat32(k: KernelBuilder, x: Vec, from: DType): Vec {
  if (from === "float32") return x;
  if (from === "bfloat16") return k.shift("shl", x, 16);
  if (from === "bool") return k.and(x, k.floats(1));
  if (from !== "float16") return k.unary("toFloat", x);
  const magnitude = k.and(x, 0x7fff);
  const moved = k.shift("shl", magnitude, 13);
  // Scaling corrects the exponent's bias, for subnormals too.
  const value = k.select(k.binary("igt", magnitude, 0x7bff), k.or(moved, 0x7f800000), k.fmul(moved, 2 ** 112));
  return k.or(value, k.shift("shl", k.and(x, 0x8000), 16));
}

/** Drops low bits, rounding to nearest with ties to even. */
function roundBits(k: KernelBuilder, x: Vec, dropped: number): Vec {
  return k.shift("shr", k.iadd(k.iadd(x, 2 ** (dropped - 1) - 1), k.and(k.shift("shr", x, dropped), 1)), dropped);
}

function fromFloat32(k: KernelBuilder, x: Vec, to: DType): Vec {
  if (to === "float32") return x;
  if (to === "bool") return k.binary("fne", x, 0);
  // What does not fit becomes the most negative integer, as in TensorFlow on x86.
  if (!isFloat(to)) return wrap(k, k.select(k.flt(abs(k, x), 2 ** 31), k.unary("toInt", x), k.ints(SIGN_BIT)), to);
  if (to === "bfloat16") return k.select(k.feq(x, x), roundBits(k, x, 16), k.ints(0x7fc0));
  const magnitude = abs(k, x);
  const normal = k.binary("imin", roundBits(k, k.isub(magnitude, 0x38000000), 13), 0x7c00);
  const bits = k.select(k.flt(magnitude, 2 ** -14), k.isub(k.fadd(magnitude, 0.5), 0x3f000000), normal);
  return k.select(k.feq(x, x), k.or(bits, k.shift("shr", k.and(x, SIGN_BIT), 16)), k.ints(0x7e00));
}

export function convert(k: KernelBuilder, x: Vec, from: DType, to: DType): Vec {
  if (isFloat(from) || isFloat(to)) return fromFloat32(k, toFloat32(k, x, from), to);
  if (to === "bool") return k.xor(k.binary("ieq", x, 0), -1);
  return from === "bool" ? k.shift("shr", x, 31) : wrap(k, x, to);
}
