// Finds the reachable objects of a SavedModel, and reads their values from its checkpoint.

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

/** For each kind of node, the suffixes that turn its checkpoint key into the keys of its tensors. */
const KEY_SUFFIXES: Readonly<Record<string, readonly string[]>> = { variable: [""], resource: ["-keys", "-values"] };

/**
 * The children that a loaded object gets as properties. A function's children are left out, as they repeat its
 * captures.
 */
export function keptChildrenOf({ kind, children }: SavedObject): SavedObject["children"] {
  const hasProperties = kind.case === "userObject" || kind.case === "resource";
  return hasProperties ? children.filter(({ localName }) => localName !== KERAS_COPIES) : [];
}

/** The ids of the root, of the objects that functions capture, and of all their descendants. */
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
