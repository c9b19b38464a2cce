import type { Address, Int, Kernel, Register, Vec } from "../../compiler/ir/instructions.ts";
import { type Assembler, type Memory, RAX, RBP, RBX, RCX, RDI, type RegisterOrMemory, RSI, RSP } from "./assembler.ts";
import { allocateRegisters } from "./registers.ts";

/** RAX and RDX are left out, for division and for operands that lie on the stack; so is the last vector register. */
const AVAILABLE = {
  int: [RCX, RSI, RDI, RBX, RBP, 8, 9, 10, 11, 12, 13, 14, 15],
  vec: Array.from({ length: 15 }, (_, i) => i),
};

/** Where each of a kernel's values lies: in a register, on the stack, or in the constant pool. */
export class Frame {
  readonly #code: Assembler;
  readonly #places: Map<Register, RegisterOrMemory>;
  stackBytes = 0;

  constructor(kernel: Kernel, code: Assembler) {
    this.#code = code;
    this.#places = allocateRegisters(kernel, AVAILABLE);
  }

  reserve(bytes: number): Memory {
    this.stackBytes += bytes;
    return { base: RSP, offset: this.stackBytes - bytes };
  }

  place(register: Register): RegisterOrMemory {
    if (!this.#places.has(register)) this.#places.set(register, this.reserve(register.kind === "vec" ? 32 : 8));
    return this.#places.get(register) as RegisterOrMemory;
  }

  defineConstant(register: Vec, words: readonly number[]): void {
    this.#places.set(register, this.#code.constant(words));
  }

  /** The integer's register, or `spare` once it has been loaded there. */
  inRegister(register: Int, spare: number): number {
    const place = this.place(register);
    if (typeof place === "number") return place;
    this.#code.integer("mov", spare, place);
    return spare;
  }

  /** It may use RAX, but leaves RDX free. */
  address({ base, index, offset = 0 }: Address): Memory {
    if (!index) return { base: this.inRegister(base, RAX), offset };
    const [first, second] = [this.place(base), this.place(index)];
    if (typeof first === "number" || typeof second === "number")
      return { base: this.inRegister(base, RAX), index: this.inRegister(index, RAX), offset };
    this.#code.integer("mov", RAX, first);
    this.#code.integer("add", RAX, second);
    return { base: RAX, offset };
  }
}
