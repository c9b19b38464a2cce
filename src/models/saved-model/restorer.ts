// Restores some of a graph's state. The graph's own restore op would read the whole checkpoint, so it is taken apart:
// only its writes to the wanted variables and tables run, and they are fed what its RestoreV2 nodes would give.

import { dataLoss } from "../../core/errors.ts";
import { runLater } from "../../core/suspension.ts";
import type { BundleReader } from "../../formats/bundle/reader.ts";
import { Executor } from "../../graph/executor/executor.ts";
import { Graph, type Operation, type SymbolicTensor } from "../../graph/graph.ts";
import { neededNodes, prune } from "../../graph/prune.ts";
import type { FunctionGraph } from "../../graph/tracer.ts";
import { refuseUnsupported } from "../../graph/unsupported.ts";
import { parseSlice } from "../../ops/checkpoint/bundles.ts";
import type { Resources } from "../../ops/resources.ts";
import type { Parameter } from "../source.ts";
import { readTensors, type StoredTensor } from "./weights.ts";

/** The name under which a node's variable or table is kept, if the node has one. */
function stateNameOf({ name, attrs }: Operation): string | undefined {
  return "shared_name" in attrs ? `${attrs.container}/${attrs.shared_name || name}` : undefined;
}

/** A copy of the nodes with calls inlined, and without identities and control edges. */
function flatten(nodes: readonly Operation[]): Graph {
  const graph = new Graph();
  const inlined = new Set<FunctionGraph>();
  const copies = new Map<SymbolicTensor, SymbolicTensor>();
  const copyOf = (tensor: SymbolicTensor): SymbolicTensor => {
    const copy = copies.get(tensor);
    if (!copy) throw dataLoss("the restore op holds a loop.");
    return copy;
  };
  const add = ({ name, type, op, attrs, inputs }: Operation, scope: string, like: readonly SymbolicTensor[]) => {
    const operands = inputs.map(copyOf);
    if (type === "Identity") return operands;
    const callee = type.endsWith("PartitionedCall") ? (attrs.f as FunctionGraph | undefined) : undefined;
    // Once only, which bounds the work for functions that call one another.
    if (!callee || inlined.has(callee)) {
      return graph.add(op, operands, attrs, { name: scope + name, outputs: like.map((output) => output.info()) })
        .outputs;
    }
    inlined.add(callee);
    for (const [i, parameter] of callee.inputs.entries()) copies.set(parameter, operands[i]);
    addAll(callee.body, `${scope}${name}/`);
    return callee.outputs.map(copyOf);
  };
  const addAll = (body: readonly Operation[], scope: string): void => {
    for (const node of body) {
      const results: readonly SymbolicTensor[] = add(node, scope, node.outputs);
      for (const [i, output] of node.outputs.entries()) copies.set(output, results[i]);
    }
  };
  addAll(nodes, "");
  return graph;
}

function storedOutputsOf({ name, inputs, outputs }: Operation): [SymbolicTensor, StoredTensor][] {
  const [keys, slices] = inputs.slice(1).map((input) => input.info().value?.dataSync() as string[] | undefined);
  if (keys?.length !== outputs.length || slices?.length !== outputs.length) {
    throw dataLoss(`${name} does not list the tensors that it restores.`);
  }
  return outputs.map((output, i) => [output, { key: keys[i], slice: parseSlice(slices[i]), dtype: output.dtype }]);
}

export class Restorer {
  readonly #graph: Graph;
  readonly #stored: ReadonlyMap<SymbolicTensor, StoredTensor>;
  /** Each node that sets a variable or a table, with the name of what it sets. */
  readonly #writes = new Map<Operation, string>();
  readonly #done = new Set<Operation>();

  constructor(graph: Graph, restoreOp: Operation) {
    this.#graph = flatten(neededNodes(graph, { targets: [restoreOp] }));
    const { operations } = this.#graph;
    this.#stored = new Map(operations.filter(({ type }) => type === "RestoreV2").flatMap(storedOutputsOf));
    for (const node of operations) {
      const state = node.inputs.length > 1 ? stateNameOf(node.inputs[0].operation) : undefined;
      if (state !== undefined) this.#writes.set(node, state);
    }
  }

  #writesFor(nodes: readonly Operation[]): Operation[] {
    const wanted = new Set(nodes.map(stateNameOf));
    return [...this.#writes].filter(([, state]) => wanted.has(state)).map(([write]) => write);
  }

  #feedsOf(targets: readonly Operation[]): SymbolicTensor[] {
    const nodes = neededNodes(this.#graph, { feeds: [...this.#stored.keys()], targets });
    return [...new Set(nodes.flatMap(({ inputs }) => inputs.filter((input) => this.#stored.has(input))))];
  }

  /** The variables among these nodes that the checkpoint sets. */
  parameters(nodes: readonly Operation[]): Parameter[] {
    return this.#writesFor(nodes)
      .map(({ inputs: [{ operation }] }) => operation)
      .filter(({ attrs }) => "dtype" in attrs)
      .map(({ name, attrs: { dtype, shape } }) => ({ name, dtype, shape }) as Parameter);
  }

  /** Restores the variables and tables among these nodes, unless that has been done. */
  async restore(
    nodes: readonly Operation[],
    open: () => Promise<BundleReader>,
    resources: Resources,
    signal?: AbortSignal,
  ): Promise<void> {
    const targets = this.#writesFor(nodes).filter((write) => !this.#done.has(write));
    if (targets.length === 0) return;
    const feeds = this.#feedsOf(targets);
    const fn = prune(this.#graph, { feeds, targets }, "The model's restore op");
    refuseUnsupported(fn);
    const wanted = feeds.map((feed) => this.#stored.get(feed) as StoredTensor);
    const values = await readTensors(await open(), wanted, signal);
    await runLater(new Executor(fn).run(values, resources), signal);
    for (const write of targets) this.#done.add(write);
  }
}
