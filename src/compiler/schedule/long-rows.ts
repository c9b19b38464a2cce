// A long reduction is usually split into stages, which a rowwise kernel could not join. This finds those to leave whole.

import { isFloat } from "../../core/dtypes.ts";
import { exampleOf, roughlyAtMost } from "../../core/size.ts";
import { hasDenseLastAxis, type Value } from "../value.ts";

/** Shorter rows are never split, and longer ones do not stay in a core's caches. */
const [SHORTEST, LONGEST] = [2048, 256 * 1024];
/** With fewer rows, threads need the split to share the work. */
const FEW_ROWS = 7;

/**
 * The reductions of long rows whose results are spread over the rows again, as in a softmax over a vocabulary. `order` has
 * a program's values, each after its sources.
 */
export function normalisedLongRows(order: readonly Value[]): Set<Value> {
  const [spread, found] = [new Map<Value, Value>(), new Set<Value>()];
  for (const value of order.toReversed()) {
    const { primitive, sources } = value;
    const wide = spread.get(value);
    if (
      primitive.kind === "view" &&
      primitive.view.strides.at(-1) === 0 &&
      exampleOf(value.dims.at(-1) ?? 0) > SHORTEST
    )
      spread.set(sources[0], value);
    else if (wide && (primitive.kind === "view" || primitive.kind === "map"))
      for (const source of sources) spread.set(source, wide);
    else if (wide && primitive.kind === "reduce" && isFloat(value.dtype)) {
      const [source] = sources;
      const [length] = source.dims.slice(-1);
      const isRow = source.rank === value.rank + 1 && hasDenseLastAxis(source) && length === wide.dims.at(-1);
      if (
        isRow &&
        source.count === wide.count &&
        roughlyAtMost(length, LONGEST, 2) &&
        !roughlyAtMost(value.count, FEW_ROWS)
      )
        found.add(value);
    }
  }
  return found;
}
