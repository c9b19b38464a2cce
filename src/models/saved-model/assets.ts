// The files that a SavedModel brings along, such as vocabularies.

import { StatusError } from "../../core/errors.ts";
import { decodeMessage } from "../../formats/message.ts";
import { type AssetFileDef, AssetFileDefSchema, type MetaGraphDef } from "../../formats/protos/saved_model_pb.ts";
import { readFile, resolveInside } from "../../io/files.ts";
import { isWeb, joinInside, joinPath } from "../../io/paths.ts";
import { ASSETS_FOLDER } from "./folder.ts";

/** Early versions of TensorFlow listed assets in a collection. */
export function assetDefsOf({ assetFileDef, collectionDef }: MetaGraphDef): AssetFileDef[] {
  const collection = collectionDef.saved_model_assets?.kind;
  if (assetFileDef.length > 0 || collection?.case !== "anyList") return assetFileDef;
  return collection.value.value.map(({ value }) => decodeMessage(AssetFileDefSchema, value));
}

/** Holds assets in memory, because ops read files synchronously and the model may be at a URL. */
export class AssetStore {
  readonly #folder: string;
  readonly #contents = new Map<string, Uint8Array | StatusError>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** The path that the model's ops use for an asset. A name that leads out of the folder is refused. */
  pathOf(name: string): string {
    return joinInside(joinPath(this.#folder, ASSETS_FOLDER), name);
  }

  /** As in TensorFlow, a missing asset is an error only for the op that reads it. */
  async fetch(name: string, signal?: AbortSignal): Promise<void> {
    const path = this.pathOf(name);
    if (this.#contents.has(path)) return;
    try {
      this.#contents.set(path, await readFile(await resolveInside(this.#folder, `${ASSETS_FOLDER}/${name}`), signal));
    } catch (error) {
      // Some servers answer 403 for a missing file.
      const codes = isWeb(path) ? ["NOT_FOUND", "PERMISSION_DENIED"] : ["NOT_FOUND"];
      if (!(error instanceof StatusError && codes.includes(error.code))) throw error;
      this.#contents.set(path, error);
    }
  }

  /** The contents of an asset that has been fetched. */
  find(path: string): Uint8Array | undefined {
    const found = this.#contents.get(path);
    if (found instanceof StatusError) throw new StatusError(found.code, found.message);
    return found;
  }
}
