// Reads both of TensorFlow's layouts: the shards of `save` and `snapshot`, and the chunks of a distributed snapshot.

import { fromText } from "@bufbuild/protobuf/txtpb";
import { type SavedStructure, tensorSpecOf } from "../../api/structures.ts";
import { dataLoss, failedPrecondition, notFound, StatusError, unimplemented } from "../../core/errors.ts";
import { leavesOf } from "../../core/nest.ts";
import { checkSignal } from "../../core/suspension.ts";
import { decodeText } from "../../core/text.ts";
import { decoding } from "../../formats/damage.ts";
import { decodeMessage } from "../../formats/message.ts";
import { DistributedSnapshotMetadataSchema, SnapshotMetadataRecordSchema } from "../../formats/protos/snapshot_pb.ts";
import { StructuredValueSchema } from "../../formats/protos/struct_pb.ts";
import { isFile, listFolder, readFile, resolveInside, stat } from "../../io/files.ts";
import { joinPath } from "../../io/paths.ts";
import type { Stage } from "../stage.ts";
import { interleave } from "../stages/joins.ts";
import { mapStructure } from "./components.ts";
import type { LoadDatasetOptions, ShardCompression } from "./options.ts";
import { checkShardCompression, FORMAT_VERSION, NAMES, shardStage } from "./shards.ts";

export interface SavedDataset {
  readonly folder: string;
  readonly structure: SavedStructure;
  /** The number of elements, where the files record it. */
  readonly count?: number;
  readonly shards: Stage<Stage>;
}

export type ShardCombiner = (shards: Stage<Stage>) => Stage;

type Options = Pick<LoadDatasetOptions, "compression" | "wait" | "signal">;

const POLL_MS = 200;

async function waitBriefly(...signals: (AbortSignal | undefined)[]): Promise<void> {
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  signals.forEach(checkSignal);
}

/** The file names that match a pattern, in numeric order; none if the folder is missing. */
async function numberedNames(folder: string, pattern: RegExp): Promise<string[]> {
  const names = (await stat(folder)) ? await listFolder(folder) : [];
  return names.filter((name) => pattern.test(name)).sort(new Intl.Collator("en", { numeric: true }).compare);
}

const decodeSpec = (path: string, bytes: Uint8Array): SavedStructure =>
  decoding(path, () => decodeMessage(StructuredValueSchema, bytes));

async function openShards(folder: string, bytes: Uint8Array, given?: ShardCompression) {
  const [path, specPath] = [joinPath(folder, NAMES.metadata), joinPath(folder, NAMES.spec)];
  const metadata = decoding(path, () => decodeMessage(SnapshotMetadataRecordSchema, bytes));
  if (!metadata.finalized) return undefined;
  if (metadata.version !== FORMAT_VERSION)
    throw unimplemented(`${path} has the format version ${metadata.version}, but only ${FORMAT_VERSION} is supported.`);
  const structure = decodeSpec(specPath, await readFile(specPath));
  const shards: Stage<Stage> = {
    cacheKey: ["shards", folder, metadata.runId],
    async *open() {
      // An empty dataset has no folder for its run.
      if (metadata.numElements === 0n && !(await stat(joinPath(folder, metadata.runId)))) return;
      const run = await resolveInside(folder, metadata.runId);
      for (const shard of await numberedNames(run, /^-?\d+\.shard$/)) {
        const files = await numberedNames(joinPath(run, shard), /^\d+\.snapshot$/);
        const paths = files.map((file) => joinPath(run, shard, file));
        yield [shardStage(paths, structure, given)];
      }
    },
  };
  // TensorFlow's `snapshot` sets the hash, and does not record the number of elements.
  const count = metadata.graphHash && metadata.numElements === 0n ? undefined : Number(metadata.numElements);
  return { folder, structure, count, shards };
}

/** Lists the chunks written so far. The DONE file is checked before the listing, so that no chunk is missed. */
async function chunksIn(folder: string): Promise<{ names: string[]; isDone: boolean }> {
  const failure = joinPath(folder, NAMES.error);
  if (await isFile(failure))
    throw new StatusError("ABORTED", `Writing ${folder} failed: ${decodeText(await readFile(failure)).trim()}`);
  const isDone = await isFile(joinPath(folder, NAMES.done));
  return { names: await numberedNames(joinPath(folder, NAMES.chunks), /^chunk_\d+_\d+_\d+$/), isDone };
}

async function openChunks(folder: string, text: string, { compression, wait, signal }: Options) {
  const path = joinPath(folder, NAMES.metadata);
  const metadata = decoding(path, () => fromText(DistributedSnapshotMetadataSchema, text));
  const structure = decodeSpec(path, metadata.elementSpec);
  const now = await chunksIn(folder);
  if (!now.isDone && !wait) return undefined;
  const shards: Stage<Stage> = {
    cacheKey: ["chunks", folder],
    listing: () => chunksIn(folder),
    async *open(context) {
      for (const seen = new Set<string>(); ; await waitBriefly(signal, context.signal)) {
        const { names, isDone } = await chunksIn(folder);
        for (const name of names.filter((each) => !seen.has(each))) {
          seen.add(name);
          yield [shardStage([joinPath(folder, NAMES.chunks, name)], structure, compression)];
        }
        if (isDone) return;
      }
    },
  };
  // A chunk's name ends in its number of elements.
  const count = now.isDone ? now.names.reduce((sum, name) => sum + Number(name.split("_")[3]), 0) : undefined;
  return { folder, structure, count, shards };
}

/** Opens the dataset in a folder; `undefined` if it is missing or not yet readable. */
export async function openSaved(folder: string, options: Options = {}): Promise<SavedDataset | undefined> {
  const path = joinPath(folder, NAMES.metadata);
  if (!(await isFile(path, options.signal))) return undefined;
  const bytes = await readFile(path, options.signal);
  const text = decodeText(bytes);
  return text.startsWith("element_spec")
    ? openChunks(folder, text, options)
    : openShards(folder, bytes, options.compression);
}

export async function findSaved(folder: string, options: Options): Promise<SavedDataset> {
  if (options.compression !== undefined) checkShardCompression(options.compression);
  for (; ; await waitBriefly(options.signal)) {
    const saved = await openSaved(folder, options);
    if (saved) return saved;
    if (options.wait) continue;
    throw (await isFile(joinPath(folder, NAMES.metadata)))
      ? failedPrecondition(`The dataset in ${folder} is unfinished. If it is being written, load it with wait: true.`)
      : notFound(`There is no saved dataset in ${folder}: it has no ${NAMES.metadata}.`);
  }
}

export function readSaved({ folder, structure, count, shards }: SavedDataset, combine?: ShardCombiner): Stage {
  if (combine) return combine(shards);
  const elements = interleave(shards, { cycleLength: 1 });
  const specs = mapStructure(structure, tensorSpecOf);
  return {
    cacheKey: elements.cacheKey,
    count,
    spec: async () => (leavesOf(specs).every(Boolean) ? specs : undefined),
    async *open(context) {
      let found = 0;
      for await (const run of elements.open(context)) {
        found += run.length;
        yield run;
      }
      if (count !== undefined && found !== count)
        throw dataLoss(`The dataset in ${folder} should have ${count} elements, but its files hold ${found}.`);
    },
  };
}
