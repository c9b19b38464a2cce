// The way from C into kernels. Linux, macOS and Windows agree on all that it uses of Arm's procedure call standard.

import { type Abi, STACK_PROBE_BYTES } from "../native/architecture.ts";
import { type Arm64Assembler, assemble, FRAME_POINTER, SP, TEMPORARY, ZERO } from "./assembler.ts";

export const CALLEE_SAVED = [19, 20, 21, 22, 23, 24, 25, 26, 27, 28];

/** Starts a frame of so many bytes, a multiple of 16. Apple requires the chain of frame records to be whole. */
export function enterFrame(code: Arm64Assembler, bytes: number): void {
  code.bare("pushFrameRecord");
  code.immediate("add", FRAME_POINTER, SP, 0);
  for (let left = bytes; left >= STACK_PROBE_BYTES; left -= STACK_PROBE_BYTES) {
    code.immediate("sub", SP, SP, STACK_PROBE_BYTES);
    code.access("str.x", ZERO, { base: SP, offset: 0 });
  }
  code.immediate("sub", SP, SP, bytes % STACK_PROBE_BYTES);
}

export function leaveFrame(code: Arm64Assembler): void {
  code.immediate("add", SP, FRAME_POINTER, 0);
  code.bare("popFrameRecord");
  code.bare("ret");
}

/** Another thread may have written the callee, so this core first drops the instructions that it has fetched ahead. */
export function callKernel(code: Arm64Assembler, callee: number): void {
  code.bare("isb");
  code.op("blr", 0, callee);
}

/** FPCR's default, with subnormal operands and results taken as zero, as TensorFlow and our x86 code do. */
const FLUSHING_MODE = 1 << 24;

export const AAPCS64: Abi = {
  entry: () =>
    assemble((code) => {
      // A C function must keep the low halves of these.
      const vectors = [8, 9, 10, 11, 12, 13, 14, 15];
      const callersMode = { base: SP, offset: 8 * vectors.length };
      enterFrame(code, callersMode.offset + 16);
      for (const [i, vector] of vectors.entries()) code.access("str.d", vector, { base: SP, offset: 8 * i });
      code.op("mrs.fpcr", TEMPORARY);
      code.access("str.x", TEMPORARY, callersMode);
      code.set(TEMPORARY, FLUSHING_MODE);
      code.op("msr.fpcr", TEMPORARY);
      callKernel(code, 5);
      code.access("ldr.x", TEMPORARY, callersMode);
      code.op("msr.fpcr", TEMPORARY);
      for (const [i, vector] of vectors.entries()) code.access("ldr.d", vector, { base: SP, offset: 8 * i });
      leaveFrame(code);
    }),
  identity: () => assemble((code) => code.bare("ret")),
};
