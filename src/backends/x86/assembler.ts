// Encodes the x86-64 instructions that kernels need. Registers go by their hardware numbers.

import {
  MASK_FORMS,
  type MaskMnemonic,
  SHIFT_FORMS,
  type ShiftMnemonic,
  VECTOR_FORMS,
  type VectorForm,
  type VectorMnemonic,
} from "./vector-forms.ts";

/** `base + index + offset`, or an entry of the constant pool. */
export type Memory =
  { readonly base: number; readonly index?: number; readonly offset: number } | { readonly constant: number };

export type RegisterOrMemory = number | Memory;

export const [RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI] = [0, 1, 2, 3, 4, 5, 6, 7];

/** Instructions of the form `op register, registerOrMemory`: whether they are 64 bits wide, and their opcode. */
export const INTEGER_FORMS = {
  mov: [true, 0x8b],
  "mov.store": [true, 0x89],
  "mov.dword": [false, 0x8b],
  "mov.storeByte": [false, 0x88],
  "mov.storeWord": [false, 0x89],
  "mov.storeDword": [false, 0x89],
  "movsx.byte": [true, 0x0f, 0xbe],
  "movsx.word": [true, 0x0f, 0xbf],
  xchg: [false, 0x87],
  "lock xadd": [false, 0x0f, 0xc1],
  "lock cmpxchg": [false, 0x0f, 0xb1],
  movsxd: [true, 0x63],
  "movzx.byte": [false, 0x0f, 0xb6],
  "movzx.word": [false, 0x0f, 0xb7],
  lea: [true, 0x8d],
  add: [true, 0x03],
  sub: [true, 0x2b],
  and: [true, 0x23],
  or: [true, 0x0b],
  xor: [true, 0x33],
  cmp: [true, 0x3b],
  imul: [true, 0x0f, 0xaf],
  // Sets the bit of the operand that the register counts.
  bts: [true, 0x0f, 0xab],
  cmovl: [true, 0x0f, 0x4c],
  cmovg: [true, 0x0f, 0x4f],
  // The register of these two is an XMM register.
  movups: [false, 0x0f, 0x10],
  "movups.store": [false, 0x0f, 0x11],
} as const;

export type IntegerMnemonic = keyof typeof INTEGER_FORMS;

const PREFIXES: Partial<Record<IntegerMnemonic, number>> = {
  "mov.storeWord": 0x66,
  "lock xadd": 0xf0,
  "lock cmpxchg": 0xf0,
};

/** The opcode extensions of the scalar shifts. */
export const SCALAR_SHIFTS = { shl: 4, shr: 5, sar: 7 } as const;

/** Instructions of the form `op registerOrMemory, constant`: their opcode and its extension. */
export const IMMEDIATE_FORMS = {
  mov: [0xc7, 0],
  add: [0x81, 0],
  sub: [0x81, 5],
  and: [0x81, 4],
  or: [0x81, 1],
  xor: [0x81, 6],
  cmp: [0x81, 7],
} as const;

/** Instructions whose one operand is an address: the second byte of each opcode, and its extension. */
export const ADDRESS_FORMS = {
  prefetcht1: [0x18, 2],
  prefetchw: [0x0d, 1],
  ldmxcsr: [0xae, 2],
  stmxcsr: [0xae, 3],
} as const;

export const CONDITION_CODES = { "==": 0x4, "!=": 0x5, "<": 0xc, ">=": 0xd, "<=": 0xe, ">": 0xf } as const;

export const BARE_FORMS = {
  ret: [0xc3],
  vzeroupper: [0xc5, 0xf8, 0x77],
  pause: [0xf3, 0x90],
  sfence: [0x0f, 0xae, 0xf8],
  cpuid: [0x0f, 0xa2],
  xgetbv: [0x0f, 0x01, 0xd0],
} as const;

/** The mask register that chooses which lanes an instruction writes, and whether it clears the others. */
export interface WriteMask {
  readonly mask: number;
  readonly clears?: boolean;
}

/** Those of AVX2, and of AVX-512. */
export type VectorBytes = 32 | 64;

const TRAP = 0xcc;

const fitsByte = (value: number): boolean => value >= -128 && value < 128;

/** The bits that extend the index and the base, as X and B. */
function extensionBits(operand: RegisterOrMemory): number {
  if (typeof operand === "number") return operand >> 3;
  return "constant" in operand ? 0 : (((operand.index ?? 0) >> 3) << 1) | (operand.base >> 3);
}

