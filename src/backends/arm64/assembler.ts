// Encodes the A64 instructions that kernels need. Registers go by their hardware numbers.

import type { LaneBytes } from "../../compiler/ir/types.ts";
import { resourceExhausted } from "../../core/errors.ts";
import {
  ACCESS_FORMS,
  type AccessMnemonic,
  BARE_FORMS,
  CONDITION_CODES,
  FLOAT_LANE_FORMS,
  IMMEDIATE_FORMS,
  INTEGER_LANE_FORMS,
  LANE_ACCESS_BITS,
  type LaneMnemonic,
  REGISTER_FORMS,
  type RegisterMnemonic,
  VECTOR_SHIFT_FORMS,
  type VectorShiftMnemonic,
} from "./forms.ts";

/** `base + index + offset`. */
export interface Arm64Address {
  readonly base: number;
  readonly index?: number;
  readonly offset: number;
}

/** A location, or an entry of the constant pool. */
export type Arm64Memory = Arm64Address | { readonly constant: number };

/** Number 31 is the stack pointer in an address or beside an immediate, and zero elsewhere. */
export const [FRAME_POINTER, SP, ZERO] = [29, 31, 31];
/** The assembler's own register, for constants and offsets that do not fit. It is the link register, which the frame record saves. */
export const TEMPORARY = 30;

export const VECTOR_BYTES = 16;

const OPPOSITE_IMMEDIATE = { add: "sub", sub: "add", subs: "adds" } as const;
const log2 = (bytes: number): number => 31 - Math.clz32(bytes);

/** A distance in words, as a field of so many bits. */
function distanceField(words: number, bits: number): number {
  if (Math.abs(words) >= 2 ** (bits - 1)) throw resourceExhausted("A kernel's arm64 code is longer than 1 MB.");
  return words & (2 ** bits - 1);
}

/** The bits that choose one of four lanes. */
const wordLane = (lane: number): number => ((lane >> 1) << 11) | ((lane & 1) << 21);

export class Arm64Assembler {
  readonly #words: number[] = [];
  readonly #constants = new Map<string, { constant: number; words: Int32Array }>();
  readonly #constantUses: { at: number; constant: number }[] = [];

  /** In words. */
  get position(): number {
    return this.#words.length;
  }

