import * as tf from "../../src/index.ts";

/** Repeatable numbers in `[low, high)`, from a generator that shares nothing with the product. */
export function seededNumbers(count: number, seed: number, low = -1, high = 1): Float32Array {
  let state = Math.imul(seed + 1, 0x9e3779b1) | 1;
  const numbers = new Float32Array(count);
  for (let i = 0; i < count; i++) {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    numbers[i] = low + (high - low) * ((state >>> 8) / 2 ** 24);
  }
  return numbers;
}

export function seededTensor<D extends tf.FloatDType = "float32">(
  shape: readonly number[],
  seed: number,
  options: { dtype?: D; low?: number; high?: number } = {},
): tf.Tensor<D> {
  const count = shape.reduce((a, b) => a * b, 1);
  return tf.tensor(seededNumbers(count, seed, options.low, options.high), {
    shape,
    dtype: options.dtype ?? ("float32" as D),
  });
}
