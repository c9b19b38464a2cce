// The vector instructions of the IR, in AVX2 and FMA.

import {
  type BinaryVectorOp,
  type Instruction,
  registersOf,
  type UnaryVectorOp,
  type Vec,
} from "../../compiler/ir/instructions.ts";
import {
  type Assembler,
  type Memory,
  RAX,
  type RegisterOrMemory,
  SHIFT_EXTENSIONS,
  type VectorMnemonic,
} from "./assembler.ts";
import type { Frame } from "./frame.ts";

export type VectorInstruction = Extract<
  Instruction,
  { op: "store" } | { to: Vec; op: Exclude<Instruction["op"], "constant"> }
>;
type Of<Op> = Extract<Instruction, { op: Op }>;

/** The immediates round without raising the inexact flag. */
const UNARY: Record<UnaryVectorOp, readonly [VectorMnemonic, number?]> = {
  sqrt: ["vsqrtps"],
  round: ["vroundps", 8],
  floor: ["vroundps", 9],
  ceil: ["vroundps", 10],
  trunc: ["vroundps", 11],
  toFloat: ["vcvtdq2ps"],
  toInt: ["vcvttps2dq"],
};

/** x86's minimum and maximum give their second operand on NaN, so theirs are reversed. */
const BINARY: Record<BinaryVectorOp, readonly [VectorMnemonic, "any" | "given" | "reversed", number?]> = {
  fadd: ["vaddps", "any"],
  fsub: ["vsubps", "given"],
  fmul: ["vmulps", "any"],
  fdiv: ["vdivps", "given"],
  fmin: ["vminps", "reversed"],
  fmax: ["vmaxps", "reversed"],
  feq: ["vcmpps", "any", 0],
  flt: ["vcmpps", "given", 1],
  fle: ["vcmpps", "given", 2],
  fne: ["vcmpps", "any", 4],
  iadd: ["vpaddd", "any"],
  isub: ["vpsubd", "given"],
  imul: ["vpmulld", "any"],
  imulWide: ["vpmuludq", "any"],
  imin: ["vpminsd", "any"],
  imax: ["vpmaxsd", "any"],
  ieq: ["vpcmpeqd", "any"],
  igt: ["vpcmpgtd", "given"],
  and: ["vandps", "any"],
  or: ["vorps", "any"],
  xor: ["vxorps", "any"],
};

const SPARE = 15;
const AT_RAX: Memory = { base: RAX, offset: 0 };

const isRegister = (place: RegisterOrMemory): place is number => typeof place === "number";

export class VectorEmitter {
  readonly #code: Assembler;
  readonly #frame: Frame;
  readonly #borrowSlots: Memory[];
  /** For the current instruction: the registers that are free, those that hold its operands, and those on loan. */
  #free: number[] = [];
  #used: RegisterOrMemory[] = [];
  #borrowed: number[] = [];

  constructor(code: Assembler, frame: Frame) {
    this.#code = code;
    this.#frame = frame;
    this.#borrowSlots = [frame.reserve(32), frame.reserve(32)];
  }

  /** A register for this instruction alone. When none is free, one is saved and restored around it. */
  #scratch(): number {
    const free = this.#free.pop();
    if (free !== undefined) return free;
    let register = 0;
    while (this.#used.includes(register) || this.#borrowed.includes(register)) register++;
    this.#move(this.#borrowSlots[this.#borrowed.push(register) - 1], register);
    return register;
  }

