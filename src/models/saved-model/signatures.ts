// Finds a MetaGraphDef's signatures and init op in its graph.

import { invalidArgument } from "../../core/errors.ts";
import type { MetaGraphDef, SignatureDef, TensorInfo } from "../../formats/protos/saved_model_pb.ts";
import { shapeFromProto, tensorFromProto } from "../../formats/tensor-proto.ts";
import type { Graph, Operation } from "../../graph/graph.ts";
import type { GraphSignature, Port } from "../source.ts";

export const INIT_SIGNATURE = "__saved_model_init_op";
const HIDDEN_SIGNATURES = [INIT_SIGNATURE, "__saved_model_train_op"];
/** The collections in which TF1 stored the init op, newest first. */
const INIT_COLLECTIONS = ["saved_model_main_op", "legacy_init_op"];

/** The node of `"node"` or `"node:0"`. */
export const operationNamed = (graph: Graph, name: string): Operation => graph.getOperation(name.replace(/:\d+$/, ""));

/** A signature's entry may name a node that has no outputs, such as a training step. */
function targetOf(graph: Graph, { encoding }: TensorInfo): Operation | undefined {
  const node = encoding.case === "name" ? graph.findOperation(encoding.value) : undefined;
  return node?.outputs.length === 0 ? node : undefined;
}

/** A sparse or ragged entry becomes one port for each of its tensors. */
function portsOf(graph: Graph, key: string, { encoding, tensorShape }: TensorInfo): [string, Port][] {
  const part = (suffix: string, name: string): [string, Port] => {
    const tensor = graph.getTensor(name);
    return [`${key}/${suffix}`, { tensor, shape: tensor.partialShape }];
  };
  switch (encoding.case) {
    case "name": {
      const tensor = graph.getTensor(encoding.value);
      // Early versions of TensorFlow wrote an empty shape for a placeholder whose shape was not known.
      const isDeclared = tensorShape && (tensorShape.dim.length > 0 || !tensor.operation.isPlaceholder);
      return [[key, { tensor, shape: isDeclared ? shapeFromProto(tensorShape) : tensor.partialShape }]];
    }
    case "cooSparse":
      return [
        part("indices", encoding.value.indicesTensorName),
        part("values", encoding.value.valuesTensorName),
        part("dense_shape", encoding.value.denseShapeTensorName),
      ];
    case "compositeTensor":
      return encoding.value.components.flatMap((component, i) => portsOf(graph, `${key}/${i}`, component));
    default:
      throw invalidArgument(`the signature entry ${key} names no tensor.`);
  }
}

/** The order of a map's entries in the file is arbitrary. */
const sortedEntries = <T>(map: Readonly<Record<string, T>>): [string, T][] =>
  Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1));

function readSignature(graph: Graph, def: SignatureDef): GraphSignature {
  const readPorts = (infos: SignatureDef["inputs"]): Map<string, Port> =>
    new Map(sortedEntries(infos).flatMap(([key, info]) => (targetOf(graph, info) ? [] : portsOf(graph, key, info))));
  const inputs = readPorts(def.inputs);
  for (const [key, value] of Object.entries(def.defaults)) {
    const port = inputs.get(key);
    if (port) inputs.set(key, { ...port, defaultValue: tensorFromProto(value) });
  }
  const targets = Object.values(def.outputs).flatMap((info) => targetOf(graph, info) ?? []);
  return { inputs, outputs: readPorts(def.outputs), targets };
}

export function readSignatures(graph: Graph, { signatureDef }: MetaGraphDef): Map<string, GraphSignature> {
  const shown = sortedEntries(signatureDef).filter(([name]) => !HIDDEN_SIGNATURES.includes(name));
  return new Map(shown.map(([name, def]) => [name, readSignature(graph, def)]));
}

/** The nodes that run once the variables have been restored. They fill tables. */
export function readInitializers(graph: Graph, { signatureDef, collectionDef }: MetaGraphDef): Operation[] {
  const declared = signatureDef[INIT_SIGNATURE]?.outputs[INIT_SIGNATURE]?.encoding;
  if (declared?.case === "name") return [operationNamed(graph, declared.value)];
  const collection = INIT_COLLECTIONS.map((name) => collectionDef[name]?.kind).find(Boolean);
  return collection?.case === "nodeList" ? collection.value.value.map((name) => operationNamed(graph, name)) : [];
}
