// The two hashes that TensorFlow builds from the mixing step of MurmurHash64A.

import { multiply, readWord, shiftMix } from "./words.ts";

const FACTOR = 0xc6a4a7935bd1e995n;
const DEFAULT_SEED = 0xdecafcaffen;

const absorb = (state: bigint, word: bigint): bigint =>
  multiply(state ^ multiply(shiftMix(multiply(word, FACTOR)), FACTOR), FACTOR);
const finish = (state: bigint): bigint => shiftMix(multiply(shiftMix(state), FACTOR));

/** TensorFlow's `Hash64`, unsigned. */
export function hash64(bytes: Uint8Array): bigint {
  const tail = bytes.length % 8;
  const end = bytes.length - tail;
  let state = DEFAULT_SEED ^ multiply(BigInt(bytes.length), FACTOR);
  for (let offset = 0; offset < end; offset += 8) state = absorb(state, readWord(bytes, offset));
  return finish(tail > 0 ? multiply(state ^ readWord(bytes, end, tail), FACTOR) : state);
}

/** TensorFlow's `FingerprintCat64`: one unsigned fingerprint from two. Signed arguments count as their 64 bits. */
export function fingerprintCat64(first: bigint, second: bigint): bigint {
  return finish(absorb(first ^ FACTOR, second));
}
