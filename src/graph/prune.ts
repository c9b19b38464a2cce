// Cuts a function out of a graph.

import { getOp } from "../core/dispatch.ts";
import { invalidArgument } from "../core/errors.ts";
import type { DefinedOp } from "../ops/define.ts";
import { Graph, infoOf, type Operation, type SymbolicTensor } from "./graph.ts";
import { inferLeniently, unknownOutputs } from "./inference.ts";
import { inDependencyOrder, isBackEdge } from "./order.ts";
import type { FunctionGraph } from "./tracer.ts";

/** The edges of a part of a graph. */
export interface Cut {
  /** Tensors whose values are given, so that nothing runs for their sake. */
  readonly feeds?: readonly SymbolicTensor[];
  readonly fetches?: readonly SymbolicTensor[];
  /** Nodes that run for their effects. */
  readonly targets?: readonly Operation[];
}

/** Whether a node has to run for a control edge. A placeholder has done its part once it is fed. */
const mustRun = ({ type, outputs }: Operation, fed: ReadonlySet<SymbolicTensor>): boolean =>
  !((type === "Placeholder" || type === "PlaceholderV2") && fed.has(outputs[0]));

/** The nodes that a cut runs, each after all that it depends on. */
export function neededNodes(graph: Graph, { feeds = [], fetches = [], targets = [] }: Cut): Operation[] {
  const fed = new Set(feeds);
  const sources = (tensors: readonly SymbolicTensor[], nodes: readonly Operation[]): Operation[] => [
    ...tensors.filter((tensor) => !fed.has(tensor)).map(({ operation }) => operation),
    ...nodes.filter((node) => mustRun(node, fed)),
  ];
  const needed = new Set(sources(fetches, targets));
  for (const { inputs, controlInputs } of needed) for (const node of sources(inputs, controlInputs)) needed.add(node);
  return inDependencyOrder(
    graph.operations.filter((node) => needed.has(node)),
    ({ type, inputs, controlInputs }) => sources(inputs, controlInputs).filter((node) => !isBackEdge(node.type, type)),
  );
}

/** A parameter of a function that did not come from a trace. The executor specialises on the shape that arrives. */
export function addParameter(graph: Graph, name: string, dtype: SymbolicTensor["dtype"]): SymbolicTensor {
  return graph.add(getOp("Placeholder") as DefinedOp, [], { dtype, shape: null }, { name }).outputs[0];
}

/**
 * A function with the feeds as inputs, the fetches as outputs and the targets as control outputs. Its nodes are copies
 * under the same names, so they assume nothing of a fed tensor, and later changes to the graph do not reach them.
 * It may hold unsupported ops: see `refuseUnsupported`.
 */
export function prune(graph: Graph, cut: Cut, name = "The graph"): FunctionGraph {
  const { feeds = [], fetches = [], targets = [] } = cut;
  const needed = neededNodes(graph, cut);
  const isNeeded = new Set(needed);
  const copy = new Graph();
  const tensors = new Map<SymbolicTensor, SymbolicTensor>();
  const nodes = new Map<Operation, Operation>();
  const copiesOf = <T>(originals: readonly T[], copies: ReadonlyMap<T, T>): T[] =>
    originals.map((original) => copies.get(original)).filter((found) => found !== undefined);

  for (const feed of feeds) {
    if (tensors.has(feed)) throw invalidArgument(`${feed.name} is fed more than once.`);
    const { operation, index, dtype } = feed;
    const sharesName = index > 0 || isNeeded.has(operation);
    tensors.set(feed, addParameter(copy, sharesName ? `${operation.name}/_fed_${index}` : operation.name, dtype));
  }
  const loops: Operation[] = [];
  for (const node of needed) {
    const { op, attrs, device, extras } = node;
    const inputs = copiesOf(node.inputs, tensors);
    const awaitsBackEdge = inputs.length < node.inputs.length;
    if (awaitsBackEdge) loops.push(node);
    const added = copy.add(op, inputs, attrs, {
      name: node.name,
      controlInputs: copiesOf(node.controlInputs, nodes),
      outputs: awaitsBackEdge ? unknownOutputs(op, attrs) : inferLeniently(op, inputs.map(infoOf), attrs),
      device,
      extras,
    });
    nodes.set(node, added);
    for (const [i, output] of node.outputs.entries()) if (!tensors.has(output)) tensors.set(output, added.outputs[i]);
  }
  for (const merge of loops) nodes.get(merge)?.connect(copiesOf(merge.inputs, tensors));

  return {
    name,
    body: [...nodes.values()],
    inputs: copiesOf(feeds, tensors),
    captured: [],
    outputs: copiesOf(fetches, tensors),
    controlOutputs: copiesOf(targets, nodes),
  };
}
