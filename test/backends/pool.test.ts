import { expect, test } from "vitest";
import { Pool } from "../../src/backends/threads/pool.ts";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";

const MUCH_WORK = 1e7;

/** Counts the runs of each unit. When the job says so, workers throw instead, and the caller waits until one has. */
function connect(counts: Int32Array) {
  return (job: Float64Array, first: number, end: number, thread: number) => {
    if (job[0] >= 0 && thread > 0) {
      Atomics.store(counts, 0, -1);
      throw new Error(`thread ${thread} fell`);
    }
    while (job[0] >= 0 && Atomics.load(counts, 0) !== -1) Atomics.wait(counts, 0, 0, 1);
    for (let unit = first; unit < end && job[0] < 0; unit++) Atomics.add(counts, unit, 1);
  };
}

test("every unit runs exactly once, and a worker's error reaches the caller", async () => {
  const counts = new Int32Array(new SharedArrayBuffer(4 * 1009));
  const pool = new Pool(3, { data: counts, connect }, connect(counts));
  await pool.ready();
  pool.job[0] = 2;
  expectStatus(() => pool.run(3, MUCH_WORK), "INTERNAL", /thread [12] fell/);

  counts.fill(0);
  pool.job[0] = -1;
  for (let round = 0; round < 200; round++) pool.run(1009, MUCH_WORK);
  expect(new Set(counts)).toEqual(new Set([200]));
  pool.close();
});

test("a bad setting is refused, and a back end that cannot start is no silent fallback", () => {
  expectStatus(() => Object.assign(tf.config, { threads: 0 }), "INVALID_ARGUMENT", /config.threads/);
  expectStatus(() => Object.assign(tf.config, { backend: "cuda" }), "INVALID_ARGUMENT", /x86, wasm or webgpu/);
  tf.config.backend = "webgpu";
  expectStatus(() => tf.backend(), "FAILED_PRECONDITION", /webgpu.*tf.ready/);
});
