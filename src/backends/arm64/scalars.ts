// The scalar and atomic instructions of the IR, in A64.
//
// Arm may reorder plain loads and stores. Every atomic read here acquires and every atomic write releases, so the plain
// stores before a write are visible to the thread that reads it. Together they are also sequentially consistent.

import type { AtomicInstruction, InstructionOf, IntOp, ScalarType } from "../../compiler/ir/instructions.ts";
import { type Arm64Assembler, TEMPORARY, ZERO } from "./assembler.ts";
import type { AccessMnemonic, RegisterMnemonic } from "./forms.ts";
import { type Arm64Frame, FIRST, INDEX, SECOND } from "./frame.ts";

export const ACCESSES: Record<ScalarType, { load: AccessMnemonic; store: AccessMnemonic }> = {
  i8: { load: "ldrsb.x", store: "strb.w" },
  u8: { load: "ldrb.w", store: "strb.w" },
  i16: { load: "ldrsh.x", store: "strh.w" },
  u16: { load: "ldrh.w", store: "strh.w" },
  i32: { load: "ldrsw.x", store: "str.w" },
  u32: { load: "ldr.w", store: "str.w" },
  pointer: { load: "ldr.x", store: "str.x" },
};

const MNEMONICS = {
  add: "add",
  sub: "sub",
  mul: "mul",
  div: "udiv.w",
  rem: "udiv.w",
  and: "and",
  or: "orr",
  xor: "eor",
  min: "csel.lt",
  max: "csel.gt",
  shl: "lsl",
  shr: "lsr",
  sar: "asr",
} as const satisfies Record<IntOp, RegisterMnemonic>;

export function emitArithmetic(code: Arm64Assembler, frame: Arm64Frame, { fn, to, a, b }: InstructionOf<"int">): void {
  const [name, first] = [MNEMONICS[fn], frame.read(a, FIRST)];
  frame.write(to, (result) => {
    if (typeof b === "number") {
      if (name === "add" || name === "sub") return code.immediate(name, result, first, b);
      if (name === "lsl" || name === "lsr" || name === "asr") return code.shift(name, result, first, b);
      if (name === "mul" && b > 0 && b < 2 ** 31 && (b & (b - 1)) === 0)
        return code.shift("lsl", result, first, 31 - Math.clz32(b));
    }
    const second = frame.read(b, SECOND);
    if (fn === "min" || fn === "max") code.op("subs", ZERO, first, second);
    if (fn !== "rem") return code.op(name, result, first, second);
    code.op(name, TEMPORARY, first, second);
    code.op("mul", TEMPORARY, TEMPORARY, second);
    code.op("sub", result, first, TEMPORARY);
  });
}

/** Updates are loops of exclusive accesses, which every processor has. No other access may come between the two. */
export function emitAtomic(
  code: Arm64Assembler,
  frame: Arm64Frame,
  atomic: Exclude<AtomicInstruction, { op: "pause" }>,
): void {
  const [address, old] = [frame.pointer(atomic.at), INDEX];
  const storeOrRetry = (value: number, retry: number): void => {
    code.op("stlxr", value, address, TEMPORARY);
    code.immediate("subs", ZERO, TEMPORARY, 0);
    code.branch("!=", retry);
  };
  if (atomic.op === "atomicStore") {
    code.op("stlr", frame.read(atomic.from, FIRST), address);
    return;
  }
  if (atomic.op === "atomicLoad") code.op("ldar", old, address);
  else if (atomic.op === "atomicAdd") {
    const [addend, retry] = [frame.read(atomic.from, FIRST), code.position];
    code.op("ldaxr", old, address);
    code.op("add", SECOND, old, addend);
    storeOrRetry(SECOND, retry);
  } else {
    const value = frame.read(atomic.from, FIRST);
    code.op("sxtw", SECOND, frame.read(atomic.expected, SECOND));
    const retry = code.position;
    code.op("ldaxr", old, address);
    code.op("sxtw", old, old);
    code.op("subs", ZERO, old, SECOND);
    const landDifferent = code.branch("!=");
    storeOrRetry(value, retry);
    landDifferent();
    code.bare("clrex");
  }
  frame.write(atomic.to, (result) => code.op("sxtw", result, old));
}
