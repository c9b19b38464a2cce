// A pool whose one kernel is a JavaScript function, so that a test can count its units, hold it up or make it fail.
// The walker and the workers' loop are the real ones, as WebAssembly.

import type { Worker } from "node:worker_threads";
import { onTestFinished } from "vitest";
import { CommandListBuilder } from "../../src/backends/commands/builder.ts";
import { encode } from "../../src/backends/commands/encode.ts";
import { buildWalker } from "../../src/backends/commands/walker.ts";
import { open } from "../../src/backends/selection.ts";
import { Pool, type Run, SLICE_WORK } from "../../src/backends/threads/pool.ts";
import { CONTROL } from "../../src/backends/threads/protocol.ts";
import { buildWorkerLoop } from "../../src/backends/threads/work-stealing.ts";
import { emitWasm, MAX_PAGES } from "../../src/backends/wasm/emit.ts";

const [KERNEL, WALKER, WORKER_LOOP] = [0, 1, 2];
const [CONTROL_ADDRESS, FRAME_ADDRESS] = [64, 32768];

/** It is sent to workers as text. `thread` is 0 for the leader. */
export type Script = (shared: Int32Array, firstUnit: number, endUnit: number, thread: number) => void;

function connect({ memory, modules, script, shared }: any, _: unknown, fail: (error: unknown) => void) {
  const kernel = new Function(`return ${script}`)();
  const call = (code: number, ...args: number[]): number => {
    if (code > 0) return functions[code - 1](...args);
    try {
      kernel(shared, args[2], args[3], args[4] > 0 ? 1 : 0);
    } catch (error) {
      fail(error);
    }
    return 0;
  };
  const functions = modules.map(
    (module: any) => new WebAssembly.Instance(module, { host: { memory, call } }).exports.run,
  );
  return call;
}

export async function scriptedPool(threads: number, shared: Int32Array, script: Script) {
  const workers: Worker[] = [];
  const add = (worker: Worker) => workers.push(worker);
  process.on("worker", add);
  onTestFinished(async () => {
    process.off("worker", add);
    await Promise.all(workers.map((worker) => worker.terminate()));
  });

  const { target } = open("wasm") as any;
  const memory = new WebAssembly.Memory({ initial: 1, maximum: MAX_PAGES, shared: true });
  const modules = [buildWalker, buildWorkerLoop].map((build) => new WebAssembly.Module(emitWasm(build(target), false)));
  const control = new Int32Array(memory.buffer, CONTROL_ADDRESS, CONTROL.bytes / 4);
  const data = { memory, modules, script: String(script), shared };
  const pool = new Pool(
    { data, connect, connectHere: (fail) => connect(data, () => {}, fail) },
    { control, address: CONTROL_ADDRESS, walker: WALKER, workerLoop: () => WORKER_LOOP },
  );
  await pool.ready(threads);

  /** A run that launches the kernel so many times. */
  const start = (launches: number, units: number, work: number): Run => {
    const commands = new CommandListBuilder();
    const launch = commands.bind(
      { steps: [{ units, work, parameterOffset: 0 }], parameters: [], arenaBytes: 0 } as any,
      [],
    );
    for (let i = 0; i < launches; i++) launch(0);
    const list = commands.finish();
    const encoded = encode(list, 4, threads, SLICE_WORK);
    for (const { register } of list.code) encoded.words[register] = KERNEL;
    new Int32Array(memory.buffer, FRAME_ADDRESS).set(encoded.words);
    return {
      frame: FRAME_ADDRESS,
      scratch: 0,
      position: encoded.start,
      encoded,
      scratchCount: threads,
      stops: undefined,
    };
  };
  return { pool, workers, start };
}
