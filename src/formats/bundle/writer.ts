// Writes a tensor bundle, in an order that leaves either the old or the new bundle intact after a crash.

import { create, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { invalidArgument, StatusError } from "../../core/errors.ts";
import { formatShape, shapesEqual } from "../../core/shape.ts";
import type { HostTensor, Tensor } from "../../core/tensor.ts";
import { encodeText } from "../../core/text.ts";
import { listFolder, removeFile, writeFile } from "../../io/files.ts";
import { KeyedLock } from "../../io/keyed-lock.ts";
import { baseName, joinPath, parentOf } from "../../io/paths.ts";
import {
  type BundleEntryProto,
  BundleEntryProtoSchema,
  BundleHeaderProtoSchema,
  TensorSliceProtoSchema,
} from "../protos/tensor_bundle_pb.ts";
import { dtypeToProto, shapeToProto } from "../tensor-proto.ts";
import { dataPath, indexPath, prefixOf } from "./names.ts";
import { BUNDLE_VERSION, BundleReader } from "./reader.ts";
import { boxOf, SLICE_MARK, type Slice, sliceKey, WHOLE_AXIS } from "./slices.ts";
import { encodeTable, type TableEntry } from "./table.ts";
import { encodeValue } from "./values.ts";

/** A tensor to save. With `slice`, it is that part of the tensor named by `key`. */
export interface BundleItem {
  readonly key: string;
  /** The tensor, which may still be on a device. */
  readonly tensor: Tensor;
  readonly slice?: Slice;
}

export interface BundleOptions {
  /** Starts another data file before one would exceed this size. A larger tensor gets a file to itself. */
  readonly maxShardBytes?: number;
}

/** The index entries and data files of a bundle, before they are written. */
class Layout {
  readonly shards: Uint8Array[][] = [[]];
  readonly #entries = new Map<string, readonly [key: Uint8Array, entry: BundleEntryProto]>();
  readonly #maxShardBytes: number;
  #offset = 0;

  constructor(maxShardBytes: number) {
    this.#maxShardBytes = maxShardBytes;
  }

  add({ key, slice }: BundleItem, tensor: HostTensor): void {
    if (key === "" || key.charCodeAt(0) === SLICE_MARK) {
      throw invalidArgument(`${JSON.stringify(key)} cannot be a checkpoint key.`);
    }
    const { bytes, checksum } = encodeValue(tensor);
    if (this.#offset > 0 && this.#offset + bytes.length > this.#maxShardBytes) {
      this.shards.push([]);
      this.#offset = 0;
    }
    if (slice) this.#listSlice(key, tensor, slice);
    this.#insert(key, slice ? sliceKey(key, slice.extents) : encodeText(key), {
      dtype: dtypeToProto(tensor.dtype),
      shape: shapeToProto(tensor.dims),
      shardId: this.shards.length - 1,
      offset: BigInt(this.#offset),
      size: BigInt(bytes.length),
      crc32c: checksum,
    });
    this.shards[this.shards.length - 1].push(bytes);
    this.#offset += bytes.length;
  }

  index(numShards: number): Uint8Array {
    const header = create(BundleHeaderProtoSchema, { numShards, version: { producer: BUNDLE_VERSION } });
    const entries = [...this.#entries.values()].map(
      ([key, entry]): TableEntry => [key, toBinary(BundleEntryProtoSchema, entry)],
    );
    return encodeTable([[new Uint8Array(0), toBinary(BundleHeaderProtoSchema, header)], ...entries]);
  }

  #insert(name: string, key: Uint8Array, fields: MessageInitShape<typeof BundleEntryProtoSchema>): BundleEntryProto {
    if (this.#entries.has(key.join()))
      throw invalidArgument(`The checkpoint key ${JSON.stringify(name)} is used twice.`);
    const entry = create(BundleEntryProtoSchema, fields);
    this.#entries.set(key.join(), [key, entry]);
    return entry;
  }

  /** A partitioned tensor has one more entry, which lists its slices. */
  #listSlice(name: string, tensor: HostTensor, slice: Slice): void {
    const { sizes } = boxOf(slice);
    if (!shapesEqual(sizes, tensor.dims)) {
      throw invalidArgument(`A slice of ${name} needs ${formatShape(sizes)}, but has ${formatShape(tensor.dims)}.`);
    }
    const key = encodeText(name);
    const fields = { dtype: dtypeToProto(tensor.dtype), shape: shapeToProto(slice.shape) };
    const earlier = this.#entries.get(key.join())?.[1];
    const whole = earlier?.slices.length ? earlier : this.#insert(name, key, fields);
    const earlierShape = whole.shape?.dim.map(({ size }) => Number(size)) ?? [];
    if (whole.dtype !== fields.dtype || !shapesEqual(earlierShape, slice.shape)) {
      throw invalidArgument(`The slices of ${name} disagree about its dtype or shape.`);
    }
    const extent = slice.extents.map(({ start, length }) => ({
      start: BigInt(start),
      length: length === WHOLE_AXIS ? undefined : BigInt(length),
    }));
    whole.slices.push(create(TensorSliceProtoSchema, { extent }));
  }
}

/** The index is written last: until then, readers use only the data files that the old index names. */
async function publish(prefix: string, layout: Layout, shardCount: number): Promise<string[]> {
  const paths = Array.from({ length: shardCount }, (_, shard) => dataPath(prefix, shard, shardCount));
  for (const [shard, path] of paths.entries()) await writeFile(path, layout.shards[shard] ?? []);
  await writeFile(indexPath(prefix), layout.index(shardCount));
  return [indexPath(prefix), ...paths];
}

/** The number of shards of the bundle at a prefix; 0 if there is no readable bundle. */
async function currentShardCount(prefix: string): Promise<number> {
  try {
    return (await BundleReader.open(prefix)).shardCount;
  } catch (error) {
    if (error instanceof StatusError && ["NOT_FOUND", "DATA_LOSS", "UNIMPLEMENTED"].includes(error.code)) return 0;
    throw error;
  }
}

async function removeFilesOf(prefix: string, kept: readonly string[]): Promise<void> {
  const index = indexPath(prefix);
  const [folder, base, keptNames] = [parentOf(index), prefixOf(baseName(index)), kept.map(baseName)];
  for (const name of await listFolder(folder)) {
    if (name !== base && prefixOf(name) === base && !keptNames.includes(name)) await removeFile(joinPath(folder, name));
  }
}

async function replaceBundle(prefix: string, layout: Layout): Promise<void> {
  const shardCount = layout.shards.length;
  // A data file's name includes the number of shards. If the new names are in use, the bundle is first published with
  // an extra, empty shard, which frees those names.
  if ((await currentShardCount(prefix)) === shardCount) await publish(prefix, layout, shardCount + 1);
  await removeFilesOf(prefix, await publish(prefix, layout, shardCount));
}

/** Writes to one prefix run one at a time, or the index of one could end up with the data of another. */
const writes = new KeyedLock();

export async function writeBundle(
  prefix: string,
  items: Iterable<BundleItem>,
  { maxShardBytes = Number.POSITIVE_INFINITY }: BundleOptions = {},
): Promise<void> {
  const layout = new Layout(maxShardBytes);
  const listed = [...items];
  await writes.take(prefix, async () => {
    const tensors = await Promise.all(listed.map(({ tensor }) => tensor.settled()));
    for (const [i, item] of listed.entries()) layout.add(item, tensors[i]);
    await replaceBundle(prefix, layout);
  });
}

export async function removeBundle(prefix: string): Promise<void> {
  await removeFile(indexPath(prefix));
  await removeFilesOf(prefix, []);
}
