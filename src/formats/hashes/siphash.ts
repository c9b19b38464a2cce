import { add, readWord, rotateRight } from "./words.ts";

const rotateLeft = (word: bigint, bits: bigint): bigint => rotateRight(word, 64n - bits);

/** SipHash-2-4 under a key of two 64-bit halves, signed or not: TensorFlow's `StrongKeyedHash`. It is unsigned. */
export function sipHash(key: readonly bigint[], bytes: Uint8Array): bigint {
  const [low, high] = [BigInt.asUintN(64, key[0]), BigInt.asUintN(64, key[1])];
  // The ASCII of "somepseudorandomlygeneratedbytes".
  let v0 = low ^ 0x736f6d6570736575n;
  let v1 = high ^ 0x646f72616e646f6dn;
  let v2 = low ^ 0x6c7967656e657261n;
  let v3 = high ^ 0x7465646279746573n;

  const stir = (rounds: number): void => {
    for (let round = 0; round < rounds; round++) {
      v0 = add(v0, v1);
      v2 = add(v2, v3);
      v1 = rotateLeft(v1, 13n) ^ v0;
      v3 = rotateLeft(v3, 16n) ^ v2;
      v0 = add(rotateLeft(v0, 32n), v3);
      v2 = add(v2, v1);
      v1 = rotateLeft(v1, 17n) ^ v2;
      v3 = rotateLeft(v3, 21n) ^ v0;
      v2 = rotateLeft(v2, 32n);
    }
  };
  const absorb = (word: bigint): void => {
    v3 ^= word;
    stir(2);
    v0 ^= word;
  };

  const tail = bytes.length % 8;
  const end = bytes.length - tail;
  for (let offset = 0; offset < end; offset += 8) absorb(readWord(bytes, offset));
  absorb(readWord(bytes, end, tail) | (BigInt(bytes.length & 0xff) << 56n));
  v2 ^= 0xffn;
  stir(4);
  return v0 ^ v1 ^ v2 ^ v3;
}
