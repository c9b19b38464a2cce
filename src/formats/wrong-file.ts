// Builds the error for an unreadable file: what was expected, what the file is, and what to give instead.

import { type StatusCode, StatusError } from "../core/errors.ts";
import { isFile, streamFile } from "../io/files.ts";
import { damageAt, isNotDamage } from "./damage.ts";
import { describeKind, FETCH_AGAIN, type KindName, kindOf } from "./file-kinds.ts";

export interface Expected {
  /** The expected kind's description in a message, after "is not". */
  readonly name: string;
  /** The accepted kinds. A file of such a kind that cannot be read is truncated or damaged. */
  readonly kinds: readonly KindName[];
  /** The advice in a message, after "Give". */
  readonly wanted: string;
}

const ZIPS = ["keras", "npz", "zip", "zippedModel", "torch"] as const;

export const EXPECTED = {
  model: {
    name: "a model that can be opened",
    kinds: ["graphDef", "textGraphDef"],
    wanted: "a SavedModel's folder, a frozen GraphDef, a .keras, .h5 or .tflite file, or a TF.js model.json",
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
  tflite: { name: "a TensorFlow Lite model", kinds: ["tflite"], wanted: "the file as the converter wrote it" },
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
  safetensors: {
    name: "a safetensors file",
    kinds: ["safetensors"],
    wanted: "a .safetensors file, or the index of its shards",
  },
  records: { name: "a TFRecord file", kinds: ["records"], wanted: "a file from a TFRecordWriter" },
} satisfies Record<string, Expected>;

export interface ReadFailure {
  /** The parser's error. Its text is not included in the message. */
  readonly cause?: unknown;
  /** What is wrong with the file, if it turns out to be of the right kind. */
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
export function wrongFile(place: string, bytes: Uint8Array, expected: Expected, fault: ReadFailure = {}): StatusError {
  const { cause, detail, code = "DATA_LOSS" } = fault;
  return new StatusError(code, explain(place, bytes, expected, detail), { cause });
}

/** Whether an error's message is entirely Tensorloom's own, and quotes no library's. */
const isOurs = (error: unknown): error is StatusError =>
  error instanceof StatusError && (error.cause === undefined || isOurs(error.cause));

/** Runs a parser of a whole file, and explains its failures. Errors about limits and missing features pass through. */
export function parsing<T>(place: string, bytes: Uint8Array, expected: Expected, parse: () => T, code?: StatusCode): T {
  try {
    return parse();
  } catch (cause) {
    if (isNotDamage(cause)) throw damageAt(place, cause);
    throw wrongFile(place, bytes, expected, { cause, code, detail: isOurs(cause) ? cause.message : undefined });
  }
}

/** Refuses a file that is clearly of another kind, before a parser can misread it. */
export function refuseOtherKind(place: string, bytes: Uint8Array, expected: Expected): void {
  const kind = kindOf(bytes, place);
  if (kind && !expected.kinds.includes(kind)) throw wrongFile(place, bytes, expected);
}

/** For formats without a signature: refuses what a failed download or checkout leaves, such as a web page. */
export function refusePlaceholderFile(place: string, head: Uint8Array, expected: Expected): void {
  if (["empty", "lfs", "html", "xml"].includes(kindOf(head) ?? "")) throw wrongFile(place, head, expected);
}

/** Called when a reader finds nothing to read at `path`. Throws if there is a file of another kind. */
export async function refuseOtherFile(path: string, expected: Expected, signal?: AbortSignal): Promise<void> {
  if (!(await isFile(path, signal))) return;
  let head: Uint8Array = new Uint8Array();
  for await (head of streamFile(path, signal)) break;
  throw wrongFile(path, head, { ...expected, kinds: [] }, { code: "NOT_FOUND" });
}
