import type { FunctionGraph } from "../tracer.ts";
import { closureOf } from "../walk.ts";

/** Drops the nodes that no result, control output or write depends on. */
export function pruneUnused(fn: FunctionGraph): FunctionGraph {
  const needed = closureOf([
    ...fn.outputs.map(({ operation }) => operation),
    ...fn.controlOutputs,
    ...fn.body.filter(({ op }) => op.definition.effect === "write"),
  ]);
  return { ...fn, body: fn.body.filter((node) => needed.has(node)) };
}
