// Finds registers for the vector operands that the allocator left in memory, one instruction at a time.

import { operandsOf, type Register, type Vec, type VectorInstruction } from "../../compiler/ir/instructions.ts";

export const isRegister = (place: unknown): place is number => typeof place === "number";

/** An instruction that computes a vector. */
export type VectorComputation = Exclude<VectorInstruction, { op: "store" | "copy" | "constant" | "any" }>;
/** An instruction that reads a vector, and gives none. */
export type VectorConsumption = Extract<VectorInstruction, { op: "store" | "any" }>;

interface Places<Memory> {
  place(register: Register): number | Memory;
  reserve(bytes: number): Memory;
}

export abstract class VectorRegisters<Memory extends object> {
  readonly #places: Places<Memory>;
  /** The last vector register, which the allocator does not use. */
  readonly #reserved: number;
  readonly #borrowSlots: Memory[];
  /** For the current instruction: the registers that are free, those that hold its operands, and those that are borrowed. */
  #free: number[] = [];
  #used: (number | Memory)[] = [];
  #borrowed: number[] = [];

  constructor(places: Places<Memory>, reserved: number, vectorBytes: number) {
    this.#places = places;
    this.#reserved = reserved;
    this.#borrowSlots = [places.reserve(vectorBytes), places.reserve(vectorBytes)];
  }

  protected abstract fill(to: number, from: number | Memory): void;
  protected abstract spill(to: Memory, from: number): void;
  /** Returns where the result is: in `to` where that costs nothing. An operand or a scratch register may be `to` too. */
  protected abstract compute(instruction: VectorComputation, to: number): number;
  protected abstract consume(instruction: VectorConsumption): void;

  /** A register for this instruction alone, which may take three. When none is free, one is saved and restored around it. */
  protected scratch(): number {
    const free = this.#free.pop();
    if (free !== undefined) return free;
    let register = 0;
    while (this.#used.includes(register) || this.#borrowed.includes(register)) register++;
    this.move(this.#borrowSlots[this.#borrowed.push(register) - 1], register);
    return register;
  }

  protected move(to: number | Memory, from: number | Memory): void {
    if (to === from) return;
    if (isRegister(to)) this.fill(to, from);
    else this.spill(to, this.inRegister(from));
  }

  protected inRegister(place: number | Memory): number {
    if (isRegister(place)) return place;
    const register = this.scratch();
    this.move(register, place);
    return register;
  }

  protected at(register: Vec): number | Memory {
    return this.#places.place(register);
  }

  emit(instruction: Exclude<VectorInstruction, { op: "constant" }>): void {
    this.#used = [];
    for (const operand of operandsOf(instruction)) if (operand.kind !== "int") this.#used.push(this.at(operand));
    this.#free = [this.#reserved];
    this.#borrowed = [];

    if (instruction.op === "store" || instruction.op === "any") this.consume(instruction);
    else {
      const to = this.at(instruction.to);
      // The result's register is free until the end, unless an operand is there too or it is a mask register.
      if (isRegister(to) && to < this.#reserved && !this.#used.includes(to)) this.#free.push(to);
      this.#used.push(to);
      if (instruction.op === "copy") this.move(to, this.at(instruction.a));
      else this.move(to, this.compute(instruction, isRegister(to) ? to : this.#reserved));
    }
    for (let i = 0; i < this.#borrowed.length; i++) this.move(this.#borrowed[i], this.#borrowSlots[i]);
  }
}
