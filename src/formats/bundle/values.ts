// A tensor's bytes in a data file. Strings are all their lengths, a checksum of those, and then all their bytes.

import { BinaryReader, BinaryWriter } from "@bufbuild/protobuf/wire";
import { type DType, dtypes, isHandle, reinterpretStorage } from "../../core/dtypes.ts";
import { fromStrings, stringsOf } from "../../core/elements.ts";
import { dataLoss, unimplemented } from "../../core/errors.ts";
import { formatShape, type Shape, sizeOf } from "../../core/shape.ts";
import { HostTensor } from "../../core/tensor.ts";
import { concatBytes } from "../../io/bytes.ts";
import { crc32c, maskChecksum, maskedCrc32c, uint32Bytes } from "../checksum.ts";

export interface StoredValue {
  readonly bytes: Uint8Array;
  readonly checksum: number;
}

const CHECKSUM_BYTES = 4;

/** The lengths are stored as varints, but their checksum is that of 32-bit integers. */
const checksumOfLengths = (lengths: Uint32Array): number => crc32c(new Uint8Array(lengths.buffer));

export function encodeValue(tensor: HostTensor): StoredValue {
  if (isHandle(tensor.dtype)) throw unimplemented(`A ${tensor.dtype} tensor cannot be saved in a checkpoint.`);
  if (tensor.dtype !== "string") return { bytes: tensor.rawBytes(), checksum: maskedCrc32c(tensor.rawBytes()) };
  const strings = stringsOf(tensor);
  const lengths = Uint32Array.from(strings, (text) => text.length);
  const writer = new BinaryWriter();
  for (const length of lengths) writer.uint32(length);
  const varints = writer.finish();
  const checksum = checksumOfLengths(lengths);
  const bytes = concatBytes([varints, uint32Bytes(maskChecksum(checksum)), ...strings]);
  return { bytes, checksum: maskChecksum(crc32c(bytes.subarray(varints.length), checksum)) };
}

/** Checks that `size` bytes could hold such a tensor, before any are read. */
export function checkStoredSize(dtype: DType, shape: Shape, size: number): void {
  if (isHandle(dtype)) throw unimplemented(`a ${dtype} tensor cannot be read from a checkpoint.`);
  const count = sizeOf(shape);
  if (dtype === "string" ? size >= count + CHECKSUM_BYTES : size === count * dtypes[dtype].bytes) return;
  throw dataLoss(`${size} bytes do not hold a ${dtype} tensor of shape ${formatShape(shape)}.`);
}

function verify(actual: number, { checksum }: StoredValue): void {
  if (maskChecksum(actual) !== checksum) throw dataLoss("its bytes fail their checksum.");
}

function decodeStrings(stored: StoredValue, shape: Shape): HostTensor {
  const { bytes } = stored;
  const reader = new BinaryReader(bytes);
  const lengths = new Uint32Array(sizeOf(shape)).map(() => reader.uint32());
  verify(crc32c(bytes.subarray(reader.pos), checksumOfLengths(lengths)), stored);
  let end = reader.pos + CHECKSUM_BYTES;
  if (lengths.reduce((sum, length) => sum + length, end) !== bytes.length) {
    throw dataLoss(`the lengths of its strings do not add up to its ${bytes.length} bytes.`);
  }
  const strings = Array.from(lengths, (length) => {
    end += length;
    return bytes.subarray(end - length, end);
  });
  return fromStrings(shape, strings);
}

/** Decodes a tensor, which takes ownership of the stored bytes. Their size must have passed `checkStoredSize`. */
export function decodeValue(stored: StoredValue, dtype: DType, shape: Shape): HostTensor {
  if (dtype === "string") return decodeStrings(stored, shape);
  verify(crc32c(stored.bytes), stored);
  const bytes = dtype === "bool" ? stored.bytes.map((byte) => Math.min(byte, 1)) : stored.bytes;
  return new HostTensor(dtype, shape, reinterpretStorage(bytes, dtype));
}
