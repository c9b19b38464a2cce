// Where the variables of each layer lie in a `.keras` or `.weights.h5` file.

import { BaseModel } from "../base-model.ts";
import { Functional } from "../functional.ts";
import { BaseLayer, type NamedLayers } from "../layers/base-layer.ts";
import { snakeCase } from "../names.ts";
import { Sequential } from "../sequential.ts";
import { filedNameOf } from "../serialization.ts";

export const OPTIMIZER_PATH = "optimizer";

export const below = (path: string, name: string): string => (path === "" ? name : `${path}/${name}`);

/** Keras goes through attributes in alphabetical order with the private ones last, but first a graph's layers. */
function childrenInOrder(layer: BaseLayer): [string, NamedLayers[string]][] {
  const { all, named } = layer.innerLayers();
  const isGraph = layer instanceof Functional || layer instanceof Sequential;
  const sortKey = (name: string): string => (isGraph && name === "layers" ? "" : name.replace(/^_/, "~"));
  const children = Object.entries(layer instanceof BaseModel ? { layers: all, ...named } : named);
  return children.sort(([a], [b]) => (sortKey(a) < sortKey(b) ? -1 : 1));
}

/** In a list, a layer goes by its class and a count: `dense`, `dense_1`. Its own name is not used. */
function namesInList(layers: readonly BaseLayer[]): string[] {
  const counts = new Map<string, number>();
  return layers.map((layer) => {
    const name = snakeCase(filedNameOf(layer));
    const count = counts.get(name) ?? 0;
    counts.set(name, count + 1);
    return count === 0 ? name : `${name}_${count}`;
  });
}

/** Every way from the model to each layer within. Keras writes a layer under the first. */
export function pathsOf(layer: BaseLayer, path = "", found = new Map<BaseLayer, string[]>()): Map<BaseLayer, string[]> {
  // A field may lead back to a layer that this one lies within.
  if (found.get(layer)?.some((outer) => path.startsWith(below(outer, "")))) return found;
  found.set(layer, [...(found.get(layer) ?? []), path]);
  for (const [name, child = []] of childrenInOrder(layer)) {
    if (child instanceof BaseLayer) pathsOf(child, below(path, name), found);
    else for (const [i, item] of namesInList(child).entries()) pathsOf(child[i], below(path, `${name}/${item}`), found);
  }
  return found;
}

/** Keras 2 goes through a subclass's attributes backwards, and does not count a layer that it has met before. */
export function olderPathsOf(
  layer: BaseLayer,
  path = "",
  found = new Map<BaseLayer, string[]>(),
): Map<BaseLayer, string[]> {
  if (found.has(layer)) return found;
  found.set(layer, [path]);
  for (const [name, child = []] of childrenInOrder(layer).reverse()) {
    const unmet = [child].flat().filter((inner) => !found.has(inner));
    const names = child instanceof BaseLayer ? [name] : namesInList(unmet).map((item) => `${name}/${item}`);
    for (const [i, inner] of unmet.entries()) olderPathsOf(inner, below(path, names[i]), found);
  }
  return found;
}

/** The same for all the ways in which versions of Keras have spelt a path, on Windows too. */
export const plainPath = (path: string): string =>
  path.replaceAll("\\", "/").replaceAll("_layer_checkpoint_dependencies", "layers").replaceAll("_", "").toLowerCase();
