// Which of a SavedModel's objects a program can reach, and what its checkpoint holds for them.

import { OBJECT_GRAPH_KEY } from "../../api/tracking/object-graph.ts";
import { decodeNodes } from "../../api/tracking/saved-objects.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { BundleReader } from "../../formats/bundle/reader.ts";
import { decoding } from "../../formats/damage.ts";
import type { SavedObject, SavedObjectGraph } from "../../formats/protos/saved_object_graph_pb.ts";
import { variablesPrefix } from "../saved-model/folder.ts";
import { readTensors } from "../saved-model/weights.ts";

/** A Keras 3 export keeps a second copy of every weight under this name, and nothing uses it. */
const KERAS_COPIES = "_all_variables";

/** What follows a node's checkpoint key in the key of each of its tensors, by the kind of node. */
const KEY_SUFFIXES: Readonly<Record<string, readonly string[]>> = { variable: [""], resource: ["-keys", "-values"] };

/** The children that a loaded object gets. Those of a function only repeat what it already holds. */
export function keptChildrenOf({ kind, children }: SavedObject): SavedObject["children"] {
  const hasProperties = kind.case === "userObject" || kind.case === "resource";
  return hasProperties ? children.filter(({ localName }) => localName !== KERAS_COPIES) : [];
}

/** The root, what functions capture, and all that those lead to. */
export function reachableIds({ nodes, concreteFunctions }: SavedObjectGraph): number[] {
  const ids = new Set([0, ...Object.values(concreteFunctions).flatMap(({ boundInputs }) => boundInputs)]);
  for (const id of ids) for (const { nodeId } of nodes[id] ? keptChildrenOf(nodes[id]) : []) ids.add(nodeId);
  return [...ids];
}

/** The tensors of each of these nodes. A checkpoint numbers its objects as the SavedModel does. */
export async function readStoredValues(
  folder: string,
  { nodes }: SavedObjectGraph,
  ids: readonly number[],
  signal?: AbortSignal,
): Promise<Map<number, HostTensor[]>> {
  const suffixesOf = (id: number): readonly string[] => KEY_SUFFIXES[nodes[id]?.kind.case ?? ""] ?? [];
  if (ids.every((id) => suffixesOf(id).length === 0)) return new Map();
  const reader = await BundleReader.open(variablesPrefix(folder), signal);
  const stored = await reader.read(OBJECT_GRAPH_KEY);
  const objects = decoding(`${reader.prefix}, key "${OBJECT_GRAPH_KEY}"`, () => decodeNodes(stored));
  const wanted = ids.flatMap((id) => {
    const base = objects[id]?.attributes[0]?.checkpointKey;
    const keys = base === undefined ? [] : suffixesOf(id).map((suffix) => base + suffix);
    return keys.filter((key) => reader.has(key)).map((key) => ({ id, key }));
  });
  const values = new Map(ids.map((id): [number, HostTensor[]] => [id, []]));
  for (const [i, tensor] of (await readTensors(reader, wanted, signal)).entries())
    values.get(wanted[i].id)?.push(tensor);
  return values;
}
