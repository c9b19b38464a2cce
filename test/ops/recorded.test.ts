// Replays the op cases that test/fixtures/ops/generate.py recorded from TensorFlow.

import { readdirSync, readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { describe, expect } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { type Run, testEveryMode } from "../support/modes.ts";
import { decode } from "../support/recorded.ts";

const folder = new URL("../fixtures/ops/", import.meta.url);

const TOLERANCES: Record<string, { rtol: number; atol: number }> = {
  float16: { rtol: 2e-2, atol: 2e-2 },
  bfloat16: { rtol: 2e-2, atol: 2e-2 },
  float32: { rtol: 1e-4, atol: 1e-5 },
  complex64: { rtol: 1e-4, atol: 1e-5 },
  float64: { rtol: 1e-9, atol: 1e-9 },
  complex128: { rtol: 1e-9, atol: 1e-9 },
};

async function expectSame(actual: tf.Tensor, encoded: any, override: any) {
  const expected = decode(encoded);
  expect([actual.dtype, actual.shape]).toEqual([expected.dtype, expected.shape]);
  const tolerance = override ?? TOLERANCES[expected.dtype];
  if (!tolerance) return expect(await actual.bytes()).toEqual(await expected.bytes());
  const sizes = Array.from(expected.dataSync() as Float32Array, (value) => Math.abs(Number(value))).filter(
    Number.isFinite,
  );
  expectClose(actual, expected, { rtol: 0, atol: tolerance.atol + tolerance.rtol * Math.max(0, ...sizes) });
}

async function check(run: Run, { op, attrs, inputs, outputs, error, grads, tolerance }: any) {
  // Starts the sequence of a seeded op anew.
  tf.random.setSeed(null);
  const call = (args: tf.Tensor[]) => {
    const tape = new tf.GradientTape();
    const results = tape.record(() => {
      if (grads) tape.watch(args);
      return tf.execute(op, args, attrs);
    });
    if (!grads) return { results, gradients: [] };
    const outputGradients = grads.upstream.filter(Boolean).map(decode);
    const found = tape.gradient(
      results.filter((_, i) => grads.upstream[i]),
      args.flat(),
      { outputGradients },
    );
    return { results, gradients: found.map((gradient) => gradient && tf.convertToTensor(gradient)) };
  };
  const args = inputs.map((input: any) => (Array.isArray(input) ? input.map(decode) : decode(input)));
  if (error) return expectStatus(() => run(call, args), error, new RegExp(op));

  const { results, gradients } = run(call, args);
  expect(results).toHaveLength(outputs.length);
  for (const [i, expected] of outputs.entries()) if (expected) await expectSame(results[i], expected, tolerance);
  for (const [i, expected] of (grads?.expected ?? []).entries()) {
    if (expected) await expectSame(gradients[i]!, expected, tolerance);
    else expect([...((gradients[i]?.dataSync() as Float32Array) ?? [])].filter(Boolean)).toEqual([]);
  }
}

for (const file of readdirSync(folder).filter((name) => name.endsWith(".jsonl.gz"))) {
  const cases = gunzipSync(readFileSync(new URL(file, folder)))
    .toString()
    .split("\n")
    .map((line) => JSON.parse(line));
  describe(file.split(".")[0], () => {
    for (const op of new Set(cases.map((entry) => entry.op))) {
      testEveryMode(`${op} gives TensorFlow's answers`, async (run) => {
        for (const entry of cases.filter((other) => other.op === op)) {
          await check(run, entry).catch((cause) => expect.fail(`${entry.id}: ${cause.stack}`));
        }
      });
    }
  });
}
