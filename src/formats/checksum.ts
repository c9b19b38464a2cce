// CRC32C, as TensorFlow's files store it.

import crc from "crc-32/crc32c.js";

/** The checksum of some bytes, or of those that `previous` covers followed by these. */
export const crc32c = (bytes: Uint8Array, previous = 0): number => crc.buf(bytes, previous) >>> 0;

/** Files store checksums rotated and offset, since the CRC of data that holds its own CRC is weak. */
export const maskChecksum = (checksum: number): number => (((checksum >>> 15) | (checksum << 17)) + 0xa282ead8) >>> 0;

export const maskedCrc32c = (bytes: Uint8Array): number => maskChecksum(crc32c(bytes));

export function uint32Bytes(value: number): Uint8Array {
  return Uint8Array.of(value, value >>> 8, value >>> 16, value >>> 24);
}
