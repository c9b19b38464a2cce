// Unsigned 64-bit arithmetic. Each step wraps at once, which lets V8 keep the bigints in machine registers.

export const add = (a: bigint, b: bigint): bigint => BigInt.asUintN(64, a + b);
export const multiply = (a: bigint, b: bigint): bigint => BigInt.asUintN(64, a * b);
export const rotateRight = (word: bigint, bits: bigint): bigint =>
  BigInt.asUintN(64, (word >> bits) | (word << (64n - bits)));
export const shiftMix = (word: bigint): bigint => BigInt.asUintN(64, word ^ (word >> 47n));

// Bytes are gathered here, because making a DataView for each short string costs more than hashing it.
const scratch = new DataView(new ArrayBuffer(8));

/** The little-endian word in `count` bytes, at most 8, from `offset` on. */
export function readWord(bytes: Uint8Array, offset: number, count = 8): bigint {
  for (let i = 0; i < 8; i++) scratch.setUint8(i, i < count ? bytes[offset + i] : 0);
  return scratch.getBigUint64(0, true);
}
