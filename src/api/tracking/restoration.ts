// Gives a checkpoint's values to the objects that exist now, and to those that are attached later.

import { blame } from "../../core/errors.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { childrenOf, isTrackable, type SavedState } from "./children.ts";
import { type Matches, matchObjects } from "./matching.ts";
import { withAncestors } from "./object-graph.ts";
import type { SavedNode, SavedObjects } from "./saved-objects.ts";
import { savedStateOf } from "./state.ts";
import { type Watcher, watchChild } from "./watchers.ts";

interface Assignment {
  readonly id: number;
  readonly state: SavedState;
  readonly keys: readonly string[];
  readonly tensors: readonly HostTensor[];
}

let restorationCount = 0;
/** The latest restoration to reach each object. An earlier one that is still waiting must not undo it. */
const restoredBy = new WeakMap<object, number>();

export class Restoration implements Watcher {
  readonly order = ++restorationCount;
  readonly saved: SavedObjects;
  readonly #roots: readonly object[];
  readonly #restored = new WeakSet<object>();
  readonly #usedKeys = new Set<string>();
  readonly #waitingNodes: Set<number>;

  constructor(saved: SavedObjects, roots: readonly object[]) {
    this.saved = saved;
    this.#roots = roots;
    this.#waitingNodes = new Set(saved.nodes.flatMap(({ attributes }, id) => (attributes.length > 0 ? id : [])));
    this.#advance();
  }

  get unusedKeys(): string[] {
    return this.saved.keys.filter((key) => !this.#usedKeys.has(key));
  }

  hasRestored(object: object): boolean {
    return this.#restored.has(object);
  }

  notify(): void {
    if (this.#waitingNodes.size > 0) this.#advance();
  }

  /** Assigns every value that has found its object since the last time, or none if one of them does not fit. */
  #advance(): void {
    const matches = matchObjects(this.saved.nodes, this.#roots);
    const assignments = new Map<object, Assignment>();
    for (const [id, objects] of matches) {
      for (const object of objects) {
        if (assignments.has(object) || (restoredBy.get(object) ?? 0) >= this.order) continue;
        const assignment = this.#prepare(id, object);
        if (assignment) assignments.set(object, assignment);
      }
    }
    for (const [object, { id, state, keys, tensors }] of assignments) {
      state.write(tensors);
      restoredBy.set(object, this.order);
      this.#restored.add(object);
      this.#waitingNodes.delete(id);
      for (const key of keys) {
        this.#usedKeys.add(key);
        this.saved.tensors.delete(key);
      }
    }
    this.#watchGaps(matches);
  }

  #prepare(id: number, object: object): Assignment | undefined {
    const state = savedStateOf(object);
    const key = this.saved.nodes[id].attributes.find(({ name }) => name === state?.attribute)?.checkpointKey;
    if (!state || key === undefined) return undefined;
    const keys = state.suffixes.map((suffix) => key + suffix);
    const tensors = keys.flatMap((each) => this.saved.tensors.get(each) ?? []);
    if (tensors.length < keys.length) return undefined;
    try {
      state.check(tensors);
    } catch (error) {
      throw blame(error, `Cannot restore ${key} from ${this.saved.prefix}`);
    }
    return { id, state, keys, tensors };
  }

  /** Watches each place where a waiting value's object could appear. A container may be filled or replaced. */
  #watchGaps(matches: Matches): void {
    const unfinished = withAncestors(this.saved.nodes, this.#waitingNodes);
    const watch = ({ children }: SavedNode, object: object): void => {
      const present = childrenOf(object, "restore");
      for (const { localName, nodeId } of children) {
        if (unfinished.has(nodeId) && !isTrackable(present.get(localName))) watchChild(object, localName, this);
      }
    };
    for (const [id, objects] of matches) {
      if (unfinished.has(id)) for (const object of objects) watch(this.saved.nodes[id], object);
    }
  }
}
