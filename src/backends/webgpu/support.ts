// Which primitives the GPU can run. WGSL has only 32-bit words, so this is less than the CPU's vector code can.

import { assemble, make, type Value } from "../../compiler/value.ts";
import { isAlias, isVectorizable } from "../../compiler/vectorizable.ts";
import { type DType, dtypes } from "../../core/dtypes.ts";
import { stridesOf } from "../../core/shape.ts";
import { hasShaderOp } from "./kernels/formulas.ts";

/** These dtypes can be loaded into a word, moved, cast and stored. */
const WORD_TYPES = new Set<DType>([
  "float32",
  "int32",
  "bool",
  "uint8",
  "int8",
  "uint16",
  "int16",
  "float16",
  "bfloat16",
]);

/** How to do an elementwise op on 64-bit values by way of their words in memory, for the few that allow it. */
export function inWords({ primitive, dtype, sources }: Value): ((x: Value) => Value) | undefined {
  if (primitive.kind !== "map") return undefined;
  if (primitive.op === "bitcast" && dtypes[dtype].bytes === 8)
    return (x) => make({ kind: "reinterpret" }, [x], dtype, x.dims);
  if (primitive.op !== "cast") return undefined;
  if (sources[0].dtype === "int64" && dtype === "int32") return (x) => x.bitcast(dtype).pick(x.rank, 0);
  if (sources[0].dtype !== "int32" || dtype !== "int64") return undefined;
  return (x) => {
    const words = [...x.dims, 2];
    const places = [0, 1].map((offset) => ({ shape: x.dims, strides: stridesOf(words).slice(0, -1), offset }));
    return assemble([x, x.combine("shr", 31)], places, words).bitcast(dtype);
  };
}

export function hasKernel(value: Value): boolean {
  const { primitive, dtype, sources } = value;
  if (!isVectorizable(value)) return false;
  switch (primitive.kind) {
    case "input":
    case "constant":
    case "sizeConstant":
    case "checked":
      return true;
    // Narrow elements do not lie side by side on the device.
    case "reinterpret":
      return Math.min(dtypes[dtype].bytes, dtypes[sources[0].dtype].bytes) >= 4;
    case "map":
    case "reduce":
      if (inWords(value)) return true;
      if (primitive.op === "bitcast" && dtypes[dtype].bytes < 4) return false;
      return [value, ...sources].every((x) => WORD_TYPES.has(x.dtype)) && hasShaderOp(primitive.op, sources[0].dtype);
    case "custom":
      return false;
    case "contract":
      return dtype === "float32";
    case "scatter":
      return dtype === "float32" || dtype === "int32";
    default:
      return WORD_TYPES.has(dtype) || isAlias(value);
  }
}
