// Which primitives and dtypes vector code can run. Everything else goes to the interpreter.

import { type DType, dtypes } from "../core/dtypes.ts";
import { hasVectorOp } from "./templates/formula.ts";
import { uniformConstant, type Value } from "./value.ts";
import { isContiguous } from "./view.ts";

/** Lanes hold 32 bits. These dtypes can be loaded into them, moved, cast and stored. */
const LANE_TYPES = new Set<DType>([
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

/** Whether a view is the whole of its source, in order. */
export function isAlias({ primitive, count, sources }: Value): boolean {
  return primitive.kind === "view" && count === sources[0].count && isContiguous(primitive.view);
}

export function isVectorizable(value: Value): boolean {
  const { primitive, dtype, sources } = value;
  switch (primitive.kind) {
    case "input":
    case "constant":
    case "sizeConstant":
    case "reinterpret":
    case "checked":
      return dtypes[dtype].bytes > 0;
    case "script":
      return false;
    case "map":
      if (primitive.op === "select" || primitive.op === "cast" || primitive.op === "bitcast") {
        return [value, ...sources].every((operand) => LANE_TYPES.has(operand.dtype));
      }
      // WebAssembly shifts all lanes by one count.
      if (primitive.op === "shl" || primitive.op === "shr")
        return dtype === "int32" && uniformConstant(sources[1]) !== undefined;
      return hasVectorOp(primitive.op, sources[0].dtype);
    case "reduce":
      return hasVectorOp(primitive.op, dtype);
    case "contract":
      return dtype === "float32";
    case "scatter":
      return dtype === "float32" || dtype === "int32";
    default:
      return LANE_TYPES.has(dtype) || (isAlias(value) && dtypes[dtype].bytes > 0);
  }
}

/** Whether vector code can compute all of `results` from `given`. */
export function canVectorize(results: readonly Value[], given: readonly Value[] = []): boolean {
  const known = new Set(given);
  const seen = new Set(results);
  for (const value of seen) {
    if (known.has(value) ? dtypes[value.dtype].bytes === 0 : !isVectorizable(value)) return false;
    if (!known.has(value)) for (const source of value.sources) seen.add(source);
  }
  return true;
}
