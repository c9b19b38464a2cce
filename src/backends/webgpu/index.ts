// The WebGPU back end. Only `accelerator.ts` imports it, when it is first asked for.

import type { Executable } from "../../compiler/interpreter/interpret.ts";
import type { Program } from "../../compiler/primitives.ts";
import { messageOf, unavailable } from "../../core/errors.ts";
import type { HostTensor } from "../../core/tensor.ts";
import type { Accelerator } from "../accelerator.ts";
import { findWebGpu } from "./access.node.ts";
import { Device } from "./device.ts";
import { placeOnGpu } from "./executable.ts";
import { Memory } from "./memory.ts";
import { hasKernels } from "./plan.ts";
import { Operands } from "./runner.ts";
import { hasKernel } from "./support.ts";

export class WebGpu implements Accelerator {
  readonly description: string;
  readonly isSoftware: boolean;
  readonly operands: Operands;
  readonly hasKernel = hasKernel;
  /** `null` marks a program that is left to the CPU. */
  readonly #executables = new WeakMap<Program, Executable | null>();

  constructor({ vendor, architecture, description, isFallbackAdapter }: GPUAdapterInfo, device: GPUDevice) {
    this.description = [vendor, architecture, description].filter(Boolean).join(", ") || "an unnamed adapter";
    this.isSoftware = isFallbackAdapter || /swiftshader|llvmpipe|lavapipe|basic render/i.test(this.description);
    this.operands = new Operands(new Memory(new Device(device)));
  }

  get isLost(): boolean {
    return this.operands.memory.device.isLost;
  }

  run(program: Program, inputs: readonly HostTensor[]): HostTensor[] | undefined {
    if (!this.#executables.has(program))
      this.#executables.set(program, hasKernels(program) ? placeOnGpu(program, this.operands) : null);
    return this.#executables.get(program)?.(inputs);
  }
}

export async function openWebGpu(): Promise<WebGpu> {
  const adapter = await (await findWebGpu()).requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw unavailable("The webgpu back end cannot start: no GPU adapter was found.");
  // Kernels keep to the default limits, but tensors may be as large as the adapter allows.
  const { maxBufferSize, maxStorageBufferBindingSize } = adapter.limits;
  const device = await adapter
    .requestDevice({ requiredLimits: { maxBufferSize, maxStorageBufferBindingSize } })
    .catch((cause) => {
      throw unavailable(`The webgpu back end cannot start: ${messageOf(cause)}`, { cause });
    });
  return new WebGpu(adapter.info, device);
}
