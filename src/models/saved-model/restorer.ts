// Restores a graph's variables and tables. The graph's own restore op would read the whole checkpoint, so it is taken
// apart: only its writes to the wanted state run, and they are fed what its RestoreV2 nodes would give.

import { dataLoss } from "../../core/errors.ts";
import { BundleReader } from "../../formats/bundle/reader.ts";
import { sourceOf } from "../../graph/control-flow/functions.ts";
import { forNode, type Graph, infoOf, type Operation, type SymbolicTensor } from "../../graph/graph.ts";
import { interpret } from "../../graph/interpret.ts";
import { inlineCalls } from "../../graph/passes/inline.ts";
import { prune } from "../../graph/prune.ts";
import { lowerTf1 } from "../../graph/tf1/lower.ts";
import { refuseUnsupported } from "../../graph/unsupported.ts";
import { inDependencyOrder } from "../../graph/walk.ts";
import { parseSlice, RestoreV2 } from "../../ops/checkpoint/bundles.ts";
import type { Resources } from "../../ops/resources.ts";
import type { Parameter } from "../source.ts";
import { variablesPrefix } from "./folder.ts";
import { readTensors, type StoredTensor } from "./weights.ts";

/** The name under which a node's variable or table is kept, if the node has one. */
function stateNameOf({ name, attrs }: Operation): string | undefined {
  return "shared_name" in attrs ? `${attrs.container}/${attrs.shared_name || name}` : undefined;
}

function storedOutputsOf({ name, inputs, outputs }: Operation): [SymbolicTensor, StoredTensor][] {
  const [keys, slices] = inputs
    .slice(1)
    .map((input) => sourceOf(input).info().value?.dataSync() as string[] | undefined);
  if (keys?.length !== outputs.length || slices?.length !== outputs.length) {
    throw dataLoss(`${name} does not list the tensors that it restores.`);
  }
  return outputs.map((output, i) => [output, { key: keys[i], slice: parseSlice(slices[i]), dtype: output.dtype }]);
}

export class Restorer {
  readonly #stored: ReadonlyMap<SymbolicTensor, StoredTensor>;
  /** Each node that sets a variable or a table, with the name of what it sets. */
  readonly #writes = new Map<Operation, string>();
  readonly #done = new Set<Operation>();

  constructor(graph: Graph, restoreOp: Operation) {
    const { body } = inlineCalls(lowerTf1(prune(graph, { targets: [restoreOp] })), undefined, { infers: false });
    this.#stored = new Map(body.filter((node) => node.is(RestoreV2)).flatMap(storedOutputsOf));
    for (const node of body) {
      const { name, op, inputs, attrs } = node;
      if (op.definition.isCall) {
        // If the call is faulty, this throws an error that says how.
        op.infer(inputs.map(infoOf), attrs);
        throw dataLoss(`the calls in its restore op nest too deeply at ${name}.`);
      }
      const state = inputs.length > 1 ? stateNameOf(sourceOf(inputs[0]).operation) : undefined;
      if (state !== undefined) this.#writes.set(node, state);
    }
  }

  /** The variables among these nodes that the checkpoint sets. */
  parameters(nodes: readonly Operation[]): Parameter[] {
    const restored = new Set<string | undefined>(this.#writes.values());
    return nodes
      .filter((node) => "dtype" in node.attrs && restored.delete(stateNameOf(node)))
      .map(({ name, attrs: { dtype, shape } }) => ({ name, dtype, shape }) as Parameter);
  }

  /** Restores the variables and tables among these nodes, unless that has been done. */
  async restore(
    nodes: readonly Operation[],
    folder: string,
    resources: Resources,
    signal?: AbortSignal,
  ): Promise<void> {
    const wanted = new Set(nodes.map(stateNameOf));
    const writes = [...this.#writes].flatMap(([write, state]) =>
      wanted.has(state) && !this.#done.has(write) ? [write] : [],
    );
    if (writes.length === 0) return;
    const body = inDependencyOrder(writes, ({ inputs }) =>
      inputs.filter((input) => !this.#stored.has(input)).map(({ operation }) => operation),
    );
    refuseUnsupported({ name: "The model's restore op", body });

    const feeds = [...new Set(body.flatMap(({ inputs }) => inputs.filter((input) => this.#stored.has(input))))];
    const reader = await BundleReader.open(variablesPrefix(folder), signal);
    const values = await readTensors(
      reader,
      feeds.map((feed) => this.#stored.get(feed) as StoredTensor),
      signal,
    );
    const given = feeds.map((feed, i) => [feed, values[i]] as const);
    interpret(body, given, (node, inputs) =>
      node.op.definition.isIdentity
        ? inputs
        : forNode(node.name, node.type, () => node.op.run(inputs, node.attrs, { resources, node })),
    );
    for (const write of writes) this.#done.add(write);
  }
}
