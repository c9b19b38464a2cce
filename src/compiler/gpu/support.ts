// Which primitives a GPU can run. This is less than the CPU's vector code can.

import { type DType, dtypes, isComplex, isFloat } from "../../core/dtypes.ts";
import { stridesOf } from "../../core/shape.ts";
import { assemble, make, type Value } from "../value.ts";
import { isAlias, isVectorizable } from "../vectorizable.ts";
import { truncatesWidely } from "./casts.ts";
import { hasGpuOp } from "./elementwise.ts";
import { canScan } from "./kernels/scan.ts";
import { deviceBytesOf, type GpuTarget } from "./target.ts";

/** How to do an elementwise op on 64-bit values by way of their words in memory, for a target that lacks them. */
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

export function hasKernel(target: GpuTarget, value: Value): boolean {
  const { primitive, dtype, sources } = value;
  /** Whether it can be loaded into a register, moved, cast and stored. */
  const fitsRegister = (own: DType): boolean => !isComplex(own) && (target.has64Bits || dtypes[own].bytes <= 4);
  if (!isVectorizable(value)) return false;
  switch (primitive.kind) {
    case "input":
    case "constant":
    case "sizeConstant":
    case "checked":
      return true;
    case "reinterpret":
      return [dtype, sources[0].dtype].every((own) => deviceBytesOf(target, own) === dtypes[own].bytes);
    case "map":
    case "reduce":
    case "scatter": {
      const { op } = primitive;
      if (!target.has64Bits && inWords(value)) return true;
      if (![value, ...sources].every((x) => fitsRegister(x.dtype))) return false;
      if (op === "cast") return target.has64Bits || !(isFloat(sources[0].dtype) && truncatesWidely(dtype));
      if (op === "bitcast") return dtype !== "bool" && sources[0].dtype !== "bool";
      return op === "select" || op === "replace" || hasGpuOp(target, op, sources[0].dtype);
    }
    case "custom": {
      const { scan } = primitive.kernel;
      return scan !== undefined && fitsRegister(dtype) && hasGpuOp(target, scan.op, dtype) && canScan(value);
    }
    default:
      return fitsRegister(dtype) || isAlias(value);
  }
}
