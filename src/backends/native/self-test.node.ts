// Tries machine code in a child process, where a crash cannot hurt the program.

import { basename } from "node:path";
import { KernelBuilder } from "../../compiler/ir/builder.ts";
import type { Kernel } from "../../compiler/ir/instructions.ts";
import type { Target } from "../../compiler/ir/target.ts";
import { createRequire } from "../../core/koffi.node.ts";
import { indicesUpTo } from "../../core/shape.ts";
import { nameKeeper } from "../threads/pool.ts";
import type { Architecture } from "./architecture.ts";
import type { OpenExecutableMemory } from "./executable-memory.ts";

const TIMEOUT_MS = 20_000;
/** So many vectors at once take every register, and more than a page of stack. */
const VECTORS = 320;

/** Adds `i * i` for each `i` below `VECTORS` to the word at its first argument. The second is the address of scratch memory. */
function buildSum(target: Target): Kernel {
  const k = new KernelBuilder(target);
  const [total, lanes] = k.args;
  const values = indicesUpTo(VECTORS).map((i) => k.convert(k.splat(k.set(i)), "f32"));
  const sum = values.reduce((sum, value) => k.fma(value, value, sum), k.constant("f32", 0));
  k.store({ base: lanes }, k.convert(sum, "i32"));
  k.atomicAdd({ base: total }, k.loadInt({ base: lanes, offset: target.vectorBytes - 4 }));
  return k.finish();
}

/** Calls its second argument twice, and returns the word at its first. */
function buildCaller(target: Target): Kernel {
  const k = new KernelBuilder(target);
  const [total, callee] = k.args;
  k.repeat(2, () => k.call(callee, [total, k.add(total, 4)]));
  k.return(k.atomicLoad({ base: total }));
  return k.finish();
}

const EXPECTED = ((VECTORS - 1) * VECTORS * (2 * VECTORS - 1)) / 3;

const scriptFor = (openMemory: OpenExecutableMemory, koffiPath: string, codes: readonly Uint8Array[]): string => `
  const ${nameKeeper()} = (named) => named;
  const koffi = require(${JSON.stringify(koffiPath)});
  const memory = (${openMemory})(koffi, process.platform, process.arch);
  const [entry, caller, sum] = ${JSON.stringify(codes.map((code) => [...code]))}.map((code) => memory.map(Buffer.from(code)));
  if (!entry || !caller || !sum) console.log("the system refuses executable memory");
  else {
    const enter = koffi.decode(BigInt(entry), koffi.proto("int32_t", ["void *", ...new Array(5).fill("int64_t")]));
    console.log(String(enter(new Int32Array(64), sum, 0, 0, 0, caller)));
  }`;

/** Throws an error that says why, unless machine code gives the right answer. */
export function selfTest(architecture: Architecture, openMemory: OpenExecutableMemory, koffiPath: string): void {
  const fail = (reason: string): never => {
    throw new Error(`on this system machine code must first pass a self-test in a child process, but ${reason}`);
  };
  // Starting a packaged application, or another runtime, would do something else than run the script.
  if (!/^node(js)?[-\d.]*(\.exe)?$/i.test(basename(process.execPath))) fail(`${process.execPath} is not Node`);
  if (process.permission?.has("child") === false) fail("that needs --allow-child-process");

  const target = architecture.defaultTarget();
  const kernels = [buildCaller(target), buildSum(target)].map((kernel) => architecture.emit(kernel, target));
  const input = scriptFor(openMemory, koffiPath, [architecture.abi(process.platform).entry(), ...kernels]);
  // Loaded here, since it would slow the start of every program.
  const { spawnSync } = createRequire(koffiPath)("node:child_process") as typeof import("node:child_process");
  const { error, signal, status, stdout } = spawnSync(process.execPath, ["-"], {
    input,
    // The program's preloads are not for this script.
    env: { ...process.env, NODE_OPTIONS: "" },
    encoding: "utf8",
    timeout: TIMEOUT_MS,
    windowsHide: true,
  });
  if (signal && !error) fail(`that was ended by ${signal}`);
  if (error || status !== 0) fail(error ? `that did not run: ${error.message}` : `that exited with code ${status}`);
  if (stdout.trim() !== `${EXPECTED}`) fail(`that answered ${JSON.stringify(stdout.trim())}`);
}
