// Collects and numbers everything that goes into the SavedModel of an object.

import { type Child, childrenOf, isTracked, type Trackable } from "../../api/tracking/children.ts";
import { type ObjectNode, walkObjects } from "../../api/tracking/object-graph.ts";
import { handleOf } from "../../core/elements.ts";
import { unimplemented } from "../../core/errors.ts";
import { HostTensor, Tensor } from "../../core/tensor.ts";
import { reachableNodes } from "../../graph/walk.ts";
import { Table } from "../../ops/lookup/table.ts";
import { variableBehind } from "../../ops/state/variable.ts";
import { Asset } from "./asset.ts";
import type { SignatureMap } from "./containers.ts";
import type { SavedFunction } from "./functions.ts";
import { isSavableFunction, toSavedFunction } from "./saved-functions.ts";
import { SavedTable } from "./table.ts";

/**
 * A child of the root that lists objects which functions capture but no property refers to, such as a closure's
 * variables.
 */
const CAPTURES = "_captures";

const isSavedToo = (value: unknown): boolean => isSavableFunction(value) || value instanceof Asset;

export interface Contents {
  readonly nodes: readonly ObjectNode[];
  readonly signatures: SignatureMap;
  /** The saved form of each function, keyed by the function object. */
  readonly functions: ReadonlyMap<object, SavedFunction>;
  /** The node id of a tensor that a function captured. */
  idOf(captured: Tensor): number;
}

/** The object's own children that are saved. */
export const savedChildrenOf = (object: object): Map<string, object> =>
  childrenOf(object, "save", (value) => isTracked(value) || isSavedToo(value));

/** `children` returns the children of `object`. It is called repeatedly, since tracing may add more. */
export function gatherContents(object: object, children: () => Iterable<Child>, signatures: SignatureMap): Contents {
  const extras: object[] = [];
  const root: Trackable = {
    trackedChildren: (): Child[] => [["signatures", signatures], [CAPTURES, extras], ...children()],
  };
  const tables = new Map<object, SavedTable>();
  const constants = new Map<Tensor, HostTensor>();
  const constantFor = (tensor: Tensor): HostTensor =>
    constants.get(tensor) ?? (constants.set(tensor, tensor.host()).get(tensor) as HostTensor);
  const objectOf = (captured: Tensor): object => {
    if (captured instanceof Asset) return captured;
    if (captured.dtype !== "resource") return constantFor(captured);
    const resource = variableBehind(captured) ?? handleOf(captured.host());
    if (!(resource instanceof Table)) return resource;
    return (
      tables.get(resource) ?? (tables.set(resource, new SavedTable(resource, tables.size)).get(resource) as SavedTable)
    );
  };

  // Tracing may build layers, and a table brings functions of its own, so the walk repeats until nothing is new.
  const functions = new Map<object, SavedFunction>();
  for (;;) {
    const nodes = walkObjects(
      root,
      (value) => isSavedToo(value) || (value instanceof HostTensor && extras.includes(value)),
    );
    const ids = new Map(nodes.map((node, id) => [node.object, id]));
    const known = functions.size;
    for (const { object: owner, children: own } of nodes) {
      for (const { object: child } of own.map(({ nodeId }) => nodes[nodeId])) {
        if (functions.has(child) || !isSavableFunction(child)) continue;
        functions.set(child, toSavedFunction(child, owner === root ? object : owner));
      }
    }
    if (functions.size > known) continue;
    const captured = [...functions.values()].flatMap(({ traces }) => traces.flatMap((trace) => trace.captures()));
    const loose = [...new Set(captured.map(objectOf))].filter((each) => !ids.has(each));
    if (loose.length === 0)
      return { nodes, signatures, functions, idOf: (tensor) => ids.get(objectOf(tensor)) as number };
    if (!loose.every((each) => each instanceof Tensor || isTracked(each))) {
      throw unimplemented(
        "A function uses a resource that is neither a tf.Variable nor a table, so it cannot be saved.",
      );
    }
    extras.push(...loose);
  }
}

/** The tensors that are written into the graph. A function may have captured one that is on the GPU. */
export function constantsOf({ nodes, functions }: Contents): HostTensor[] {
  const operations = [...functions.values()].flatMap(({ traces }) =>
    traces.flatMap(({ graph }) => [...reachableNodes(graph)]),
  );
  return [...nodes.map(({ object }) => object), ...operations.map(({ constant }) => constant)].filter(
    (each) => each instanceof HostTensor,
  );
}
