// The state that `fit` needs to resume. Its file uses TFRecord framing: one record of JSON, and one for each tensor.

import { fromBinary, toBinary } from "@bufbuild/protobuf";
import type { SavedProgress } from "../../api/random/progress.ts";
import { dataLoss } from "../../core/errors.ts";
import { isPlainObject, mapLeaves } from "../../core/nest.ts";
import { Tensor } from "../../core/tensor.ts";
import { decodeText, encodeText } from "../../core/text.ts";
import { TensorProtoSchema } from "../../formats/protos/tensor_pb.ts";
import { tensorFromProto, tensorToProto } from "../../formats/tensor-proto.ts";
import { frameRecord, parseRecords } from "../../formats/tfrecord.ts";
import { streamFile, writeFile } from "../../io/files.ts";
import type { DataPosition } from "./cursor.ts";
import type { History } from "./logs.ts";

export interface FitBackup {
  readonly epoch: number;
  /** The number of steps taken in this epoch, and in the whole run. */
  readonly step: number;
  readonly allSteps: number;
  readonly isStopping: boolean;
  readonly place: DataPosition;
  readonly history: History;
  readonly variables: readonly Tensor[];
  readonly callbacks: readonly unknown[];
  /** Backups of earlier releases lack it. */
  readonly random?: SavedProgress;
}

const FORMAT = "tensorloom fit backup 1";

export async function writeBackup(path: string, snapshot: FitBackup): Promise<void> {
  const tensors: Tensor[] = [];
  const state = mapLeaves(snapshot, (leaf) => {
    if (leaf instanceof Tensor) return { $tensor: tensors.push(leaf.operand()) - 1 };
    return typeof leaf === "number" && !Number.isFinite(leaf) ? { $number: String(leaf) } : leaf;
  });
  async function* records(): AsyncGenerator<Uint8Array> {
    yield frameRecord(encodeText(JSON.stringify({ format: FORMAT, tensors: tensors.length, state })));
    for (const tensor of tensors) yield frameRecord(toBinary(TensorProtoSchema, tensorToProto(await tensor.settled())));
  }
  await writeFile(path, records());
}

export async function readBackup(
  path: string,
  chunks: AsyncIterable<Uint8Array> = streamFile(path),
): Promise<FitBackup> {
  const records: Uint8Array[] = [];
  for await (const record of parseRecords(chunks, path)) records.push(record);
  const header = decodeText(records.shift() ?? new Uint8Array());
  if (!header.startsWith(`{"format":"${FORMAT}"`)) throw dataLoss(`${path} is not a backup of a run of fit.`);
  const tensors = records.map((record) => tensorFromProto(fromBinary(TensorProtoSchema, record)));
  const { tensors: count, state } = JSON.parse(header, (_, value) => {
    if (!isPlainObject(value)) return value;
    return "$tensor" in value ? tensors[value.$tensor as number] : "$number" in value ? Number(value.$number) : value;
  });
  if (count !== tensors.length) throw dataLoss(`${path} is cut short: it has ${tensors.length} of ${count} tensors.`);
  return state;
}
