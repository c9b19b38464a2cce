// Which SIMD instruction does each operation of the IR on each type. Legalisation expands what has no entry here.
// The numbers are those that follow the SIMD prefix.

import type { VectorOp } from "../../compiler/ir/instructions.ts";
import { type ByType, byWidth, forEveryType, type LaneType } from "../../compiler/ir/types.ts";

const floats = (f32: number, f64: number): ByType<number> => ({ f32, f64 });
const integers = (...codes: (number | undefined)[]): ByType<number> => byWidth(["signed", "unsigned"], codes);
/** The unsigned form follows the signed one. */
const bySign = (...codes: number[]): ByType<number> => ({
  ...byWidth(["signed"], codes),
  ...byWidth(
    ["unsigned"],
    codes.map((code) => code + 1),
  ),
});

export const OPCODES: Record<VectorOp, ByType<number>> = {
  sqrt: floats(227, 239),
  ceil: floats(103, 116),
  floor: floats(104, 117),
  trunc: floats(105, 122),
  round: floats(106, 148),
  signMask: byWidth(["signed"], [108, 140, 172, 204]),
  add: { ...floats(228, 240), ...integers(110, 142, 174, 206) },
  sub: { ...floats(229, 241), ...integers(113, 145, 177, 209) },
  mul: { ...floats(230, 242), ...integers(undefined, 149, 181, 213) },
  div: floats(231, 243),
  min: { ...floats(234, 246), ...bySign(118, 150, 182) },
  max: { ...floats(235, 247), ...bySign(120, 152, 184) },
  eq: { ...floats(65, 71), ...integers(35, 45, 55, 214) },
  ne: { ...floats(66, 72), ...integers(36, 46, 56, 215) },
  lt: { ...floats(67, 73), ...bySign(37, 47, 57), i64: 216 },
  le: { ...floats(69, 75), ...bySign(41, 51, 61), i64: 218 },
  mulWide: { u64: 222 },
  and: forEveryType(78),
  or: forEveryType(80),
  xor: forEveryType(81),
  keep: forEveryType(78),
  fill: forEveryType(80),
  shl: integers(107, 139, 171, 203),
  shr: bySign(108, 140, 172, 204),
  fma: floats(0x105, 0x107),
  convert: { f32: 248, i32: 250 },
};

export const hasInstruction = (op: VectorOp, type: LaneType): boolean => OPCODES[op][type] !== undefined;

export const SIMD = {
  load: 0,
  store: 11,
  constant: 12,
  shuffle: 13,
  splat32: 17,
  select: 82,
  anyTrue: 83,
  f64ToF32: 94,
  f32ToF64: 95,
  dot16: 186,
  f64ToI32: 252,
  i32ToF64: 254,
};

/**
 * The instructions that move lanes, by a lane's bytes. `loadFirst` fills at least the first lane. `loadExtended` and
 * `extendLow` double the width with the sign; their unsigned forms come one and two numbers later. `narrow` halves it.
 */
export const BY_WIDTH: Record<number, Record<string, number>> = {
  1: { loadSplat: 7, loadFirst: 7, loadLane: 84, storeLane: 88, loadExtended: 1, extendLow: 135 },
  2: { loadSplat: 8, loadFirst: 8, loadLane: 85, storeLane: 89, loadExtended: 3, extendLow: 167, narrow: 102 },
  4: { loadSplat: 9, loadFirst: 92, loadLane: 86, storeLane: 90, loadExtended: 5, extendLow: 199, narrow: 134 },
  8: { loadSplat: 10, loadFirst: 93, loadLane: 87, storeLane: 91 },
};
