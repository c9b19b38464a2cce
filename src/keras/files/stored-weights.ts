// Pairs the tensors of a file with a model's variables, for each of the three ways that files keep them.

import { invalidArgument } from "../../core/errors.ts";
import type { HostTensor } from "../../core/tensor.ts";
import type { Hdf5Contents } from "../../formats/hdf5.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { BaseModel } from "../base-model.ts";
import type { BaseLayer } from "../layers/base-layer.ts";
import { below, OPTIMIZER_PATH, olderPathsOf, pathsOf, plainPath } from "./paths.ts";

/** What a file has for one layer. The counts and shapes have not been checked yet. */
export interface Pairing {
  readonly layer: BaseLayer;
  readonly variables: readonly Variable[];
  readonly values: readonly HostTensor[];
  readonly extras?: Readonly<Record<string, Uint8Array | HostTensor>>;
}

export interface StoredWeights {
  pair(model: BaseLayer, byName?: boolean): Pairing[];
  /** The optimizer's state, in the order of its variables. */
  readonly optimizer: readonly HostTensor[];
}

/** `.keras` and `.weights.h5`: `PATH/vars/0` and so on. `assets` are by their paths below that folder. */
export function weightsByPath({ tensors }: Hdf5Contents, assets: ReadonlyMap<string, Uint8Array>): StoredWeights {
  const folders = new Map<string, { values: HostTensor[]; extras: Record<string, Uint8Array | HostTensor> }>();
  for (const [path, value] of [...tensors, ...assets]) {
    const parts = path.split(/[/\\]/);
    const name = parts.pop() as string;
    if (!(value instanceof Uint8Array) && parts.pop() !== "vars") continue;
    const key = plainPath(parts.join("/"));
    const folder = folders.get(key) ?? { values: [], extras: Object.create(null) };
    folders.set(key, folder);
    if (value instanceof Uint8Array || !/^\d{1,6}$/.test(name)) folder.extras[name] = value;
    else folder.values[Number(name)] = value;
  }
  const valuesIn = (path = ""): HostTensor[] => Object.values(folders.get(path)?.values ?? []);
  const pairAt = (places: Map<BaseLayer, string[]>): Pairing[] =>
    [...places].map(([layer, paths]) => {
      const path = paths.map(plainPath).find((candidate) => folders.has(candidate));
      if (path === undefined) return { layer, variables: layer.savedVariables(), values: [] };
      return { layer, variables: layer.savedVariables(), values: valuesIn(path), extras: folders.get(path)?.extras };
    });
  const isComplete = (pairings: readonly Pairing[]): boolean =>
    pairings.every(({ variables, values }) => variables.length === values.length);
  return {
    optimizer: valuesIn(OPTIMIZER_PATH),
    pair(model) {
      // A file of weights does not say which version wrote it.
      const candidates = [pathsOf(model), olderPathsOf(model)].map(pairAt);
      return candidates.find(isComplete) ?? candidates[0];
    },
  };
}

/** A layer's weights with those within it, as Keras 2 lists them: the trainable ones, and then the others. */
function splitWeights(layer: BaseLayer): [trainable: Variable[], others: Variable[]] {
  const own = layer.savedVariables();
  const inner = layer.innerLayers().all.map(splitWeights);
  const trainable = [...own.filter((weight) => weight.trainable), ...inner.flatMap(([weights]) => weights)];
  const others = [...own.filter((weight) => !weight.trainable), ...inner.flatMap(([, weights]) => weights)];
  return layer.trainable ? [trainable, others] : [[], [...trainable, ...others]];
}

const listedWeights = (layer: BaseLayer): Variable[] => [...new Set(splitWeights(layer).flat())];

/** A list too long for one attribute is split among `name0`, `name1` and so on. */
function namesIn(attributes: Readonly<Record<string, unknown>> = {}, name: string): string[] {
  const parts = [attributes[name] ?? []];
  while (`${name}${parts.length - 1}` in attributes) parts.push(attributes[`${name}${parts.length - 1}`] ?? []);
  return parts.flat().map(String);
}

