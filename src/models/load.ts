// Detects a model's format from its path and its first bytes.

import { startAskedGpu } from "../backends/gpu/open.ts";
import { failedPrecondition, notFound } from "../core/errors.ts";
import { checkOptions } from "../core/options.ts";
import { kindOf } from "../formats/file-kinds.ts";
import { atLocation } from "../formats/model-location.ts";
import type { ModelArtifacts, ModelHandler } from "../formats/tfjs/artifacts.ts";
import { EXPECTED } from "../formats/wrong-file.ts";
import { type PathLike, readFile, stat, toPath } from "../io/files.ts";
import { baseName } from "../io/paths.ts";
import type { PickedFiles } from "../io/picked.ts";
import { findFirst, firstFile } from "../io/search.ts";
import { GraphModel, type LoadedModel } from "./model.ts";
import { findSavedModel, MAIN_FILES } from "./saved-model/folder.ts";
import type { LoadOptions, ModelSource } from "./source.ts";

// Each format loads on use, so that a page fetches only the reader that its model needs.
const tfjs = () => import("./tfjs/open.ts");

/** The main file of the model in a folder, or else the path itself if it is a file. */
export const findModelFile = (path: string, signal?: AbortSignal): Promise<string | undefined> =>
  findFirst([
    () => findSavedModel(path, signal),
    async () => (await tfjs()).findTfjsModel(path, signal),
    () => firstFile([path], signal),
  ]);

/** Parses a model, but reads none of a SavedModel's weights and runs nothing. */
export async function openModel(location: PathLike, options: LoadOptions = {}): Promise<ModelSource> {
  const path = toPath(location);
  const openKeras = async (): Promise<ModelSource> => (await import("./keras.ts")).openKerasModel(path, options);
  if (/\.(keras|h5|hdf5)$/i.test(baseName(path))) return openKeras();
  const mainFile = await findModelFile(path, options.signal);
  if (!mainFile) {
    if (!(await stat(path, options.signal))) throw notFound(`There is no model at ${path}.`);
    throw notFound(`The folder ${path} holds no saved_model.pb or model.json. Give ${EXPECTED.model.wanted}.`);
  }
  if (MAIN_FILES.includes(baseName(mainFile)))
    return (await import("./saved-model/source.ts")).openSavedModel(mainFile, options);
  if (/\.json$/i.test(baseName(mainFile))) return (await tfjs()).openTfjsModel(mainFile, options);
  const bytes = await readFile(path, options.signal);
  // A download may have lost its extension.
  const kind = kindOf(bytes);
  if (kind === "keras" || kind === "hdf5") return openKeras();
  if (kind === "tflite") return (await import("./tflite/source.ts")).openLiteModel(path, bytes, options);
  if (kind === "json") return (await tfjs()).openTfjsModel(path, options);
  return (await import("./frozen.ts")).openFrozenGraph(path, bytes, options);
}

/** Holds the only reference to the model, so that releasing it frees everything at once. */
function releasable(model: GraphModel | undefined): LoadedModel {
  const live = (): GraphModel => {
    if (model) return model;
    throw failedPrecondition("The model has been released.");
  };
  return {
    format: live().format,
    signatures: live().signatures,
    run: async (inputs, options) => live().run(inputs, options),
    runSync: (inputs, options) => live().runSync(inputs, options),
    resetStates: () => live().resetStates(),
    release() {
      model = undefined;
    },
  };
}

/**
 * Opens a SavedModel (its folder, or `saved_model.pb`), a frozen GraphDef, a `.keras`, `.h5` or `.tflite` file, or a
 * TF.js model (its folder, or `model.json`), from a local path, a URL, or the files that a page's user has picked or
 * dropped. It also takes a TF.js model's artifacts, or an IO handler that gives them.
 */
export async function loadModel(
  path: PathLike | PickedFiles | ModelArtifacts | ModelHandler,
  options: LoadOptions = {},
): Promise<LoadedModel> {
  checkOptions("loadModel", options, ["tags", "signatures", "allowFiles", "onProgress", "signal"]);
  return atLocation(path, options, async (found) => {
    await startAskedGpu();
    return releasable(await GraphModel.start(await openModel(found, options), options.signatures, options.signal));
  });
}