export class Assembler {
  readonly #bytes: number[] = [];
  readonly #constants = new Map<string, { constant: number; words: Int32Array }>();
  readonly #constantUses: { at: number; end: number; constant: number }[] = [];
  readonly vectorBytes: VectorBytes;

  constructor(vectorBytes: VectorBytes = 32) {
    this.vectorBytes = vectorBytes;
  }

  get position(): number {
    return this.#bytes.length;
  }

  #word(value: number): void {
    this.#bytes.push(value & 255, (value >> 8) & 255, (value >> 16) & 255, (value >> 24) & 255);
  }

  #patch(at: number, value: number): void {
    for (let i = 0; i < 4; i++) this.#bytes[at + i] = (value >> (8 * i)) & 255;
  }

  /**
   * The ModRM byte and what follows it. `trailing` bytes of immediate come after, which a relative address must skip.
   * An offset of one byte counts units of `scale` bytes. With a scale of 0, none is used.
   */
  #operands(register: number, operand: RegisterOrMemory, trailing = 0, scale = 1): void {
    const field = (register & 7) << 3;
    if (typeof operand === "number") {
      this.#bytes.push(0xc0 | field | (operand & 7));
    } else if ("constant" in operand) {
      this.#bytes.push(field | 5);
      this.#constantUses.push({ at: this.position, end: this.position + 4 + trailing, constant: operand.constant });
      this.#word(0);
    } else {
      const { base, index, offset } = operand;
      // With no offset, RBP's and R13's numbers would mean a relative address; RSP's and R12's always mean an index byte.
      const mode =
        offset === 0 && (base & 7) !== RBP ? 0 : offset % scale === 0 && fitsByte(offset / scale) ? 0x40 : 0x80;
      if (index === undefined && (base & 7) !== RSP) this.#bytes.push(mode | field | (base & 7));
      else this.#bytes.push(mode | field | 4, (((index ?? RSP) & 7) << 3) | (base & 7));
      if (mode === 0x40) this.#bytes.push((offset / scale) & 255);
      if (mode === 0x80) this.#word(offset);
    }
  }

  #legacy(
    wide: boolean,
    opcode: readonly number[],
    register: number,
    operand: RegisterOrMemory,
    needsRex = false,
  ): void {
    const rex = (wide ? 8 : 0) | ((register >> 3) << 2) | extensionBits(operand);
    if (rex || needsRex) this.#bytes.push(0x40 | rex);
    this.#bytes.push(...opcode);
    this.#operands(register, operand);
  }

  integer(name: IntegerMnemonic, register: number, operand: RegisterOrMemory): void {
    const [wide, ...opcode] = INTEGER_FORMS[name];
    const prefix = PREFIXES[name];
    if (prefix) this.#bytes.push(prefix);
    // Without a REX prefix, byte registers 4 to 7 are AH to BH.
    this.#legacy(wide, opcode, register, operand, name === "mov.storeByte" && register >= RSP);
  }

  immediate(name: keyof typeof IMMEDIATE_FORMS, operand: RegisterOrMemory, value: number): void {
    const [opcode, extension] = IMMEDIATE_FORMS[name];
    const short = name !== "mov" && fitsByte(value);
    this.#legacy(true, [short ? 0x83 : opcode], extension, operand);
    if (short) this.#bytes.push(value & 255);
    else this.#word(value);
  }

  multiplyImmediate(register: number, operand: RegisterOrMemory, value: number): void {
    this.#legacy(true, [0x69], register, operand);
    this.#word(value);
  }

  /** Without a count, it shifts by CL. */
  shift(name: keyof typeof SCALAR_SHIFTS, operand: RegisterOrMemory, count?: number): void {
    this.#legacy(true, [count === undefined ? 0xd3 : 0xc1], SCALAR_SHIFTS[name], operand);
    if (count !== undefined) this.#bytes.push(count);
  }

  /** Divides EDX:EAX, without sign. */
  divide(operand: RegisterOrMemory): void {
    this.#legacy(false, [0xf7], 6, operand);
  }

  onAddress(name: keyof typeof ADDRESS_FORMS, address: Memory): void {
    const [opcode, extension] = ADDRESS_FORMS[name];
    this.#legacy(false, [0x0f, opcode], extension, address);
  }

  push(register: number): void {
    this.#legacy(false, [0xff], 6, register);
  }
  pop(register: number): void {
    this.#legacy(false, [0x8f], 0, register);
  }
  jumpTo(register: number): void {
    this.#legacy(false, [0xff], 4, register);
  }
  call(operand: RegisterOrMemory): void {
    this.#legacy(false, [0xff], 2, operand);
  }
  bare(name: keyof typeof BARE_FORMS): void {
    this.#bytes.push(...BARE_FORMS[name]);
  }

  /** `second` is the register in the prefix; pass 0 where the instruction has none. */
  vector(name: VectorMnemonic, register: number, second: number, operand: RegisterOrMemory, immediate?: number): void {
    this.#vector(VECTOR_FORMS[name], register, second, operand, immediate);
  }

  masked(name: VectorMnemonic, register: number, second: number, operand: RegisterOrMemory, masking: WriteMask): void {
    this.#evex(VECTOR_FORMS[name], register, second, operand, undefined, masking);
  }

  mask(name: MaskMnemonic, register: number, second: number, operand: RegisterOrMemory, immediate?: number): void {
    this.#vex(MASK_FORMS[name], register, second, operand, immediate);
  }

  vectorShift(name: ShiftMnemonic, to: number, from: number, count: number): void {
    const [opcode, extension, w] = SHIFT_FORMS[name] as readonly [number, number, "evex"?];
    this.#vector([1, 1, opcode, "whole", w], extension, to, from, count);
  }

  #vector(form: VectorForm, register: number, second: number, operand: RegisterOrMemory, immediate?: number): void {
    if (this.vectorBytes === 64) this.#evex(form, register, second, operand, immediate);
    else this.#vex(form, register, second, operand, immediate);
  }

  #evex(
    [map, prefix, opcode, size, w]: VectorForm,
    register: number,
    second: number,
    operand: RegisterOrMemory,
    immediate?: number,
    { mask, clears }: WriteMask = { mask: 0 },
  ): void {
    // The fourth and fifth bits of each register's number are scattered over the prefix, and inverted.
    const high = ((register & 8) << 4) | (extensionBits(operand) << 5) | (register & 16);
    this.#bytes.push(
      0x62,
      (~high & 0xf0) | map,
      (w ? 0x80 : 0) | ((~second & 15) << 3) | 4 | prefix,
      (clears ? 0x80 : 0) | (size === "xmm" ? 0 : 0x40) | (second & 16 ? 0 : 8) | mask,
      opcode,
    );
    this.#operands(register, operand, immediate === undefined ? 0 : 1, size === "whole" ? 64 : 0);
    if (immediate !== undefined) this.#bytes.push(immediate);
  }

  #vex(form: VectorForm, register: number, second: number, operand: RegisterOrMemory, immediate?: number): void {
    const [map, prefix, opcode, size] = form;
    const [w, extension] = [form[4] === 1 ? 1 : 0, extensionBits(operand)];
    const last = (w << 7) | ((~second & 15) << 3) | (size === "xmm" ? 0 : 4) | prefix;
    const notR = register < 8 ? 0x80 : 0;
    if (map === 1 && extension === 0 && !w) this.#bytes.push(0xc5, notR | last, opcode);
    else this.#bytes.push(0xc4, notR | ((~extension & 3) << 5) | map, last, opcode);
    this.#operands(register, operand, immediate === undefined ? 0 : 1);
    if (immediate !== undefined) this.#bytes.push(immediate);
  }

  /** Jumps back to `target`. Without one, it returns a function that makes the jump land where it is called. */
  branch(condition: keyof typeof CONDITION_CODES | "always", target?: number): () => void {
    if (condition === "always") this.#bytes.push(0xe9);
    else this.#bytes.push(0x0f, 0x80 | CONDITION_CODES[condition]);
    const end = this.position + 4;
    this.#word((target ?? end) - end);
    return () => this.#patch(end - 4, this.position - end);
  }

  /** A vector in the pool that follows the code. */
  constant(words: Int32Array): Memory {
    const key = words.join();
    if (!this.#constants.has(key)) this.#constants.set(key, { constant: this.#constants.size, words });
    return this.#constants.get(key) as Memory;
  }

  /** The code, after `prologue`, which can be written only once the size of the frame is known. */
  finish(prologue: Uint8Array = new Uint8Array()): Uint8Array {
    while (this.#constants.size > 0 && (prologue.length + this.position) % this.vectorBytes !== 0)
      this.#bytes.push(TRAP);
    for (const { at, end, constant } of this.#constantUses)
      this.#patch(at, this.position + this.vectorBytes * constant - end);
    for (const { words } of this.#constants.values()) for (const word of words) this.#word(word);
    const code = new Uint8Array(prologue.length + this.position);
    code.set(prologue);
    code.set(this.#bytes, prologue.length);
    return code;
  }
}

export function assemble(write: (code: Assembler) => void): Uint8Array {
  const code = new Assembler();
  write(code);
  return code.finish();
}
