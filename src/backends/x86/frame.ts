import { allocateRegisters } from "../../compiler/ir/allocation.ts";
import type { Address, IntOperand, Kernel, Register, Vec } from "../../compiler/ir/instructions.ts";
import { indicesUpTo, roundUp } from "../../core/shape.ts";
import { CALLEE_SAVED } from "./abi.ts";
import { type Assembler, type Memory, RAX, RBP, RBX, RCX, RDI, type RegisterOrMemory, RSI, RSP } from "./assembler.ts";
import type { InstructionSet } from "./selection.ts";

/** RAX, RDX and the last vector register are kept as scratch registers, for division and for spilled operands. */
export const INTEGER_REGISTERS = [RCX, RSI, RDI, RBX, RBP, 8, 9, 10, 11, 12, 13, 14, 15];
/** The allocator knows mask register `n` by this number plus `n`. The first and the last are scratch registers. */
export const FIRST_MASK = 32;
const MASK_FILE = { available: [1, 2, 3, 4, 5, 6].map((n) => FIRST_MASK + n), preserved: [] };

/** Where each of a kernel's values lies: in a register, on the stack, or in the constant pool. */
export class Frame {
  readonly #code: Assembler;
  readonly #places: (RegisterOrMemory | undefined)[];
  stackBytes = 0;

  constructor(kernel: Kernel, code: Assembler, { vectorRegisters, hasMaskRegisters }: InstructionSet) {
    this.#code = code;
    const vectors = { available: indicesUpTo(vectorRegisters - 1), preserved: [] };
    this.#places = allocateRegisters(kernel, {
      int: { available: INTEGER_REGISTERS, preserved: CALLEE_SAVED },
      vec: vectors,
      mask: hasMaskRegisters ? MASK_FILE : vectors,
    });
  }

  /** A slot is aligned to its size, so that no vector straddles two cache lines. */
  reserve(bytes: number): Memory {
    this.stackBytes = roundUp(this.stackBytes, bytes) + bytes;
    return { base: RSP, offset: this.stackBytes - bytes };
  }

  place(register: Register): RegisterOrMemory {
    this.#places[register.id] ??= this.reserve(register.kind === "int" ? 8 : this.#code.vectorBytes);
    return this.#places[register.id] as RegisterOrMemory;
  }

  defineConstant(register: Vec, words: Int32Array): void {
    this.#places[register.id] = this.#code.constant(words);
  }

  /** Copies an integer. From memory to memory, it goes through RAX. */
  move(to: RegisterOrMemory, from: RegisterOrMemory): void {
    if (to === from) return;
    if (typeof to === "number") this.#code.integer("mov", to, from);
    else if (typeof from === "number") this.#code.integer("mov.store", from, to);
    else {
      this.move(RAX, from);
      this.move(to, RAX);
    }
  }

  set(to: RegisterOrMemory, from: IntOperand): void {
    if (typeof from === "number") this.#code.immediate("mov", to, from);
    else this.move(to, this.place(from));
  }

  /** The operand's register, or `scratch` once it has been loaded there. */
  inRegister(operand: IntOperand, scratch: number): number {
    const place = typeof operand === "number" ? undefined : this.place(operand);
    if (typeof place === "number") return place;
    this.set(scratch, operand);
    return scratch;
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
