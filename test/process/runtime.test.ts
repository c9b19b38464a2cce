// What only a whole process shows: its peak memory, its exit, and its choice of back end.

import { cpSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { backends } from "../support/modes.ts";
import { root, runProgram, scriptArguments, temporaryFolder } from "../support/process.ts";

const node = process.execPath;

for (const backend of backends) {
  test(`20,000 adds of 1 MB in one loop stay below 400 MB, and the script ends by itself [${backend}]`, () => {
    // The peak is sampled, since on Linux a process's `maxRSS` starts at the size of its parent.
    const script = `const one = tf.ones([262144]);
      let [total, peak] = [one, 0];
      for (let i = 0; i < 20000; i++) [total, peak] = [tf.add(total, one), Math.max(peak, process.memoryUsage.rss())];
      console.log(JSON.stringify([tf.backend(), total.dataSync().at(-1), peak / 2 ** 20]));`;
    const { status, stdout } = runProgram(node, scriptArguments(script), { env: { TENSORLOOM_BACKEND: backend } });
    const [name, last, peakMegabytes] = JSON.parse(stdout);
    expect([status, name, last]).toEqual([0, backend, 20001]);
    expect(peakMegabytes).toBeLessThan(400);
  }, 300_000);
}

test("a tape keeps only what its gradients need, and lets go of that once it has served", () => {
  const script = `const held = () => (gc(), gc(), process.memoryUsage().arrayBuffers / 2 ** 20);
    const x = tf.variable(tf.ones([262144]));
    const tape = new tf.GradientTape();
    const start = held();
    const y = tape.record(() => {
      let h = x;
      for (let i = 0; i < 40; i++) {
        tf.exp(h);
        h = tf.tanh(tf.add(tf.negative(h), 1));
      }
      return h;
    });
    const recorded = held() - start;
    tape.gradient(y, x);
    console.log(JSON.stringify([recorded, held() - start, y.size]));`;
  const [recorded, after] = JSON.parse(runProgram(node, ["--expose-gc", ...scriptArguments(script)]).stdout);
  // Of the four results of each iteration, only tanh's is needed.
  expect(recorded).toBeGreaterThan(35);
  expect(recorded).toBeLessThan(50);
  expect(after).toBeLessThan(10);
});

test("a loaded .keras model holds a large weight once, and whole", () => {
  const path = JSON.stringify(join(temporaryFolder(), "table.keras"));
  const table = "tf.reshape(tf.cast(tf.range(30_001 * 512), 'float32'), [-1, 512])";
  const save = `const { Sequential, Input, layers } = tf.keras;
    const model = new Sequential([Input([1], { dtype: "int32" }), new layers.Embedding(30_001, 512)]);
    model.weights[0].assign(${table});
    await model.save(${path});`;
  runProgram(node, scriptArguments(save));
  const load = `const [weight] = (await tf.keras.loadModel(${path})).weights;
    gc();
    gc();
    const held = process.memoryUsage().external / (4 * weight.size);
    console.log(JSON.stringify([held, tf.reduceAll(tf.equal(weight, ${table})).item()]));`;
  const [held, isWhole] = JSON.parse(runProgram(node, ["--expose-gc", ...scriptArguments(load)]).stdout);
  expect(isWhole).toBe(true);
  // The HDF5 library starts with about 20 MB of its own.
  expect(held).toBeLessThan(1.7);
});

test("without koffi it runs on wasm, and doctor says why", () => {
  const cwd = temporaryFolder();
  for (const entry of ["dist", "package.json"]) cpSync(join(root, entry), join(cwd, entry), { recursive: true });
  mkdirSync(join(cwd, "node_modules"));
  for (const name of readdirSync(join(root, "node_modules")).filter((entry) => entry !== "koffi")) {
    symlinkSync(join(root, "node_modules", name), join(cwd, "node_modules", name));
  }
  const doctor = (env = {}) => runProgram(node, ["dist/cli/main.js", "doctor"], { cwd, env });
  expect(doctor()).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/(x86|arm64) +unavailable: .*koffi.*back end +wasm.*self-test +passed/s),
  });
  expect(doctor({ TENSORLOOM_BACKEND: "x86" })).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^.*x86 back end cannot start.*\n$/),
  });
});

test("an exit waits for a worker that is in the middle of starting", () => {
  const source = `(flag, require, signalReady) => {
    Atomics.store(flag, 0, 1);
    Atomics.wait(flag, 0, 1, 300);
    require("node:fs").writeSync(1, "loaded");
    signalReady();
  }`;
  const script = `import { startWorker } from "./src/backends/threads/workers.node.ts";
    const flag = new Int32Array(new SharedArrayBuffer(4));
    startWorker(${JSON.stringify(source)}, flag);
    while (Atomics.load(flag, 0) === 0);`;
  expect(runProgram(node, ["--import", "tsx", "--input-type=module", "--eval", script])).toMatchObject({
    status: 0,
    stdout: "loaded",
  });
});
