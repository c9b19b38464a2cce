// What a native back end provides. Memory, threads and the machine are the same for all of them.

import type { Kernel } from "../../compiler/ir/instructions.ts";
import type { Target } from "../../compiler/ir/target.ts";
import type { Koffi } from "./executable-memory.ts";

export type NativeName = "x86" | "arm64";

/**
 * The only code that knows the system's calling convention. Kernels call nothing but each other, so they share one
 * convention on every system, in which a call may overwrite every vector register.
 */
export interface Abi {
  /** A C function of six integers. It calls the kernel that the sixth points to with the other five. */
  entry(): Uint8Array;
  /** A C function that returns its first argument. */
  identity(): Uint8Array;
}

/** Maps code that has the kernels' convention. The result calls it with the address of `words` and two integers. */
export type LoadProbe = (code: Uint8Array) => (words: Uint32Array, a: number, b: number) => void;

export interface Architecture {
  readonly name: NativeName;
  abi(platform: string): Abi;
  emit(kernel: Kernel, target: Target): Uint8Array;
  /** The model of a typical processor. */
  defaultTarget(): Target;
  /** The model of this processor. Throws an error that says what it lacks, if it cannot run our code. */
  detectTarget(load: LoadProbe, koffi: Koffi, platform: string): Target;
}

/** A stack grows by one guard page at a time, so a larger frame must touch its pages in order. No system's are smaller. */
export const STACK_PROBE_BYTES = 4096;
