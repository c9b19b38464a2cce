// Loads and saves TF.js's models at `file://` paths.

import { dirname, join, resolve } from "node:path";
import * as tfjs from "@tensorflow/tfjs";
import { invalidArgument } from "../../core/errors.ts";
import { decoding } from "../../formats/damage.ts";
import { parseJson } from "../../formats/json.ts";
import { filesOfArtifacts, MODEL_FILE } from "../../formats/tfjs/artifacts.ts";
import { concatBytes } from "../../io/bytes.ts";
import { makeFolder, readFile, resolveInside, writeFile } from "../../io/files.ts";

const SCHEME = "file://";

async function load(path: string): Promise<tfjs.io.ModelArtifacts> {
  const bytes = await readFile(path);
  const json = decoding(path, () => parseJson(bytes)) as tfjs.io.ModelJSON;
  return tfjs.io.getModelArtifactsForJSON(json, async (groups) => {
    const read = async (shard: string): Promise<Uint8Array> => readFile(await resolveInside(dirname(path), shard));
    const shards = await Promise.all(groups.flatMap(({ paths }) => paths).map(read));
    return [groups.flatMap(({ weights }) => weights), new Uint8Array(concatBytes(shards)).buffer];
  });
}

async function save(folder: string, artifacts: tfjs.io.ModelArtifacts): Promise<tfjs.io.SaveResult> {
  const files = filesOfArtifacts(artifacts);
  await makeFolder(folder);
  for (const [name, bytes] of files) await writeFile(join(folder, name), bytes);
  return { modelArtifactsInfo: tfjs.io.getModelArtifactsInfoForJSON(artifacts) };
}

/** A handler that loads from a `model.json`, or saves one with its weights in a folder. The path may be relative. */
export function fileSystem(path: string): Required<tfjs.io.IOHandler> {
  if (typeof path !== "string") throw invalidArgument(`fileSystem takes one path: of a ${MODEL_FILE}, or of a folder.`);
  const absolute = resolve(path);
  return { load: () => load(absolute), save: (artifacts) => save(absolute, artifacts) };
}

/** What follows the scheme is a plain path and not a URL's, so `file://./model` is relative. */
export const fileRouter = (url: string | string[]): tfjs.io.IOHandler =>
  (typeof url === "string" && url.startsWith(SCHEME)
    ? fileSystem(url.slice(SCHEME.length))
    : null) as tfjs.io.IOHandler;
