import { arch, platform, versions } from "node:process";
import { fill } from "../api/array/index.ts";
import { backend, ready } from "../api/config.ts";
import { matmul } from "../api/math/index.ts";
import { openGpus } from "../backends/gpu/open.ts";
import {
  askedBackend,
  type CpuBackendName,
  type GpuBackendName,
  nativeBackend,
  open,
  selection,
} from "../backends/selection.ts";
import type { WasmMachine } from "../backends/wasm/machine.ts";
import { internal, messageOf } from "../core/errors.ts";

/** Large enough to run on every thread. */
const SIDE = 256;

function status(name: CpuBackendName): string {
  const machine = open(name);
  if (machine instanceof Error) return `unavailable: ${machine.message}`;
  if (name !== "wasm") return `available: ${name === "x86" ? machine.target.name : "NEON"} machine code, through koffi`;
  return `available: SIMD, ${(machine as WasmMachine).fusesMultiplyAdd ? "with" : "without"} relaxed multiply-add`;
}

async function gpuStatus(name: GpuBackendName): Promise<string> {
  try {
    const gpus = await openGpus(name);
    const note = gpus[0].isSoftware ? " (in software, so slower than the CPU back ends)" : "";
    return `available: ${gpus.map(({ description }) => description).join("; ")}${note}`;
  } catch (error) {
    return `unavailable: ${messageOf(error)}`;
  }
}

/** Says which back end runs and why, and checks that it computes. */
export async function doctor(version: string): Promise<void> {
  const line = (label: string, text: string): void => console.log(`${label.padEnd(12)}${text}`);
  line("tensorloom", `${version} on Node ${versions.node}, ${arch} ${platform}`);
  line(nativeBackend, status(nativeBackend));
  line("wasm", status("wasm"));
  const { threads } = selection();
  for (const gpu of ["webgpu", "cuda"] as const) line(gpu, await gpuStatus(gpu));

  await ready();
  const name = backend();
  const reason = askedBackend()
    ? "TENSORLOOM_BACKEND asks for it"
    : name === nativeBackend
      ? "it is the fastest here"
      : `${nativeBackend} is unavailable`;
  line("back end", `${name}, because ${reason}`);
  line("threads", `${threads}`);

  const product = await matmul(fill([SIDE, SIDE], 2), fill([SIDE, SIDE], 3)).data();
  if (product.some((value) => value !== 6 * SIDE)) throw internal(`A matrix product on ${name} came out wrong.`);
  line("self-test", "passed");
}
