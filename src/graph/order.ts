import { invalidArgument } from "../core/errors.ts";
import type { Operation } from "./graph.ts";

/** The most names that the error for a cycle lists. */
const MAX_NAMES_SHOWN = 10;

/** Whether an edge between nodes of these ops closes a TF1 loop. No other edge may close a cycle. */
export const isBackEdge = (from: string, to: string): boolean =>
  (to === "Merge" || to === "RefMerge") && (from === "NextIteration" || from === "RefNextIteration");

export const hasBackEdge = ({ type, inputs }: Operation): boolean =>
  inputs.some(({ operation }) => isBackEdge(operation.type, type));

type Edges = Pick<Operation, "type" | "inputs" | "controlInputs">;

/** The nodes that must have run before this one first runs. */
export function predecessorsOf({ type, inputs, controlInputs }: Edges): Operation[] {
  const producers = inputs.map(({ operation }) => operation);
  return [...producers.filter((producer) => !isBackEdge(producer.type, type)), ...controlInputs];
}

/**
 * The roots and all that they depend on, each after its predecessors. Roots that are in such an order already keep it.
 * The walk has a stack of its own, since a chain may be far longer than JavaScript's.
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
