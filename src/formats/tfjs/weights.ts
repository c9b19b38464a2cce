// Reads the weights out of their shards.

import { fromRawBytes } from "../../core/create.ts";
import { dtypes } from "../../core/dtypes.ts";
import { blank, fromNumbers, fromStrings, numbersOf } from "../../core/elements.ts";
import { dataLoss } from "../../core/errors.ts";
import { sizeOf } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { concatBytes } from "../../io/bytes.ts";
import { readFile, resolveInside } from "../../io/files.ts";
import { decoding } from "../damage.ts";
import { viewOf } from "../data-view.ts";
import { FETCH_AGAIN } from "../file-kinds.ts";
import { EXPECTED, refusePlaceholderFile } from "../wrong-file.ts";
import type { WeightGroup, WeightQuantization, WeightSpec } from "./manifest.ts";

/** Each string has its length before it, as a uint32. */
const LENGTH_BYTES = 4;
/** Some tools pad a group to a whole number of floats. */
const MAX_PADDING = 3;

class Cursor {
  offset = 0;
  readonly #bytes: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
  }

  get remaining(): number {
    return this.#bytes.length - this.offset;
  }

  take(length: number): Uint8Array {
    if (length > this.remaining)
      throw dataLoss(
        `the file is cut short: it needs ${length} more bytes, but only ${this.remaining} are left. ${FETCH_AGAIN}`,
      );
    this.offset += length;
    return this.#bytes.subarray(this.offset - length, this.offset);
  }
}

function takeStrings(cursor: Cursor, count: number): Uint8Array[] {
  const strings: Uint8Array[] = [];
  while (strings.length < count) {
    const length = viewOf(cursor.take(LENGTH_BYTES)).getUint32(0, true);
    strings.push(cursor.take(length));
  }
  return strings;
}

function dequantize(stored: HostTensor, quantization: WeightQuantization, dtype: WeightSpec["dtype"]): HostTensor {
  const codes = numbersOf(stored);
  if (quantization.dtype === "float16") return fromNumbers(dtype, stored.dims, codes);
  const { min, scale } = quantization;
  const tensor = blank(dtype, stored.dims);
  const values = tensor.storage as Float32Array | Int32Array;
  for (let i = 0; i < codes.length; i++) {
    const value = codes[i] * scale + min;
    values[i] = dtype === "int32" ? Math.round(value) : value;
  }
  return tensor;
}

function takeWeight(cursor: Cursor, { dtype, shape, quantization }: WeightSpec): HostTensor {
  if (dtype === "string") return fromStrings(shape, takeStrings(cursor, sizeOf(shape)));
  const storedType = quantization?.dtype ?? dtype;
  const stored = fromRawBytes(cursor.take(sizeOf(shape) * dtypes[storedType].bytes), storedType, shape);
  return quantization ? dequantize(stored, quantization, dtype) : stored;
}

async function readGroup(folder: string, { paths, weights }: WeightGroup, signal?: AbortSignal) {
  // Listing one shard many times would make a small model take any amount of memory.
  if (new Set(paths).size < paths.length) throw dataLoss(`The model in ${folder} lists a shard twice.`);
  const files = await Promise.all(paths.map((path) => resolveInside(folder, path)));
  const shards = await Promise.all(files.map((file) => readFile(file, signal)));
  try {
    return takeWeights(
      new Cursor(concatBytes(shards)),
      weights,
      files.length > 1 ? `${files[0]} to ${paths.at(-1)}` : (files[0] ?? folder),
    );
  } catch (error) {
    for (const [i, shard] of shards.entries()) refusePlaceholderFile(files[i], shard, EXPECTED.tfjsShard);
    throw error;
  }
}

function takeWeights(cursor: Cursor, weights: readonly WeightSpec[], place: string) {
  const entries = weights.map((spec) => {
    const where = `${place}, weight ${JSON.stringify(spec.name)} at offset ${cursor.offset}`;
    return [spec.name, decoding(where, () => takeWeight(cursor, spec))] as const;
  });
  // The format has no checksum, so a wrong size is the only sign that the shards belong to another model.
  if (cursor.remaining > MAX_PADDING) {
    throw dataLoss(
      `${place}: the weights end at offset ${cursor.offset}, but ${cursor.remaining} more bytes follow. Give ${EXPECTED.tfjsShard.wanted}.`,
    );
  }
  return entries;
}

export async function readWeights(
  folder: string,
  groups: readonly WeightGroup[],
  signal?: AbortSignal,
): Promise<Map<string, HostTensor>> {
  const weights = new Map<string, HostTensor>();
  for (const group of groups) {
    for (const [name, tensor] of await readGroup(folder, group, signal)) weights.set(name, tensor);
  }
  return weights;
}
