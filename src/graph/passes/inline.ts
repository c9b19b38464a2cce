// The inliner: replaces calls with the nodes of the called functions.

import { StatusError } from "../../core/errors.ts";
import { NoOp } from "../../ops/basic.ts";
import type { Operation } from "../graph.ts";
import type { FunctionGraph } from "../tracer.ts";
import { createNode, infosOf, type Replacement, rewrite, Substitutes } from "./rewrite.ts";

/** Calls that nest deeper than this are left as calls. */
const MAX_DEPTH = 64;
/** Inlining stops after this many nodes, since a small file can expand to any number. */
const MAX_INLINED_NODES = 200_000;

/**
 * Copies the callee's nodes, connected to the inputs of `call`. If `name` is given, every copy gets it. It normally `infers`
 * their shapes again, since more may be known about the arguments than about the parameters.
 */
export function splice(call: Operation, callee: FunctionGraph, name?: string, infers = true): Required<Replacement> {
  const substitutes = new Substitutes();
  substitutes.bind(callee.inputs, call.inputs);
  const start =
    call.controlInputs.length > 0
      ? [createNode({ name: call.name, op: NoOp.op, controlInputs: call.controlInputs })]
      : [];
  const copies = callee.body.map((node) =>
    substitutes.copy(node, {
      name: name ?? node.name,
      controlInputs: [...substitutes.nodes(node.controlInputs), ...start],
      outputs: infers ? undefined : infosOf(node.outputs),
    }),
  );
  const controlInputs = [...substitutes.nodes(callee.controlOutputs), ...start];
  const end = createNode({ name: call.name, op: NoOp.op, controlInputs });
  return { nodes: [...start, ...copies, end], outputs: substitutes.tensors(callee.outputs), done: [end] };
}

/** Returns the function that a node calls. An invalid call is not inlined, so that it raises its error when it runs. */
function calleeOf({ op, inputs, attrs }: Operation): FunctionGraph | undefined {
  if (!op.definition.isCall) return undefined;
  try {
    op.infer(infosOf(inputs), attrs);
    return attrs.f as FunctionGraph;
  } catch (error) {
    if (error instanceof StatusError) return undefined;
    throw error;
  }
}

/** Inlines the calls that `shouldInline` accepts, at any depth. It changes the edges of the function that it is given. */
export function inlineCalls(
  fn: FunctionGraph,
  shouldInline = (_call: Operation): boolean => true,
  { infers = true } = {},
): FunctionGraph {
  const active = new Set<FunctionGraph>();
  let budget = MAX_INLINED_NODES;

  const visit = (call: Operation): Replacement | undefined => {
    const callee = shouldInline(call) ? calleeOf(call) : undefined;
    if (!callee || active.has(callee) || active.size >= MAX_DEPTH || callee.body.length > budget) return undefined;
    budget -= callee.body.length;
    const { nodes, outputs, done } = splice(call, callee, undefined, infers);
    active.add(callee);
    const inner = rewrite({ ...fn, inputs: [], body: nodes, outputs, controlOutputs: done }, visit);
    active.delete(callee);
    return { nodes: inner.body, outputs: inner.outputs, done: inner.controlOutputs };
  };
  return rewrite(fn, visit);
}
