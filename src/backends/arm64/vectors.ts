// The vector instructions of the IR, in NEON.

import type { InstructionOf, Int, Vec } from "../../compiler/ir/instructions.ts";
import { type LaneBytes, type LaneType, laneTypes } from "../../compiler/ir/types.ts";
import { internal } from "../../core/errors.ts";
import {
  isRegister,
  type VectorComputation,
  type VectorConsumption,
  VectorRegisters,
} from "../native/vector-registers.ts";
import { type Arm64Assembler, type Arm64Memory, VECTOR_BYTES } from "./assembler.ts";
import type { AccessMnemonic, LaneMnemonic, RegisterMnemonic, VectorShiftMnemonic } from "./forms.ts";
import { type Arm64Frame, BASE, FIRST, RESERVED_VECTOR } from "./frame.ts";
import { BINARY, BITWISE, FMA, SHIFTS, UNARY } from "./selection.ts";

const bytesIn = (type: LaneType): LaneBytes => laneTypes[type].bytes;
const extendsBySign = (type: LaneType): boolean => ["signed", "mask"].includes(laneTypes[type].kind);

/** The load or store of the low bytes of a register. */
const accessOf = (name: "ldr" | "str", bytes: number): AccessMnemonic =>
  `${name}.${"bhsdq"[31 - Math.clz32(bytes)]}` as AccessMnemonic;

/** By the bytes between the two lanes that change places, and by the bytes of the lanes that are halved. */
const SWAPS: Record<number, RegisterMnemonic> = { 1: "rev16.16b", 2: "rev32.8h", 4: "rev64.4s", 8: "ext.8" };
const NARROWINGS: Record<number, RegisterMnemonic> = { 2: "xtn.8b", 4: "xtn.4h", 8: "xtn.2s" };

export class NeonEmitter extends VectorRegisters<Arm64Memory> {
  readonly #code: Arm64Assembler;
  readonly #frame: Arm64Frame;

  constructor(code: Arm64Assembler, frame: Arm64Frame) {
    super(frame, RESERVED_VECTOR, VECTOR_BYTES);
    this.#code = code;
    this.#frame = frame;
  }

  protected fill(to: number, from: number | Arm64Memory): void {
    if (isRegister(from)) this.#code.op("orr.16b", to, from, from);
    else this.#code.access("ldr.q", to, from);
  }

  protected spill(to: Arm64Memory, from: number): void {
    this.#code.access("str.q", from, to);
  }

