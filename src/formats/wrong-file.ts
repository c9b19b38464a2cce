// The error for a file that a reader cannot read: what the file is not, what it is, and what to give in its place.

import { type StatusCode, StatusError } from "../core/errors.ts";
import { isFile, streamFile } from "../io/files.ts";
import { damageAt, isNotDamage } from "./damage.ts";
import { describeKind, FETCH_AGAIN, type KindName, kindOf } from "./file-kinds.ts";

export interface Expected {
  /** Completes "is not". */
  readonly name: string;
  /** The kinds that are right. A file of such a kind that cannot be read is cut short or damaged. */
  readonly kinds: readonly KindName[];
  /** Completes "Give". */
  readonly wanted: string;
}

const ZIPS = ["keras", "npz", "zip", "zippedModel", "torch"] as const;

export const EXPECTED = {
  model: {
    name: "a model that can be opened",
    kinds: ["graphDef", "textGraphDef"],
    wanted: "a SavedModel's folder, a frozen GraphDef, a .keras or .h5 file, or a TF.js model.json",
  },
  savedModel: {
    name: "a SavedModel",
    kinds: ["savedModel", "textSavedModel"],
    wanted: "the folder that tf.saved_model.save or model.export wrote",
  },
  graphDef: {
    name: "a GraphDef",
    kinds: ["graphDef", "textGraphDef"],
    wanted: "a frozen graph, as bytes or in the text format",
  },
  keras: {
    name: "a Keras file",
    kinds: ["keras", "zip", "hdf5", "json"],
    wanted: "a .keras or .h5 file, or the model.json of a TF.js layers model",
  },
  hdf5: { name: "an HDF5 file", kinds: ["hdf5"], wanted: "the file as Keras wrote it" },
  zip: { name: "a zip archive", kinds: ZIPS, wanted: "the archive as it was written" },
  tfjs: { name: "a TF.js model", kinds: ["json"], wanted: "the model.json that lists the model's weights" },
  tfjsShard: {
    name: "a shard of TF.js weights",
    kinds: ["tfjsShard"],
    wanted: "the file that was written with model.json",
  },
  checkpoint: {
    name: "a checkpoint",
    kinds: ["index"],
    wanted: "the prefix that the .index and .data files share, or their folder",
  },
  checkpointShard: {
    name: "a checkpoint's data",
    kinds: ["shard"],
    wanted: "the file that was written with the index",
  },
  checkpointList: { name: "a list of checkpoints", kinds: ["text"], wanted: "a checkpoint's prefix" },
  npy: { name: "a .npy file", kinds: ["npy"], wanted: "a file from numpy.save" },
  npz: { name: "a .npz file", kinds: ["npz", "zip"], wanted: "a file from numpy.savez" },
  records: { name: "a TFRecord file", kinds: ["records"], wanted: "a file from a TFRecordWriter" },
} satisfies Record<string, Expected>;

export interface Fault {
  /** What the parser threw. Its words stay out of the message. */
  readonly cause?: unknown;
  /** What is wrong, in our own words, should the file be of the right kind. */
  readonly detail?: string;
  /** DATA_LOSS by default. */
  readonly code?: StatusCode;
}

function explain(place: string, bytes: Uint8Array, { name, kinds, wanted }: Expected, detail?: string): string {
  const found = kindOf(bytes, place);
  if (!found) return `${place} is not ${name}, or is damaged or cut short at its start. Give ${wanted}.`;
  const kind = describeKind(found);
  if (!kinds.includes(found))
    return [`${place} is not ${name}: it is ${kind.name}.`, kind.advice, `Give ${wanted}.`].filter(Boolean).join(" ");
  if (kind.isCutShort?.(bytes))
    return `${place} is cut short: it starts as ${kind.name}, but ends after ${bytes.length} bytes. ${FETCH_AGAIN}`;
  return `${place} is damaged${detail ? `: ${detail.replace(/\.$/, "")}` : ""}. ${FETCH_AGAIN}`;
}

/** `place` is the file's path, or else says where the bytes came from. */
export function wrongFile(place: string, bytes: Uint8Array, expected: Expected, fault: Fault = {}): StatusError {
  const { cause, detail, code = "DATA_LOSS" } = fault;
  return new StatusError(code, explain(place, bytes, expected, detail), { cause });
}

/** Whether an error is in our words throughout, and quotes no library's. */
const isOurs = (error: unknown): error is StatusError =>
  error instanceof StatusError && (error.cause === undefined || isOurs(error.cause));

/** Runs a parser of a whole file. What it says of limits and of missing features is passed on. */
export function parsing<T>(place: string, bytes: Uint8Array, expected: Expected, parse: () => T, code?: StatusCode): T {
  try {
    return parse();
  } catch (cause) {
    if (isNotDamage(cause)) throw damageAt(place, cause);
    throw wrongFile(place, bytes, expected, { cause, code, detail: isOurs(cause) ? cause.message : undefined });
  }
}

/** Refuses a file that is plainly of another kind, before a parser can take it for its own. */
export function refuseOtherKind(place: string, bytes: Uint8Array, expected: Expected): void {
  const kind = kindOf(bytes, place);
  if (kind && !expected.kinds.includes(kind)) throw wrongFile(place, bytes, expected);
}

/** For data that has no mark of its own: refuses what a failed download or checkout leaves in its place. */
export function refuseStandIn(place: string, head: Uint8Array, expected: Expected): void {
  if (["empty", "lfs", "html", "xml"].includes(kindOf(head) ?? "")) throw wrongFile(place, head, expected);
}

/** For a reader that found nothing of its own at `path`: says what is there, if that is a file of another kind. */
export async function refuseOtherFile(path: string, expected: Expected, signal?: AbortSignal): Promise<void> {
  if (!(await isFile(path, signal))) return;
  let head: Uint8Array = new Uint8Array();
  for await (head of streamFile(path, signal)) break;
  throw wrongFile(path, head, { ...expected, kinds: [] }, { code: "NOT_FOUND" });
}
