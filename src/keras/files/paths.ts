// Where the variables of each layer and optimizer lie in a `.keras` or `.weights.h5` file.

import { Module } from "../../api/module.ts";
import { stateIn } from "../../api/tracking/children.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { BaseLayer } from "../layers/base-layer.ts";
import type { Model } from "../model.ts";
import { snakeCase } from "../names.ts";
import { Network } from "../network.ts";
import { Optimizer } from "../optimizers/optimizer.ts";
import { filedNameOf } from "../serialization.ts";

/** What has a group of its own in a file. */
export type Saveable = BaseLayer | Optimizer;

type Attribute = [name: string, value: Saveable | readonly Saveable[] | undefined];

/** Every way from the model to each object. Keras writes an object under the first. */
export type Paths = Map<Saveable, string[]>;

export const below = (path: string, name: string): string => (path === "" ? name : `${path}/${name}`);

/** The optimizers that a layer's fields are or lead to, and the one that `compile` was given. */
function optimizersOf(layer: BaseLayer): Attribute[] {
  return Object.entries({ optimizer: (layer as Model).optimizer, ...layer }).map(([key, field]) => {
    const found = [...stateIn(field, (object) => object instanceof Module)].map(([object]) => object);
    return [snakeCase(key), field instanceof Optimizer ? field : found.filter((object) => object instanceof Optimizer)];
  });
}

/**
 * Keras goes through attributes in alphabetical order with the private ones last, but first a graph's layers. The kinds
 * of model are told by their members, since their modules import this one.
 */
function childrenInOrder(parent: Saveable): Attribute[] {
  if (!(parent instanceof BaseLayer)) return [];
  const { all, named } = parent.innerLayers();
  const isGraph = ("network" in parent && parent.network instanceof Network) || "declaresInput" in parent;
  const sortKey = (name: string): string => (isGraph && name === "layers" ? "" : name.replace(/^_/, "~"));
  const children = [
    ...Object.entries("saveWeights" in parent ? { layers: all, ...named } : named),
    ...optimizersOf(parent),
  ];
  return children.sort(([a], [b]) => (sortKey(a) < sortKey(b) ? -1 : 1));
}

/** In a list, an object goes by its class and a count: `dense`, `dense_1`. Its own name is not used. */
function namesInList(items: readonly Saveable[]): string[] {
  const counts = new Map<string, number>();
  return items.map((item) => {
    const name = snakeCase(filedNameOf(item));
    const count = counts.get(name) ?? 0;
    counts.set(name, count + 1);
    return count === 0 ? name : `${name}_${count}`;
  });
}

const isList = (value: Attribute[1]): value is readonly Saveable[] => Array.isArray(value);

export function pathsOf(parent: Saveable, path = "", found: Paths = new Map()): Paths {
  // A field may lead back to a layer that this one lies within.
  if (found.get(parent)?.some((outer) => path.startsWith(below(outer, "")))) return found;
  found.set(parent, [...(found.get(parent) ?? []), path]);
  for (const [name, child = []] of childrenInOrder(parent)) {
    if (!isList(child)) pathsOf(child, below(path, name), found);
    else for (const [i, item] of namesInList(child).entries()) pathsOf(child[i], below(path, `${name}/${item}`), found);
  }
  return found;
}

/** Keras 2 goes through a subclass's attributes backwards, and does not count an object that it has met before. */
export function olderPathsOf(parent: Saveable, path = "", found: Paths = new Map()): Paths {
  if (found.has(parent)) return found;
  found.set(parent, [path]);
  for (const [name, child = []] of childrenInOrder(parent).reverse()) {
    const unmet = [child].flat().filter((inner) => !found.has(inner));
    const names = isList(child) ? namesInList(unmet).map((item) => `${name}/${item}`) : [name];
    for (const [i, inner] of unmet.entries()) olderPathsOf(inner, below(path, names[i]), found);
  }
  return found;
}

/** All the weights that a file holds, in an order that depends only on the model's form. */
export const filedWeights = (paths: Paths): Variable[] =>
  [...paths.keys()].flatMap((item) => (item instanceof BaseLayer ? item.savedVariables() : []));

/** The same for all the ways in which versions of Keras have spelt a path, on Windows too. */
export const plainPath = (path: string): string =>
  path.replaceAll("\\", "/").replaceAll("_layer_checkpoint_dependencies", "layers").replaceAll("_", "").toLowerCase();
