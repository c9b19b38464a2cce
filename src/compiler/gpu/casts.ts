// TensorFlow's casts between dtypes, as the CPU's kernels make them.

import { type DType, dtypes, isFloat, isHalf } from "../../core/dtypes.ts";
import type { GpuScalar } from "./builder.ts";
import { abs, bitsOf, compare, fromBits, isNan, magnitudeOf } from "./floats.ts";
import { isFloatType, isWide } from "./ir.ts";
import { registerTypeOf } from "./launch.ts";

/** An integer as one of this dtype, to whose range it wraps. */
export function wrap(x: GpuScalar, dtype: DType): GpuScalar {
  const [converted, unused] = [x.convert(registerTypeOf(dtype)), 32 - 8 * dtypes[dtype].bytes];
  return unused > 0 ? converted.shl(unused).shr(unused) : converted;
}

/** Drops low bits, rounding to nearest with ties to even. */
const roundBits = (bits: GpuScalar, dropped: number): GpuScalar =>
  bits
    .add(2 ** (dropped - 1) - 1)
    .add(bits.shr(dropped).and(1))
    .shr(dropped);

function widenHalf(bits: GpuScalar, from: DType): GpuScalar {
  if (from === "bfloat16") return fromBits(bits.shl(16));
  if (bits.builder.target.isIeee) return bits.builder.compute("widenHalf", "f32", [bits]);
  const magnitude = bits.and(0x7fff);
  const normal = magnitude.shl(13).add(magnitude.ge(0x7c00).select(0x70000000, 0x38000000));
  const subnormal = bitsOf(magnitude.convert("f32").mul(2 ** -24));
  return fromBits(magnitude.lt(0x400).select(subnormal, normal).or(bits.and(0x8000).shl(16)));
}

function narrowHalf(x: GpuScalar, to: DType): GpuScalar {
  if (to === "bfloat16") return isNan(x).select(0x7fc0, roundBits(bitsOf(x), 16));
  if (x.builder.target.isIeee) return x.builder.compute("narrowHalf", "u32", [x]);
  const [magnitude, LEAST_NORMAL] = [magnitudeOf(x), 0x38800000];
  const subnormal = fromBits(magnitude.min(LEAST_NORMAL))
    .mul(2 ** 24)
    .apply("round")
    .convert("u32");
  const narrowed = magnitude.lt(LEAST_NORMAL).select(subnormal, roundBits(magnitude.sub(0x38000000), 13).min(0x7c00));
  return isNan(x).select(0x7e00, narrowed.or(bitsOf(x).shr(16).and(0x8000)));
}

/** Whether a float becomes this integer by way of 64 bits. */
export const truncatesWidely = (to: DType): boolean => dtypes[to].bytes === 8 || to === "uint32";

/** A float that does not fit becomes the most negative integer, as in TensorFlow on x86, and that then wraps. */
function truncate(x: GpuScalar, to: DType): GpuScalar {
  const through = truncatesWidely(to) ? "i64" : "i32";
  const limit = isWide(through) ? 2 ** 63 : 2 ** 31;
  // The upper half of the unsigned range has the bits of the negative numbers.
  const value =
    to === "uint64"
      ? x
          .ge(limit)
          .and(x.lt(2 * limit))
          .select(x.sub(2 * limit), x)
      : x;
  return wrap(compare("lt", abs(value), x.like(limit)).select(value.convert(through), -limit), to);
}

export function cast(x: GpuScalar, from: DType, to: DType): GpuScalar {
  if (from === to) return x;
  const number = from === "bool" ? x.select(1, 0) : isHalf(from) ? widenHalf(x, from) : x;
  if (to === "bool") return (isFloatType(number.type) ? magnitudeOf(number) : number).ne(0);
  if (isHalf(to)) return narrowHalf(number.convert("f32"), to);
  if (isFloat(to)) return number.convert(registerTypeOf(to));
  return isFloat(from) ? truncate(number, to) : wrap(number, to);
}
