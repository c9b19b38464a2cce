// What the pool's threads may cost the process that they run in, and what they may not do to it.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { nativeBackend } from "../../src/backends/selection.ts";
import { backends } from "../support/modes.ts";
import { runLongProgram, runProgram, scriptArguments, temporaryFolder } from "../support/process.ts";

const node = process.execPath;
const PRODUCT = "const product = (side) => tf.matmul(tf.ones([side, side]), tf.ones([side, side])).dataSync().at(-1);";

test.each(backends)("threads start as the work comes to need them, on %s", async (backend) => {
  const script = `${PRODUCT}
    let started = 0;
    process.on("worker", () => started++);
    const counts = [];
    const count = async () => counts.push(await new Promise((resolve) => setImmediate(() => resolve(started))));
    for (let i = 0; i < 1000; i++) product(16);
    await count();
    await tf.ready();
    product(300);
    await count();
    const answers = new Set(Array.from({ length: 6 }, () => product(1100)));
    await tf.ready();
    answers.add(product(1100));
    await count();
    console.log(JSON.stringify([counts, [...answers]]));`;
  const env = { TENSORLOOM_THREADS: "8", TENSORLOOM_BACKEND: backend };
  const { stdout } = await runLongProgram(node, scriptArguments(script), env);
  // One of them leads awaited calls in the calling thread's place.
  expect(JSON.parse(stdout)).toEqual([[0, 2, 8], [1100]]);
});

test("short kernels start one more thread once they have added up", () => {
  const script = `${PRODUCT}
    let started = 0;
    process.on("worker", () => started++);
    const count = () => new Promise((resolve) => setImmediate(() => resolve(started)));
    product(96);
    const first = await count();
    for (let i = 0; i < 500; i++) product(96);
    console.log(JSON.stringify([first, await count()]));`;
  const { stdout } = runProgram(node, scriptArguments(script), { env: { TENSORLOOM_THREADS: "8" } });
  expect(JSON.parse(stdout)).toEqual([0, 1]);
});

test.each(["a flag", "NODE_OPTIONS"])("a preload named by %s runs in no thread of the pool", (way) => {
  const folder = temporaryFolder();
  const [preload, log] = [join(folder, "preload.cjs"), join(folder, "log")];
  writeFileSync(preload, `require("node:fs").appendFileSync(${JSON.stringify(log)}, "ran;");`);
  const flags = way === "a flag" ? ["--require", preload] : [];
  const env = { TENSORLOOM_THREADS: "2", NODE_OPTIONS: way === "a flag" ? "" : `--require ${JSON.stringify(preload)}` };
  expect(runProgram(node, [...flags, ...scriptArguments("await tf.ready();")], { env }).status).toBe(0);
  expect(readFileSync(log, "utf8")).toBe("ran;");
});

test("the permission model needs to grant no threads or addons, and only the folder that is written", () => {
  const flag = process.allowedNodeEnvironmentFlags.has("--permission") ? "--permission" : "--experimental-permission";
  const folder = temporaryFolder();
  const script = `${PRODUCT} await tf.ready(); console.log(tf.backend(), product(400));
    for (const value of [1, 2]) await tf.savedModel.save({ w: tf.variable(value) }, process.env.FOLDER + "/model");
    await new tf.io.gfile.GFile(process.env.FOLDER + "/unclosed", "w").write("text");
    console.log((await tf.savedModel.load(process.env.FOLDER + "/model")).w.item());`;
  const flags = [flag, "--no-warnings", "--allow-fs-read=*", `--allow-fs-write=${join(folder, "*")}`];
  const outcome = runProgram(node, [...flags, ...scriptArguments(script)], { env: { FOLDER: folder } });
  expect(outcome).toEqual({ status: 0, stdout: "wasm 400\n2\n", stderr: "" });
  expect(readFileSync(join(folder, "unclosed"), "utf8")).toBe("text");
});

test("a worker that is terminated while its threads start does not end the process", async () => {
  const worker = `import("tensorloom").then((tf) => {
    require("node:worker_threads").parentPort.postMessage(null);
    ${PRODUCT}
    for (;;) product(1100);
  });`;
  const script = `import { once } from "node:events";
    import { setTimeout } from "node:timers/promises";
    import { Worker } from "node:worker_threads";
    for (let round = 0; round < 16; round++) {
      const worker = new Worker(${JSON.stringify(worker)}, { eval: true, execArgv: [] });
      await once(worker, "message");
      await setTimeout(round * round);
      await worker.terminate();
    }`;
  const { stderr } = await runLongProgram(node, ["--input-type=module", "--eval", script], { TENSORLOOM_THREADS: "6" });
  expect(stderr).toBe("");
}, 200_000);

test.runIf(backends.includes(nativeBackend))(
  "a worker's thread loads its addon only while the worker is held in a native call",
  () => {
    const source = `(flag, require, signalReady) => {
    Atomics.store(flag, 0, 1);
    Atomics.wait(flag, 0, 1, 300);
    Atomics.store(flag, 0, 2);
    signalReady();
  }`;
    const worker = `require("tsx/cjs/api").register();
    const { open } = require("./src/backends/selection.ts");
    const { startWorker } = require("./src/backends/threads/workers.node.ts");
    const { workerData } = require("node:worker_threads");
    startWorker(${JSON.stringify(source)}, workerData, undefined, open("${nativeBackend}").connection.hold).ready();`;
    const script = `const flag = new Int32Array(new SharedArrayBuffer(4));
    const worker = new worker_threads.Worker(${JSON.stringify(worker)}, { eval: true, workerData: flag });
    const poll = setInterval(() => {
      if (flag[0] === 0) return;
      clearInterval(poll);
      worker.terminate().then(() => console.log(flag[0]));
    }, 1);`;
    expect(runProgram(node, ["--eval", script]).stdout).toBe("2\n");
  },
);

test.runIf(backends.includes(nativeBackend) && process.platform === "linux")(
  "malloc still maps a large buffer of the program's on its own",
  () => {
    const script = `import koffi from "koffi";
    tf.backend();
    console.log(Number(koffi.address(Buffer.allocUnsafeSlow(30 * 2 ** 20)) % 4096n));`;
    // Such a block starts after a header of 16 bytes.
    expect(runProgram(node, scriptArguments(script)).stdout).toBe("16\n");
  },
);
