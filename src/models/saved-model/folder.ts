// The layout of a SavedModel's folder, and the reading of its main file.

import { dataLoss, notFound } from "../../core/errors.ts";
import { runLater, type Suspendable, wrapSteps } from "../../core/suspension.ts";
import { decodeInSteps } from "../../formats/message.ts";
import { type MetaGraphDef, SavedModelSchema } from "../../formats/protos/saved_model_pb.ts";
import { EXPECTED, parsing } from "../../formats/wrong-file.ts";
import { isFile, readFile } from "../../io/files.ts";
import { baseName, isWeb, joinPath, parentOf } from "../../io/paths.ts";
import { firstFile } from "../../io/search.ts";
import { loadOpsOf } from "../../ops/on-demand.node.ts";
import type { LoadOptions } from "../source.ts";

export const BINARY_FILE = "saved_model.pb";
const TEXT_FILE = "saved_model.pbtxt";
export const MAIN_FILES: readonly string[] = [BINARY_FILE, TEXT_FILE];
export const ASSETS_FOLDER = "assets";
/** The name of the checkpoint's folder, and of its prefix within that. */
export const VARIABLES = "variables";
export const SERVING_TAG = "serve";

export const variablesPrefix = (folder: string): string => joinPath(folder, VARIABLES, VARIABLES);

/** Where a save keeps the model that it is replacing, while the folder has no main file. */
export const previousModelIn = (folder: string): string => joinPath(folder, ".previous-model");

/** Returns the main file of the SavedModel at a path, or `undefined` if there is none. */
export async function findSavedModel(path: string, signal?: AbortSignal): Promise<string | undefined> {
  if (MAIN_FILES.includes(baseName(path))) return path;
  // A server may refuse to describe a folder, and still serve the files within.
  const isPlainFile = /\.\w+$/.test(baseName(path)) && (await isFile(path, signal).catch(() => false));
  if (isPlainFile) return undefined;
  // No save can be in progress over HTTP. Elsewhere the folder is tried again last, in case a save has just finished.
  const folders = isWeb(path) ? [path] : [path, previousModelIn(path), path];
  const candidates = folders.flatMap((folder) => MAIN_FILES.map((name) => joinPath(folder, name)));
  return firstFile(candidates, signal);
}

function chooseGraph(graphs: readonly MetaGraphDef[], file: string, wanted?: readonly string[]): MetaGraphDef {
  if (!wanted && graphs.length === 1) return graphs[0];
  const spell = (tags: readonly string[] = []): string => `[${[...new Set(tags)].sort().join(", ")}]`;
  const [tags, offered] = [spell(wanted ?? [SERVING_TAG]), graphs.map((graph) => spell(graph.metaInfoDef?.tags))];
  if (offered.includes(tags)) return graphs[offered.indexOf(tags)];
  throw notFound(`${file} has no graph with the tags ${tags}. It has: ${offered.join(", ")}.`);
}

export interface OpenedMetaGraph {
  /** The path of `saved_model.pb`, for errors. */
  readonly file: string;
  readonly folder: string;
  readonly meta: MetaGraphDef;
}

export async function readMetaGraphs(file: string, signal?: AbortSignal): Promise<MetaGraphDef[]> {
  const bytes = await readFile(file, signal);
  const text = baseName(file) === TEXT_FILE && (await import("./text.ts"));
  function* parse(): Suspendable<MetaGraphDef[]> {
    const { metaGraphs } = text ? text.parseTextModel(bytes) : yield* decodeInSteps(SavedModelSchema, bytes);
    if (!metaGraphs.some(({ graphDef }) => graphDef)) throw dataLoss("it holds no graph.");
    return metaGraphs;
  }
  return runLater(
    wrapSteps(parse(), (step) => parsing(file, bytes, EXPECTED.savedModel, step)),
    signal,
  );
}

export async function readMetaGraph(file: string, { tags, signal }: LoadOptions): Promise<OpenedMetaGraph> {
  const meta = chooseGraph(await readMetaGraphs(file, signal), file, tags);
  await loadOpsOf(meta.graphDef);
  return { file, folder: parentOf(file), meta };
}
