import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { Worker } from "node:worker_threads";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { cpuLimit } from "../../src/backends/threads/cpu-limit.node.ts";
import { Pool } from "../../src/backends/threads/pool.ts";
import { TracedFunction } from "../../src/graph/function.ts";
import * as tf from "../../src/index.ts";
import { backends } from "../support/modes.ts";
import { temporaryFolder } from "../support/process.ts";

/** Enough for a hand-off. A product of matrices of `a` and of ones has `SIZE * a` everywhere. */
const SIZE = 640;
const ones = tf.ones([SIZE, SIZE]);
const product = new TracedFunction((a: tf.Tensor) => tf.matmul(tf.mul(ones, a), ones));
const distinct = (tensor: tf.Tensor) => [...new Set(tensor.dataSync() as Float32Array)];
const productOf = async (a: number, signal?: AbortSignal) =>
  distinct(await product.callAwaited([tf.tensor(a)], signal));

describe.each(backends)("on %s", (backend) => {
  beforeEach(() => {
    Object.assign(tf.config, { backend, threads: 2 });
  });

  test("concurrent calls are right before the workers have started, and after", async () => {
    for (const _ of ["cold", "warm"]) {
      expect(await Promise.all([1, 2, 3].map((a) => productOf(a)))).toEqual([[SIZE], [2 * SIZE], [3 * SIZE]]);
      await tf.ready();
    }
  });

  test("clients that call without a break get their turns alike", async () => {
    await productOf(1);
    const counts = [0, 0, 0];
    const keepCalling = async (client: number) => {
      while (Math.max(...counts) < 5) counts[client] += (await productOf(1)).length;
    };
    await Promise.all([0, 1, 2].map(keepCalling));
    expect(Math.min(...counts)).toBeGreaterThanOrEqual(3);
  });

  test("synchronous ops and small calls go on while a heavy call is in flight", async () => {
    await tf.ready();
    const small = new TracedFunction((x: tf.Tensor) => tf.add(x, 1));
    let isDone = false;
    const heavy = Promise.all([productOf(2), productOf(3)]).finally(() => {
      isDone = true;
    });
    expect((await small.callAwaited([tf.tensor(1)])).item()).toBe(2);
    expect(isDone).toBe(false);
    for (let size = 100; !isDone; size++) {
      expect(distinct(tf.matmul(tf.ones([99, size]), tf.ones([size, 99])))).toEqual([size]);
      await setImmediate();
    }
    expect(await heavy).toEqual([[2 * SIZE], [3 * SIZE]]);
  });

  test("an abort cancels calls that run or wait, and no other", async () => {
    const controller = new AbortController();
    const calls = [productOf(1, controller.signal), productOf(2, controller.signal), productOf(3)];
    process.nextTick(() => controller.abort());
    const cancelled = { reason: { code: "CANCELLED" } };
    expect(await Promise.allSettled(calls)).toMatchObject([cancelled, cancelled, { value: [3 * SIZE] }]);
  });

  test("the profiler sees the kernels that workers ran", async () => {
    await tf.ready();
    tf.profiler.start();
    await productOf(1);
    const products = tf.profiler.stop().kernels.filter(({ name }) => name.startsWith("gemm"));
    expect(products.map(({ calls, milliseconds }) => [calls, milliseconds > 0])).toEqual([[1, true]]);
  });
});

test("concurrent calls lose no update of a variable", async () => {
  const count = new tf.Variable(0);
  const increment = new TracedFunction(() => void count.assignAdd(1));
  await Promise.all(Array.from({ length: 20 }, () => increment.callAwaited([])));
  expect(count.item()).toBe(20);
});

/** Collects the worker threads that start during a test. */
function watchWorkers(): Worker[] {
  const workers: Worker[] = [];
  const add = (worker: Worker) => workers.push(worker);
  process.on("worker", add);
  onTestFinished(() => void process.off("worker", add));
  return workers;
}

describe("a pool whose deputy leads", () => {
  const [OPEN, ENTERED] = [0, 1];

  /** Each unit is counted, and then waits until the gate is open. */
  function connect(gate: Int32Array) {
    return () => {
      Atomics.add(gate, 1, 1);
      Atomics.wait(gate, 0, 0);
    };
  }

  /** Starts three kernels of two units, and waits until both threads are inside the first. */
  async function startRun(signal?: AbortSignal) {
    const gate = new Int32Array(new SharedArrayBuffer(8));
    const pool = new Pool(2, { data: gate, connect }, connect(gate));
    onTestFinished(() => pool.close());
    await pool.ready();
    const run = pool.runAwaited(new Array(3).fill({ job: pool.job, units: 2, work: 1e7 }), signal);
    while (Atomics.load(gate, ENTERED) < 2) await setImmediate();
    return { gate, pool, run };
  }

  test("stops after the kernel in which it is aborted, and not before its threads have left that", async () => {
    const controller = new AbortController();
    const { gate, run } = await startRun(controller.signal);
    controller.abort();
    expect(await Promise.race([run, setImmediate("running")])).toBe("running");
    Atomics.store(gate, OPEN, 1);
    Atomics.notify(gate, OPEN);
    await expect(run).rejects.toMatchObject({ code: "CANCELLED" });
    expect(gate[ENTERED]).toBe(2);
  });

  test.each([0, 1])("rejects the run when worker %i is killed, once all have gone", async (victim) => {
    const workers = watchWorkers();
    const { pool, run } = await startRun();
    workers[victim].terminate();
    await expect(run).rejects.toMatchObject({ code: "UNAVAILABLE" });
    expect([pool.isClosed, ...workers.map(({ threadId }) => threadId)]).toEqual([true, -1, -1]);
  });
});

test("the call after a worker's death works", async () => {
  const workers = watchWorkers();
  tf.config.threads = 1;
  await tf.ready();
  await workers[0].terminate();
  expect(await productOf(2)).toEqual([2 * SIZE]);
});

test.each([
  ["0::/", { "cpu.max": "250000 100000\n" }, 2.5],
  ["0::/a/b", { "a/cpu.max": "100000 100000", "a/b/cpu.max": "max 100000" }, 1],
  [
    "3:cpuset:/\n2:cpu,cpuacct:/docker/1",
    { "cpu,cpuacct/cpu.cfs_quota_us": "3", "cpu,cpuacct/cpu.cfs_period_us": "1" },
    3,
  ],
  ["1:cpu:/", { "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000" }, Number.POSITIVE_INFINITY],
])("the processor limit is found for the control group %j", (groups, files, limit) => {
  const root = temporaryFolder();
  const limits = Object.entries(files).map(([name, text]) => [`sys/fs/cgroup/${name}`, text]);
  for (const [path, text] of [["proc/self/cgroup", groups], ...limits]) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  expect(cpuLimit(root)).toBe(limit);
});
