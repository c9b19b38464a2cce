// A fused elementwise expression as plain data, and its vector code.

import { type DType, isFloat, isInteger } from "../../core/dtypes.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import { bytesOf, cast, laneTypeOf } from "../ir/casts.ts";
import type { Vec } from "../ir/instructions.ts";
import { decayingExp } from "../ir/math.ts";
import type { Target } from "../ir/target.ts";
import type { MapOp, ReduceOp } from "../primitives.ts";
import { emitOp } from "./elementwise.ts";

export type Term =
  /** An element of one of the kernel's operands. */
  | { readonly op: "operand"; readonly index: number }
  /** A constant in the parameters. Keeping constants out of the code lets one kernel serve them all. */
  | {
      readonly op: "parameter";
      readonly name: string;
      readonly dtype: DType;
      readonly isNaN: boolean;
      readonly held?: Vec;
    }
  /** A shift's count, which must be part of the code. */
  | { readonly op: "count"; readonly count: number }
  /** What the kernel's reduction or contraction gave. */
  | { readonly op: "total" }
  /** Writes a term to an operand, in a kernel with several results. */
  | { readonly op: "store"; readonly index: number; readonly args: readonly [number] }
  | {
      readonly op: MapOp;
      readonly args: readonly number[];
      readonly from: DType;
      readonly dtype: DType;
      /** Set on a softmax's float32 `exp`, whose argument is never positive. */
      readonly decays?: boolean;
    };

/** Each term uses earlier ones, and the last is the result. */
export type Formula = readonly Term[];

/** Roughly how many instructions the long functions take. */
const HEAVY_OPS: Partial<Record<Term["op"], number>> = {
  ...Object.fromEntries(
    "exp expm1 log log1p logistic tanh erf erfc pow sin cos atan2 hypot".split(" ").map((op) => [op, 25]),
  ),
  ...Object.fromEntries("lgamma digamma erfinv ndtri".split(" ").map((op) => [op, 150])),
};

const dividesIntegers = (term: Term): boolean => (term.op === "div" || term.op === "rem") && isInteger(term.dtype);

/** Roughly how many instructions one vector of the formula takes. */
export function costOf(formula: Formula): number {
  return formula.reduce((sum, term) => sum + (HEAVY_OPS[term.op] ?? (dividesIntegers(term) ? 25 : 1)), 0);
}

/**
 * The lanes that fill a register with a kernel's dtypes. A kernel that mixes widths has those of 32 bits, unless all its
 * dtypes are narrower. Bools fit any number of lanes.
 */
export function lanesFor({ vectorBytes }: Target, dtypes: readonly DType[], terms: Formula = []): number {
  const used = [...dtypes];
  for (const term of terms) {
    if (term.op === "parameter") used.push(term.dtype);
    if (!("from" in term)) continue;
    used.push(term.from, term.dtype);
    // Below 64 bits, these work in float32 or wider.
    const needsFloats = dividesIntegers(term) || (term.op === "cast" && (isFloat(term.from) || isFloat(term.dtype)));
    if (needsFloats && Math.max(bytesOf(term.from), bytesOf(term.dtype)) < 8) used.push("float32");
  }
  const widths = used.filter((dtype) => dtype !== "bool").map(bytesOf);
  return (
    vectorBytes / (widths.length > 0 && widths.every((bytes) => bytes === 8) ? 8 : Math.min(Math.max(1, ...widths), 4))
  );
}

/** The name of the parameter that holds the upper word of a 64-bit constant. */
export const highWordOf = (name: string): string => `${name}.high`;

/** A constant from the parameters, in every lane. A bool there is a word of all ones or all zeros. */
export function loadConstant(k: KernelBuilder, name: string, dtype: DType): Vec {
  const at = k.parameterAddress(name);
  // Parameters lie in the order in which they are first named.
  if (bytesOf(dtype) === 8) k.parameterAddress(highWordOf(name));
  if (dtype !== "bool") return k.load(laneTypeOf(dtype), at, "single");
  return k.unary("signMask", k.load(k.lanes === k.target.lanes ? "i32" : "i8", at, "single"));
}

