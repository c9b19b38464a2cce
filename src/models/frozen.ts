// Frozen graphs: a GraphDef whose weights are constants.

import { shareEventLoop } from "../core/suspension.ts";
import { importGraph } from "../exchange/import.ts";
import { decoding } from "../formats/damage.ts";
import { decodeGraphFile } from "../formats/graph-def.ts";
import type { Graph, Operation } from "../graph/graph.ts";
import { Exit, Switch } from "../graph/tf1/flow-ops.ts";
import { sourcesOf } from "../graph/walk.ts";
import { Identity } from "../ops/basic.ts";
import { loadOpsOf } from "../ops/on-demand.node.ts";
import { resourcesFor } from "./file-access.ts";
import { DEFAULT_SIGNATURE, type GraphSignature, type LoadOptions, type ModelSource, type Port } from "./source.ts";

/** The name that TF1's `tables_initializer` gives the node that fills a graph's tables. */
const TABLE_INITIALIZER = "init_all_tables";

const portsOf = (nodes: readonly Operation[]): Map<string, Port> =>
  new Map(nodes.map(({ name, outputs: [tensor] }) => [name, { tensor, shape: tensor.partialShape }]));

/** A GraphDef declares no signature. Its inputs are its placeholders, and its outputs are what no other node uses. */
export function impliedSignature({ operations }: Pick<Graph, "operations">): GraphSignature {
  const used = new Set(operations.flatMap(sourcesOf));
  const isResult = (node: Operation): boolean =>
    !used.has(node) && node.inputs.length > 0 && node.outputs.length > 0 && !isDeadEnd(node);
  return {
    inputs: portsOf(operations.filter(({ op }) => op.definition.feed)),
    outputs: portsOf(operations.filter(isResult)),
  };
}

/** TF1's `cond` and `while_loop` leave unused nodes behind, which are not outputs. */
const isDeadEnd = (node: Operation): boolean =>
  node.is(Exit, Switch) || (node.is(Identity) && node.inputs[0].operation.is(Switch));

export async function openFrozenGraph(path: string, bytes: Uint8Array, options: LoadOptions): Promise<ModelSource> {
  const def = decodeGraphFile(path, bytes);
  await loadOpsOf(def);
  await shareEventLoop();
  const { graph } = decoding(path, () => importGraph(def));
  return {
    format: "graph_def",
    graph,
    signatures: new Map([[DEFAULT_SIGNATURE, impliedSignature(graph)]]),
    resources: resourcesFor(options),
    initializers: graph.operations.filter(({ name }) => name === TABLE_INITIALIZER),
  };
}
