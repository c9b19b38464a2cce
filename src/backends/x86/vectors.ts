// The vector instructions of the IR, in AVX2 and FMA.

import type { InstructionOf } from "../../compiler/ir/instructions.ts";
import { type LaneBytes, type LaneType, laneTypes } from "../../compiler/ir/types.ts";
import { type Computation, type Consumption, isRegister, VectorRegisters } from "../native/vector-registers.ts";
import { type Assembler, type Memory, RAX, type RegisterOrMemory, VECTOR_BYTES } from "./assembler.ts";
import type { Frame } from "./frame.ts";
import {
  BINARY,
  type BinaryForm,
  BY_WIDTH,
  CONVERSIONS,
  extensionFor,
  FMA,
  SHIFTS,
  UNARY,
  type UnaryForm,
} from "./selection.ts";
import type { ShiftMnemonic, VectorMnemonic } from "./vector-forms.ts";

const SCRATCH = 15;
const AT_RAX: Memory = { base: RAX, offset: 0 };

/** For `vshufps`: the even words of both operands. */
const EVEN_WORDS = 0x88;

const bytesIn = (type: LaneType): LaneBytes => laneTypes[type].bytes;

export class VectorEmitter extends VectorRegisters<Memory> {
  readonly #code: Assembler;
  readonly #frame: Frame;

  constructor(code: Assembler, frame: Frame) {
    super(frame, SCRATCH, VECTOR_BYTES);
    this.#code = code;
    this.#frame = frame;
  }

  protected fill(to: number, from: RegisterOrMemory): void {
    this.#code.vector("vmovups", to, 0, from);
  }

  protected spill(to: Memory, from: number): void {
    this.#code.vector("vmovups.store", from, 0, to);
  }

  protected consume(instruction: Consumption): void {
    if (instruction.op === "store") this.#store(instruction);
    else {
      this.#code.vector("vpmovmskb", RAX, 0, this.inRegister(this.at(instruction.a)));
      this.#frame.move(this.#frame.place(instruction.to), RAX);
    }
  }

  protected compute(instruction: Computation, to: number): number {
    const code = this.#code;
    if (instruction.op === "load") return this.#load(instruction, to);
    if (instruction.op === "splat") {
      code.vector("vmovd", to, 0, this.#frame.place(instruction.from));
      code.vector("vbroadcastss", to, 0, to);
      return to;
    }
    const [a, { type }] = [this.at(instruction.a), instruction.a];
    switch (instruction.op) {
      case "unary":
        if (instruction.fn === "signMask")
          code.vectorShift(SHIFTS.shr[type] as ShiftMnemonic, to, this.inRegister(a), 8 * bytesIn(type) - 1);
        else {
          const [name, immediate] = UNARY[instruction.fn][type] as UnaryForm;
          code.vector(name, to, 0, a, immediate);
        }
        return to;
      case "convert":
        code.vector(CONVERSIONS[type] as VectorMnemonic, to, 0, a);
        return to;
      case "binary": {
        const [name, order, immediate] = BINARY[instruction.fn][type] as BinaryForm;
        const b = this.at(instruction.b);
        const isSwapped = order === "reversed" || (order === "any" && !isRegister(a));
        code.vector(name, to, this.inRegister(isSwapped ? b : a), isSwapped ? a : b, immediate);
        return to;
      }
      case "shift":
        code.vectorShift(SHIFTS[instruction.fn][type] as ShiftMnemonic, to, this.inRegister(a), instruction.count);
        return to;
      case "select": {
        const [mask, otherwise] = [this.inRegister(this.at(instruction.c)), this.inRegister(this.at(instruction.b))];
        code.vector(BY_WIDTH[bytesIn(type)].blend, to, otherwise, a, mask << 4);
        return to;
      }
      case "swap":
        return this.#swap(to, this.inRegister(a), instruction.distance * bytesIn(type));
      case "widen":
        return this.#widen(instruction, to);
      case "narrow":
        return this.#narrow(instruction, to);
      case "fma":
        return this.#fma(type, to, a, this.at(instruction.b), this.at(instruction.c));
    }
  }

  #swap(to: number, from: number, bytes: number): number {
    const code = this.#code;
    if (bytes === 16) code.vector("vperm2f128", to, from, from, 1);
    else if (bytes >= 4) code.vector("vpshufd", to, 0, from, bytes === 8 ? 0x4e : 0xb1);
    else {
      const order = Uint8Array.from({ length: VECTOR_BYTES }, (_, byte) => (byte % 16) ^ bytes);
      code.vector("vpshufb", to, from, code.constant(new Int32Array(order.buffer)));
    }
    return to;
  }

