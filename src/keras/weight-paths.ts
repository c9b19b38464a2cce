// The path of each weight, as Keras's `variable.path` gives it.

import { failedPrecondition } from "../core/errors.ts";
import type { Variable } from "../ops/state/variable.ts";
import type { BaseLayer } from "./layers/base-layer.ts";

/** A functional model's layers are built before it exists, so Keras's paths for them start afresh. */
const startsAfresh = (layer: BaseLayer): boolean => "network" in layer && !("declaresInput" in layer);

export function weightsByPath(model: BaseLayer): Record<string, Variable> {
  const [found, seen] = [new Map<string, Variable>(), new Set<object>()];
  const visit = (layer: BaseLayer, outer: string): void => {
    if (seen.has(layer)) return;
    seen.add(layer);
    const inner = layer.innerLayers().all;
    const theirs = new Set(inner.flatMap(({ weights }) => weights));
    for (const weight of layer.weights.filter((each) => !theirs.has(each) && !seen.has(each))) {
      const prefix = `${layer.name}/`;
      const path = outer + (weight.name.startsWith(prefix) ? "" : prefix) + weight.name;
      if (found.has(path))
        throw failedPrecondition(`${model.name} has two weights at ${path}. Give them different names.`);
      found.set(path, weight);
      seen.add(weight);
    }
    for (const sublayer of inner) visit(sublayer, startsAfresh(layer) ? "" : `${outer}${layer.name}/`);
  };
  visit(model, "");
  return Object.fromEntries(found);
}
