// A TF.js model in memory, as its IO handlers give and take it, and the files that hold the same model.

import { invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { concatBytes } from "../../io/bytes.ts";
import { removeFile } from "../../io/files.ts";
import { joinPath } from "../../io/paths.ts";
import { mountTree } from "../../io/picked.ts";

/** What TF.js calls `ModelArtifacts`. Its other fields, such as `signature`, are read too. */
export interface ModelArtifacts {
  readonly modelTopology?: object;
  readonly weightSpecs?: readonly object[];
  readonly weightData?: ArrayBuffer | ArrayBufferView | readonly (ArrayBuffer | ArrayBufferView)[];
}

/** What TF.js calls an `IOHandler`, as `io.fromMemory`, `io.http` or `io.browserFiles` makes one. */
export interface ModelHandler {
  load?(): ModelArtifacts | Promise<ModelArtifacts>;
}

export const MODEL_FILE = "model.json";
const WEIGHTS_FILE = "weights.bin";

function bytesOf(data: unknown): Uint8Array {
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  throw invalidArgument("The artifacts' weightData must be an ArrayBuffer, or an array of them.");
}

/** The weights come first, so that a writer that stops early leaves no new model.json without them. */
export function filesOfArtifacts(artifacts: ModelArtifacts): Map<string, Uint8Array> {
  const { weightSpecs = [], weightData = [], ...fields } = artifacts ?? {};
  if (!isPlainObject(fields.modelTopology)) throw invalidArgument("The artifacts' modelTopology must be parsed JSON.");
  const json = JSON.stringify({ ...fields, weightsManifest: [{ paths: [WEIGHTS_FILE], weights: weightSpecs }] });
  return new Map([
    [WEIGHTS_FILE, concatBytes([weightData].flat().map(bytesOf))],
    [MODEL_FILE, new TextEncoder().encode(json)],
  ]);
}

/** Gives the model a path while `read` runs. Its readers take all the weights as they load. */
export async function withMounted<T>(
  model: ModelArtifacts & ModelHandler,
  read: (path: string) => Promise<T>,
): Promise<T> {
  const files = filesOfArtifacts(typeof model.load === "function" ? await model.load() : model);
  const folder = mountTree(
    new Map([...files].map(([name, bytes]) => [name, new File([bytes as Uint8Array<ArrayBuffer>], name)])),
  );
  try {
    return await read(joinPath(folder, MODEL_FILE));
  } finally {
    for (const name of files.keys()) await removeFile(joinPath(folder, name));
  }
}
