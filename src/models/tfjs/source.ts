// TF.js graph models: a model.json, with its weights in shards beside it.

import { dataLoss } from "../../core/errors.ts";
import { importGraph } from "../../exchange/import.ts";
import { parseReference } from "../../exchange/read-node.ts";
import { decoding } from "../../formats/damage.ts";
import { checkIsModel } from "../../formats/tfjs/manifest.ts";
import { readWeights } from "../../formats/tfjs/weights.ts";
import { sourceOf } from "../../graph/control-flow/functions.ts";
import { Graph, type SymbolicTensor } from "../../graph/graph.ts";
import { parentOf } from "../../io/paths.ts";
import { loadOpsOf } from "../../ops/on-demand.node.ts";
import { resourcesFor } from "../file-access.ts";
import { impliedSignature } from "../frozen.ts";
import { DEFAULT_SIGNATURE, type LoadOptions, type ModelSource, type Port } from "../source.ts";
import { tfjsDType } from "./dtypes.ts";
import { restoreGraph, restoreInitializer } from "./graph.ts";
import { type Manifest, readManifest, type SignatureEntry } from "./manifest.ts";

/**
 * The initializer's nodes are added to the model's graph under this prefix. TensorFlow's own names never start with
 * `_`.
 */
const INITIALIZER = "_initializer/";

function tensorNamed(graph: Graph, name: string): SymbolicTensor {
  const { node, index } = parseReference(name);
  const tensor = graph.findOperation(node)?.outputs[index];
  if (!tensor) throw dataLoss(`its signature names ${JSON.stringify(name)}, but there is no such tensor.`);
  return tensor;
}

/** The tables that the initializer makes for the graph, by the names of the placeholders that stand for them. */
function capturedTables(graph: Graph, { inputs, initializerOutputs }: Manifest): Record<string, SymbolicTensor> {
  const captures = inputs.filter(({ resourceId }) => resourceId !== undefined);
  return Object.fromEntries(
    captures.map(({ key, tensorName, resourceId }) => {
      const output = initializerOutputs.find((entry) => entry.resourceId === resourceId);
      if (!output) throw dataLoss(`its initializer gives no resource for the input ${key}.`);
      // Skip any Identity after the table. It depends on the table's initializer, which would then run on every call.
      return [tensorName, sourceOf(tensorNamed(graph, INITIALIZER + output.tensorName))];
    }),
  );
}

/** As TF.js does, this skips entries whose nodes are gone: the converter prunes inputs that nothing uses. */
function portsOf(graph: Graph, entries: readonly SignatureEntry[]): Map<string, Port> {
  const visible = entries.filter(
    ({ tensorName, resourceId }) => resourceId === undefined && graph.findOperation(parseReference(tensorName).node),
  );
  return new Map(
    visible.map(({ key, tensorName, shape }) => {
      const tensor = tensorNamed(graph, tensorName);
      return [key, { tensor, shape: shape ?? tensor.partialShape }];
    }),
  );
}

function build(manifest: Manifest): Pick<ModelSource, "graph" | "signatures" | "initializers"> {
  const graph = new Graph();
  if (manifest.initializer) importGraph(manifest.initializer, { graph, prefix: INITIALIZER });
  const initializers = [...graph.operations];
  importGraph(manifest.topology, { graph, inputMap: capturedTables(graph, manifest) });
  const implied = impliedSignature({ operations: graph.operations.slice(initializers.length) });
  const signature = {
    inputs: manifest.inputs.length > 0 ? portsOf(graph, manifest.inputs) : implied.inputs,
    outputs: manifest.outputs.length > 0 ? portsOf(graph, manifest.outputs) : implied.outputs,
  };
  return { graph, initializers, signatures: new Map([[DEFAULT_SIGNATURE, signature]]) };
}

export async function openGraphModel(file: string, json: unknown, options: LoadOptions): Promise<ModelSource> {
  checkIsModel(file, json);
  const manifest = decoding(file, () => readManifest(json));
  await Promise.all([manifest.topology, manifest.initializer].map(loadOpsOf));
  const weights = await readWeights(parentOf(file), manifest.groups, options.signal);
  const built = decoding(file, () => {
    restoreGraph(manifest.topology, weights);
    if (manifest.initializer) restoreInitializer(manifest.initializer, weights);
    return build(manifest);
  });
  return { format: "tfjs", ...built, resources: resourcesFor(options), shownDType: tfjsDType };
}
