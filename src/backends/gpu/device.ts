// A GPU as a device, whichever driver it is reached through.

import { hasKernels } from "../../compiler/gpu/plan.ts";
import { hasKernel } from "../../compiler/gpu/support.ts";
import type { Value } from "../../compiler/value.ts";
import type { Suspension } from "../../core/suspension.ts";
import type { Computation, Executable, Gpu } from "../device.ts";
import type { GpuContext } from "./context.ts";
import { placeOnGpu } from "./executable.ts";
import { GpuMemory } from "./memory.ts";
import { Operands } from "./runner.ts";

export class GpuDevice implements Gpu {
  readonly description: string;
  readonly isSoftware: boolean;
  readonly #open: () => GpuContext;
  #operands: Operands | undefined;

  /** The context is opened on first use, since one takes memory on its GPU. */
  constructor(description: string, isSoftware: boolean, open: () => GpuContext) {
    [this.description, this.isSoftware, this.#open] = [description, isSoftware, open];
  }

  get operands(): Operands {
    this.#operands ??= new Operands(new GpuMemory(this.#open()));
    return this.#operands;
  }

  get isLost(): boolean {
    return this.#operands?.memory.context.isLost ?? false;
  }

  get memoryLimit(): number {
    return this.operands.memory.limit;
  }

  readonly hasKernel = (value: Value): boolean => hasKernel(this.operands.memory.target, value);

  compile(computation: Computation): Executable | undefined {
    const program = computation.program();
    return hasKernels(this.operands.memory.target, program) ? placeOnGpu(program, this.operands) : undefined;
  }

  makeRoom(bytes: number): Suspension | undefined {
    return this.operands.memory.roomFor([bytes], []);
  }
}
