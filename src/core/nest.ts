// Nested arguments and results: arrays and plain objects are structure, and anything else is a leaf.

import { invalidArgument } from "./errors.ts";

const MAX_DEPTH = 100;

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

/** The same structure with each leaf replaced. Keys are visited in sorted order, as TensorFlow does. */
export function mapLeaves(nest: unknown, change: (leaf: unknown) => unknown, depth = 0): unknown {
  if (depth > MAX_DEPTH)
    throw invalidArgument(`A structure is circular, or nested beyond the limit of ${MAX_DEPTH} levels.`);
  if (Array.isArray(nest)) return Array.from(nest, (entry) => mapLeaves(entry, change, depth + 1));
  if (!isPlainObject(nest)) return change(nest);
  const keys = Object.keys(nest);
  const changed = new Map(keys.toSorted().map((key) => [key, mapLeaves(nest[key], change, depth + 1)]));
  return Object.fromEntries(keys.map((key) => [key, changed.get(key)]));
}

export function leavesOf(nest: unknown): unknown[] {
  const leaves: unknown[] = [];
  mapLeaves(nest, (leaf) => leaves.push(leaf));
  return leaves;
}

/** The structure of `like`, holding `leaves` in the order of `leavesOf`. */
export function packLeaves(like: unknown, leaves: readonly unknown[]): unknown {
  let next = 0;
  return mapLeaves(like, () => leaves[next++]);
}

/** A value made of several tensors, such as a sparse one. `tf.function` passes its components in and out. */
export abstract class Composite {
  /**
   * The tensors, in any nest, together with any plain values that describe them.
   * @internal
   */
  abstract components(): unknown;

  /**
   * A value like this one, from other components of the same structure.
   * @internal
   */
  abstract withComponents(components: unknown): Composite;
}

/** What a composite or a `Map` holds; `undefined` for any other leaf. */
export function componentsOf(leaf: unknown): unknown {
  if (leaf instanceof Map) return [...leaf.values()];
  return leaf instanceof Composite ? leaf.components() : undefined;
}

/** As `mapLeaves`, but it also looks inside composites and at the values of maps. */
export function mapComponents(nest: unknown, change: (leaf: unknown) => unknown, depth = 0): unknown {
  const visit = (leaf: unknown): unknown => {
    if (leaf instanceof Composite) return leaf.withComponents(mapComponents(leaf.components(), change, depth + 1));
    if (!(leaf instanceof Map)) return change(leaf);
    return new Map(Array.from(leaf, ([key, value]) => [key, mapComponents(value, change, depth + 1)]));
  };
  return mapLeaves(nest, visit, depth);
}
