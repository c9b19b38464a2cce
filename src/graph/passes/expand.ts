// Replaces each composite op with the ops that define it, so that they can be compiled.

import { StatusError } from "../../core/errors.ts";
import type { Operation } from "../graph.ts";
import { originOf, withOrigin } from "../origins.ts";
import { type FunctionGraph, trace } from "../tracer.ts";
import { splice } from "./inline.ts";
import { infosOf, rewrite } from "./rewrite.ts";

function expansionOf({ name, op, inputs, attrs }: Operation): FunctionGraph | undefined {
  const infos = infosOf(inputs);
  try {
    op.infer(infos, attrs);
    return trace(
      name,
      infos,
      (parameters) =>
        op.expand(
          infos.map(({ value }, i) => value ?? parameters[i]),
          attrs,
        ),
      true,
    );
  } catch (error) {
    // Keep the node. It is expanded when it runs, with all shapes known, and raises its error then.
    if (error instanceof StatusError) return undefined;
    throw error;
  }
}

export const expandOps = (fn: FunctionGraph, expandsUpdates: boolean): FunctionGraph =>
  rewrite(fn, (node) => {
    if (node.op.updatesVariables && !expandsUpdates) return undefined;
    const expansion = node.op.expandsOn(node.inputs, node.attrs)
      ? withOrigin(originOf(node.attrs), () => expansionOf(node))
      : undefined;
    return expansion?.captured.length === 0 ? splice(node, expansion, node.name) : undefined;
  });
