// Pairs a model's outputs with the targets, losses, weights and metrics that were given for them.

import { invalidArgument } from "../../core/errors.ts";
import { isPlainObject, leavesOf } from "../../core/nest.ts";
import type { Tensor } from "../../core/tensor.ts";

export type Outputs = readonly { readonly name: string | undefined; readonly prediction: Tensor }[];

/** Flattens the outputs. Those of a record are named by its keys, and others by their layers. */
export function outputsOf(yPred: unknown, layerNames: readonly string[] = []): Outputs {
  const predictions = leavesOf(yPred) as Tensor[];
  const keys = isPlainObject(yPred) ? Object.keys(yPred).sort() : [];
  const names = keys.length === predictions.length ? keys : layerNames;
  return predictions.map((prediction, i) => ({ name: names[i], prediction }));
}

/** Picks the entry of `given` for each output. A single value applies to all of them. */
export function perOutput<T>(given: unknown, outputs: Outputs, what: string): (T | undefined)[] {
  if (Array.isArray(given)) {
    const entries = given.length === outputs.length ? given : leavesOf(given);
    if (entries.length === outputs.length) return entries.map((entry) => entry ?? undefined);
    throw invalidArgument(`${what} needs an entry for each of the ${outputs.length} outputs, but has ${given.length}.`);
  }
  if (!isPlainObject(given)) return outputs.map(() => (given ?? undefined) as T | undefined);
  const names = outputs.map(({ name }) => name);
  const stray = Object.keys(given).find((key) => !names.includes(key));
  if (stray === undefined)
    return names.map((name) => (name && Object.hasOwn(given, name) ? (given[name] ?? undefined) : undefined) as T);
  const known = names.every(Boolean) ? `They are ${names.join(", ")}.` : "They have no names.";
  throw invalidArgument(`${what} has an entry for ${stray}, which is not one of the model's outputs. ${known}`);
}

export function targetOf(y: unknown, outputs: Outputs, index: number): Tensor {
  if (outputs.length > 1 && y !== undefined && leavesOf(y)[0] === y)
    throw invalidArgument(`The model has ${outputs.length} outputs, so y must be an array or a record of targets.`);
  const target = perOutput<Tensor>(y, outputs, "y")[index];
  if (target) return target;
  const output = outputs.length > 1 ? `the output ${outputs[index].name ?? index}` : "the model's output";
  throw invalidArgument(`A loss or metric needs targets for ${output}, but the data has none. A batch is [x, y].`);
}
