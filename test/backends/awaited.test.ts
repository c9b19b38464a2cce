import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { handOff } from "../../src/backends/machine.ts";
import { cpuLimit } from "../../src/backends/threads/cpu-limit.node.ts";
import { noteEventLoopTurn } from "../../src/core/suspension.ts";
import { TracedFunction } from "../../src/graph/function.ts";
import * as tf from "../../src/index.ts";
import { backends } from "../support/modes.ts";
import { temporaryFolder } from "../support/process.ts";
import { scriptedPool } from "./scripted-pool.ts";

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

  test("clients that call without a break are served equally often", async () => {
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
    await small.callAwaited([tf.tensor(0)]);
    // With wide vectors, this product would otherwise count as short, and be done at once.
    const { leastWork } = handOff;
    handOff.leastWork = 1e6;
    onTestFinished(() => void Object.assign(handOff, { leastWork }));
    await productOf(1);
    // A new time slice, so that the small call has no reason to wait for the event loop.
    noteEventLoopTurn();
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
describe("a pool whose coordinator leads", () => {
  const [OPEN, ENTERED] = [0, 1];

  /** Starts three kernels of two units, each of which waits for the gate. It returns once both threads are in the first. */
  async function startRun(signal?: AbortSignal) {
    const gate = new Int32Array(new SharedArrayBuffer(8));
    const scripted = await scriptedPool(2, gate, (shared) => {
      Atomics.add(shared, 1, 1);
      Atomics.wait(shared, 0, 0);
    });
    const run = scripted.pool.advanceAwaited(scripted.start(3, 2, 2.4e7), Number.POSITIVE_INFINITY, signal);
    while (Atomics.load(gate, ENTERED) < 2) await setImmediate();
    return { ...scripted, gate, run };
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

  test.each([0, 1])(
    "rejects the run when worker %i is killed, once all have gone, and then works again",
    async (victim) => {
      const { pool, workers, start, gate, run } = await startRun();
      workers[victim].terminate();
      await expect(run).rejects.toMatchObject({ code: "UNAVAILABLE" });
      expect(workers.map(({ threadId }) => threadId)).toEqual([-1, -1]);

      gate.set([1, 0]);
      await pool.ready(2);
      await pool.advanceAwaited(start(3, 2, 2.4e7), Number.POSITIVE_INFINITY);
      expect([workers.length, gate[ENTERED]]).toEqual([4, 6]);
    },
  );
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
