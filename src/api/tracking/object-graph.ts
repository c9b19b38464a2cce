// Numbers the objects below a root, and names their values as TensorFlow does: by the shortest path to each.

import { create, toBinary } from "@bufbuild/protobuf";
import { fromStrings } from "../../core/elements.ts";
import type { BundleItem } from "../../formats/bundle/writer.ts";
import {
  type TrackableObjectGraph,
  TrackableObjectGraphSchema,
} from "../../formats/protos/trackable_object_graph_pb.ts";
import { childrenOf, isTracked, type SavedState } from "./children.ts";
import { savedStateOf } from "./state.ts";

export const OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH";

/** An object of the graph. Its id is its position in the list of nodes. */
export interface ObjectNode {
  readonly object: object;
  readonly path: string;
  readonly children: { readonly localName: string; readonly nodeId: number }[];
  /** The object's own state, if any. Each tensor's key is `key` followed by one of the state's suffixes. */
  readonly saved?: { readonly key: string; readonly state: SavedState };
}

const escapeName = (name: string): string => name.replaceAll(".", "..").replaceAll("/", ".S");

/**
 * Lists the objects that are reachable from the root, breadth first. As in Keras 3, an optimizer's slots are among its
 * children. `alsoTracks` accepts more kinds of value as nodes, such as functions and assets.
 */
export function walkObjects(root: object, alsoTracks: (value: unknown) => boolean = () => false): ObjectNode[] {
  const nodes: ObjectNode[] = [];
  const ids = new Map<object, number>();
  const add = (object: object, path: string): number => {
    const state = savedStateOf(object);
    const saved = state && { key: `${path}/.ATTRIBUTES/${escapeName(state.attribute)}`, state };
    ids.set(object, nodes.length);
    return nodes.push({ object, path, children: [], saved }) - 1;
  };
  const accepts = (value: unknown): boolean => isTracked(value) || alsoTracks(value);
  add(root, "");
  for (const { object, path, children } of nodes) {
    for (const [localName, child] of childrenOf(object, "save", accepts)) {
      const nodeId = ids.get(child) ?? add(child, (object === root ? "" : `${path}/`) + escapeName(localName));
      children.push({ localName, nodeId });
    }
  }
  return nodes;
}

/** The given nodes, and all from which one of them can be reached. */
export function withAncestors(
  nodes: readonly { readonly children: readonly { readonly nodeId: number }[] }[],
  ids: Iterable<number>,
): Set<number> {
  const parents = nodes.map((): number[] => []);
  for (const [id, { children }] of nodes.entries()) for (const { nodeId } of children) parents[nodeId].push(id);
  const found = new Set(ids);
  for (const id of found) for (const parent of parents[id]) found.add(parent);
  return found;
}

export function objectGraphToProto(nodes: readonly ObjectNode[]): TrackableObjectGraph {
  const holdValues = withAncestors(
    nodes,
    nodes.flatMap(({ saved }, id) => (saved ? id : [])),
  );
  return create(TrackableObjectGraphSchema, {
    nodes: nodes.map(({ children, saved }, id) => ({
      children,
      attributes: saved ? [{ name: saved.state.attribute, fullName: saved.state.label, checkpointKey: saved.key }] : [],
      hasCheckpointValues: { value: holdValues.has(id) },
    })),
  });
}

/** The contents of a checkpoint of these objects: their current values, and the object graph. */
export function checkpointItems(nodes: readonly ObjectNode[]): BundleItem[] {
  const values = nodes.flatMap(
    ({ saved }) => saved?.state.read().map((tensor, i) => ({ key: saved.key + saved.state.suffixes[i], tensor })) ?? [],
  );
  const graph = toBinary(TrackableObjectGraphSchema, objectGraphToProto(nodes));
  return [...values, { key: OBJECT_GRAPH_KEY, tensor: fromStrings([], [graph]) }];
}
