// The vector instructions of the IR that are alike in AVX2 and AVX-512.

import type { InstructionOf, Int } from "../../compiler/ir/instructions.ts";
import { type LaneBytes, type LaneType, laneTypes } from "../../compiler/ir/types.ts";
import {
  isRegister,
  type VectorComputation,
  type VectorConsumption,
  VectorRegisters,
} from "../native/vector-registers.ts";
import { type Assembler, type Memory, RAX, type RegisterOrMemory } from "./assembler.ts";
import type { Frame } from "./frame.ts";
import { type BinaryForm, BY_WIDTH, extensionFor, FMA, type InstructionSet, type UnaryForm } from "./selection.ts";
import type { ShiftMnemonic, VectorMnemonic } from "./vector-forms.ts";

const AT_RAX: Memory = { base: RAX, offset: 0 };
/** Single lanes move into and out of only the lowest 16 bytes of a register. */
const BLOCK = 16;

export const bytesIn = (type: LaneType): LaneBytes => laneTypes[type].bytes;

export abstract class VectorEmitter extends VectorRegisters<Memory> {
  protected readonly code: Assembler;
  protected readonly frame: Frame;
  protected readonly set: InstructionSet;
  /** These move one block of 16 bytes, or half a register, to or from the low end of another. */
  protected abstract readonly parts: Record<
    "extractBlock" | "insertBlock" | "extractHalf" | "insertHalf",
    VectorMnemonic
  >;

  constructor(code: Assembler, frame: Frame, set: InstructionSet) {
    super(frame, set.vectorRegisters - 1, set.vectorBytes);
    this.code = code;
    this.frame = frame;
    this.set = set;
  }

  protected abstract any(instruction: InstructionOf<"any">): void;
  protected abstract select(instruction: InstructionOf<"select">, to: number): void;
  protected abstract signMask(instruction: InstructionOf<"unary">, to: number): void;
  /** Exchanges neighbouring runs of 16 bytes or more. */
  protected abstract swapBlocks(to: number, from: number, bytes: number): void;
  protected abstract narrowIntegers(to: number, low: RegisterOrMemory, high: RegisterOrMemory): void;
  /** Stores dense lanes as a narrower type. */
  protected abstract storeTruncated(instruction: InstructionOf<"store">, value: number, address: Memory): void;

  protected fill(to: number, from: RegisterOrMemory): void {
    this.code.vector("vmovups", to, 0, from);
  }

  protected spill(to: Memory, from: number): void {
    this.code.vector("vmovups.store", from, 0, to);
  }

  protected consume(instruction: VectorConsumption): void {
    if (instruction.op === "store") this.store(instruction);
    else this.any(instruction);
  }

  protected compute(instruction: VectorComputation, to: number): number {
    const { code, set } = this;
    if (instruction.op === "load") return this.load(instruction, to);
    if ("from" in instruction) {
      code.vector("vmovd", to, 0, this.frame.place(instruction.from));
      code.vector("vbroadcastss", to, 0, to);
      return to;
    }
    const [a, { type }] = [this.at(instruction.a), instruction.a];
    switch (instruction.op) {
      case "unary":
        if (instruction.fn === "signMask") this.signMask(instruction, to);
        else {
          const [name, immediate] = set.unary[instruction.fn][type] as UnaryForm;
          code.vector(name, to, 0, a, immediate);
        }
        return to;
      case "convert":
        code.vector(set.conversions[type] as VectorMnemonic, to, 0, a);
        return to;
      case "binary": {
        const [name, order, immediate] = set.binary[instruction.fn][type] as BinaryForm;
        const b = this.at(instruction.b);
        const isSwapped = order === "reversed" || (order === "any" && !isRegister(a));
        code.vector(name, to, this.inRegister(isSwapped ? b : a), isSwapped ? a : b, immediate);
        return to;
      }
      case "shift":
        code.vectorShift(set.shifts[instruction.fn][type] as ShiftMnemonic, to, this.inRegister(a), instruction.count);
        return to;
      case "select":
        this.select(instruction, to);
        return to;
      case "swap":
        return this.swap(to, this.inRegister(a), instruction.distance * bytesIn(type));
      case "widen":
        return this.#widen(instruction, to);
      case "narrow":
        return this.#narrow(instruction, to);
      case "fma":
        return this.#fma(type, to, a, this.at(instruction.b), this.at(instruction.c));
      case "dot":
        return this.#dot(instruction);
    }
  }

