// Reads a SavedModel's main file.

import { dataLoss, notFound } from "../../core/errors.ts";
import { runLater, type Suspendable, wrapSteps } from "../../core/suspension.ts";
import { decodeInSteps } from "../../formats/message.ts";
import { type MetaGraphDef, SavedModelSchema } from "../../formats/protos/saved_model_pb.ts";
import { EXPECTED, parsing } from "../../formats/wrong-file.ts";
import { readFile } from "../../io/files.ts";
import { baseName, parentOf } from "../../io/paths.ts";
import { loadOpsOf } from "../../ops/on-demand.node.ts";
import type { LoadOptions } from "../source.ts";
import { SERVING_TAG, TEXT_FILE } from "./folder.ts";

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
