// The vector instructions of the IR, in WebAssembly's SIMD.

import type { Address, InstructionOf, Int, Vec, VectorInstruction, VectorOp } from "../../compiler/ir/instructions.ts";
import { bitsIn, encodeLanes, type LaneType, laneTypes } from "../../compiler/ir/types.ts";
import { BY_WIDTH, OPCODES, SIMD } from "./selection.ts";
import { INTEGER, type Writer } from "./writer.ts";

const bytesIn = (type: LaneType): number => laneTypes[type].bytes;
const extendsSign = (type: LaneType): boolean => laneTypes[type].kind === "signed" || laneTypes[type].kind === "mask";

export class WasmVectorEmitter {
  readonly #out: Writer;
  readonly #fusesMultiplyAdd: boolean;

  constructor(out: Writer, fusesMultiplyAdd: boolean) {
    this.#out = out;
    this.#fusesMultiplyAdd = fusesMultiplyAdd;
  }

  #apply(op: VectorOp, { type }: Vec): void {
    this.#out.simd(OPCODES[op][type] as number);
  }

  /** Picks lanes of so many bytes from the two vectors on the stack. */
  #shuffle(bytes: number, laneFor: (lane: number) => number): void {
    const order = Array.from({ length: 16 }, (_, byte) => bytes * laneFor(Math.floor(byte / bytes)) + (byte % bytes));
    this.#out.simd(SIMD.shuffle, ...order);
  }

  /** Extends the low lanes of the vector on the stack to lanes of so many bytes. */
  #extend(from: LaneType, bytes: number): void {
    for (let own = bytesIn(from); own < bytes; own *= 2)
      this.#out.simd(BY_WIDTH[own].extendLow + (extendsSign(from) ? 0 : 2));
  }

  #laneAddress(at: Address, stride: Int, lane: number): number[] {
    const access = this.#out.address(at);
    this.#out.get(stride, lane);
    this.#out.bytes.push(INTEGER.mul, INTEGER.add);
    return access;
  }

  #load({ to, at, stored, spacing }: InstructionOf<"load">): void {
    const out = this.#out;
    const [forms, ratio] = [BY_WIDTH[bytesIn(stored)], bytesIn(to.type) / bytesIn(stored)];
    const access = out.address(at);
    if (spacing === "dense" && ratio <= 2) {
      out.simd(ratio === 1 ? SIMD.load : forms.loadExtended + Number(!extendsSign(stored)), ...access);
      return;
    }
    if (spacing === "dense") out.simd(BY_WIDTH[16 / ratio].loadFirst, ...access);
    else if (spacing === "single") out.simd(forms.loadSplat, ...access);
    else {
      out.simd(forms.loadFirst, ...access);
      for (let lane = 1; lane < to.lanes; lane++) {
        out.set(to);
        const laneAccess = this.#laneAddress(at, spacing, lane);
        out.get(to);
        out.simd(forms.loadLane, ...laneAccess, lane);
      }
    }
    this.#extend(stored, bytesIn(to.type));
  }

  #store({ at, a, stored, spacing }: InstructionOf<"store">): void {
    const out = this.#out;
    const [{ storeLane }, ratio] = [BY_WIDTH[bytesIn(stored)], bytesIn(a.type) / bytesIn(stored)];
    if (typeof spacing === "object") {
      for (let lane = 0; lane < a.lanes; lane++) {
        const access = this.#laneAddress(at, spacing, lane);
        out.get(a);
        out.simd(storeLane, ...access, lane * ratio);
      }
      return;
    }
    const access = out.address(at);
    out.get(a);
    if (spacing === "single") out.simd(storeLane, ...access, 0);
    else if (ratio === 1) out.simd(SIMD.store, ...access);
    else {
      // Narrowing takes two vectors. The second only fills the half that is not stored.
      for (let bytes = bytesIn(a.type); bytes > bytesIn(stored); bytes /= 2) {
        out.get(a);
        if (bytes === 8) this.#shuffle(4, (lane) => 2 * lane);
        else out.simd(BY_WIDTH[bytes].narrow);
      }
      out.simd(BY_WIDTH[16 / ratio].storeLane, ...access, 0);
    }
  }

  #widen({ to, a, half }: InstructionOf<"widen">): void {
    this.#out.get(a);
    if (half === 1) {
      this.#out.get(a);
      this.#shuffle(8, () => 1);
    }
    if (to.type === "f64") this.#out.simd(a.type === "f32" ? SIMD.f32ToF64 : SIMD.i32ToF64);
    else this.#extend(a.type, 8);
  }

  #narrow({ to, a, b }: InstructionOf<"narrow">): void {
    for (const half of [a, b]) {
      this.#out.get(half);
      if (a.type === "f64") this.#out.simd(to.type === "f32" ? SIMD.f64ToF32 : SIMD.f64ToI32);
    }
    // A converted float is in the low half of its vector. An integer keeps the low half of each lane.
    this.#shuffle(a.type === "f64" ? 8 : 4, (lane) => 2 * lane);
  }

  /** Leaves the result, if there is one, on the stack. */
  emit(instruction: VectorInstruction): void {
    const out = this.#out;
    switch (instruction.op) {
      case "constant": {
        const { to, value, step } = instruction;
        out.simd(SIMD.constant, ...new Uint8Array(encodeLanes(to.type, to.lanes, value, step)));
        break;
      }
      case "splat":
        out.get(instruction.from);
        out.simd(SIMD.splat32);
        break;
      case "copy":
        out.get(instruction.a);
        break;
      case "unary":
        out.get(instruction.a);
        // This one is an arithmetic shift.
        if (instruction.fn === "signMask") out.get(bitsIn(instruction.a.type) - 1);
        this.#apply(instruction.fn, instruction.a);
        break;
      case "convert":
        out.get(instruction.a);
        this.#apply("convert", instruction.a);
        break;
      case "binary":
        for (const operand of [instruction.a, instruction.b]) {
          out.get(operand);
          if (instruction.fn !== "mulWide") continue;
          // The instruction multiplies the two low words.
          out.get(operand);
          this.#shuffle(4, (lane) => 2 * (lane % 2));
        }
        this.#apply(instruction.fn, instruction.a);
        break;
      case "shift":
        out.get(instruction.a, instruction.count);
        this.#apply(instruction.fn, instruction.a);
        break;
      case "fma":
        out.get(instruction.a, instruction.b);
        if (!this.#fusesMultiplyAdd) this.#apply("mul", instruction.a);
        out.get(instruction.c);
        this.#apply(this.#fusesMultiplyAdd ? "fma" : "add", instruction.a);
        break;
      case "dot":
        out.get(instruction.a, instruction.b);
        out.simd(SIMD.dot16);
        out.get(instruction.c);
        this.#apply("add", instruction.c);
        break;
      case "select":
        out.get(instruction.a, instruction.b, instruction.c);
        out.simd(SIMD.select);
        break;
      case "swap":
        out.get(instruction.a, instruction.a);
        this.#shuffle(bytesIn(instruction.a.type), (lane) => lane ^ instruction.distance);
        break;
      case "any":
        out.get(instruction.a);
        out.simd(SIMD.anyTrue);
        break;
      case "widen":
        this.#widen(instruction);
        break;
      case "narrow":
        this.#narrow(instruction);
        break;
      case "load":
        this.#load(instruction);
        break;
      case "store":
        this.#store(instruction);
    }
  }
}
