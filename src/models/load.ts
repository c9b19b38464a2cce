// Tells a model's format from its path and its first bytes.

import { startAskedGpu } from "../backends/accelerator.ts";
import { notFound } from "../core/errors.ts";
import { atLocation } from "../formats/model-location.ts";
import { type PathLike, readFile, stat, toPath } from "../io/files.ts";
import { baseName } from "../io/paths.ts";
import type { PickedFiles } from "../io/picked.ts";
import { openFrozenGraph } from "./frozen.ts";
import { GraphModel, type LoadedModel } from "./model.ts";
import { findSavedModel } from "./saved-model/folder.ts";
import { openSavedModel } from "./saved-model/source.ts";
import type { LoadOptions, ModelSource } from "./source.ts";
import { findTfjsModel, openTfjsModel } from "./tfjs/source.ts";

/** Parses a model, but reads none of a SavedModel's weights and runs nothing. */
export async function openModel(location: PathLike, options: LoadOptions = {}): Promise<ModelSource> {
  const path = toPath(location);
  if (/\.(keras|h5|hdf5)$/i.test(baseName(path))) return (await import("./keras.ts")).openKerasModel(path, options);
  const savedModel = await findSavedModel(path, options.signal);
  if (savedModel) return openSavedModel(savedModel, options);
  const tfjsModel = await findTfjsModel(path, options.signal);
  if (tfjsModel) return openTfjsModel(tfjsModel, options);
  const info = await stat(path, options.signal);
  if (!info) throw notFound(`There is no model at ${path}.`);
  if (info.isDirectory) throw notFound(`The folder ${path} holds no saved_model.pb or model.json.`);
  return openFrozenGraph(path, await readFile(path, options.signal), options);
}

/**
 * Opens a SavedModel (its folder, or `saved_model.pb`), a frozen GraphDef, a `.keras` or `.h5` file, or a TF.js model
 * (its folder, or `model.json`), from a local path, a URL, or the files that a page's user has picked or dropped.
 */
export async function loadModel(path: PathLike | PickedFiles, options: LoadOptions = {}): Promise<LoadedModel> {
  return atLocation(path, options, async (found) => {
    await startAskedGpu();
    return GraphModel.start(await openModel(found, options), options.signatures, options.signal);
  });
}
