// The A64 instructions that kernels need, each as its word with every operand zero. All but `sdot` are in Armv8.0.

import type { LaneBytes } from "../../compiler/ir/types.ts";

/** These take up to three registers: the result in bits 0 to 4, and the operands from bits 5 and 16. */
export const REGISTER_FORMS = {
  add: 0x8b000000,
  sub: 0xcb000000,
  subs: 0xeb000000,
  and: 0x8a000000,
  orr: 0xaa000000,
  eor: 0xca000000,
  mul: 0x9b007c00,
  "udiv.w": 0x1ac00800,
  lsl: 0x9ac02000,
  lsr: 0x9ac02400,
  asr: 0x9ac02800,
  "csel.lt": 0x9a80b000,
  "csel.gt": 0x9a80c000,
  sxtw: 0x93407c00,
  blr: 0xd63f0000,
  "mrs.fpcr": 0xd53b4400,
  "msr.fpcr": 0xd51b4400,
  // Of 32 bits. The third register of `stlxr` gets 0 if it succeeds.
  ldar: 0x88dffc00,
  stlr: 0x889ffc00,
  ldaxr: 0x885ffc00,
  stlxr: 0x8800fc00,

  "and.16b": 0x4e201c00,
  "orr.16b": 0x4ea01c00,
  "eor.16b": 0x6e201c00,
  "bsl.16b": 0x6e601c00,
  "bit.16b": 0x6ea01c00,
  "bif.16b": 0x6ee01c00,
  "ext.8": 0x6e004000,
  "rev16.16b": 0x4e201800,
  "rev32.8h": 0x6e600800,
  "rev64.4s": 0x4ea00800,
  "uzp1.4s": 0x4e801800,
  "xtn.8b": 0x0e212800,
  "xtn.4h": 0x0e612800,
  "xtn.2s": 0x0ea12800,
  "umull.2d": 0x2ea0c000,
  "sadalp.4s": 0x4e606800,
  sdot: 0x4e809400,
  "fcvtl.4s": 0x0e217800,
  fcvtl: 0x0e617800,
  fcvtl2: 0x4e617800,
  fcvtn: 0x0e616800,
  fcvtn2: 0x4e616800,
  "umaxv.4s": 0x6eb0a800,
  "fmov.w": 0x1e260000,
  "dup.4s": 0x4e040c00,
  "movi.zero": 0x6f00e400,
} as const;

/** Vector instructions on integers of any width, which goes in bits 22 and 23. */
export const INTEGER_LANE_FORMS = {
  add: 0x4e208400,
  sub: 0x6e208400,
  cmeq: 0x6e208c00,
  cmgt: 0x4e203400,
  cmge: 0x4e203c00,
  cmhi: 0x6e203400,
  cmhs: 0x6e203c00,
  cmlt: 0x4e20a800,
  // These have no form for 64 bits.
  mul: 0x4e209c00,
  mla: 0x4e209400,
  smin: 0x4e206c00,
  smax: 0x4e206400,
  umin: 0x6e206c00,
  umax: 0x6e206400,
} as const;

/** Vector instructions on float32. Bit 22 makes it float64. */
export const FLOAT_LANE_FORMS = {
  fadd: 0x4e20d400,
  fsub: 0x4ea0d400,
  fmul: 0x6e20dc00,
  fdiv: 0x6e20fc00,
  fmla: 0x4e20cc00,
  fcmeq: 0x4e20e400,
  fcmge: 0x6e20e400,
  fcmgt: 0x6ea0e400,
  fsqrt: 0x6ea1f800,
  frintn: 0x4e218800,
  frintm: 0x4e219800,
  frintp: 0x4ea18800,
  frintz: 0x4ea19800,
  scvtf: 0x4e21d800,
  ucvtf: 0x6e21d800,
  fcvtzs: 0x4ea1b800,
} as const;

/** `sshll` and `ushll` extend the low half of the lanes, and their second forms the high half. */
export const VECTOR_SHIFT_FORMS = {
  shl: 0x4f005400,
  sshr: 0x4f000400,
  ushr: 0x6f000400,
  sshll: 0x0f00a400,
  ushll: 0x2f00a400,
  sshll2: 0x4f00a400,
  ushll2: 0x6f00a400,
} as const;

/** Loads and stores without their addressing mode, and how many bytes they move. */
export const ACCESS_FORMS = {
  "ldrb.w": [0x38400000, 1],
  "ldrsb.x": [0x38800000, 1],
  "strb.w": [0x38000000, 1],
  "ldrh.w": [0x78400000, 2],
  "ldrsh.x": [0x78800000, 2],
  "strh.w": [0x78000000, 2],
  "ldr.w": [0xb8400000, 4],
  "ldrsw.x": [0xb8800000, 4],
  "str.w": [0xb8000000, 4],
  "ldr.x": [0xf8400000, 8],
  "str.x": [0xf8000000, 8],
  prfm: [0xf8800000, 8],
  "ldr.b": [0x3c400000, 1],
  "str.b": [0x3c000000, 1],
  "ldr.h": [0x7c400000, 2],
  "str.h": [0x7c000000, 2],
  "ldr.s": [0xbc400000, 4],
  "str.s": [0xbc000000, 4],
  "ldr.d": [0xfc400000, 8],
  "str.d": [0xfc000000, 8],
  "ldr.q": [0x3cc00000, 16],
  "str.q": [0x3c800000, 16],
} as const;

/** These take a constant of 12 bits, which may be shifted by 12. In them, register 31 is the stack pointer. */
export const IMMEDIATE_FORMS = { add: 0x91000000, sub: 0xd1000000, adds: 0xb1000000, subs: 0xf1000000 } as const;

/** What `ld1` and `st1` of one lane have in their opcode, by the lane's size. */
export const LANE_ACCESS_BITS: Record<LaneBytes, number> = { 1: 0, 2: 0x4000, 4: 0x8000, 8: 0x8400 };

export const CONDITION_CODES = { "==": 0x0, "!=": 0x1, ">=": 0xa, "<": 0xb, ">": 0xc, "<=": 0xd } as const;

export const BARE_FORMS = {
  ret: 0xd65f03c0,
  isb: 0xd5033fdf,
  clrex: 0xd5033f5f,
  /** `stp x29, x30, [sp, #-16]!` */
  pushFrameRecord: 0xa9bf7bfd,
  /** `ldp x29, x30, [sp], #16` */
  popFrameRecord: 0xa8c17bfd,
} as const;

export type RegisterMnemonic = keyof typeof REGISTER_FORMS;
export type LaneMnemonic = keyof typeof INTEGER_LANE_FORMS | keyof typeof FLOAT_LANE_FORMS;
export type VectorShiftMnemonic = keyof typeof VECTOR_SHIFT_FORMS;
export type AccessMnemonic = keyof typeof ACCESS_FORMS;