  #move(to: RegisterOrMemory, from: RegisterOrMemory): void {
    if (to === from) return;
    if (isRegister(to)) this.#code.vector("vmovups", to, 0, from);
    else this.#code.vector("vmovups.store", this.#inRegister(from), 0, to);
  }

  #inRegister(place: RegisterOrMemory): number {
    if (isRegister(place)) return place;
    const register = this.#scratch();
    this.#move(register, place);
    return register;
  }

  emit(instruction: VectorInstruction): void {
    const at = (register: Vec): RegisterOrMemory => this.#frame.place(register);
    this.#used = registersOf(instruction)
      .filter((register) => register.kind === "vec")
      .map(at);
    const to = instruction.op === "store" ? undefined : at(instruction.to);
    // The result's register is free until the end, unless an operand is there too.
    this.#free =
      typeof to === "number" && this.#used.filter((place) => place === to).length === 1 ? [SPARE, to] : [SPARE];
    this.#borrowed = [];

    if (instruction.op === "store") this.#store(instruction);
    else if (instruction.op === "copy") this.#move(to as RegisterOrMemory, at(instruction.from));
    else this.#move(to as RegisterOrMemory, this.#compute(instruction, typeof to === "number" ? to : SPARE));
    for (const [i, register] of this.#borrowed.entries()) this.#move(register, this.#borrowSlots[i]);
  }

  /** Returns where the result is: in `to` where that costs nothing. */
  #compute(instruction: Exclude<VectorInstruction, { op: "store" | "copy" }>, to: number): number {
    const code = this.#code;
    const at = (register: Vec): RegisterOrMemory => this.#frame.place(register);
    switch (instruction.op) {
      case "splat":
        code.vector("vmovd", to, 0, this.#frame.place(instruction.from));
        code.vector("vbroadcastss", to, 0, to);
        return to;
      case "unary": {
        const [name, immediate] = UNARY[instruction.fn];
        code.vector(name, to, 0, at(instruction.a), immediate);
        return to;
      }
      case "binary": {
        const [name, order, immediate] = BINARY[instruction.fn];
        const given = [at(instruction.a), at(instruction.b)];
        const [first, second] =
          order === "reversed" || (order === "any" && !isRegister(given[0])) ? given.reverse() : given;
        code.vector(name, to, this.#inRegister(first), second, immediate);
        return to;
      }
      case "shift":
        code.vector(
          "shift",
          SHIFT_EXTENSIONS[instruction.fn],
          to,
          this.#inRegister(at(instruction.a)),
          instruction.count,
        );
        return to;
      case "select": {
        const [mask, otherwise] = [this.#inRegister(at(instruction.mask)), this.#inRegister(at(instruction.b))];
        code.vector("vblendvps", to, otherwise, at(instruction.a), mask << 4);
        return to;
      }
      case "swap": {
        const from = this.#inRegister(at(instruction.a));
        if (instruction.distance === 4) code.vector("vperm2f128", to, from, from, 1);
        else code.vector("vpshufd", to, 0, from, instruction.distance === 2 ? 0x4e : 0xb1);
        return to;
      }
      case "fma":
        return this.#fma(to, at(instruction.a), at(instruction.b), at(instruction.c));
      case "load":
        return this.#load(instruction, to);
    }
  }

  /** The instruction overwrites one of its three operands, and only one may be in memory. */
  #fma(to: number, a: RegisterOrMemory, b: RegisterOrMemory, c: RegisterOrMemory): number {
    const code = this.#code;
    if (to === c) {
      const [first, second] = isRegister(a) ? [a, b] : [b, a];
      code.vector("vfmadd231ps", to, this.#inRegister(first), second);
      return to;
    }
    const [overwritten, factor] = to === b || (to !== a && !isRegister(b)) ? [b, a] : [a, b];
    const result = to === overwritten ? to : this.#scratch();
    this.#move(result, overwritten);
    if (isRegister(c) && !isRegister(factor)) code.vector("vfmadd132ps", result, c, factor);
    else code.vector("vfmadd213ps", result, this.#inRegister(factor), c);
    return result;
  }

  #load({ at, bytes, spacing }: Of<"load">, to: number): number {
    const code = this.#code;
    const address = this.#frame.address(at);
    if (spacing === "dense")
      code.vector(bytes === 4 ? "vmovups" : bytes === 2 ? "vpmovzxwd" : "vpmovzxbd", to, 0, address);
    else if (spacing === "single" && bytes === 4) code.vector("vbroadcastss", to, 0, address);
    else if (spacing === "single") {
      code.integer(bytes === 2 ? "movzx.word" : "movzx.byte", RAX, address);
      code.vector("vmovd", to, 0, RAX);
      code.vector("vbroadcastss", to, 0, to);
    } else {
      // Eight plain loads: the gather instruction is slower on AMD's cores, and on Intel's since their microcode fix.
      const halves = [this.#scratch(), this.#scratch()];
      code.integer("lea", RAX, address);
      for (let lane = 0; lane < 8; lane++) {
        const half = halves[lane >> 2];
        if (lane > 0) code.integer("add", RAX, this.#frame.place(spacing));
        if (lane % 4 === 0) code.vector("vmovd", half, 0, AT_RAX);
        else code.vector("vpinsrd", half, half, AT_RAX, lane % 4);
      }
      code.vector("vinserti128", to, halves[0], halves[1], 1);
    }
    return to;
  }

  #store({ at, from, bytes, spacing, streams }: Of<"store">): void {
    const code = this.#code;
    const value = this.#inRegister(this.#frame.place(from));
    const address = this.#frame.address(at);
    if (spacing === "single") {
      code.vector(bytes === 4 ? "vpextrd" : bytes === 2 ? "vpextrw" : "vpextrb", value, 0, address, 0);
      return;
    }
    if (spacing === "dense" && bytes === 4) {
      code.vector(streams ? "vmovntps" : "vmovups.store", value, 0, address);
      return;
    }
    const upper = this.#scratch();
    code.vector("vextracti128", value, 0, upper, 1);
    if (spacing === "dense") {
      code.vector("vpackusdw", upper, value, upper);
      if (bytes === 1) code.vector("vpackuswb", upper, upper, upper);
      code.vector(bytes === 1 ? "vmovq.store" : "vmovups.store128", upper, 0, address);
      return;
    }
    code.integer("lea", RAX, address);
    for (let lane = 0; lane < 8; lane++) {
      if (lane > 0) code.integer("add", RAX, this.#frame.place(spacing));
      code.vector("vpextrd", lane < 4 ? value : upper, 0, AT_RAX, lane % 4);
    }
  }
}
