// Calls a function from a file op by op, so that shapes and gradients pass through it and through all that it calls.

import { dispatch } from "../core/dispatch.ts";
import type { Tensor } from "../core/tensor.ts";
import { interpret } from "../graph/interpret.ts";
import { inlineCalls } from "../graph/passes/inline.ts";
import { privateCopy } from "../graph/passes/rewrite.ts";
import type { FunctionGraph } from "../graph/tracer.ts";
import { refuseUnsupported } from "../graph/unsupported.ts";
import { reachableNodes } from "../graph/walk.ts";
import { type Confined, OWN_RESOURCES, type Resources } from "../ops/resources.ts";

/** With `resources`, the function's ops can reach only the state and the files that those allow. */
export function callInlined(fn: FunctionGraph, args: readonly Tensor[], resources: Resources | undefined): Tensor[] {
  refuseUnsupported(fn);
  if (resources) for (const { attrs } of reachableNodes(fn)) (attrs as Confined)[OWN_RESOURCES] = resources;
  // A call with a gradient function of its own has no `whenWatched`, and must stay a call.
  const { inputs, body, outputs } = inlineCalls(privateCopy(fn), ({ op }) => op.whenWatched !== undefined);
  const given = inputs.map((parameter, i) => [parameter, args[i]] as const);
  return outputs.map(interpret(body, given, ({ op, attrs }, operands) => dispatch(op, operands, attrs)));
}
