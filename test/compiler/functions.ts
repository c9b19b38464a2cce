// Emits functions written by hand in the IR, and calls them, on each CPU back end.

import { Worker } from "node:worker_threads";
import { test } from "vitest";
import type { Machine } from "../../src/backends/machine.ts";
import type { NativeName } from "../../src/backends/native/architecture.ts";
import { type Entry, openNative } from "../../src/backends/native/native.node.ts";
import { type CpuBackendName, open } from "../../src/backends/selection.ts";
import { emitWasm, MAX_PAGES } from "../../src/backends/wasm/emit.ts";
import { KernelBuilder } from "../../src/compiler/ir/builder.ts";
import type { Kernel } from "../../src/compiler/ir/instructions.ts";
import type { Target } from "../../src/compiler/ir/target.ts";
import { loadKoffi } from "../../src/core/koffi.node.ts";
import { backends } from "../support/modes.ts";

export interface Emitted {
  (...args: number[]): number;
  /** What `call` takes to reach it. */
  readonly callee: number;
  /** Calls it on another thread, and resolves to its result. */
  inWorker(...args: number[]): Promise<number>;
}

export interface Sandbox {
  readonly target: Target;
  /** Zeroed shared memory, which emitted code finds at `address`. */
  readonly memory: SharedArrayBuffer;
  readonly address: number;
  emit(write: (k: KernelBuilder) => void): Emitted;
}

interface Loader extends Pick<Sandbox, "memory" | "address"> {
  /** `bind` is sent to workers as text, so it may use only `data` and `require`. */
  load(kernel: Kernel): { callee: number; data: unknown; bind: Bind };
}

type Bind = (data: never, require: (id: string) => unknown) => (...args: number[]) => number;

interface Koffi {
  load(path: null): unknown;
  proto(result: string, parameters: string[]): unknown;
  decode(address: bigint, type: unknown): (...args: number[]) => number;
}

function nativeLoader(name: NativeName): Loader {
  const native = openNative(name);
  const memory = new SharedArrayBuffer(65536);
  const bind = ({ koffiPath, entry, callee }: Entry & { callee: number }, require: (id: string) => unknown) => {
    const koffi = require(koffiPath) as Koffi;
    koffi.load(null);
    const enter = koffi.decode(BigInt(entry), koffi.proto("int32_t", new Array(6).fill("int64_t")));
    return (...args: number[]) => enter(...args, callee);
  };
  return {
    memory,
    address: native.addressOf(new Uint8Array(memory)),
    load(kernel) {
      const callee = native.map(native.emit(kernel));
      return { callee, data: { ...native.connection.data, callee }, bind };
    },
  };
}

function wasmLoader(): Loader {
  const memory = new WebAssembly.Memory({ initial: 1, maximum: MAX_PAGES, shared: true });
  const modules: WebAssembly.Module[] = [];
  const bind = (data: { memory: WebAssembly.Memory; modules: WebAssembly.Module[] }) => {
    const call = (callee: number, ...args: number[]): number => functions[callee](...args);
    const functions = data.modules.map(
      (module) => new WebAssembly.Instance(module, { host: { memory: data.memory, call } }).exports.run,
    ) as ((...args: number[]) => number)[];
    return functions[functions.length - 1];
  };
  return {
    memory: memory.buffer as unknown as SharedArrayBuffer,
    address: 0,
    load(kernel) {
      const callee = modules.push(new WebAssembly.Module(emitWasm(kernel, false))) - 1;
      return { callee, data: { memory, modules: [...modules] }, bind };
    },
  };
}

function openSandbox(backend: CpuBackendName): Sandbox {
  const { target } = open(backend) as Machine;
  const { memory, address, load } = backend === "wasm" ? wasmLoader() : nativeLoader(backend);
  const padded = (args: number[]): number[] => [0, 1, 2, 3, 4].map((i) => args[i] ?? 0);
  const emit = (write: (k: KernelBuilder) => void): Emitted => {
    const k = new KernelBuilder(target);
    write(k);
    const { callee, data, bind } = load(k.finish());
    const run = bind(data as never, () => loadKoffi().koffi);
    const source = `const { parentPort, workerData } = require("node:worker_threads");
      parentPort.postMessage((${bind})(workerData.data, require)(...workerData.args));`;
    const inWorker = (...args: number[]): Promise<number> =>
      new Promise((resolve, reject) => {
        new Worker(source, { eval: true, workerData: { data, args: padded(args) } })
          .once("message", resolve)
          .once("error", reject);
      });
    return Object.assign((...args: number[]) => run(...padded(args)), { callee, inWorker });
  };
  return { target, memory, address, emit };
}

export function testEverySandbox(name: string, body: (sandbox: Sandbox) => unknown): void {
  for (const backend of backends) test(`${name} [${backend}]`, () => body(openSandbox(backend)));
}