  #read(x: Vec): number {
    return this.inRegister(this.at(x));
  }

  /** A scratch register with what `write` makes of a vector. */
  #derived(x: Vec, write: (to: number, from: number) => void): number {
    const [place, to] = [this.at(x), this.scratch()];
    if (!isRegister(place)) this.move(to, place);
    write(to, isRegister(place) ? place : to);
    return to;
  }

  /** A register with this vector, for an instruction that overwrites it with the result. */
  #overwritable(x: Vec, to: number): number {
    if (this.at(x) === to) return to;
    const copy = this.scratch();
    this.move(copy, this.at(x));
    return copy;
  }

  protected compute(instruction: VectorComputation, to: number): number {
    const code = this.#code;
    switch (instruction.op) {
      case "load":
        this.#load(instruction, to);
        return to;
      case "firstLanes":
        throw internal("NEON has no masked accesses.");
      case "splat":
        code.op("dup.4s", to, this.#frame.read(instruction.from, FIRST));
        return to;
      case "unary":
      case "convert": {
        const { a } = instruction;
        const name = UNARY[instruction.op === "unary" ? instruction.fn : "convert"][a.type] as LaneMnemonic;
        code.lanes(name, bytesIn(a.type), to, this.#read(a));
        return to;
      }
      case "binary":
        this.#binary(instruction, to);
        return to;
      case "shift": {
        const { fn, a, count } = instruction;
        if (count === 0) return this.#read(a);
        code.vectorShift(SHIFTS[fn][a.type] as VectorShiftMnemonic, bytesIn(a.type), to, this.#read(a), count);
        return to;
      }
      case "swap": {
        const [bytes, from] = [instruction.distance * bytesIn(instruction.a.type), this.#read(instruction.a)];
        code.op(SWAPS[bytes], to, from, bytes === 8 ? from : 0);
        return to;
      }
      case "widen":
        this.#widen(instruction, to);
        return to;
      case "narrow":
        return this.#narrow(instruction, to);
      case "select":
        return this.#select(instruction, to);
      case "fma": {
        const { a, b, c, lane } = instruction;
        const [sum, bytes] = [this.#overwritable(c, to), bytesIn(a.type)];
        if (lane === undefined) code.lanes(FMA[a.type] as LaneMnemonic, bytes, sum, this.#read(a), this.#read(b));
        else code.multiplyAddByLane(bytes, sum, this.#read(b), this.#read(a), lane);
        return sum;
      }
      case "dot":
        return this.#dot(instruction);
    }
  }

  #dot({ a, b, c, lane }: InstructionOf<"dot">): number {
    const [code, sum] = [this.#code, this.#read(c)];
    if (a.type === "i16") {
      const products = this.#derived(a, (to, from) => code.lanes("mul", 2, to, from, this.#read(b)));
      code.op("sadalp.4s", sum, products);
    } else if (lane === undefined) code.op("sdot", sum, this.#read(a), this.#read(b));
    else code.dotByLane(sum, this.#read(b), this.#read(a), lane);
    return sum;
  }

  #binary({ fn, a, b }: InstructionOf<"binary">, to: number): void {
    const code = this.#code;
    if (fn === "mulWide") {
      const [x, y] = [a, b].map((operand) => this.#derived(operand, (low, from) => code.op("xtn.2s", low, from)));
      code.op("umull.2d", to, x, y);
      return;
    }
    const [x, y] = (fn === "lt" || fn === "le" ? [b, a] : [a, b]).map((operand) => this.#read(operand));
    const bitwise = BITWISE[fn];
    if (bitwise) code.op(bitwise, to, x, y);
    else code.lanes(BINARY[fn]?.[a.type] as LaneMnemonic, bytesIn(a.type), to, x, y);
  }

  /** There is an instruction that overwrites each of the three operands. */
  #select({ a, b, c }: InstructionOf<"select">, to: number): number {
    const [name, overwritten, first, second] =
      this.at(b) === to
        ? (["bit.16b", b, a, c] as const)
        : this.at(a) === to
          ? (["bif.16b", a, b, c] as const)
          : (["bsl.16b", c, a, b] as const);
    const result = this.#overwritable(overwritten, to);
    this.#code.op(name, result, this.#read(first), this.#read(second));
    return result;
  }

  #widen({ to: { type }, a, half }: InstructionOf<"widen">, to: number): void {
    const [code, suffix] = [this.#code, half === 1 ? "2" : ""] as const;
    if (a.type === "f32") code.op(`fcvtl${suffix}`, to, this.#read(a));
    else {
      code.vectorShift(`${extendsBySign(a.type) ? "s" : "u"}shll${suffix}`, 4, to, this.#read(a), 0);
      if (type === "f64") code.lanes("scvtf", 8, to, to);
    }
  }

  #narrow({ to: { type }, a, b }: InstructionOf<"narrow">, to: number): number {
    const code = this.#code;
    if (type === "f32") {
      const result = this.#derived(a, (low, from) => code.op("fcvtn", low, from));
      code.op("fcvtn2", result, this.#read(b));
      return result;
    }
    const [low, high] = [a, b].map((x) =>
      x.type === "f64" ? this.#derived(x, (whole, from) => code.lanes("fcvtzs", 8, whole, from)) : this.#read(x),
    );
    code.op("uzp1.4s", to, low, high);
    return to;
  }

  /** Calls `visit` with the address of each lane, in a register. */
  #eachLane(first: number, spacing: Int, lanes: number, visit: (lane: number, address: number) => void): void {
    const step = this.#frame.read(spacing, FIRST);
    for (let lane = 0; lane < lanes; lane++) {
      if (lane > 0) this.#code.op("add", BASE, lane === 1 ? first : BASE, step);
      visit(lane, lane === 0 ? first : BASE);
    }
  }

  #load({ to: { type, lanes }, at, stored, spacing, count = lanes }: InstructionOf<"load">, to: number): void {
    const [code, frame, bytes] = [this.#code, this.#frame, bytesIn(stored)];
    if (spacing === "dense") code.access(accessOf("ldr", count * bytes), to, frame.address(at));
    else if (spacing === "single") code.loadReplicated(bytes, to, frame.pointer(at));
    else
      this.#eachLane(frame.pointer(at), spacing, lanes, (lane, base) =>
        // The first load clears the register, so that it does not wait for its last value.
        lane === 0
          ? code.access(accessOf("ldr", bytes), to, { base, offset: 0 })
          : code.accessLane("ld1", bytes, to, lane, base),
      );
    if (stored === "f16" && type === "f32") code.op("fcvtl.4s", to, to);
    else
      for (let width = bytes; width < bytesIn(type); width *= 2)
        code.vectorShift(extendsBySign(stored) ? "sshll" : "ushll", width, to, to, 0);
  }

  protected consume(instruction: VectorConsumption): void {
    if (instruction.op === "store") this.#store(instruction);
    else {
      const largest = this.#derived(instruction.a, (to, from) => this.#code.op("umaxv.4s", to, from));
      this.#frame.write(instruction.to, (result) => this.#code.op("fmov.w", result, largest));
    }
  }

  /** A streaming store is a plain one, since Arm's cores notice runs of whole cache lines by themselves. */
  #store({ at, a, stored, spacing }: InstructionOf<"store">): void {
    const [code, frame, bytes] = [this.#code, this.#frame, bytesIn(stored)];
    let value = this.#read(a);
    if (typeof spacing === "object") {
      const ratio = bytesIn(a.type) / bytes;
      this.#eachLane(frame.pointer(at), spacing, a.lanes, (lane, base) =>
        code.accessLane("st1", bytes, value, lane * ratio, base),
      );
      return;
    }
    if (spacing === "dense" && bytes < bytesIn(a.type)) {
      const narrowed = this.scratch();
      for (let width: number = bytesIn(a.type); width > bytes; width /= 2, value = narrowed)
        code.op(NARROWINGS[width], narrowed, value);
    }
    code.access(accessOf("str", spacing === "dense" ? a.lanes * bytes : bytes), value, frame.address(at));
  }
}
