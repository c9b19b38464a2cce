// TensorFlow's dtypes as types of the IR, and its casts between them.

import { type DType, dtypes, isFloat, isHalf } from "../../core/dtypes.ts";
import type { KernelBuilder } from "./builder.ts";
import { abs, signOf } from "./floats.ts";
import type { Address, Spacing, Vec } from "./instructions.ts";
import { bitsIn, type LaneType } from "./types.ts";

/** A bool is a mask in a register, of whichever width made it, and a byte in memory. */
const LANE_TYPES: Partial<Record<DType, LaneType>> = {
  bool: "u8",
  int8: "i8",
  int16: "i16",
  int32: "i32",
  int64: "i64",
  uint8: "u8",
  uint16: "u16",
  uint32: "u32",
  uint64: "u64",
  float16: "f16",
  bfloat16: "bf16",
  float32: "f32",
  float64: "f64",
};

export const hasLaneType = (dtype: DType): boolean => dtype in LANE_TYPES;
export const laneTypeOf = (dtype: DType): LaneType => LANE_TYPES[dtype] as LaneType;
export const bytesOf = (dtype: DType): number => dtypes[dtype].bytes;

export function loadElements(k: KernelBuilder, dtype: DType, at: Address, spacing: Spacing | Vec): Vec {
  const x = k.load(laneTypeOf(dtype), at, spacing);
  return dtype === "bool" ? k.lt(0, x) : x;
}

export const toStored = (k: KernelBuilder, x: Vec): Vec => (x.kind === "mask" ? k.keep(k.constant("u8", 1), x) : x);

const widenHalf = (k: KernelBuilder, x: Vec): Vec =>
  x.type === "f16" ? k.convert(x, "f32") : k.as(k.shift("shl", k.convert(k.unsigned(x), "i32"), 16), "f32");

/** Drops low bits, rounding to nearest with ties to even. */
function roundBits(k: KernelBuilder, x: Vec, dropped: number): Vec {
  return k.shift("shr", k.add(k.add(x, 2 ** (dropped - 1) - 1), k.and(k.shift("shr", x, dropped), 1)), dropped);
}

/** The bits of a 16-bit float, as u32. */
function halfBits(k: KernelBuilder, x: Vec, type: LaneType): Vec {
  if (type === "bf16") return k.select(k.eq(x, x), roundBits(k, k.unsigned(x), 16), 0x7fc0);
  const magnitude = abs(k, x);
  const normal = k.min(roundBits(k, k.sub(k.unsigned(magnitude), 0x38000000), 13), 0x7c00);
  const bits = k.select(k.lt(magnitude, 2 ** -14), k.sub(k.unsigned(k.add(magnitude, 0.5)), 0x3f000000), normal);
  return k.select(k.eq(x, x), k.or(bits, k.shift("shr", k.unsigned(signOf(k, x)), 16)), 0x7e00);
}

/** A float that does not fit becomes the most negative integer, as in TensorFlow on x86, and that then wraps. */
function truncate(k: KernelBuilder, x: Vec, type: LaneType): Vec {
  const through = bitsIn(type) === 64 || type === "u32" ? "i64" : "i32";
  let value = through === "i64" ? k.convert(x, "f64") : x;
  // The upper half of the unsigned range has the bits of the negative numbers.
  if (type === "u64") {
    const isUpper = k.and(k.le(2 ** 63, value), k.lt(value, 2 ** 64));
    value = k.select(isUpper, k.sub(value, 2 ** 64), value);
  }
  // A conversion to 64 bits may be expanded into other instructions, which promise nothing.
  if (k.target.overflowsToMinimum && through === "i32") return k.convert(k.convert(value, through), type);
  const limit = 2 ** (bitsIn(through) - 1);
  return k.convert(k.select(k.lt(abs(k, value), limit), k.convert(value, through), -limit), type);
}

/** The integer or float as a float32 or float64 that holds it exactly, if one can. */
function toWorkingFloat(k: KernelBuilder, x: Vec, from: DType, to: DType): Vec {
  if (isFloat(from)) return isHalf(from) ? widenHalf(k, x) : x;
  if (bytesOf(from) === 8 || from === "uint32") return k.convert(from === "uint32" ? k.convert(x, "u64") : x, "f64");
  return k.convert(k.convert(x, "i32"), to === "float64" ? "f64" : "f32");
}

export function cast(k: KernelBuilder, x: Vec, from: DType, to: DType): Vec {
  const type = laneTypeOf(to);
  if (from === to) return x;
  if (from === "bool")
    return isHalf(to) ? cast(k, cast(k, x, from, "float32"), "float32", to) : k.keep(k.constant(type, 1), x);
  if (to === "bool") return k.ne(isHalf(from) ? widenHalf(k, x) : x, 0);
  if (!isFloat(from) && !isFloat(to)) return k.convert(x, type);
  const float = toWorkingFloat(k, x, from, to);
  if (!isFloat(to)) return truncate(k, float, type);
  if (!isHalf(to)) return k.convert(float, type);
  return k.as(k.convert(halfBits(k, k.convert(float, "f32"), type), "u16", true), type);
}