/** Before Keras 2.11, Adam listed all first moments and then all second ones. Now each weight's are together. */
function inOptimizerOrder(names: readonly string[], values: readonly HostTensor[]): HostTensor[] {
  const [first, second] = [/\/m:0$/, /\/v:0$/].map((ending) => values.filter((_, i) => ending.test(names[i])));
  const isOlder = first.length === second.length && values.length === 2 * first.length + 1;
  return isOlder ? [values[0], ...first.flatMap((moment, i) => [moment, second[i]])] : [...values];
}

/** `.h5`: a group for each of the model's own layers, with a list of its tensors. */
export function weightsByLayer({ tensors, groups }: Hdf5Contents): StoredWeights {
  const valuesIn = (path: string): HostTensor[] =>
    namesIn(groups.get(path), "weight_names").flatMap((name) => tensors.get(below(path, name)) ?? []);
  const root = groups.has("model_weights") ? "model_weights" : "";
  const stored = namesIn(groups.get(root), "layer_names")
    .map((name) => ({ name, values: valuesIn(below(root, name)) }))
    .filter(({ values }) => values.length > 0);
  return {
    optimizer: inOptimizerOrder(
      namesIn(groups.get("optimizer_weights"), "weight_names"),
      valuesIn("optimizer_weights"),
    ),
    pair(model, byName) {
      const layers = model.innerLayers().all.filter((layer) => listedWeights(layer).length > 0);
      if (!byName && layers.length !== stored.length)
        throw invalidArgument(
          `it has weights for ${stored.length} layers, but the model has ${layers.length} with weights.`,
        );
      const pairings = layers.flatMap((layer, i) => {
        const found = byName ? stored.find(({ name }) => name === layer.name) : stored[i];
        return found ? [{ layer, variables: listedWeights(layer), values: found.values }] : [];
      });
      const values = valuesIn(below(root, "top_level_model_weights"));
      return byName ? pairings : [...pairings, { layer: model, variables: model.savedVariables(), values }];
    },
  };
}

const innermostLayers = (layer: BaseLayer): BaseLayer[] =>
  layer instanceof BaseModel ? layer.innerLayers().all.flatMap(innermostLayers) : [layer];

const lastName = (name: string): string => name.slice(name.lastIndexOf("/") + 1);

/** TF.js: one list, in which a weight's name holds its layer's, as in `dense_1/kernel`. */
export function weightsByName(tensors: ReadonlyMap<string, HostTensor>): StoredWeights {
  const pairLayer = (layer: BaseLayer, names: readonly string[]): Pairing => {
    const variables = listedWeights(layer);
    const matches = variables.map((variable) => names.find((name) => lastName(name) === lastName(variable.name)));
    const isUnambiguous = new Set(matches.filter(Boolean)).size === names.length && matches.length === names.length;
    const ordered = isUnambiguous ? (matches as string[]) : names;
    return { layer, variables, values: ordered.map((name) => tensors.get(name) as HostTensor) };
  };
  return {
    optimizer: [],
    pair(model) {
      const layers = [...new Set(innermostLayers(model))];
      const owned = new Map<string, string[]>(layers.map(({ name }) => [name, []]));
      for (const name of tensors.keys()) {
        // The layer's name may hold slashes, follow a model's, or have gained a number as a scope.
        const parts = name.split("/").slice(0, -1);
        const spans = parts.flatMap((_, start) =>
          parts.map((_, cut) => parts.slice(start, parts.length - cut).join("/")),
        );
        const owner = [...spans, ...spans.map((span) => span.replace(/_\d+$/, ""))].find((span) => owned.has(span));
        if (owner) owned.get(owner)?.push(name);
      }
      return layers.map((layer) => pairLayer(layer, owned.get(layer.name) ?? []));
    },
  };
}
