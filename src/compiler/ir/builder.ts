import { expandInstructions } from "./expand.ts";
import type { Kernel } from "./instructions.ts";
import { legalizeTypes } from "./legalize-types.ts";
import type { Target } from "./target.ts";
import { VectorBuilder } from "./vector-builder.ts";

export { BLOCK_BYTES } from "./scalar-builder.ts";

/** A kernel is written, then every vector is made to fill one register, and then it has only the target's instructions. */
export type Phase = "written" | "legal types" | "legal instructions";

/** Tests put the verifier here. */
export const kernelHooks: { afterPhase?: (kernel: Kernel, phase: Phase, target: Target) => void } = {};

const PASSES = [
  ["legal types", legalizeTypes],
  ["legal instructions", expandInstructions],
] as const;

/** Writes a kernel, and legalises it for the target. */
export class KernelBuilder extends VectorBuilder {
  finish(): Kernel {
    let kernel = this.written();
    kernelHooks.afterPhase?.(kernel, "written", this.target);
    for (const [phase, pass] of PASSES) {
      kernel = { ...kernel, body: pass(this, kernel.body) };
      kernelHooks.afterPhase?.(kernel, phase, this.target);
    }
    return kernel;
  }
}
