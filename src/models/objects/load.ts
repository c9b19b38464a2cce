// Opens a SavedModel as the objects that were saved.

import { notFound } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { atLocation } from "../../formats/model-location.ts";
import { EXPECTED, refuseOtherFile } from "../../formats/wrong-file.ts";
import type { PathLike } from "../../io/files.ts";
import type { PickedFiles } from "../../io/picked.ts";
import { GraphModel, type ModelInputs } from "../model.ts";
import { findSavedModel } from "../saved-model/folder.ts";
import { type OpenedMetaGraph, readMetaGraph } from "../saved-model/meta-graph.ts";
import { sourceOfMetaGraph } from "../saved-model/source.ts";
import type { LoadOptions } from "../source.ts";
import type { RestoredConcreteFunction } from "./functions.ts";
import { restoreObjects } from "./restore.ts";

export type RestoreOptions = Omit<LoadOptions, "signatures">;

/** It takes one object of inputs by name, and gives the outputs by name. */
export type RestoredSignature = RestoredConcreteFunction<Record<string, Tensor>>;

/** The root of a loaded SavedModel. Its other properties are those of the object that was saved. */
export interface RestoredModel {
  readonly signatures: Readonly<Record<string, RestoredSignature>>;
  readonly [name: string]: unknown;
}

/** A TF1 SavedModel has no objects. Its signatures run its graph, and its variables are not exposed. */
async function restoreSignaturesOnly(opened: OpenedMetaGraph, options: RestoreOptions): Promise<RestoredModel> {
  const model = await GraphModel.start(await sourceOfMetaGraph(opened, options), undefined, options.signal);
  const entries = Object.entries(model.signatures).map(([signature, { inputs, outputs }]) => {
    const call = (given: unknown = {}) => model.runSync(given as ModelInputs, { signature });
    const members = { structuredInputSignature: [[], inputs], structuredOutputs: outputs } as const;
    return [signature, Object.assign(call, members, { variables: [], trainableVariables: [] })] as const;
  });
  return { signatures: Object.fromEntries(entries) };
}

/**
 * Loads a SavedModel's objects: variables, functions, tables and assets, in plain objects and arrays under the names
 * that they were saved with. `T` says what you expect of the root; it is not checked.
 */
export async function load<T extends object = object>(
  path: PathLike | PickedFiles,
  options: RestoreOptions = {},
): Promise<RestoredModel & T> {
  checkOptions("savedModel.load", options, ["signal", "tags", "allowFiles", "onProgress"]);
  return atLocation(path, options, async (found) => {
    const file = await findSavedModel(found, options.signal);
    if (!file) await refuseOtherFile(found, EXPECTED.savedModel, options.signal);
    if (!file) throw notFound(`There is no SavedModel at ${found}.`);
    const opened = await readMetaGraph(file, options);
    const root = await (opened.meta.objectGraphDef ? restoreObjects : restoreSignaturesOnly)(opened, options);
    return root as RestoredModel & T;
  });
}
