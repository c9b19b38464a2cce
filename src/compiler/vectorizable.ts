// Which primitives and dtypes vector code can run. Everything else goes to the interpreter.

import { dtypes, isComplex, isInteger } from "../core/dtypes.ts";
import { hasLaneType } from "./ir/casts.ts";
import { canExpand, involvesComplex } from "./schedule/complex-expansion.ts";
import { hasVectorOp } from "./templates/elementwise.ts";
import { uniformConstant, type Value } from "./value.ts";
import { isContiguous } from "./view.ts";

/** Whether a view is the whole of its source, in order. */
export function isAlias({ primitive, count, sources }: Value): boolean {
  return primitive.kind === "view" && count === sources[0].count && isContiguous(primitive.view);
}

export function isVectorizable(value: Value): boolean {
  const { primitive, dtype, sources } = value;
  if (involvesComplex(value))
    return canExpand(value) && [value, ...sources].every((each) => isComplex(each.dtype) || hasLaneType(each.dtype));
  switch (primitive.kind) {
    case "input":
    case "constant":
    case "sizeConstant":
    case "reinterpret":
    case "checked":
      return dtypes[dtype].bytes > 0;
    case "script":
      return false;
    case "custom":
      return primitive.kernel.emit !== undefined;
    case "map":
      if (primitive.op === "select" || primitive.op === "cast" || primitive.op === "bitcast") {
        return [value, ...sources].every((operand) => hasLaneType(operand.dtype));
      }
      // WebAssembly shifts all lanes by one count.
      if (primitive.op === "shl" || primitive.op === "shr")
        return isInteger(dtype) && uniformConstant(sources[1]) !== undefined;
      return hasVectorOp(primitive.op, sources[0].dtype);
    case "reduce":
      return hasVectorOp(primitive.op, dtype);
    case "contract":
      return hasVectorOp("mul", dtype) && dtypes[dtype].bytes >= 4;
    case "scatter":
      return primitive.op === "replace" ? hasLaneType(dtype) : hasVectorOp(primitive.op, dtype);
    default:
      return hasLaneType(dtype) || (isAlias(value) && dtypes[dtype].bytes > 0);
  }
}

/** Whether vector code can compute all of `results` from `given`. A GPU passes its own, narrower test. */
export function canVectorize(
  results: readonly Value[],
  given: readonly Value[] = [],
  hasKernel = isVectorizable,
): boolean {
  const known = new Set(given);
  const seen = new Set(results);
  for (const value of seen) {
    if (known.has(value) ? dtypes[value.dtype].bytes === 0 : !hasKernel(value)) return false;
    if (!known.has(value)) for (const source of value.sources) seen.add(source);
  }
  return true;
}