  #widen({ to: { type }, a, half }: InstructionOf<"widen">, to: number): number {
    if (half === 1) this.#code.vector("vextracti128", this.inRegister(this.at(a)), 0, to, 1);
    const name = type !== "f64" ? extensionFor(a.type, 8) : a.type === "f32" ? "vcvtps2pd" : "vcvtdq2pd";
    this.#code.vector(name, to, 0, half === 1 ? to : this.at(a));
    return to;
  }

  #narrow({ to: { type }, a, b }: InstructionOf<"narrow">, to: number): number {
    const code = this.#code;
    if (a.type === "f64") {
      const [name, low, high] = [type === "f32" ? "vcvtpd2ps" : "vcvttpd2dq", this.scratch(), this.scratch()] as const;
      code.vector(name, low, 0, this.at(a));
      code.vector(name, high, 0, this.at(b));
      code.vector("vinserti128", to, low, high, 1);
    } else {
      // The shuffle works within each half of the register, so the middle quarters then change places.
      code.vector("vshufps", to, this.inRegister(this.at(a)), this.at(b), EVEN_WORDS);
      code.vector("vpermq", to, 0, to, 0xd8);
    }
    return to;
  }

  /** The instruction overwrites one of its three operands, and only one may be in memory. */
  #fma(type: LaneType, to: number, a: RegisterOrMemory, b: RegisterOrMemory, c: RegisterOrMemory): number {
    const code = this.#code;
    const [form132, form213, form231] = FMA[type] as readonly VectorMnemonic[];
    if (to === c) {
      const [first, second] = isRegister(a) ? [a, b] : [b, a];
      code.vector(form231, to, this.inRegister(first), second);
      return to;
    }
    const [overwritten, factor] = to === b || (to !== a && !isRegister(b)) ? [b, a] : [a, b];
    const result = to === overwritten ? to : this.scratch();
    this.move(result, overwritten);
    if (isRegister(c) && !isRegister(factor)) code.vector(form132, result, c, factor);
    else code.vector(form213, result, this.inRegister(factor), c);
    return result;
  }

  #load({ to: { type, lanes }, at, stored, spacing }: InstructionOf<"load">, to: number): number {
    const code = this.#code;
    const address = this.#frame.address(at);
    const { broadcast, insert, loadFirst } = BY_WIDTH[bytesIn(stored)];
    const extension = bytesIn(stored) < bytesIn(type) ? extensionFor(stored, bytesIn(type)) : undefined;
    if (spacing === "dense") code.vector(extension ?? "vmovups", to, 0, address);
    else if (spacing === "single") {
      code.vector(broadcast, to, 0, address);
      if (extension) code.vector(extension, to, 0, to);
    } else {
      // Plain loads: the gather instruction is slower on AMD's cores, and on Intel's since their microcode fix.
      const halves = extension ? [to] : [this.scratch(), this.scratch()];
      const perHalf = lanes / halves.length;
      code.integer("lea", RAX, address);
      for (let lane = 0; lane < lanes; lane++) {
        const half = halves[Math.floor(lane / perHalf)];
        if (lane > 0) code.integer("add", RAX, this.#frame.place(spacing));
        if (lane % perHalf === 0 && loadFirst) code.vector(loadFirst, half, 0, AT_RAX);
        else if (lane % perHalf === 0) code.vector(broadcast, half, 0, AT_RAX);
        else code.vector(insert, half, half, AT_RAX, lane % perHalf);
      }
      if (extension) code.vector(extension, to, 0, to);
      else code.vector("vinserti128", to, halves[0], halves[1], 1);
    }
    return to;
  }

  #store({ at, a, stored, spacing, streams }: InstructionOf<"store">): void {
    const code = this.#code;
    const value = this.inRegister(this.at(a));
    const address = this.#frame.address(at);
    const [{ extract }, ratio] = [BY_WIDTH[bytesIn(stored)], bytesIn(a.type) / bytesIn(stored)];
    if (spacing === "single") {
      code.vector(extract, value, 0, address, 0);
      return;
    }
    if (spacing === "dense" && ratio === 1) {
      code.vector(streams ? "vmovntps" : "vmovups.store", value, 0, address);
      return;
    }
    const upper = this.scratch();
    code.vector("vextracti128", value, 0, upper, 1);
    if (spacing === "dense") {
      for (let bytes: number = bytesIn(a.type), low = value; bytes > bytesIn(stored); bytes /= 2, low = upper) {
        if (bytes === 8) code.vector("vshufps", upper, low, upper, EVEN_WORDS);
        else code.vector(bytes === 4 ? "vpackusdw" : "vpackuswb", upper, low, upper);
      }
      if (ratio === 8) code.vector("vpextrd", upper, 0, address, 0);
      else code.vector(ratio === 4 ? "vmovq.store" : "vmovups.store128", upper, 0, address);
      return;
    }
    code.integer("lea", RAX, address);
    for (let lane = 0, perHalf = a.lanes / 2; lane < a.lanes; lane++) {
      if (lane > 0) code.integer("add", RAX, this.#frame.place(spacing));
      code.vector(extract, lane < perHalf ? value : upper, 0, AT_RAX, (lane % perHalf) * ratio);
    }
  }
}
