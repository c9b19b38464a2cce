import { expect, test } from "vitest";
import { isDone } from "../../src/backends/threads/pool.ts";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";
import { scriptedPool } from "./scripted-pool.ts";

const MUCH_WORK = 1e7;

/** Counts the runs of each unit. While the last word is set, workers throw instead, and the leader waits until one has. */
function count(counts: Int32Array, first: number, end: number, thread: number): void {
  const FAILS = counts.length - 1;
  if (counts[FAILS] !== 0 && thread > 0) {
    Atomics.store(counts, FAILS, -1);
    throw new Error("a worker fell");
  }
  while (Atomics.load(counts, FAILS) === 1) Atomics.wait(counts, FAILS, 1, 1);
  for (let unit = first; unit < end; unit++) Atomics.add(counts, unit, 1);
}

test("every unit runs exactly once, and a worker's error reaches the caller", async () => {
  const counts = new Int32Array(new SharedArrayBuffer(4 * 1010));
  const { pool, start } = await scriptedPool(3, counts, count);
  counts[1009] = 1;
  expectStatus(() => pool.advance(start(1, 3, MUCH_WORK)), "INTERNAL", /a worker fell/);

  counts.fill(0);
  // The second is cut into slices.
  for (const work of [MUCH_WORK, 10 * MUCH_WORK])
    for (const run = start(100, 1009, work); !isDone(run); ) pool.advance(run);
  expect(new Set(counts.subarray(0, 1009))).toEqual(new Set([200]));
});

test("a bad setting is refused, and a back end that cannot start is no silent fallback", () => {
  expectStatus(() => Object.assign(tf.config, { threads: 0 }), "INVALID_ARGUMENT", /config.threads/);
  expectStatus(() => Object.assign(tf.config, { backend: "rocm" }), "INVALID_ARGUMENT", /wasm, webgpu or cuda/);
  tf.config.backend = "webgpu";
  expectStatus(() => tf.backend(), "FAILED_PRECONDITION", /webgpu.*tf.ready/);
});
