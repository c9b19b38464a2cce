// The text file named "checkpoint", in which a folder lists its checkpoints.

import { create } from "@bufbuild/protobuf";
import { fromText, toText } from "@bufbuild/protobuf/txtpb";
import { invalidArgument, notFound, StatusError } from "../../core/errors.ts";
import { decodeText, encodeText } from "../../core/text.ts";
import { isFile, listFolder, readFile, stat, writeFile } from "../../io/files.ts";
import { baseName, joinPath } from "../../io/paths.ts";
import { findFirst } from "../../io/search.ts";
import { CheckpointStateSchema } from "../protos/checkpoint_state_pb.ts";
import { EXPECTED, parsing, refuseOtherFile } from "../wrong-file.ts";
import { indexPath, prefixOf } from "./names.ts";

export interface ListedCheckpoint {
  /** The last name of its prefix. */
  readonly name: string;
  /** When it was saved, in seconds since 1970. */
  readonly time: number;
}

export interface FolderState {
  readonly latest?: string;
  /** Oldest first. */
  readonly checkpoints: readonly ListedCheckpoint[];
  /** Checkpoints from this time or earlier are never deleted. */
  readonly preservedUntil: number;
}

const statePath = (folder: string): string => joinPath(folder, "checkpoint");

/**
 * Python often lists absolute paths, from the machine that trained. Only their last names are used, so a folder
 * can be moved, and its list cannot point anyone at a file outside it.
 */
export async function readFolderState(folder: string): Promise<FolderState | undefined> {
  const path = statePath(folder);
  if (!(await isFile(path))) return undefined;
  const bytes = await readFile(path);
  const state = parsing(path, bytes, EXPECTED.checkpointList, () => fromText(CheckpointStateSchema, decodeText(bytes)));
  const nameOf = (listed: string): string => baseName(listed.replace(/^.*:\/\//, ""));
  const isName = (name: string): boolean => !["", ".", ".."].includes(name);
  const times = state.allModelCheckpointTimestamps;
  return {
    latest: [nameOf(state.modelCheckpointPath)].find(isName),
    checkpoints: state.allModelCheckpointPaths
      .map((listed, i) => ({ name: nameOf(listed), time: times[i] ?? 0 }))
      .filter(({ name }) => isName(name)),
    preservedUntil: state.lastPreservedTimestamp,
  };
}

export async function writeFolderState(folder: string, { latest, checkpoints, preservedUntil }: FolderState) {
  const state = create(CheckpointStateSchema, {
    modelCheckpointPath: latest,
    allModelCheckpointPaths: checkpoints.map(({ name }) => name),
    allModelCheckpointTimestamps: checkpoints.map(({ time }) => time),
    lastPreservedTimestamp: preservedUntil,
  });
  await writeFile(statePath(folder), encodeText(toText(CheckpointStateSchema, state)));
}

const ifPresent = async (prefix: string): Promise<string | undefined> =>
  (await isFile(indexPath(prefix))) ? prefix : undefined;

/** The prefix of the checkpoint that a folder lists as its latest, if that is there. */
export async function latestIn(folder: string): Promise<string | undefined> {
  const latest = (await readFolderState(folder))?.latest;
  return latest === undefined ? undefined : ifPresent(joinPath(folder, latest));
}

/**
 * Resolves a prefix, an index, a data file, a folder of checkpoints or a SavedModel's folder to a checkpoint prefix.
 */
export async function findCheckpoint(path: string): Promise<string> {
  const prefix = await findFirst([
    () => ifPresent(prefixOf(path)),
    () => latestIn(path),
    () => ifPresent(joinPath(path, "variables", "variables")),
    () => soleCheckpointIn(path),
  ]);
  if (prefix !== undefined) return prefix;
  if (prefixOf(path) === path) await refuseOtherFile(path, EXPECTED.checkpoint);
  throw notFound(
    `There is no checkpoint at ${path}: neither ${indexPath(prefixOf(path))} nor a folder that holds one.`,
  );
}

async function soleCheckpointIn(folder: string): Promise<string | undefined> {
  if (!(await stat(folder))?.isDirectory) return undefined;
  const names = (await listIfPossible(folder)).filter((name) => name.endsWith(".index")).map(prefixOf);
  if (names.length <= 1) return names.length === 0 ? undefined : joinPath(folder, names[0]);
  throw invalidArgument(`${folder} does not say which checkpoint is its latest. Name one of ${names.join(", ")}.`);
}

async function listIfPossible(folder: string): Promise<string[]> {
  try {
    return await listFolder(folder);
  } catch (error) {
    if (error instanceof StatusError && error.code === "UNIMPLEMENTED") return [];
    throw error;
  }
}
