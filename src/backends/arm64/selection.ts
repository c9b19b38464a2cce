// Which NEON instruction does each operation of the IR on each type. Legalisation expands what has no entry here.

import type { BinaryVectorOp, ShiftOp, UnaryVectorOp, VectorOp } from "../../compiler/ir/instructions.ts";
import { type ByType, byWidth, type LaneType, type TypeKind } from "../../compiler/ir/types.ts";
import type { LaneMnemonic, RegisterMnemonic, VectorShiftMnemonic } from "./forms.ts";

const INTEGERS = ["signed", "unsigned"] as const;

const floats = (name: LaneMnemonic): ByType<LaneMnemonic> => ({ f32: name, f64: name });
const anyWidth = <const T>(kinds: readonly TypeKind[], name: T): ByType<T> => byWidth(kinds, [name, name, name, name]);
const upTo32 = (kinds: readonly TypeKind[], name: LaneMnemonic): ByType<LaneMnemonic> =>
  byWidth(kinds, [name, name, name]);

export const UNARY: Record<UnaryVectorOp | "convert", ByType<LaneMnemonic>> = {
  sqrt: floats("fsqrt"),
  round: floats("frintn"),
  floor: floats("frintm"),
  ceil: floats("frintp"),
  trunc: floats("frintz"),
  signMask: anyWidth(["signed"], "cmlt"),
  convert: { ...floats("fcvtzs"), i32: "scvtf", i64: "scvtf", u64: "ucvtf" },
};

/** These are the same for every type. */
export const BITWISE: Partial<Record<BinaryVectorOp, RegisterMnemonic>> = {
  and: "and.16b",
  or: "orr.16b",
  xor: "eor.16b",
  keep: "and.16b",
  fill: "orr.16b",
};

/**
 * `lt` and `le` take their operands in reverse. Floats have no minimum or maximum here, and get a comparison and a
 * select: `fmin` gives NaN and `fminnm` the number whichever operand is NaN, where the IR gives the first.
 */
export const BINARY: Partial<Record<BinaryVectorOp, ByType<LaneMnemonic>>> = {
  add: { ...floats("fadd"), ...anyWidth(INTEGERS, "add") },
  sub: { ...floats("fsub"), ...anyWidth(INTEGERS, "sub") },
  mul: { ...floats("fmul"), ...upTo32(INTEGERS, "mul") },
  div: floats("fdiv"),
  min: { ...upTo32(["signed"], "smin"), ...upTo32(["unsigned"], "umin") },
  max: { ...upTo32(["signed"], "smax"), ...upTo32(["unsigned"], "umax") },
  eq: { ...floats("fcmeq"), ...anyWidth(INTEGERS, "cmeq") },
  lt: { ...floats("fcmgt"), ...anyWidth(["signed"], "cmgt"), ...anyWidth(["unsigned"], "cmhi") },
  le: { ...floats("fcmge"), ...anyWidth(["signed"], "cmge"), ...anyWidth(["unsigned"], "cmhs") },
};

export const SHIFTS: Record<ShiftOp, ByType<VectorShiftMnemonic>> = {
  shl: anyWidth(INTEGERS, "shl"),
  shr: { ...anyWidth(["signed"], "sshr"), ...anyWidth(["unsigned"], "ushr") },
};

export const FMA: ByType<LaneMnemonic> = { ...floats("fmla"), ...upTo32(INTEGERS, "mla") };

const TABLES: Partial<Record<VectorOp, ByType<unknown>>> = {
  ...UNARY,
  ...BINARY,
  ...SHIFTS,
  fma: FMA,
  mulWide: { u64: true },
};

export const hasInstruction = (op: VectorOp, type: LaneType): boolean =>
  op in BITWISE || TABLES[op]?.[type] !== undefined;
