// Which AVX2 or AVX-512 instruction does each operation of the IR on each type. Legalisation expands what has no entry here.

import type { BinaryVectorOp, ShiftOp, UnaryVectorOp, VectorOp } from "../../compiler/ir/instructions.ts";
import {
  type ByType,
  byWidth,
  forEveryType,
  type LaneBytes,
  type LaneType,
  laneTypes,
} from "../../compiler/ir/types.ts";
import type { VectorBytes } from "./assembler.ts";
import type { ShiftMnemonic, VectorMnemonic } from "./vector-forms.ts";

export type UnaryForm = readonly [name: VectorMnemonic, immediate?: number];
export type BinaryForm = readonly [name: VectorMnemonic, order: Order, immediate?: number];
type Order = "any" | "given" | "reversed";

const INTEGERS = ["signed", "unsigned"] as const;

export interface InstructionSet {
  readonly name: "AVX2" | "AVX-512";
  readonly vectorBytes: VectorBytes;
  readonly vectorRegisters: number;
  readonly hasMaskRegisters: boolean;
  readonly unary: Record<Exclude<UnaryVectorOp, "signMask">, ByType<UnaryForm>>;
  readonly binary: Record<BinaryVectorOp, ByType<BinaryForm>>;
  readonly shifts: Record<ShiftOp, ByType<ShiftMnemonic>>;
  readonly conversions: ByType<VectorMnemonic>;
}

function unaryForms(f32: VectorMnemonic, f64: VectorMnemonic): InstructionSet["unary"] {
  // These immediates round without raising the inexact flag.
  const rounding = (mode: number): ByType<UnaryForm> => ({ f32: [f32, mode], f64: [f64, mode] });
  const sqrt: ByType<UnaryForm> = { f32: ["vsqrtps"], f64: ["vsqrtpd"] };
  return { sqrt, round: rounding(8), floor: rounding(9), ceil: rounding(10), trunc: rounding(11) };
}

const forms = (order: Order, ...names: (VectorMnemonic | undefined)[]): (BinaryForm | undefined)[] =>
  names.map((name) => name && [name, order]);
const floats = (order: Order, f32: VectorMnemonic, f64: VectorMnemonic): ByType<BinaryForm> =>
  byWidth(["float"], forms(order, f32, f64));
const comparison = (order: Order, code: number): ByType<BinaryForm> => ({
  f32: ["vcmpps", order, code],
  f64: ["vcmppd", order, code],
});

/** x86's minimum and maximum give their second operand on NaN, so theirs are reversed. */
const BINARY: Record<BinaryVectorOp, ByType<BinaryForm>> = {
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

const SHIFTS: Record<ShiftOp, ByType<ShiftMnemonic>> = {
  shl: byWidth(INTEGERS, [undefined, "vpsllw", "vpslld", "vpsllq"]),
  shr: { i16: "vpsraw", i32: "vpsrad", u16: "vpsrlw", u32: "vpsrld", u64: "vpsrlq" },
};

export const FMA: ByType<readonly VectorMnemonic[]> = {
  f32: ["vfmadd132ps", "vfmadd213ps", "vfmadd231ps"],
  f64: ["vfmadd132pd", "vfmadd213pd", "vfmadd231pd"],
};

export const AVX2: InstructionSet = {
  name: "AVX2",
  vectorBytes: 32,
  vectorRegisters: 16,
  hasMaskRegisters: false,
  unary: unaryForms("vroundps", "vroundpd"),
  binary: BINARY,
  shifts: SHIFTS,
  conversions: { i32: "vcvtdq2ps", f32: "vcvttps2dq" },
};

/** A comparison into a mask register. Integers and floats have the same codes. */
const maskComparison = (order: Order, code: number): ByType<BinaryForm> => {
  const withCode = (...names: VectorMnemonic[]): BinaryForm[] => names.map((name) => [name, order, code]);
  return {
    ...comparison(order, code),
    ...byWidth(["signed"], withCode("vpcmpb", "vpcmpw", "vpcmpd", "vpcmpq")),
    ...byWidth(["unsigned"], withCode("vpcmpub", "vpcmpuw", "vpcmpud", "vpcmpuq")),
  };
};

/** With its F, DQ, BW and VL parts, which every processor but the Xeon Phi has together. */
export const AVX512: InstructionSet = {
  name: "AVX-512",
  vectorBytes: 64,
  vectorRegisters: 32,
  hasMaskRegisters: true,
  unary: unaryForms("vrndscaleps", "vrndscalepd"),
  binary: {
    ...BINARY,
    mul: { ...BINARY.mul, i64: ["vpmullq", "any"], u64: ["vpmullq", "any"] },
    min: { ...BINARY.min, i64: ["vpminsq", "any"], u64: ["vpminuq", "any"] },
    max: { ...BINARY.max, i64: ["vpmaxsq", "any"], u64: ["vpmaxuq", "any"] },
    eq: maskComparison("any", 0),
    lt: maskComparison("given", 1),
    le: maskComparison("given", 2),
    ne: maskComparison("any", 4),
  },
  shifts: { ...SHIFTS, shr: { ...SHIFTS.shr, i64: "vpsraq" } },
  conversions: { ...AVX2.conversions, i64: "vcvtqq2pd", u64: "vcvtuqq2pd", f64: "vcvttpd2qq" },
};

export function instructionTest(set: InstructionSet): (op: VectorOp, type: LaneType) => boolean {
  const tables: Record<VectorOp, ByType<unknown>> = {
    ...set.unary,
    ...set.binary,
    ...set.shifts,
    signMask: set.hasMaskRegisters ? forEveryType(true) : set.shifts.shr,
    fma: FMA,
    convert: set.conversions,
  };
  return (op, type) => tables[op][type] !== undefined;
}

/** The instructions that move lanes, whatever they hold. `loadFirst` fills the first lane and clears the others. */
export const BY_WIDTH: Record<
  LaneBytes,
  Record<"broadcast" | "insert" | "extract", VectorMnemonic> & { loadFirst?: VectorMnemonic }
> = {
  1: { broadcast: "vpbroadcastb", insert: "vpinsrb", extract: "vpextrb" },
  2: { broadcast: "vpbroadcastw", insert: "vpinsrw", extract: "vpextrw" },
  4: { broadcast: "vbroadcastss", insert: "vpinsrd", extract: "vpextrd", loadFirst: "vmovd" },
  8: { broadcast: "vbroadcastsd", insert: "vpinsrq", extract: "vpextrq", loadFirst: "vmovq" },
};

export const WIDTH_LETTERS = { 1: "b", 2: "w", 4: "d", 8: "q" } as const;

/** Extends the low lanes of its operand to those of a wider type. */
export function extensionFor(from: LaneType, to: LaneType): VectorMnemonic {
  const [{ kind, bytes: own }, { bytes }] = [laneTypes[from], laneTypes[to]];
  if (to === "f32") return "vcvtph2ps";
  return `vpmov${kind === "signed" || kind === "mask" ? "s" : "z"}x${WIDTH_LETTERS[own]}${WIDTH_LETTERS[bytes]}` as VectorMnemonic;
}
