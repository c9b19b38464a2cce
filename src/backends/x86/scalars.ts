// The scalar and atomic instructions of the IR, in x86-64. RAX and RDX are their scratch registers.

import type { Address, InstructionOf, Int, IntOperand, ScalarType } from "../../compiler/ir/instructions.ts";
import { type Assembler, type IntegerMnemonic, RAX, RCX, RDX, type RegisterOrMemory } from "./assembler.ts";
import type { Frame } from "./frame.ts";

const ACCESSES: Record<ScalarType, { load: IntegerMnemonic; store: IntegerMnemonic }> = {
  i8: { load: "movsx.byte", store: "mov.storeByte" },
  u8: { load: "movzx.byte", store: "mov.storeByte" },
  i16: { load: "movsx.word", store: "mov.storeWord" },
  u16: { load: "movzx.word", store: "mov.storeWord" },
  i32: { load: "movsxd", store: "mov.storeDword" },
  u32: { load: "mov.dword", store: "mov.storeDword" },
  pointer: { load: "mov", store: "mov.store" },
};

export class ScalarEmitter {
  readonly #code: Assembler;
  readonly #frame: Frame;

  constructor(code: Assembler, frame: Frame) {
    this.#code = code;
    this.#frame = frame;
  }

  arithmetic({ fn, to, a, b }: InstructionOf<"int">): void {
    const [code, frame] = [this.#code, this.#frame];
    const [target, first] = [frame.place(to), frame.place(a)];
    const second = typeof b === "number" ? RDX : frame.place(b);
    if (fn === "div" || fn === "rem") {
      frame.move(RAX, first);
      code.immediate("mov", RDX, 0);
      code.divide(second);
      frame.move(target, fn === "div" ? RAX : RDX);
      return;
    }
    const isShift = fn === "shl" || fn === "shr" || fn === "sar";
    if (isShift && typeof b !== "number") {
      // The count must be in CL.
      frame.move(RAX, first);
      frame.move(RDX, RCX);
      frame.move(RCX, second);
      code.shift(fn, RAX);
      frame.move(RCX, RDX);
      frame.move(target, RAX);
      return;
    }
    const work = typeof target === "number" && target !== second ? target : RAX;
    if (typeof b === "number" && fn === "mul") code.multiplyImmediate(work, first, b);
    else {
      frame.move(work, first);
      if (isShift) code.shift(fn, work, b as number);
      else if (fn === "min" || fn === "max") {
        if (typeof b === "number") code.immediate("mov", RDX, b);
        code.integer("cmp", work, second);
        code.integer(fn === "min" ? "cmovg" : "cmovl", work, second);
      } else if (typeof b === "number" && fn !== "mul") code.immediate(fn, work, b);
      else code.integer(fn === "mul" ? "imul" : fn, work, second);
    }
    frame.move(target, work);
  }

  /** Extends a value of the type to a whole register. */
  extend(to: Int, from: RegisterOrMemory, type: ScalarType): void {
    const target = this.#frame.place(to);
    const work = typeof target === "number" ? target : RAX;
    this.#code.integer(ACCESSES[type].load, work, from);
    this.#frame.move(target, work);
  }

  store({ at, from, type }: InstructionOf<"storeInt">): void {
    this.#code.integer(ACCESSES[type].store, this.#frame.inRegister(from, RDX), this.#frame.address(at));
  }

  /** An atomic instruction that swaps a register with memory. It leaves the old value in EDX. */
  exchange(name: "xchg" | "lock xadd", at: Address, from: IntOperand): void {
    this.#frame.set(RDX, from);
    this.#code.integer(name, RDX, this.#frame.address(at));
  }

  compareExchange({ to, at, expected, from }: InstructionOf<"compareExchange">): void {
    const [code, frame] = [this.#code, this.#frame];
    // It takes three scratch registers, so RCX is borrowed.
    const saved = frame.reserve(8);
    code.integer("lea", RDX, frame.address(at));
    frame.set(RAX, expected);
    frame.move(saved, RCX);
    frame.set(RCX, from);
    code.integer("lock cmpxchg", RCX, { base: RDX, offset: 0 });
    frame.move(RCX, saved);
    this.extend(to, RAX, "i32");
  }
}
