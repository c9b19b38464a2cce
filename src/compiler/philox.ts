// Philox 4x32-10 (Salmon et al., 2011), the counter-based generator behind TensorFlow's random numbers.

export const PHILOX_ROUNDS = 10;
export const PHILOX_MULTIPLIERS = [0xd2511f53, 0xcd9e8d57] as const;
export const PHILOX_KEY_STEPS = [0x9e3779b9, 0xbb67ae85] as const;

/** The high word of an unsigned 32-bit product. */
function multiplyHigh(a: number, b: number): number {
  const unsigned = b >>> 0;
  return Math.floor(((a >>> 16) * unsigned + Math.floor(((a & 0xffff) * unsigned) / 65536)) / 65536);
}

/** Four random words for each of `blocks` counters in a row. The key has 2 words and the counter 4, lowest first. */
export function philoxWords(key: ArrayLike<number>, counter: ArrayLike<number>, blocks: number): Uint32Array {
  const words = new Uint32Array(4 * blocks);
  const next = Uint32Array.from(counter);
  const [first, second] = PHILOX_MULTIPLIERS;
  for (let at = 0; at < words.length; at += 4) {
    let [a, b, c, d] = [next[0], next[1], next[2], next[3]];
    for (let round = 0; round < PHILOX_ROUNDS; round++) {
      const mixedA = multiplyHigh(second, c) ^ b ^ (key[0] + round * PHILOX_KEY_STEPS[0]);
      const mixedC = multiplyHigh(first, a) ^ d ^ (key[1] + round * PHILOX_KEY_STEPS[1]);
      b = Math.imul(second, c);
      d = Math.imul(first, a);
      a = mixedA;
      c = mixedC;
    }
    [words[at], words[at + 1], words[at + 2], words[at + 3]] = [a, b, c, d];
    for (let word = 0; word < 4 && ++next[word] > 0xffffffff; word++);
  }
  return words;
}
