// Store-to-load forwarding: replaces a read of a variable with the value that was last assigned to it or read from it.

import { AssignVariableOp, ReadVariableOp } from "../../ops/state/variables.ts";
import type { SymbolicTensor } from "../graph.ts";
import type { FunctionGraph } from "../tracer.ts";
import { Aliases, type ResourceKey } from "./aliases.ts";
import { rewrite } from "./rewrite.ts";

export function forwardVariables(fn: FunctionGraph, areDistinct: boolean): FunctionGraph {
  const aliases = new Aliases(fn, areDistinct);
  let values = new Map<ResourceKey, SymbolicTensor>();
  return rewrite(fn, (node) => {
    const { op, inputs, outputs } = node;
    if (!node.is(ReadVariableOp) && op.definition.effect !== "write") return undefined;
    const touched = aliases.touchedBy(node);
    if (node.is(ReadVariableOp)) {
      const known = touched && values.get(touched[0]);
      if (known?.dtype === outputs[0].dtype) return { outputs: [known] };
      if (touched) values.set(touched[0], outputs[0]);
    } else if (!touched) values = new Map();
    else if (node.is(AssignVariableOp)) values.set(touched[0], inputs[1]);
    else for (const resource of touched) values.delete(resource);
    return undefined;
  });
}
