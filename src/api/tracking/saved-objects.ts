// A checkpoint's object graph and values, read into memory so that a deferred value can be assigned without awaiting.

import { stringsOf } from "../../core/elements.ts";
import { dataLoss } from "../../core/errors.ts";
import type { HostTensor } from "../../core/tensor.ts";
import type { BundleReader } from "../../formats/bundle/reader.ts";
import { decoding } from "../../formats/damage.ts";
import { decodeMessage } from "../../formats/message.ts";
import {
  type TrackableObjectGraph_TrackableObject as SavedNode,
  TrackableObjectGraphSchema,
} from "../../formats/protos/trackable_object_graph_pb.ts";
import { SLOTTED_VARIABLES } from "./children.ts";
import { OBJECT_GRAPH_KEY, objectGraphToProto, walkObjects } from "./object-graph.ts";

export type { SavedNode };

export const SAVE_COUNTER = "save_counter";

export const isCounterKey = (key: string): boolean => key.startsWith(`${SAVE_COUNTER}/`);

export interface SavedObjects {
  readonly prefix: string;
  readonly nodes: readonly SavedNode[];
  /** The key of every value. */
  readonly keys: readonly string[];
  /** The values still to be used. What is not a plain tensor, such as a Python iterator's state, is left out. */
  readonly tensors: Map<string, HostTensor>;
}

export interface SavedSlot {
  readonly name: string;
  readonly variableId: number;
  readonly slotId: number;
}

const MAX_LISTED = 10;

/** The first few keys or paths, for a message. */
export function listSome(names: readonly string[]): string {
  const more = names.length > MAX_LISTED ? ` and ${names.length - MAX_LISTED} more` : "";
  return names.slice(0, MAX_LISTED).join(", ") + more;
}

export function decodeNodes(tensor: HostTensor): SavedNode[] {
  if (tensor.dtype !== "string" || tensor.rank !== 0) throw dataLoss("it is not one string.");
  const { nodes } = decodeMessage(TrackableObjectGraphSchema, stringsOf(tensor)[0]);
  const ids = nodes.flatMap(({ children, slotVariables }) => [
    ...children.map(({ nodeId }) => nodeId),
    ...slotVariables.flatMap((slot) => [slot.originalVariableNodeId, slot.slotVariableNodeId]),
  ]);
  const missing = [0, ...ids].find((id) => !nodes[id]);
  if (missing !== undefined) throw dataLoss(`it refers to the object ${missing}, but has ${nodes.length}.`);
  return nodes;
}

/** Builds an object graph for a TF1 checkpoint, which has none and uses each variable's name as its key. */
function nodesByName(root: object): SavedNode[] {
  const { nodes } = objectGraphToProto(walkObjects(root));
  for (const attribute of nodes.flatMap(({ attributes }) => attributes)) attribute.checkpointKey = attribute.fullName;
  return nodes;
}

export async function readSavedObjects(bundle: BundleReader, root: object): Promise<SavedObjects> {
  const { prefix } = bundle;
  const graph = bundle.has(OBJECT_GRAPH_KEY) ? await bundle.read(OBJECT_GRAPH_KEY) : undefined;
  const nodes = graph ? decoding(`${prefix}, key "${OBJECT_GRAPH_KEY}"`, () => decodeNodes(graph)) : nodesByName(root);
  const keys = bundle.keys().filter((key) => key !== OBJECT_GRAPH_KEY);
  const tensors = await bundle.readAll(keys.filter((key) => bundle.info(key).dtype !== "variant"));
  return { prefix, nodes, keys, tensors };
}

/** The node of each variable that an optimizer of Keras 3 lists, by its position. */
export function slottedVariablesOf(nodes: readonly SavedNode[], optimizer: SavedNode): Map<string, number> {
  const list = optimizer.children.find(({ localName }) => localName === SLOTTED_VARIABLES);
  return new Map(list && nodes[list.nodeId].children.map(({ localName, nodeId }) => [localName, nodeId]));
}

/** The saved slots of an optimizer. Keras 2 names them. In Keras 3, any list among its children may hold slots. */
export function* slotsOf(nodes: readonly SavedNode[], optimizer: SavedNode): Generator<SavedSlot> {
  for (const slot of optimizer.slotVariables) {
    yield { name: slot.slotName, variableId: slot.originalVariableNodeId, slotId: slot.slotVariableNodeId };
  }
  const variables = slottedVariablesOf(nodes, optimizer);
  for (const list of optimizer.children) {
    for (const { localName, nodeId } of nodes[list.nodeId].children) {
      const variableId = variables.get(localName);
      if (variableId !== undefined) yield { name: list.localName, variableId, slotId: nodeId };
    }
  }
}
