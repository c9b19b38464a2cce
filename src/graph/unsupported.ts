// Nodes that cannot run. A graph may contain them, and is refused only when a result depends on one.

import { attr } from "../core/attrs.ts";
import { unimplemented } from "../core/errors.ts";
import { DefinedOp } from "../ops/define.ts";
import type { FunctionGraph } from "./tracer.ts";
import { reachableNodes } from "./walk.ts";

/** Stands in for an op that is not registered, or whose attributes ask for something that is not supported. */
export class UnsupportedOp extends DefinedOp {
  /** Why the node cannot run, if the op itself is registered. */
  readonly reason: string | undefined;

  constructor(name: string, reason?: string) {
    super(name, {
      inputs: { inputs: "list(Tin)" },
      outputs: { outputs: "list(Tout)" },
      attrs: { Tin: attr.types(), Tout: attr.types() },
      shape() {
        throw unimplemented(reason ?? "this op is not supported.");
      },
    });
    this.reason = reason;
  }
}

/** Throws UNIMPLEMENTED if the function may run unsupported ops. The error names each, with its first node. */
export function refuseUnsupported(fn: Pick<FunctionGraph, "name" | "body">): void {
  const found = new Map<string, string>();
  for (const { op, name, type } of reachableNodes(fn)) {
    if (op instanceof UnsupportedOp && !found.has(type))
      found.set(type, `${type} (node ${name}${op.reason ? `: ${op.reason}` : ""})`);
  }
  if (found.size > 0)
    throw unimplemented(`${fn.name} needs ops that are not supported: ${[...found.values()].sort().join(", ")}.`);
}
