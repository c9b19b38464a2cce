import { expect } from "vitest";
import * as tf from "../../src/index.ts";

export interface Tolerance {
  readonly rtol?: number;
  readonly atol?: number;
}

/** Each element within `atol + rtol * |expected|`. NaNs and infinities must be the same. */
export function expectClose(
  actual: tf.Tensor | ArrayLike<number>,
  expected: tf.Tensor | ArrayLike<number>,
  { rtol = 1e-5, atol = 1e-6 }: Tolerance = {},
): void {
  if (actual instanceof tf.Tensor && expected instanceof tf.Tensor) {
    expect([actual.dtype, actual.shape]).toEqual([expected.dtype, expected.shape]);
  }
  const [got, want] = [actual, expected].map(
    (side) => (side instanceof tf.Tensor ? side.dataSync() : side) as ArrayLike<number>,
  );
  expect(got.length).toBe(want.length);
  for (let i = 0; i < want.length; i++) {
    const [a, b] = [Number(got[i]), Number(want[i])];
    if (a === b || Object.is(a, b) || (Number.isFinite(b) && Math.abs(a - b) <= atol + rtol * Math.abs(b))) continue;
    expect.fail(`element ${i} of ${want.length} is ${a}, not ${b}`);
  }
}

/** The call must throw a status error with this code, and a message that matches. */
export function expectStatus(call: () => unknown, code: tf.StatusCode, message: RegExp = /./): void {
  expect(call).toThrow(expect.objectContaining({ code, message: expect.stringMatching(message) }));
}

export async function expectRejection(
  promise: Promise<unknown>,
  code: tf.StatusCode,
  message: RegExp = /./,
): Promise<void> {
  await expect(promise).rejects.toThrow(expect.objectContaining({ code, message: expect.stringMatching(message) }));
}
