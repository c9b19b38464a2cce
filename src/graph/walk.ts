// Walks over the edges of a graph, and over the functions that its nodes run.

import { invalidArgument } from "../core/errors.ts";
import type { DefinedOp } from "../ops/define.ts";
import type { Operation } from "./graph.ts";
import { Merge, NextIteration, refFlowOps } from "./tf1/flow-ops.ts";
import type { FunctionGraph } from "./tracer.ts";

/** The most names that the error for a cycle lists. */
const MAX_NAMES_SHOWN = 10;

/** Whether an edge between nodes of these ops closes a TF1 loop. No other edge may close a cycle. */
export const isBackEdge = (from: DefinedOp, to: DefinedOp): boolean =>
  (to === Merge.op || to === refFlowOps.Merge.op) &&
  (from === NextIteration.op || from === refFlowOps.NextIteration.op);

type Edges = Pick<Operation, "op" | "inputs" | "controlInputs">;

export const hasBackEdge = ({ op, inputs }: Pick<Edges, "op" | "inputs">): boolean =>
  inputs.some(({ operation }) => isBackEdge(operation.op, op));

/** The nodes that have a data edge or a control edge to this one. */
export const sourcesOf = ({ inputs, controlInputs }: Edges): Operation[] => [
  ...inputs.map(({ operation }) => operation),
  ...controlInputs,
];

/** The nodes that must have run before this one first runs. */
export const predecessorsOf = (node: Edges): Operation[] =>
  sourcesOf(node).filter(({ op }) => !isBackEdge(op, node.op));

/** The roots, and every node that `next` leads to from them. By default, those are the nodes that they depend on. */
export function closureOf(
  roots: Iterable<Operation>,
  next: (node: Operation) => Operation[] = sourcesOf,
): Set<Operation> {
  const found = new Set(roots);
  for (const node of found) for (const other of next(node)) found.add(other);
  return found;
}

/** The functions among a node's attributes, apart from any that are only names. */
export function functionsOf({ op, attrs }: Operation): FunctionGraph[] {
  return Object.keys(op.attrs)
    .flatMap((name) => (op.attrs[name].kind === "func" ? (attrs[name] as FunctionGraph | FunctionGraph[]) : []))
    .filter((fn) => "body" in fn);
}

/** The nodes of a function, and of all the functions that it runs. */
export function* reachableNodes(fn: Pick<FunctionGraph, "body">): Generator<Operation> {
  const functions = new Set([fn]);
  for (const { body } of functions) {
    for (const node of body) {
      yield node;
      for (const callee of functionsOf(node)) functions.add(callee);
    }
  }
}

/**
 * A topological sort of the roots and all that they depend on. Roots that are already sorted keep their order. It uses
 * an explicit stack, since a chain of nodes can be far deeper than JavaScript's stack.
 */
export function inDependencyOrder<Node extends { readonly name: string }>(
  roots: Iterable<Node>,
  predecessors: (node: Node) => readonly Node[],
): Node[] {
  const placed = new Set<Node>();
  const onPath = new Set<Node>();
  const path: { readonly node: Node; readonly before: readonly Node[]; next: number }[] = [];
  const enter = (node: Node): void => {
    if (placed.has(node)) return;
    if (onPath.has(node)) throw cycleError(node, [...onPath]);
    onPath.add(node);
    path.push({ node, before: predecessors(node), next: 0 });
  };
  for (const root of roots) {
    enter(root);
    for (let step = path.at(-1); step; step = path.at(-1)) {
      if (step.next < step.before.length) {
        enter(step.before[step.next++]);
        continue;
      }
      path.pop();
      onPath.delete(step.node);
      placed.add(step.node);
    }
  }
  return [...placed];
}

function cycleError<Node extends { readonly name: string }>(start: Node, path: readonly Node[]): Error {
  const names = path.slice(path.indexOf(start)).map(({ name }) => name);
  const shown = names.length > MAX_NAMES_SHOWN ? [...names.slice(0, MAX_NAMES_SHOWN), "..."] : names;
  return invalidArgument(`The graph has a cycle: ${[...shown, start.name].join(" needs ")}.`);
}
