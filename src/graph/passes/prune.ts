import type { FunctionGraph } from "../tracer.ts";

/** Drops the nodes that no result, control output or write depends on. */
export function pruneUnused(fn: FunctionGraph): FunctionGraph {
  const needed = new Set([
    ...fn.outputs.map(({ operation }) => operation),
    ...fn.controlOutputs,
    ...fn.body.filter(({ op }) => op.definition.effect === "write"),
  ]);
  for (const { inputs, controlInputs } of needed) {
    for (const { operation } of inputs) needed.add(operation);
    for (const operation of controlInputs) needed.add(operation);
  }
  return { ...fn, body: fn.body.filter((node) => needed.has(node)) };
}
