// Tensorloom inside a program's own worker threads, and in places that have no threads to offer.

import { expect, test } from "vitest";
import { expected, fixture } from "../models/fixtures.ts";
import { runLongProgram, runProgram, scriptArguments } from "../support/process.ts";

const node = process.execPath;

/** Heavy enough to be handed to a worker. Every element of the product is 640. */
const HEAVY_ANSWER = `async (tf) => {
  tf.config.synchronousExecution = false;
  const ones = tf.ones([640, 640]);
  return [...new Set(await tf.matmul(ones, ones).data())];
}`;

test("four workers in turn, and four at once, each load a model, agree, and exit", async () => {
  const worker = `const { parentPort, workerData } = require("node:worker_threads");
    import("tensorloom").then(async (tf) => {
      if (workerData.isWarm) await tf.ready();
      const model = await tf.loadModel(workerData.path);
      const { y } = await model.run({ x: workerData.x });
      parentPort.postMessage([[...y.dataSync()], await (${HEAVY_ANSWER})(tf)]);
    });`;
  const script = `import { once } from "node:events";
    import { Worker } from "node:worker_threads";
    async function ask(isWarm) {
      const workerData = { ...${JSON.stringify({ path: fixture("module"), x: expected.x })}, isWarm };
      const worker = new Worker(${JSON.stringify(worker)}, { eval: true, execArgv: [], workerData });
      const [[answer], [code]] = await Promise.all([once(worker, "message"), once(worker, "exit")]);
      return [...answer, code];
    }
    const [kinds, results] = [[false, true, false, true], []];
    for (const isWarm of kinds) results.push(await ask(isWarm));
    results.push(...(await Promise.all(kinds.map(ask))));
    console.log(JSON.stringify(results));`;
  const { stdout, stderr } = await runLongProgram(node, ["--input-type=module", "--eval", script], {
    TENSORLOOM_THREADS: "2",
  });
  expect(stderr).toBe("");
  const results = JSON.parse(stdout);
  expect(results[0]).toEqual([expected.module.y.flat().map((value: number) => expect.closeTo(value, 5)), [640], 0]);
  expect(results).toEqual(new Array(8).fill(results[0]));
});

test("without SharedArrayBuffer the calling thread does the work", () => {
  const script = `delete globalThis.SharedArrayBuffer;
    process.on("worker", () => console.log("a worker started"));
    await tf.ready();
    console.log(await (${HEAVY_ANSWER})(tf));`;
  const env = { TENSORLOOM_BACKEND: "wasm", TENSORLOOM_THREADS: "2" };
  expect(runProgram(node, scriptArguments(script), { env })).toMatchObject({ status: 0, stdout: "[ 640 ]\n" });
});