  #dot({ a, b, c }: InstructionOf<"dot">): number {
    const [sum, first] = [this.inRegister(this.at(c)), this.inRegister(this.at(a))];
    if (a.type === "u8") this.code.vector("vpdpbusd", sum, first, this.at(b));
    else {
      const products = this.scratch();
      this.code.vector("vpmaddwd", products, first, this.at(b));
      this.code.vector("vpaddd", sum, sum, products);
    }
    return sum;
  }

  protected swap(to: number, from: number, bytes: number): number {
    const { code } = this;
    if (bytes >= BLOCK) this.swapBlocks(to, from, bytes);
    else if (bytes >= 4) code.vector("vpshufd", to, 0, from, bytes === 8 ? 0x4e : 0xb1);
    else {
      const order = Uint8Array.from({ length: code.vectorBytes }, (_, byte) => (byte % BLOCK) ^ bytes);
      code.vector("vpshufb", to, from, code.constant(new Int32Array(order.buffer)));
    }
    return to;
  }

  #widen({ to: { type }, a, half }: InstructionOf<"widen">, to: number): number {
    if (half === 1) this.code.vector(this.parts.extractHalf, this.inRegister(this.at(a)), 0, to, 1);
    const name = type !== "f64" ? extensionFor(a.type, type) : a.type === "f32" ? "vcvtps2pd" : "vcvtdq2pd";
    this.code.vector(name, to, 0, half === 1 ? to : this.at(a));
    return to;
  }

  #narrow({ to: { type }, a, b }: InstructionOf<"narrow">, to: number): number {
    if (a.type === "f64") {
      const [name, low, high] = [type === "f32" ? "vcvtpd2ps" : "vcvttpd2dq", this.scratch(), this.scratch()] as const;
      this.code.vector(name, low, 0, this.at(a));
      this.code.vector(name, high, 0, this.at(b));
      this.code.vector(this.parts.insertHalf, to, low, high, 1);
    } else this.narrowIntegers(to, this.at(a), this.at(b));
    return to;
  }

  /** The instruction overwrites one of its three operands, and only one may be in memory. */
  #fma(type: LaneType, to: number, a: RegisterOrMemory, b: RegisterOrMemory, c: RegisterOrMemory): number {
    const code = this.code;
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

  /** Calls `access` for each lane, with its address in RAX. */
  #eachLane(address: Memory, spacing: Int, lanes: number, access: (lane: number) => void): void {
    this.code.integer("lea", RAX, address);
    for (let lane = 0; lane < lanes; lane++) {
      if (lane > 0) this.code.integer("add", RAX, this.frame.place(spacing));
      access(lane);
    }
  }

  protected load({ to: { type, lanes }, at, stored, spacing }: InstructionOf<"load">, to: number): number {
    const { code } = this;
    const address = this.frame.address(at);
    const { broadcast, insert, loadFirst = broadcast } = BY_WIDTH[bytesIn(stored)];
    const extension = bytesIn(stored) < bytesIn(type) ? extensionFor(stored, type) : undefined;
    if (spacing === "dense") {
      code.vector(extension ?? "vmovups", to, 0, address);
      return to;
    }
    if (spacing === "single") code.vector(broadcast, to, 0, address);
    else {
      // Plain loads: the gather instruction is slower on AMD's cores, and on Intel's since their microcode fix.
      const perBlock = BLOCK / bytesIn(stored);
      const [first, later] = lanes > perBlock ? [this.scratch(), this.scratch()] : [to, to];
      this.#eachLane(address, spacing, lanes, (lane) => {
        const [block, position] = [lane < perBlock ? first : later, lane % perBlock];
        if (position === 0) code.vector(loadFirst, block, 0, AT_RAX);
        else code.vector(insert, block, block, AT_RAX, position);
        if (lane < perBlock || position < perBlock - 1) return;
        code.vector(this.parts.insertBlock, lane === lanes - 1 ? to : first, first, later, Math.floor(lane / perBlock));
      });
    }
    if (extension) code.vector(extension, to, 0, to);
    return to;
  }

  protected store(instruction: InstructionOf<"store">): void {
    const [{ code }, { at, a, stored, spacing, streams }] = [this, instruction];
    const value = this.inRegister(this.at(a));
    const address = this.frame.address(at);
    const [{ extract }, ratio] = [BY_WIDTH[bytesIn(stored)], bytesIn(a.type) / bytesIn(stored)];
    if (spacing === "single") code.vector(extract, value, 0, address, 0);
    else if (spacing !== "dense") {
      const [perBlock, later] = [BLOCK / bytesIn(a.type), this.scratch()];
      this.#eachLane(address, spacing, a.lanes, (lane) => {
        if (lane > 0 && lane % perBlock === 0) code.vector(this.parts.extractBlock, value, 0, later, lane / perBlock);
        code.vector(extract, lane < perBlock ? value : later, 0, AT_RAX, (lane % perBlock) * ratio);
      });
    } else if (ratio > 1) this.storeTruncated(instruction, value, address);
    else code.vector(streams ? "vmovntps" : "vmovups.store", value, 0, address);
  }
}
