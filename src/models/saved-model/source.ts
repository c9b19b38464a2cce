// A SavedModel as a graph with signatures, which is how TensorFlow Serving sees it. This serves TF1 and TF2 alike.

import { fromValues } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { shareEventLoop } from "../../core/suspension.ts";
import { importGraph, importOnDemand } from "../../exchange/import.ts";
import { decoding } from "../../formats/damage.ts";
import type { MetaGraphDef } from "../../formats/protos/saved_model_pb.ts";
import type { Graph, SymbolicTensor } from "../../graph/graph.ts";
import { resourcesFor } from "../file-access.ts";
import { constantParameters } from "../inspect.ts";
import type { LoadOptions, ModelSource } from "../source.ts";
import { AssetStore, assetDefsOf } from "./assets.ts";
import { type OpenedMetaGraph, readMetaGraph } from "./meta-graph.ts";
import { Restorer } from "./restorer.ts";
import { operationNamed, readInitializers, readSignatures } from "./signatures.ts";

/** The name of each asset, by the tensor that is fed its path. */
function readAssetNames(graph: Graph, meta: MetaGraphDef): Map<SymbolicTensor, string> {
  return new Map(
    assetDefsOf(meta).map(({ tensorInfo, filename }) => {
      const tensor = tensorInfo?.encoding.case === "name" ? graph.getTensor(tensorInfo.encoding.value) : undefined;
      if (tensor?.dtype !== "string") throw invalidArgument(`the asset ${filename} names no string tensor.`);
      return [tensor, filename];
    }),
  );
}

function readGraph({ graphDef, objectGraphDef }: MetaGraphDef): Graph {
  if (!graphDef) throw invalidArgument("it holds no graph.");
  // TF2 keeps all computation in functions, so the order of the outer nodes does not matter. In TF1's graphs it does.
  return objectGraphDef ? importOnDemand(graphDef) : importGraph(graphDef, { infersCalls: false }).graph;
}

function parse(graph: Graph, meta: MetaGraphDef) {
  return {
    graph,
    signatures: readSignatures(graph, meta),
    initializers: readInitializers(graph, meta),
    assetNames: readAssetNames(graph, meta),
  };
}

export async function sourceOfMetaGraph(
  { file, folder, meta }: OpenedMetaGraph,
  options: LoadOptions,
): Promise<ModelSource> {
  await shareEventLoop();
  const imported = decoding(file, () => readGraph(meta));
  await shareEventLoop();
  const { assetNames, ...parts } = decoding(file, () => parse(imported, meta));
  await shareEventLoop();
  const restoreOp = meta.saverDef?.restoreOpName;
  const restorer = restoreOp
    ? decoding(file, () => new Restorer(imported, operationNamed(imported, restoreOp)))
    : undefined;
  await shareEventLoop();
  const assets = new AssetStore(folder);
  const resources = resourcesFor(options, (path) => assets.find(path));
  return {
    ...parts,
    format: "saved_model",
    signatureDefs: meta.signatureDef,
    resources,
    fixedFeeds: new Map([...assetNames].map(([tensor, name]) => [tensor, fromValues(assets.pathOf(name), "string")])),
    async prepare(nodes, signal) {
      const used = new Set(assetNames.size > 0 ? nodes.flatMap(({ inputs }) => inputs) : []);
      for (const [tensor, name] of assetNames) if (used.has(tensor)) await assets.fetch(name, signal);
      await restorer?.restore(nodes, folder, resources, signal);
    },
    parameters: async (nodes) => [...(restorer?.parameters(nodes) ?? []), ...constantParameters(nodes)],
  };
}

export const openSavedModel = async (file: string, options: LoadOptions): Promise<ModelSource> =>
  sourceOfMetaGraph(await readMetaGraph(file, options), options);