/** Whether a select is `a < b ? b : a` on floats, which is one instruction. */
function isPlainMaximum(formula: Formula, [condition, whenTrue, whenFalse]: readonly number[]): boolean {
  const test = formula[condition];
  return test.op === "lt" && isFloat(test.from) && test.args[0] === whenFalse && test.args[1] === whenTrue;
}

/** The formula with its first constants loaded now, ahead of the loops that will use it. */
export function holdConstants(k: KernelBuilder, formula: Formula): Formula {
  // More would crowd the registers, so the rest are loaded where they are used.
  const limit = Math.floor(k.target.vectorRegisters / 3);
  let held = 0;
  return formula.map((term) =>
    term.op === "parameter" && held++ < limit ? { ...term, held: loadConstant(k, term.name, term.dtype) } : term,
  );
}

/** Gives the vector of each term on demand, so that operands are loaded late and registers stay free. */
export function evaluator(
  k: KernelBuilder,
  formula: Formula,
  loadOperand: (index: number) => Vec,
  total?: Vec,
): (term: number) => Vec {
  const done = new Map<number, Vec>();
  const vectorOf = (index: number): Vec =>
    done.get(index) ?? (done.set(index, compute(formula[index])).get(index) as Vec);
  const compute = (term: Term): Vec => {
    switch (term.op) {
      case "operand":
        return loadOperand(term.index);
      case "parameter":
        return term.held ?? loadConstant(k, term.name, term.dtype);
      case "count":
        return k.constant("i32", term.count);
      case "total":
        return total as Vec;
      case "store":
        return vectorOf(term.args[0]);
      case "bitcast":
        return term.from === term.dtype ? vectorOf(term.args[0]) : k.as(vectorOf(term.args[0]), laneTypeOf(term.dtype));
      case "cast":
        return cast(k, vectorOf(term.args[0]), term.from, term.dtype);
      case "select":
        if (isPlainMaximum(formula, term.args)) return k.max(vectorOf(term.args[2]), vectorOf(term.args[1]));
        return k.select(vectorOf(term.args[0]), vectorOf(term.args[1]), vectorOf(term.args[2]));
      case "shl":
      case "shr":
        return k.shift(term.op, vectorOf(term.args[0]), (formula[term.args[1]] as { count: number }).count);
    }
    const [a, b = a] = term.args.map(vectorOf);
    if (term.decays) return decayingExp(k, a);
    const second = formula[term.args[1]];
    if ((term.op === "min" || term.op === "max") && isFloat(term.from) && second.op === "parameter" && !second.isNaN) {
      return k.binary(term.op, a, b);
    }
    return emitOp(k, term.op, term.from, a, b);
  };
  return vectorOf;
}

/** Whether a term has had its NaNs replaced by a constant, as pooling and argmax do first. */
function isNeverNaN(formula: Formula, term: Term): boolean {
  if (term.op !== "select") return false;
  const [test, fallback] = [formula[term.args[0]], formula[term.args[2]]];
  const testsIt = (test.op === "lt" || test.op === "eq") && test.args.includes(term.args[1]);
  return testsIt && fallback.op === "parameter" && !fallback.isNaN;
}

/** Combines one term of a formula into a reduction's total. */
export function reduceInto(
  k: KernelBuilder,
  total: Vec,
  { op, dtype }: { readonly op: ReduceOp; readonly dtype: DType },
  formula: Formula,
  index: number,
  vectorOf: (term: number) => Vec,
): void {
  const term = formula[index];
  if (op === "add" && isFloat(dtype) && term.op === "mul")
    k.fma(vectorOf(term.args[0]), vectorOf(term.args[1]), total, total);
  else if (isFloat(dtype) && isNeverNaN(formula, term)) k.binary(op, total, vectorOf(index), total);
  else k.copy(emitOp(k, op, dtype, total, vectorOf(index)), total);
}
