// The ways from C into kernels, which follow System V's convention on every system.

import type { Abi } from "../native/architecture.ts";
import { type Assembler, assemble, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP } from "./assembler.ts";

const [R8, R9] = [8, 9];

export const KERNEL_ARGUMENTS = [RDI, RSI, RDX, RCX, R8];
export const CALLEE_SAVED = [RBX, RBP, 12, 13, 14, 15];

const returning = (register: number): Uint8Array =>
  assemble((code) => {
    code.integer("mov", RAX, register);
    code.bare("ret");
  });

/** The default, with subnormal operands and results taken as zero. TensorFlow does so too: many cores are slow on them. */
const FLUSHING_MODE = 0x9fc0;

/** Calls a kernel in our floating-point mode, and then restores the caller's. */
function callFlushing(code: Assembler, kernel: number): void {
  const [ours, theirs] = [0, 8].map((offset) => ({ base: RSP, offset }));
  code.immediate("sub", RSP, 16);
  code.onAddress("stmxcsr", theirs);
  code.immediate("mov", ours, FLUSHING_MODE);
  code.onAddress("ldmxcsr", ours);
  code.call(kernel);
  code.onAddress("ldmxcsr", theirs);
  code.immediate("add", RSP, 16);
}

export const SYSTEM_V: Abi = {
  entry: () =>
    assemble((code) => {
      callFlushing(code, R9);
      code.bare("ret");
    }),
  identity: () => returning(RDI),
};

/** Windows passes four arguments in registers, and a function must keep RSI, RDI and XMM6 to XMM15. */
export const WINDOWS: Abi = {
  entry: () =>
    assemble((code) => {
      const vectors = [6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
      const stack = (offset: number) => ({ base: RSP, offset });
      const frameBytes = 16 * vectors.length;
      // Above the frame lie two saved registers, the return address and room for the first four arguments.
      const fifth = frameBytes + 8 * (2 + 1 + 4);
      code.push(RSI);
      code.push(RDI);
      code.immediate("sub", RSP, frameBytes);
      // These are SSE instructions, because the check for AVX2 comes through here too.
      for (const [i, vector] of vectors.entries()) code.integer("movups.store", vector, stack(16 * i));
      for (const [i, from] of [RCX, RDX, R8, R9, stack(fifth)].entries())
        code.integer("mov", KERNEL_ARGUMENTS[i], from);
      code.integer("mov", RAX, stack(fifth + 8));
      callFlushing(code, RAX);
      for (const [i, vector] of vectors.entries()) code.integer("movups", vector, stack(16 * i));
      code.immediate("add", RSP, frameBytes);
      code.pop(RDI);
      code.pop(RSI);
      code.bare("ret");
    }),
  identity: () => returning(RCX),
};
