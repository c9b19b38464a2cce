// Detects what a path holds, and prints its description.

import { invalidArgument, notFound, StatusError } from "../core/errors.ts";
import { prefixOf } from "../formats/bundle/names.ts";
import { findCheckpoint } from "../formats/bundle/state.ts";
import { isFile, toPath } from "../io/files.ts";
import { baseName, parentOf } from "../io/paths.ts";
import { findFirst } from "../io/search.ts";
import { findModelFile } from "../models/load.ts";
import { describeDataset, holdsDataset } from "./describe/dataset.ts";
import { describeEvents } from "./describe/events.ts";
import { describeModel } from "./describe/model.ts";
import { describeRecords, recordCompression } from "./describe/records.ts";
import { describeCheckpoint, describeNumpy, describeStoredTensor } from "./describe/tensors.ts";
import { extensionOf } from "./inputs.ts";
import { type Description, print, printJson } from "./print.ts";

interface ShowOptions {
  readonly json?: boolean;
  readonly parameters?: boolean;
  readonly tensor?: string;
  readonly records: number;
  readonly tags?: string[];
}

/** A path to a folder's `checkpoint` file means the folder itself. */
const checkpointAt = async (path: string): Promise<string> =>
  findCheckpoint(baseName(path) === "checkpoint" && (await isFile(path)) ? parentOf(path) : path);

async function describeFile(path: string, options: ShowOptions): Promise<Description> {
  if (/^np[yz]$/.test(extensionOf(path))) return describeNumpy(path);
  if (prefixOf(path) !== path || baseName(path) === "checkpoint") return describeCheckpoint(await checkpointAt(path));
  if (baseName(path).includes("tfevents")) return describeEvents(path);
  const compression = await recordCompression(path);
  return compression === undefined ? describeModel(path, options) : describeRecords(path, compression, options.records);
}

async function describe(location: string, options: ShowOptions): Promise<Description> {
  if (location === "") throw invalidArgument("The path is empty.");
  const path = toPath(location);
  if (options.tensor !== undefined) return describeStoredTensor(await checkpointAt(path), options.tensor);
  const found = await findFirst([
    async () => {
      const file = await findModelFile(path);
      if (file === undefined) return undefined;
      const isModel = file !== path || /^saved_model\.pb(txt)?$|\.json$/i.test(baseName(path));
      return isModel ? describeModel(path, options) : describeFile(path, options);
    },
    async () => ((await holdsDataset(path)) ? describeDataset(path) : undefined),
    async () => {
      const prefix = await checkpointAt(path).catch((error) => {
        if (!(error instanceof StatusError && error.code === "NOT_FOUND")) throw error;
      });
      return prefix ? describeCheckpoint(prefix) : undefined;
    },
  ]);
  if (found) return found;
  throw notFound(`There is no model, checkpoint or record file at ${path}.`);
}

export async function show(path: string, options: ShowOptions): Promise<void> {
  const description = await describe(path, options);
  if (options.json) printJson(description.json());
  else print(description.lines());
}
