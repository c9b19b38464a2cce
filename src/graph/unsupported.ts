// Nodes that cannot run here. A graph may hold them, and is refused only when a result depends on one.

import { attr } from "../core/attrs.ts";
import { unimplemented } from "../core/errors.ts";
import { DefinedOp } from "../ops/define.ts";
import type { Operation } from "./graph.ts";
import type { FunctionGraph } from "./tracer.ts";

/** Stands in for an op that is not registered, or whose attributes ask for something that is not supported. */
export class UnsupportedOp extends DefinedOp {
  /** Why a registered op cannot serve. */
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

type Body = Pick<FunctionGraph, "name" | "body">;

/** The functions among a node's attributes. */
export function functionsOf({ op, attrs }: Operation): FunctionGraph[] {
  return Object.keys(op.attrs).flatMap((name) =>
    op.attrs[name].kind === "func" ? (attrs[name] as FunctionGraph | FunctionGraph[]) : [],
  );
}

/** The nodes of a function, and of all that it calls. */
export function* reachableNodes(fn: Body): Generator<Operation> {
  const functions = new Set([fn]);
  for (const { body } of functions) {
    for (const operation of body) {
      yield operation;
      for (const callee of functionsOf(operation)) functions.add(callee);
    }
  }
}

/** The first node of each unsupported op that a function may run, by the op's name. */
export function unsupportedNodes(fn: Body): Map<string, Operation> {
  const found = new Map<string, Operation>();
  for (const node of reachableNodes(fn)) {
    if (node.op instanceof UnsupportedOp && !found.has(node.type)) found.set(node.type, node);
  }
  return found;
}

/** Throws UNIMPLEMENTED, with every unsupported op that the function may run. */
export function refuseUnsupported(fn: Body): void {
  const described = [...unsupportedNodes(fn).values()].map(({ op, name, type }) => {
    const { reason } = op as UnsupportedOp;
    return `${type} (node ${name}${reason ? `: ${reason}` : ""})`;
  });
  if (described.length > 0) {
    throw unimplemented(`${fn.name} needs ops that are not supported: ${described.sort().join(", ")}.`);
  }
}
