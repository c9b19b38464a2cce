// FarmHash's Fingerprint64, whose values never change. The constants and rotations are the algorithm's own.

import { add, multiply, readWord, rotateRight, shiftMix } from "./words.ts";

const K0 = 0xc3a5c85c97cb3127n;
const K1 = 0xb492b66fbe98f273n;
const K2 = 0x9ae16a3b2f90404fn;
const BLOCK = 64;

type Pair = readonly [bigint, bigint];

function mixPair(u: bigint, v: bigint, factor: bigint): bigint {
  const a = shiftMix(multiply(u ^ v, factor));
  return multiply(shiftMix(multiply(v ^ a, factor)), factor);
}

const factorFor = (length: number): bigint => add(K2, BigInt(2 * length));

function hashUpTo16(bytes: Uint8Array): bigint {
  const { length } = bytes;
  const factor = factorFor(length);
  if (length >= 8) {
    const a = add(readWord(bytes, 0), K2);
    const b = readWord(bytes, length - 8);
    const c = add(multiply(rotateRight(b, 37n), factor), a);
    return mixPair(c, multiply(add(rotateRight(a, 25n), b), factor), factor);
  }
  if (length >= 4) {
    return mixPair(add(BigInt(length), readWord(bytes, 0, 4) << 3n), readWord(bytes, length - 4, 4), factor);
  }
  if (length === 0) return K2;
  const y = BigInt(bytes[0] + (bytes[length >> 1] << 8));
  const z = BigInt(length + (bytes[length - 1] << 2));
  return multiply(shiftMix(multiply(y, K2) ^ multiply(z, K0)), K2);
}

function hashUpTo64(bytes: Uint8Array): bigint {
  const { length } = bytes;
  const factor = factorFor(length);
  const a = multiply(readWord(bytes, 0), length <= 32 ? K1 : K2);
  const b = readWord(bytes, 8);
  const c = multiply(readWord(bytes, length - 8), factor);
  const d = multiply(readWord(bytes, length - 16), K2);
  const y = add(add(rotateRight(add(a, b), 43n), rotateRight(c, 30n)), d);
  const z = mixPair(y, add(add(a, rotateRight(add(b, K2), 18n)), c), factor);
  if (length <= 32) return z;

  const e = multiply(readWord(bytes, 16), factor);
  const f = readWord(bytes, 24);
  const g = multiply(add(y, readWord(bytes, length - 32)), factor);
  const h = multiply(add(z, readWord(bytes, length - 24)), factor);
  const u = add(add(rotateRight(add(e, f), 43n), rotateRight(g, 30n)), h);
  return mixPair(u, add(add(e, rotateRight(add(f, a), 18n)), g), factor);
}

/** Folds 32 bytes into two seeds. */
function foldHalfBlock(bytes: Uint8Array, offset: number, first: bigint, second: bigint): Pair {
  const last = readWord(bytes, offset + 24);
  const start = add(first, readWord(bytes, offset));
  const total = add(add(start, readWord(bytes, offset + 8)), readWord(bytes, offset + 16));
  const turned = add(rotateRight(add(add(second, start), last), 21n), rotateRight(total, 44n));
  return [add(total, last), add(turned, start)];
}

function hashLong(bytes: Uint8Array): bigint {
  const seed = 81n;
  let x = add(multiply(seed, K2), readWord(bytes, 0));
  let y = add(multiply(seed, K1), 113n);
  let z = multiply(shiftMix(add(multiply(y, K2), 113n)), K2);
  let [v0, v1, w0, w1] = [0n, 0n, 0n, 0n];

  const absorb = (offset: number, factor: bigint, weight: bigint): void => {
    x = multiply(rotateRight(add(add(x, y), add(v0, readWord(bytes, offset + 8))), 37n), factor);
    y = multiply(rotateRight(add(add(y, v1), readWord(bytes, offset + 48)), 42n), factor);
    x ^= multiply(w1, weight);
    y = add(y, add(multiply(v0, weight), readWord(bytes, offset + 40)));
    z = multiply(rotateRight(add(z, w0), 33n), factor);
    [v0, v1] = foldHalfBlock(bytes, offset, multiply(v1, factor), add(x, w0));
    [w0, w1] = foldHalfBlock(bytes, offset + 32, add(z, w1), add(y, readWord(bytes, offset + 16)));
    [x, z] = [z, x];
  };
  for (let offset = 0; offset + BLOCK < bytes.length; offset += BLOCK) absorb(offset, K1, 1n);

  // The last block ends with the input, so it may overlap the one before.
  const factor = add(K1, (z & 0xffn) << 1n);
  w0 = add(w0, BigInt((bytes.length - 1) % BLOCK));
  v0 = add(v0, w0);
  w0 = add(w0, v0);
  absorb(bytes.length - BLOCK, factor, 9n);
  const left = add(add(mixPair(v0, w0, factor), multiply(shiftMix(y), K0)), z);
  return mixPair(left, add(mixPair(v1, w1, factor), x), factor);
}

/** The unsigned 64-bit fingerprint of some bytes. */
export function fingerprint64(bytes: Uint8Array): bigint {
  if (bytes.length <= 16) return hashUpTo16(bytes);
  return bytes.length <= BLOCK ? hashUpTo64(bytes) : hashLong(bytes);
}
