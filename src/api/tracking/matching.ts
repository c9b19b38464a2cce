// Pairs the objects of a checkpoint with those of the program, by following children of the same name from the root.

import { Variable } from "../../ops/state/variable.ts";
import { childrenOf, entriesOf, holdsState, isSlotOwner, type SlotOwner } from "./children.ts";
import { type SavedNode, slotsOf, slottedVariablesOf } from "./saved-objects.ts";

/**
 * The objects that match each saved node. There are several if the program no longer shares an object that was shared.
 */
export type Matches = Map<number, Set<object>>;

function addMatch(matches: Matches, id: number, object: object): boolean {
  const objects = matches.get(id) ?? new Set();
  if (objects.has(object)) return false;
  matches.set(id, objects.add(object));
  return true;
}

function matchSlots(nodes: readonly SavedNode[], matches: Matches, saved: SavedNode, optimizer: SlotOwner): void {
  // As in Keras, a variable that no name reaches is matched by its position among the optimizer's variables.
  const named = new Set([...matches.values()].flatMap((objects) => [...objects]));
  const variables = optimizer.slottedVariables();
  for (const [position, id] of slottedVariablesOf(nodes, saved)) {
    const variable = variables[Number(position)];
    if (variable && !named.has(variable) && !matches.has(id)) addMatch(matches, id, variable);
  }
  for (const { name, variableId, slotId } of slotsOf(nodes, saved)) {
    const [variable] = matches.get(variableId) ?? [];
    const slot = variable instanceof Variable && optimizer.slotSavedAs(variable, name);
    if (slot) addMatch(matches, slotId, slot);
  }
}

/** The children of a saved node that an object lacks now, but is likely to gain later. */
export function awaitedChildren({ children }: SavedNode, object: object): SavedNode["children"] {
  if (object instanceof Variable) return [];
  const entries = new Map([...entriesOf(object, "restore")].map(([key, value]) => [String(key), value]));
  const present = childrenOf(object, "restore");
  const missing = children.filter(({ localName }) => !present.has(localName));
  const isUnfinished = (object as { built?: unknown }).built === false || !holdsState([...entries.values()]);
  // A declared field without a value is expected to receive the child.
  return isUnfinished ? missing : missing.filter(({ localName }) => entries.has(localName));
}

/** Matches the saved nodes to objects. Each of `roots` matches the saved root. It creates optimizers' missing slots. */
export function matchObjects(nodes: readonly SavedNode[], roots: readonly object[]): Matches {
  const matches: Matches = new Map([[0, new Set(roots)]]);
  const pairs = roots.map((root): readonly [SavedNode, object] => [nodes[0], root]);
  for (const [saved, object] of pairs) {
    const children = childrenOf(object, "restore");
    for (const { localName, nodeId } of saved.children) {
      const child = children.get(localName);
      if (child && addMatch(matches, nodeId, child)) pairs.push([nodes[nodeId], child]);
    }
  }
  for (const [saved, object] of pairs) if (isSlotOwner(object)) matchSlots(nodes, matches, saved, object);
  return matches;
}
