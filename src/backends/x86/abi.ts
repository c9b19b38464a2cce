import { RBP, RBX, RCX, RDI, RDX, RSI } from "./assembler.ts";

/** A calling convention, which is all that emitted x86 code knows of its operating system. */
export interface Abi {
  /** The registers of a function's integer arguments, in order. */
  readonly arguments: readonly number[];
  readonly calleeSaved: readonly number[];
}

export const SYSTEM_V: Abi = { arguments: [RDI, RSI, RDX, RCX, 8], calleeSaved: [RBX, RBP, 12, 13, 14, 15] };
