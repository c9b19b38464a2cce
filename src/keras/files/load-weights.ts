// Reads weights from Keras's files into a model that exists.

import { openSafetensors } from "../../api/io/safetensors.ts";
import { blame, failedPrecondition } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { type PathLike, toPath } from "../../io/files.ts";
import { baseName } from "../../io/paths.ts";
import type { LoadWeightsOptions } from "../base-model.ts";
import type { BaseLayer } from "../layers/base-layer.ts";
import { weightsByPath } from "../weight-paths.ts";
import { assignWeights } from "./assign.ts";
import { openKerasFile } from "./open.ts";
import { restoreOptimizer } from "./optimizer-state.ts";
import type { Pairing, StoredWeights } from "./stored-weights.ts";

export function restoreOptimizers(model: BaseLayer, weights: StoredWeights, path: string): void {
  for (const [optimizer, state] of weights.optimizers(model)) restoreOptimizer(optimizer, state, path);
}

/** Tensors of the file that are no weight's are not read. */
async function loadByPath(model: BaseLayer, path: string, { skipMismatch, signal }: LoadWeightsOptions): Promise<void> {
  const reader = await openSafetensors(path, { signal });
  const stored = new Set(reader.names);
  const pairings: Pairing[] = [];
  for (const [name, variable] of Object.entries(weightsByPath(model))) {
    const values = stored.has(name) ? [(await reader.read(name)).host()] : [];
    pairings.push({ layer: model, variables: [variable], values, label: name });
  }
  try {
    assignWeights(pairings, skipMismatch);
  } catch (error) {
    throw blame(error, path);
  }
}

export async function loadWeights(model: BaseLayer, location: PathLike, options: LoadWeightsOptions): Promise<void> {
  checkOptions("loadWeights", options, ["skipMismatch", "byName", "signal"]);
  const { skipMismatch, byName, signal } = options;
  if (!model.built)
    throw failedPrecondition(`${model.name} has no weights to load until it has been called or given an input shape.`);
  const path = toPath(location);
  if (/\.safetensors(\.index\.json)?$/.test(baseName(path))) return loadByPath(model, path, options);
  const { weights } = await openKerasFile(path, signal);
  try {
    assignWeights(weights.pair(model, byName), skipMismatch);
    if (!skipMismatch && !byName) restoreOptimizers(model, weights, path);
  } catch (error) {
    throw blame(error, path);
  }
}
