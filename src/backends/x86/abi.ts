// What emitted x86 code must know of its operating system: the calling convention, and how a thread sleeps.

import { type Assembler, type Memory, RAX, RBP, RBX, RCX, RDI, RDX, RSI } from "./assembler.ts";

export interface Abi {
  /** The registers of a function's integer arguments, in order. */
  readonly arguments: readonly number[];
  readonly calleeSaved: readonly number[];
  /**
   * Sleeps while the 32-bit word at `address` is `expected`. The operands are stack slots, and `reserve` gives more.
   * Like `notify`, it may overwrite any register that a call may.
   */
  wait(code: Assembler, operands: WaitOperands, reserve: (bytes: number) => StackSlot): void;
  notify(code: Assembler, address: Memory): void;
}

export interface StackSlot {
  readonly base: number;
  readonly offset: number;
}

export interface WaitOperands {
  readonly address: StackSlot;
  readonly expected: StackSlot;
  readonly microseconds?: StackSlot;
}

const [SYS_FUTEX, FUTEX_WAIT_PRIVATE, FUTEX_WAKE_PRIVATE] = [202, 128, 129];
const R10 = 10;

function futex(code: Assembler, operation: number): void {
  code.immediate("mov", RSI, operation);
  code.immediate("mov", RAX, SYS_FUTEX);
  code.bare("syscall");
}

/** System V's calling convention, and the futex system call. */
export const LINUX_ABI: Abi = {
  arguments: [RDI, RSI, RDX, RCX, 8],
  calleeSaved: [RBX, RBP, 12, 13, 14, 15],
  wait(code, { address, expected, microseconds }, reserve) {
    if (microseconds) {
      const timespec = reserve(16);
      code.integer("mov", RAX, microseconds);
      code.immediate("mov", RDX, 0);
      code.immediate("mov", RCX, 1e6);
      code.divide(RCX);
      code.multiplyImmediate(RDX, RDX, 1000);
      code.integer("mov.store", RAX, timespec);
      code.integer("mov.store", RDX, { ...timespec, offset: timespec.offset + 8 });
      code.integer("lea", R10, timespec);
    } else code.immediate("mov", R10, 0);
    code.integer("mov", RDI, address);
    code.integer("mov", RDX, expected);
    futex(code, FUTEX_WAIT_PRIVATE);
  },
  notify(code, address) {
    code.integer("lea", RDI, address);
    code.immediate("mov", RDX, 2 ** 31 - 1);
    futex(code, FUTEX_WAKE_PRIVATE);
  },
};
