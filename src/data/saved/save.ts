import { create, toBinary } from "@bufbuild/protobuf";
import { toText } from "@bufbuild/protobuf/txtpb";
import type { TFRecordWriter } from "../../api/io/record-writer.ts";
import { RaggedTensor } from "../../api/ragged/ragged-tensor.ts";
import { alreadyExists, failedPrecondition, invalidArgument, messageOf, StatusError } from "../../core/errors.ts";
import { leavesOf, mapLeaves } from "../../core/nest.ts";
import { UNKNOWN } from "../../core/shape.ts";
import { checkSignal } from "../../core/suspension.ts";
import { encodeText } from "../../core/text.ts";
import { DistributedSnapshotMetadataSchema, SnapshotMetadataRecordSchema } from "../../formats/protos/snapshot_pb.ts";
import { StructuredValueSchema } from "../../formats/protos/struct_pb.ts";
import type { DataType } from "../../formats/protos/types_pb.ts";
import { dtypeToProto } from "../../formats/tensor-proto.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { isFile, makeFolder, removeFolder, writeFile } from "../../io/files.ts";
import { joinPath } from "../../io/paths.ts";
import { checkInteger } from "../arguments.ts";
import { StageCallback } from "../callback.ts";
import { copyOf } from "../copy.ts";
import { integerFrom, mapSpecShapes, onHost, relaxSpecs } from "../elements.ts";
import { IteratorContext } from "../iterator-context.ts";
import { elementsOf, type Stage } from "../stage.ts";
import { groupsOf } from "../stages/batches.ts";
import { type Component, describeElements, storedDType } from "./components.ts";
import type { SaveDatasetOptions, ShardCompression } from "./options.ts";
import { checkShardCompression, createShard, FORMAT_VERSION, NAMES, writeElement } from "./shards.ts";

/** Limited because each shard keeps a file open. */
const MAX_SHARDS = 1024;

/** Infers the element spec from the elements that are added. */
class SpecInference {
  #specs: unknown;
  #sample: unknown;

  constructor(declared: unknown) {
    this.#specs = declared;
  }

