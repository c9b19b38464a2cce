import { allocateRegisters } from "../../compiler/ir/allocation.ts";
import type { Address, Int, IntOperand, Kernel, Register, Vec } from "../../compiler/ir/instructions.ts";
import { indicesUpTo, roundUp } from "../../core/shape.ts";
import { isRegister } from "../native/vector-registers.ts";
import { CALLEE_SAVED } from "./abi.ts";
import { type Arm64Address, type Arm64Assembler, type Arm64Memory, SP, VECTOR_BYTES, ZERO } from "./assembler.ts";

/** Scratch registers, for the two parts of an address and for two operands that were spilled. */
export const [INDEX, BASE, FIRST, SECOND] = [14, 15, 16, 17];
export const RESERVED_VECTOR = 31;

/** Nothing touches x18, which belongs to the system on macOS and Windows. */
export const INTEGER_REGISTERS = [...indicesUpTo(INDEX), ...CALLEE_SAVED];

/** Where each of a kernel's values lies: in a register, on the stack, or in the constant pool. */
export class Arm64Frame {
  readonly #code: Arm64Assembler;
  readonly #places: (number | Arm64Memory | undefined)[];
  /** The registers that the kernel uses and must give back as they were. */
  readonly calleeSaved: readonly number[];
  stackBytes = 0;

  constructor(kernel: Kernel, code: Arm64Assembler) {
    const vectors = { available: indicesUpTo(RESERVED_VECTOR), preserved: [] };
    this.#code = code;
    this.#places = allocateRegisters(
      kernel,
      { int: { available: INTEGER_REGISTERS, preserved: CALLEE_SAVED }, vec: vectors, mask: vectors },
      // `fmla` overwrites its addend, and `bsl` its mask.
      { loadsConstants: true, tiedOperand: (instruction) => ("c" in instruction ? instruction.c : undefined) },
    );
    const used = new Set(kernel.registers.map(({ kind, id }) => kind === "int" && this.#places[id]));
    this.calleeSaved = CALLEE_SAVED.filter((register) => used.has(register));
  }

  /** An aligned slot, since only those have a short address. */
  reserve(bytes: number): Arm64Address {
    this.stackBytes = roundUp(this.stackBytes, bytes) + bytes;
    return { base: SP, offset: this.stackBytes - bytes };
  }

  place(register: Register): number | Arm64Memory {
    this.#places[register.id] ??= this.reserve(register.kind === "int" ? 8 : VECTOR_BYTES);
    return this.#places[register.id] as number | Arm64Memory;
  }

  /** A constant that got no register stays in the pool. */
  defineConstant(register: Vec, words: Int32Array): void {
    const place = this.#places[register.id];
    if (!isRegister(place)) this.#places[register.id] = this.#code.constant(words);
    else if (words.every((word) => word === 0)) this.#code.op("movi.zero", place);
    else this.#code.access("ldr.q", place, this.#code.constant(words));
  }

  /** The operand's register, or `scratch` once it has been loaded there. */
  read(operand: IntOperand, scratch: number): number {
    if (typeof operand === "number") this.#code.set(scratch, operand);
    else {
      const place = this.place(operand);
      if (isRegister(place)) return place;
      this.#code.access("ldr.x", scratch, place);
    }
    return scratch;
  }

  readInto(register: number, operand: IntOperand): void {
    const from = this.read(operand, register);
    if (from !== register) this.#code.op("orr", register, ZERO, from);
  }

  /** `compute` is given the register for the result, which may be one of its operands'. */
  write(to: Int, compute: (register: number) => void): void {
    const place = this.place(to);
    compute(isRegister(place) ? place : FIRST);
    if (!isRegister(place)) this.#code.access("str.x", FIRST, place);
  }

  address({ base, index, offset = 0 }: Address): Arm64Address {
    return { base: this.read(base, BASE), index: index && this.read(index, INDEX), offset };
  }

  /** For the instructions whose address is one register. It leaves `INDEX` free. */
  pointer(at: Address): number {
    const { base, index, offset } = this.address(at);
    if (index !== undefined) this.#code.op("add", BASE, base, index);
    if (offset !== 0) this.#code.immediate("add", BASE, index === undefined ? base : BASE, offset);
    return index === undefined && offset === 0 ? base : BASE;
  }
}
