// Philox 4x32-10 (Salmon et al., 2011), the counter-based generator behind TensorFlow's random numbers.

export const PHILOX_ROUNDS = 10;
export const PHILOX_MULTIPLIERS = [0xd2511f53, 0xcd9e8d57] as const;
export const PHILOX_KEY_STEPS = [0x9e3779b9, 0xbb67ae85] as const;

/** The high word of an unsigned 32-bit product, from products of halves. */
function multiplyHigh(a: number, b: number): number {
  const middle = (Math.imul(a >>> 16, b & 0xffff) + (Math.imul(a & 0xffff, b & 0xffff) >>> 16)) | 0;
  const carried = (Math.imul(a & 0xffff, b >>> 16) + (middle & 0xffff)) | 0;
  return (Math.imul(a >>> 16, b >>> 16) + (middle >>> 16) + (carried >>> 16)) | 0;
}

/** Replaces the counter in four of the words with its random words. The key has 2 words. All are lowest first. */
export function philoxInPlace(key: Uint32Array, words: Uint32Array, at: number): void {
  // Signed, so that the engine keeps them all as integers.
  const first = PHILOX_MULTIPLIERS[0] | 0;
  const second = PHILOX_MULTIPLIERS[1] | 0;
  const lowStep = PHILOX_KEY_STEPS[0] | 0;
  const highStep = PHILOX_KEY_STEPS[1] | 0;
  let a = words[at] | 0;
  let b = words[at + 1] | 0;
  let c = words[at + 2] | 0;
  let d = words[at + 3] | 0;
  let lowKey = key[0] | 0;
  let highKey = key[1] | 0;
  for (let round = 0; round < PHILOX_ROUNDS; round++) {
    const mixedA = multiplyHigh(second, c) ^ b ^ lowKey;
    const mixedC = multiplyHigh(first, a) ^ d ^ highKey;
    b = Math.imul(second, c);
    d = Math.imul(first, a);
    a = mixedA;
    c = mixedC;
    lowKey = (lowKey + lowStep) | 0;
    highKey = (highKey + highStep) | 0;
  }
  words[at] = a;
  words[at + 1] = b;
  words[at + 2] = c;
  words[at + 3] = d;
}

/** Four random words for each of `blocks` counters in a row. */
export function philoxWords(key: ArrayLike<number>, counter: ArrayLike<number>, blocks: number): Uint32Array {
  const [words, keyWords, next] = [new Uint32Array(4 * blocks), Uint32Array.from(key), Uint32Array.from(counter)];
  for (let at = 0; at < words.length; at += 4) {
    for (let word = 0; word < 4; word++) words[at + word] = next[word];
    philoxInPlace(keyWords, words, at);
    for (let word = 0; word < 4 && ++next[word] > 0xffffffff; word++);
  }
  return words;
}