  add(tensors: unknown): void {
    const specs = mapLeaves(tensors, (leaf) => new TensorSpec((leaf as Component).shape, (leaf as Component).dtype));
    this.#specs = relaxSpecs("save", this.#specs ?? specs, specs);
    this.#sample ??= tensors;
    const kindsIn = (element: unknown): string =>
      String(
        leavesOf(element).map((leaf) =>
          leaf instanceof RaggedTensor ? leaf.raggedRank : storedDType(leaf as Component),
        ),
      );
    if (kindsIn(tensors) !== kindsIn(this.#sample))
      throw invalidArgument("save: a tensor must be dense, sparse or ragged alike in all elements.");
    if (leavesOf(tensors).length === 0) throw invalidArgument("save: an element must hold at least one tensor.");
  }

  /** Makes every size unknown, so that the spec also fits elements that have not been seen. */
  forgetSizes(): void {
    this.#specs = mapSpecShapes(this.#specs, (shape) => shape?.map(() => UNKNOWN) ?? null);
  }

  get isKnown(): boolean {
    return this.#specs !== undefined;
  }

  get dtypes(): DataType[] {
    const dtypes = this.#sample
      ? (leavesOf(this.#sample) as Component[]).map(storedDType)
      : (leavesOf(this.#specs) as TensorSpec[]).map(({ dtype }) => dtype);
    return dtypes.map(dtypeToProto);
  }

  encode(): Uint8Array {
    if (!this.isKnown) throw failedPrecondition("save: the dataset is empty, and nothing says what its elements are.");
    return toBinary(StructuredValueSchema, describeElements(this.#specs, this.#sample));
  }
}

interface Destination {
  readonly folder: string;
  readonly compression: ShardCompression;
  readonly shardOf: StageCallback | undefined;
  readonly snapshot?: {
    readonly graphHash: string;
    /** Called with the finished files. The metadata is written only if it returns true. */
    approve(files: readonly string[]): Promise<boolean>;
  };
}

/**
 * Writes the elements and yields each one. The shards go to a new folder, and the metadata that names it is written
 * last. So an existing dataset stays intact until then, and is never replaced by an abandoned iteration.
 */
export async function* writeShards<T>(
  input: Stage<T>,
  context: IteratorContext,
  destination: Destination,
): AsyncGenerator<unknown> {
  const { folder, compression, snapshot } = destination;
  const shardOf = destination.shardOf?.open(context);
  const runId = String(crypto.getRandomValues(new BigUint64Array(1))[0]);
  const inference = new SpecInference(await input.spec?.());
  const shards = new Map<number, TFRecordWriter>();
  const pathOf = (id: number): string =>
    joinPath(folder, runId, `${String(id).padStart(8, "0")}.shard/00000000.snapshot`);
  const shardFor = (id: number): TFRecordWriter => {
    if (shards.size === MAX_SHARDS)
      throw invalidArgument(`shardFunc gives more than the limit of ${MAX_SHARDS} shards.`);
    checkInteger("The result of shardFunc", id, 0);
    return shards.set(id, createShard(pathOf(id), compression)).get(id) as TFRecordWriter;
  };
  let [numElements, isWritten] = [0n, false];
  try {
    for await (const element of elementsOf(input, context)) {
      const [tensors, id] = [
        await onHost(element),
        await integerFrom("shardFunc", shardOf ? shardOf(copyOf(element)) : 0),
      ];
      inference.add(copyOf(tensors));
      await writeElement(shards.get(id) ?? shardFor(id), tensors);
      numElements++;
      yield tensors;
    }
    if (snapshot && !inference.isKnown) return;
    for (const shard of shards.values()) await shard.close();
    await writeFile(joinPath(folder, NAMES.spec), inference.encode());
    const files = [joinPath(folder, NAMES.spec), ...[...shards.keys()].sort((a, b) => a - b).map(pathOf)];
    if (snapshot && !(await snapshot.approve(files))) return;
    const metadata = create(SnapshotMetadataRecordSchema, {
      graphHash: snapshot?.graphHash,
      runId,
      creationTimestamp: BigInt(Date.now()) * 1000n,
      version: FORMAT_VERSION,
      dtype: inference.dtypes,
      numElements,
      finalized: true,
    });
    // A write that seems to fail may still have happened, so from here on the shards must stay.
    isWritten = true;
    await writeFile(joinPath(folder, NAMES.metadata), toBinary(SnapshotMetadataRecordSchema, metadata));
  } finally {
    if (!isWritten) {
      await Promise.allSettled(Array.from(shards.values(), (shard) => shard.abort()));
      // A failure to clean up must not hide the original error.
      await removeFolder(joinPath(folder, runId)).catch(() => {});
    }
  }
}

async function writeChunks(
  input: Stage,
  context: IteratorContext,
  folder: string,
  compression: ShardCompression,
  size: number,
) {
  const declared = await input.spec?.();
  const inference = new SpecInference(declared);
  const writeMetadata = async (): Promise<void> => {
    if (!declared) inference.forgetSizes();
    const metadata = create(DistributedSnapshotMetadataSchema, { elementSpec: inference.encode(), compression });
    await makeFolder(joinPath(folder, NAMES.chunks));
    await writeFile(joinPath(folder, NAMES.spec), metadata.elementSpec);
    await writeFile(joinPath(folder, NAMES.metadata), encodeText(toText(DistributedSnapshotMetadataSchema, metadata)));
  };
  let index = 0;
  for await (const group of groupsOf(input, context, size, {})) {
    const elements = await Promise.all(group.map(onHost));
    for (const tensors of elements) inference.add(tensors);
    if (index === 0) await writeMetadata();
    const chunk = createShard(joinPath(folder, NAMES.chunks, `chunk_0_${index++}_${elements.length}`), compression);
    try {
      for (const tensors of elements) await writeElement(chunk, tensors);
      await chunk.close();
    } finally {
      await chunk.abort();
    }
  }
  if (index === 0) await writeMetadata();
  await writeFile(joinPath(folder, NAMES.done), new Uint8Array());
}

/** Tells readers of chunks that no more will come, in the text form of a `StatusProto`. */
async function reportFailure(folder: string, error: unknown): Promise<void> {
  if (!(await isFile(joinPath(folder, NAMES.metadata)))) return;
  const code = error instanceof StatusError ? error.code : "UNKNOWN";
  const text = `code: ${code}\nmessage: ${JSON.stringify(messageOf(error))}\n`;
  await writeFile(joinPath(folder, NAMES.error), encodeText(text));
}

export async function save<T>(input: Stage<T>, folder: string, options: SaveDatasetOptions<T>): Promise<void> {
  const { chunkSize, shardFunc, signal } = options;
  const compression = checkShardCompression(options.compression ?? "");
  if (input.count === Infinity) throw invalidArgument("save: this dataset never ends. Limit it with take() first.");
  if (chunkSize !== undefined) {
    checkInteger("save: chunkSize", chunkSize, 1);
    if (shardFunc) throw invalidArgument("save: give either shardFunc or chunkSize.");
    if (await isFile(joinPath(folder, NAMES.metadata))) throw alreadyExists(`${folder} already holds a dataset.`);
  }
  const shardOf = shardFunc && new StageCallback("shardFunc", shardFunc, input);
  checkSignal(signal);
  const context = new IteratorContext();
  const stop = (): void => context.stop();
  signal?.addEventListener("abort", stop);
  try {
    if (chunkSize) await writeChunks(input, context, folder, compression, chunkSize);
    else for await (const _ of writeShards(input, context, { folder, compression, shardOf }));
  } catch (error) {
    if (chunkSize) await reportFailure(folder, error).catch(() => {});
    checkSignal(signal);
    throw error;
  } finally {
    signal?.removeEventListener("abort", stop);
  }
}