  #emit(form: number, to: number, a = 0, b = 0): void {
    this.#words.push(form | to | (a << 5) | (b << 16));
  }

  op(name: RegisterMnemonic, to: number, a = 0, b = 0): void {
    this.#emit(REGISTER_FORMS[name], to, a, b);
  }
  bare(name: keyof typeof BARE_FORMS): void {
    this.#words.push(BARE_FORMS[name]);
  }

  /** Sets a register to a 32-bit constant, extended by its sign. */
  set(to: number, value: number): void {
    const [MOVN, MOVZ, MOVK_HIGH] = [0x92800000, 0xd2800000, 0xf2a00000];
    const [isNegative, high] = [(value | 0) < 0, value >>> 16];
    this.#emit(isNegative ? MOVN : MOVZ, to, (isNegative ? ~value : value) & 0xffff);
    if (high !== (isNegative ? 0xffff : 0)) this.#emit(MOVK_HIGH, to, high);
  }

  /** Takes any 32-bit constant. Beside the stack pointer, it must fit the instruction. */
  immediate(name: keyof typeof OPPOSITE_IMMEDIATE, to: number, a: number, value: number): void {
    const form = IMMEDIATE_FORMS[(value | 0) < 0 ? OPPOSITE_IMMEDIATE[name] : name];
    const size = Math.abs(value | 0);
    if (size < 2 ** 12) this.#emit(form | (size << 10), to, a);
    else if (size < 2 ** 24 && size % 2 ** 12 === 0) this.#emit(form | (1 << 22) | (size >> 2), to, a);
    else {
      this.set(TEMPORARY, value);
      this.op(name, to, a, TEMPORARY);
    }
  }

  shift(name: "lsl" | "lsr" | "asr", to: number, a: number, count: number): void {
    const [SBFM, UBFM] = [0x93400000, 0xd3400000];
    const [rotation, lastBit] = name === "lsl" ? [-count & 63, 63 - count] : [count, 63];
    this.#emit((name === "asr" ? SBFM : UBFM) | (lastBit << 10), to, a, rotation);
  }

  /** A load, a store or a prefetch. An address has an index or a small offset, so any other takes more instructions. */
  access(name: AccessMnemonic, register: number, at: Arm64Memory): void {
    const [LITERAL_Q, SCALED, INDEXED] = [0x9c000000, 0x01000000, 0x00206800];
    if ("constant" in at) {
      this.#constantUses.push({ at: this.position, constant: at.constant });
      this.#emit(LITERAL_Q, register);
      return;
    }
    const [[form, bytes], { base, index, offset }] = [ACCESS_FORMS[name], at];
    const isScaled = offset >= 0 && offset % bytes === 0 && offset / bytes < 2 ** 12;
    if (index !== undefined && offset === 0) this.#emit(form | INDEXED, register, base, index);
    else if (isScaled || (offset >= -256 && offset < 256)) {
      if (index !== undefined) this.op("add", TEMPORARY, base, index);
      const mode = isScaled ? SCALED | ((offset / bytes) << 10) : (offset & 0x1ff) << 12;
      this.#emit(form | mode, register, index === undefined ? base : TEMPORARY);
    } else {
      this.set(TEMPORARY, offset);
      if (index !== undefined) this.op("add", TEMPORARY, TEMPORARY, index);
      this.#emit(form | INDEXED, register, base, TEMPORARY);
    }
  }

  /** An instruction on whole vectors with lanes of so many bytes. */
  lanes(name: LaneMnemonic, bytes: LaneBytes, to: number, a: number, b = 0): void {
    if (name in FLOAT_LANE_FORMS) this.#emit(FLOAT_LANE_FORMS[name as "fadd"] | ((bytes >> 3) << 22), to, a, b);
    else this.#emit(INTEGER_LANE_FORMS[name as "add"] | (log2(bytes) << 22), to, a, b);
  }

  /** `to += a * b[lane]`, on floats. */
  multiplyAddByLane(bytes: LaneBytes, to: number, a: number, b: number, lane: number): void {
    this.#emit(bytes === 8 ? 0x4fc01000 | (lane << 11) : 0x4f801000 | wordLane(lane), to, a, b);
  }

  /** `sdot` with one group of four bytes of `b`. */
  dotByLane(to: number, a: number, b: number, lane: number): void {
    this.#emit(0x4f80e000 | wordLane(lane), to, a, b);
  }

  /** `bytes` is the size of the operand's lanes. A shift to the right cannot be by 0. */
  vectorShift(name: VectorShiftMnemonic, bytes: LaneBytes, to: number, a: number, count: number): void {
    this.#emit(VECTOR_SHIFT_FORMS[name], to, a, name.endsWith("shr") ? 16 * bytes - count : 8 * bytes + count);
  }

  /** Loads one element into every lane. */
  loadReplicated(bytes: LaneBytes, to: number, address: number): void {
    this.#emit(0x4d40c000 | (log2(bytes) << 10), to, address);
  }

  accessLane(name: "ld1" | "st1", bytes: LaneBytes, register: number, lane: number, address: number): void {
    const [form, start] = [name === "ld1" ? 0x0d400000 : 0x0d000000, lane * bytes];
    this.#emit(form | LANE_ACCESS_BITS[bytes] | ((start >> 3) << 30) | ((start & 7) << 10), register, address);
  }

  /** Jumps back to `target`. Without one, it returns a function that makes the jump land where it is called. */
  branch(condition: keyof typeof CONDITION_CODES | "always", target?: number): () => void {
    const at = this.position;
    const aimAt = (position: number): void => {
      this.#words[at] =
        condition === "always"
          ? 0x14000000 | distanceField(position - at, 26)
          : 0x54000000 | (distanceField(position - at, 19) << 5) | CONDITION_CODES[condition];
    };
    aimAt(target ?? at);
    return () => aimAt(this.position);
  }

  /** A vector in the pool that follows the code. Only `ldr.q` can read it. */
  constant(words: Int32Array): Arm64Memory {
    const key = words.join();
    if (!this.#constants.has(key)) this.#constants.set(key, { constant: this.#constants.size, words });
    return this.#constants.get(key) as Arm64Memory;
  }

  /** The code, after `prologue`, which can be written only once the size of the frame is known. */
  finish(prologue: Uint8Array = new Uint8Array()): Uint8Array {
    const [words, vectorWords] = [this.#words, VECTOR_BYTES / 4];
    while (this.#constants.size > 0 && (prologue.length + 4 * words.length) % VECTOR_BYTES !== 0) words.push(0);
    for (const { at, constant } of this.#constantUses)
      words[at] |= distanceField(words.length + vectorWords * constant - at, 19) << 5;
    for (const constant of this.#constants.values()) words.push(...constant.words);
    const code = new Uint8Array(prologue.length + 4 * words.length);
    code.set(prologue);
    new Int32Array(code.buffer, prologue.length).set(words);
    return code;
  }
}

export function assemble(write: (code: Arm64Assembler) => void): Uint8Array {
  const code = new Arm64Assembler();
  write(code);
  return code.finish();
}
