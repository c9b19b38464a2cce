// The WebGPU back end. Only `gpu.ts` imports it, when it is first asked for.

import { messageOf, unavailable } from "../../core/errors.ts";
import type { Suspension } from "../../core/suspension.ts";
import type { Computation, Executable, Gpu } from "../device.ts";
import { findWebGpu } from "./access.node.ts";
import { WebGpuContext } from "./device.ts";
import { placeOnGpu } from "./executable.ts";
import { GpuMemory } from "./memory.ts";
import { hasKernels } from "./plan.ts";
import { Operands } from "./runner.ts";
import { hasKernel } from "./support.ts";

export class WebGpu implements Gpu {
  readonly description: string;
  readonly isSoftware: boolean;
  readonly operands: Operands;
  readonly hasKernel = hasKernel;

  constructor({ vendor, architecture, description, isFallbackAdapter }: GPUAdapterInfo, device: GPUDevice) {
    this.description = [vendor, architecture, description].filter(Boolean).join(", ") || "an unnamed adapter";
    this.isSoftware = isFallbackAdapter || /swiftshader|llvmpipe|lavapipe|basic render/i.test(this.description);
    this.operands = new Operands(new GpuMemory(new WebGpuContext(device)));
  }

  get isLost(): boolean {
    return this.operands.memory.device.isLost;
  }

  compile(computation: Computation): Executable | undefined {
    const program = computation.program();
    return hasKernels(program) ? placeOnGpu(program, this.operands) : undefined;
  }

  makeRoom(bytes: number): Suspension | undefined {
    return this.operands.memory.roomFor([bytes], []);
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
