// MT19937 (Matsumoto and Nishimura, 1998), seeded as Python's `random.Random` seeds it. TensorFlow draws the seeds
// of eager ops from that, so the same global seed gives the same numbers here and in Python.

const STATE_WORDS = 624;
const MIDDLE_WORD = 397;

function initialState(seed: number): Uint32Array {
  const size = Math.abs(seed);
  const key = size < 2 ** 32 ? [size] : [size % 2 ** 32, Math.floor(size / 2 ** 32)];
  const state = new Uint32Array(STATE_WORDS);
  const stirred = (i: number, factor: number): number => Math.imul(state[i - 1] ^ (state[i - 1] >>> 30), factor);
  state[0] = 19650218;
  for (let i = 1; i < STATE_WORDS; i++) state[i] = stirred(i, 1812433253) + i;
  for (let step = 0; step < 2 * STATE_WORDS - 1; step++) {
    const [i, part] = [1 + (step % (STATE_WORDS - 1)), step % key.length];
    state[i] =
      step < STATE_WORDS
        ? (state[i] ^ stirred(i, 1664525)) + key[part] + part
        : (state[i] ^ stirred(i, 1566083941)) - i;
    if (i === STATE_WORDS - 1) state[0] = state[i];
  }
  state[0] = 0x80000000;
  return state;
}

/** An endless sequence of unsigned 32-bit words. */
export function* twisterWords(seed: number): Generator<number, never> {
  const state = initialState(seed);
  for (let i = 0; ; i = (i + 1) % STATE_WORDS) {
    const joined = (state[i] & 0x80000000) | (state[(i + 1) % STATE_WORDS] & 0x7fffffff);
    state[i] = state[(i + MIDDLE_WORD) % STATE_WORDS] ^ (joined >>> 1) ^ (joined & 1 ? 0x9908b0df : 0);
    let word = state[i] ^ (state[i] >>> 11);
    word ^= (word << 7) & 0x9d2c5680;
    word ^= (word << 15) & 0xefc60000;
    yield (word ^ (word >>> 18)) >>> 0;
  }
}
