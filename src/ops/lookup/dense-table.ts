// TensorFlow's dense table is an array of buckets, and that array is what its checkpoints hold. This one keeps its
// entries as any other table does, and lays out the buckets only to export them.

import { blank, copyElements, stringsOf, takeElements } from "../../core/elements.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { formatShape, indicesUpTo, shapesEqual } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { hash64 } from "../../formats/hashes/murmur.ts";
import { type Key, keysOf } from "../string/keys.ts";
import { type Entries, Table, type TableContent } from "./table.ts";

export interface BucketLayout {
  /** The keys that mark an unused bucket and an emptied one. Neither may be a key of the table. */
  readonly emptyKey: HostTensor;
  readonly deletedKey: HostTensor;
  readonly initialCount: number;
  readonly maxLoadFactor: number;
}

/** TensorFlow's hash of the key that starts at `start`. An integer is its own hash. */
function hashKey(keys: HostTensor, start: number, width: number): bigint {
  const hashAt = (i: number): bigint =>
    keys.dtype === "string" ? hash64(stringsOf(keys)[i]) : BigInt.asUintN(64, BigInt(keys.storage[i] as bigint));
  if (width === 1) return hashAt(start);
  return indicesUpTo(width).reduce(
    (hash, i) => BigInt.asUintN(64, hash ^ (hashAt(start + i) + 0x9e3779b97f4a7800n + (hash << 10n) + (hash >> 4n))),
    0n,
  );
}

function checkLayout({ emptyKey, deletedKey, initialCount, maxLoadFactor }: BucketLayout): void {
  if (!["int32", "int64", "string"].includes(emptyKey.dtype)) {
    throw unimplemented(`a dense table's keys must be int32, int64 or string, not ${emptyKey.dtype}.`);
  }
  if (emptyKey.rank > 1 || emptyKey.size === 0 || !shapesEqual(emptyKey.dims, deletedKey.dims)) {
    throw invalidArgument(
      "empty_key and deleted_key must be scalars or vectors of one length, but have shapes " +
        `${formatShape(emptyKey.dims)} and ${formatShape(deletedKey.dims)}.`,
    );
  }
  if (!(maxLoadFactor > 0 && maxLoadFactor < 1)) {
    throw invalidArgument(`max_load_factor must lie between 0 and 1, but is ${maxLoadFactor}.`);
  }
  if (initialCount < 4 || !Number.isInteger(Math.log2(initialCount))) {
    throw invalidArgument(`initial_num_buckets must be a power of two from 4 on, but is ${initialCount}.`);
  }
}

export class DenseTable extends Table {
  readonly #layout: BucketLayout;
  readonly #markers: readonly Key[];

  constructor(content: TableContent, layout: BucketLayout) {
    super(content);
    checkLayout(layout);
    this.#layout = layout;
    this.#markers = [layout.emptyKey, layout.deletedKey].map((key) => keysOf(key, this.keyWidth)[0]);
    if (this.#markers[0] === this.#markers[1]) throw invalidArgument("empty_key and deleted_key must differ.");
  }

  protected override identify(keys: HostTensor): ArrayLike<Key> {
    const ids = super.identify(keys);
    if (Array.from(ids).some((id) => this.#markers.includes(id))) {
      throw invalidArgument("the table's empty_key and deleted_key cannot be used as keys.");
    }
    return ids;
  }

  override import({ keys, values }: Entries): void {
    const { keyWidth, valueWidth, content } = this;
    this.checkDTypes(keys.dtype, values.dtype);
    const [count] = keys.dims;
    if (keys.size !== count * keyWidth || values.size !== count * valueWidth) {
      throw invalidArgument(
        `keys ${formatShape(keys.dims)} and values ${formatShape(values.dims)} must have a row for each bucket, ` +
          `of ${keyWidth} and ${valueWidth} elements.`,
      );
    }
    const ids = keysOf(keys, keyWidth);
    const used = indicesUpTo(count).filter((bucket) => !this.#markers.includes(ids[bucket]));
    const positions = (width: number): number[] =>
      used.flatMap((row) => indicesUpTo(width).map((i) => row * width + i));
    super.import({
      keys: takeElements(keys, positions(keyWidth), [used.length, ...content.keyShape]),
      values: takeElements(values, positions(valueWidth), [used.length, ...content.shape]),
    });
  }

  override export(): Entries {
    const { keyWidth, valueWidth, size } = this;
    const { emptyKey, initialCount, maxLoadFactor } = this.#layout;
    let count = initialCount;
    while (size > count * maxLoadFactor) count *= 2;

    const entries = super.export();
    const keys = blank(entries.keys.dtype, [count, keyWidth]);
    const values = blank(entries.values.dtype, [count, valueWidth]);
    for (let bucket = 0; bucket < count; bucket++) copyElements(emptyKey, 0, keys, bucket * keyWidth, keyWidth);
    const taken = new Uint8Array(count);
    for (let row = 0; row < size; row++) {
      let bucket = Number(hashKey(entries.keys, row * keyWidth, keyWidth) % BigInt(count));
      for (let probe = 1; taken[bucket]; probe++) bucket = (bucket + probe) % count;
      taken[bucket] = 1;
      copyElements(entries.keys, row * keyWidth, keys, bucket * keyWidth, keyWidth);
      copyElements(entries.values, row * valueWidth, values, bucket * valueWidth, valueWidth);
    }
    return { keys, values };
  }
}
