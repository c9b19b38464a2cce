// The bytes of a WebAssembly function's body, and the opcodes of its scalar instructions.

import type { Address, IntOperand, Register } from "../../compiler/ir/instructions.ts";

export const OP = {
  block: 0x02,
  loop: 0x03,
  if: 0x04,
  else: 0x05,
  end: 0x0b,
  branch: 0x0c,
  branchIf: 0x0d,
  return: 0x0f,
  call: 0x10,
  select: 0x1b,
  get: 0x20,
  set: 0x21,
  constant: 0x41,
};
export const INTEGER = {
  add: 0x6a,
  sub: 0x6b,
  mul: 0x6c,
  div: 0x6e,
  rem: 0x70,
  and: 0x71,
  or: 0x72,
  xor: 0x73,
  shl: 0x74,
  sar: 0x75,
  shr: 0x76,
};
export const LOADS = { i8: 0x2c, u8: 0x2d, i16: 0x2e, u16: 0x2f, i32: 0x28, u32: 0x28, pointer: 0x28 };
export const STORES = { i8: 0x3a, u8: 0x3a, i16: 0x3b, u16: 0x3b, i32: 0x36, u32: 0x36, pointer: 0x36 };
/** The numbers that follow the atomic prefix. */
export const ATOMIC = { atomicLoad: 0x10, atomicStore: 0x17, atomicAdd: 0x1e, compareExchange: 0x48 };
export const COMPARE = { "==": 0x46, "!=": 0x47, "<": 0x48, ">": 0x4a, "<=": 0x4c, ">=": 0x4e };

export function unsigned(value: number): number[] {
  return value < 128 ? [value] : [(value & 127) | 128, ...unsigned(value >>> 7)];
}

function signed(value: number): number[] {
  return value >= -64 && value < 64 ? [value & 127] : [(value & 127) | 128, ...signed(value >> 7)];
}

export class Writer {
  readonly bytes: number[] = [];

  get(...operands: (Register | IntOperand)[]): void {
    for (const operand of operands) {
      if (typeof operand === "number") this.bytes.push(OP.constant, ...signed(operand | 0));
      else this.bytes.push(OP.get, ...unsigned(operand.id));
    }
  }

  simd(opcode: number, ...immediates: number[]): void {
    this.bytes.push(0xfd, ...unsigned(opcode), ...immediates);
  }

  /** Pushes the address, and gives the immediates of an access to it. No alignment is promised. */
  address({ base, index, offset = 0 }: Address): number[] {
    this.get(base);
    if (index) {
      this.get(index);
      this.bytes.push(INTEGER.add);
    }
    if (offset >= 0) return [0, ...unsigned(offset)];
    this.get(offset);
    this.bytes.push(INTEGER.add);
    return [0, 0];
  }

  set(register: Register): void {
    this.bytes.push(OP.set, ...unsigned(register.id));
  }
}
