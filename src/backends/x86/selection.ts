// Which AVX2 instruction does each operation of the IR on each type. Legalisation expands what has no entry here.

import type { BinaryVectorOp, ShiftOp, UnaryVectorOp, VectorOp } from "../../compiler/ir/instructions.ts";
import {
  type ByType,
  byWidth,
  forEveryType,
  type LaneBytes,
  type LaneType,
  laneTypes,
} from "../../compiler/ir/types.ts";
import type { ShiftMnemonic, VectorMnemonic } from "./vector-forms.ts";

export type UnaryForm = readonly [name: VectorMnemonic, immediate?: number];
export type BinaryForm = readonly [name: VectorMnemonic, order: Order, immediate?: number];
type Order = "any" | "given" | "reversed";

const INTEGERS = ["signed", "unsigned"] as const;

/** These immediates round without raising the inexact flag. */
const rounding = (mode: number): ByType<UnaryForm> => ({ f32: ["vroundps", mode], f64: ["vroundpd", mode] });

export const UNARY: Record<Exclude<UnaryVectorOp, "signMask">, ByType<UnaryForm>> = {
  sqrt: { f32: ["vsqrtps"], f64: ["vsqrtpd"] },
  round: rounding(8),
  floor: rounding(9),
  ceil: rounding(10),
  trunc: rounding(11),
};

const forms = (order: Order, ...names: (VectorMnemonic | undefined)[]): (BinaryForm | undefined)[] =>
  names.map((name) => name && [name, order]);
const floats = (order: Order, f32: VectorMnemonic, f64: VectorMnemonic): ByType<BinaryForm> =>
  byWidth(["float"], forms(order, f32, f64));
const comparison = (order: Order, code: number): ByType<BinaryForm> => ({
  f32: ["vcmpps", order, code],
  f64: ["vcmppd", order, code],
});

/** x86's minimum and maximum give their second operand on NaN, so theirs are reversed. */
export const BINARY: Record<BinaryVectorOp, ByType<BinaryForm>> = {
  add: {
    ...floats("any", "vaddps", "vaddpd"),
    ...byWidth(INTEGERS, forms("any", "vpaddb", "vpaddw", "vpaddd", "vpaddq")),
  },
  sub: {
    ...floats("given", "vsubps", "vsubpd"),
    ...byWidth(INTEGERS, forms("given", "vpsubb", "vpsubw", "vpsubd", "vpsubq")),
  },
  mul: { ...floats("any", "vmulps", "vmulpd"), ...byWidth(INTEGERS, forms("any", undefined, "vpmullw", "vpmulld")) },
  div: floats("given", "vdivps", "vdivpd"),
  min: {
    ...floats("reversed", "vminps", "vminpd"),
    ...byWidth(["signed"], forms("any", "vpminsb", "vpminsw", "vpminsd")),
    ...byWidth(["unsigned"], forms("any", "vpminub", "vpminuw", "vpminud")),
  },
  max: {
    ...floats("reversed", "vmaxps", "vmaxpd"),
    ...byWidth(["signed"], forms("any", "vpmaxsb", "vpmaxsw", "vpmaxsd")),
    ...byWidth(["unsigned"], forms("any", "vpmaxub", "vpmaxuw", "vpmaxud")),
  },
  eq: { ...comparison("any", 0), ...byWidth(INTEGERS, forms("any", "vpcmpeqb", "vpcmpeqw", "vpcmpeqd", "vpcmpeqq")) },
  lt: {
    ...comparison("given", 1),
    ...byWidth(["signed"], forms("reversed", "vpcmpgtb", "vpcmpgtw", "vpcmpgtd", "vpcmpgtq")),
  },
  le: comparison("given", 2),
  ne: comparison("any", 4),
  mulWide: { u64: ["vpmuludq", "any"] },
  and: forEveryType(["vandps", "any"]),
  or: forEveryType(["vorps", "any"]),
  xor: forEveryType(["vxorps", "any"]),
  keep: forEveryType(["vandps", "any"]),
  fill: forEveryType(["vorps", "any"]),
};

export const SHIFTS: Record<ShiftOp, ByType<ShiftMnemonic>> = {
  shl: byWidth(INTEGERS, [undefined, "vpsllw", "vpslld", "vpsllq"]),
  shr: { i16: "vpsraw", i32: "vpsrad", u16: "vpsrlw", u32: "vpsrld", u64: "vpsrlq" },
};

export const FMA: ByType<readonly VectorMnemonic[]> = {
  f32: ["vfmadd132ps", "vfmadd213ps", "vfmadd231ps"],
  f64: ["vfmadd132pd", "vfmadd213pd", "vfmadd231pd"],
};

export const CONVERSIONS: ByType<VectorMnemonic> = { i32: "vcvtdq2ps", f32: "vcvttps2dq" };

const TABLES: Record<VectorOp, ByType<unknown>> = {
  ...UNARY,
  ...BINARY,
  ...SHIFTS,
  signMask: SHIFTS.shr,
  fma: FMA,
  convert: CONVERSIONS,
};

export const hasInstruction = (op: VectorOp, type: LaneType): boolean => TABLES[op][type] !== undefined;

/** The instructions that move lanes, whatever they hold. `loadFirst` fills the first lane and clears the others. */
export const BY_WIDTH: Record<
  LaneBytes,
  Record<"broadcast" | "insert" | "extract" | "blend", VectorMnemonic> & { loadFirst?: VectorMnemonic }
> = {
  1: { broadcast: "vpbroadcastb", insert: "vpinsrb", extract: "vpextrb", blend: "vpblendvb" },
  2: { broadcast: "vpbroadcastw", insert: "vpinsrw", extract: "vpextrw", blend: "vpblendvb" },
  4: { broadcast: "vbroadcastss", insert: "vpinsrd", extract: "vpextrd", blend: "vblendvps", loadFirst: "vmovd" },
  8: { broadcast: "vbroadcastsd", insert: "vpinsrq", extract: "vpextrq", blend: "vblendvps", loadFirst: "vmovq" },
};

const WIDTH_LETTERS = { 1: "b", 2: "w", 4: "d", 8: "q" } as const;

/** Extends the low lanes of its operand to lanes of so many bytes. */
export function extensionFor(from: LaneType, bytes: LaneBytes): VectorMnemonic {
  const { kind, bytes: own } = laneTypes[from];
  return `vpmov${kind === "signed" || kind === "mask" ? "s" : "z"}x${WIDTH_LETTERS[own]}${WIDTH_LETTERS[bytes]}` as VectorMnemonic;
}
