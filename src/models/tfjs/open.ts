// Finds a TF.js model, and tells a layers model from a graph model. Each has its own reader.

import { parseJson } from "../../formats/json.ts";
import { isLayersModel } from "../../formats/tfjs/manifest.ts";
import { EXPECTED, parsing } from "../../formats/wrong-file.ts";
import { readFile } from "../../io/files.ts";
import { baseName, joinPath } from "../../io/paths.ts";
import { firstFile } from "../../io/search.ts";
import type { LoadOptions, ModelSource } from "../source.ts";

/** The JSON file that a path stands for: itself, or the `model.json` in its folder. */
export async function findTfjsModel(path: string, signal?: AbortSignal): Promise<string | undefined> {
  const file = await firstFile([path, joinPath(path, "model.json")], signal);
  return file !== undefined && /\.json$/i.test(baseName(file)) ? file : undefined;
}

export async function openTfjsModel(file: string, options: LoadOptions): Promise<ModelSource> {
  const bytes = await readFile(file, options.signal);
  const json = parsing(file, bytes, EXPECTED.tfjs, () => parseJson(bytes));
  if (isLayersModel(json)) return (await import("../keras.ts")).openKerasModel(file, options);
  return (await import("./source.ts")).openGraphModel(file, json, options);
}
