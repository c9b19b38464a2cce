// A fused elementwise expression as plain data, and its vector code.

import type { DType } from "../../core/dtypes.ts";
import { internal } from "../../core/errors.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import type { BinaryVectorOp, Vec } from "../ir/instructions.ts";
import { convert } from "../ir/lanes.ts";
import * as math from "../ir/math.ts";
import { cos, sin } from "../ir/trigonometry.ts";
import type { MapOp } from "../primitives.ts";

export type Term =
  /** An element of one of the kernel's operands. */
  | { readonly op: "operand"; readonly index: number }
  /** The lane bits in a parameter. Keeping constants out of the code lets one kernel serve them all. */
  | { readonly op: "parameter"; readonly name: string; readonly isNaN: boolean; readonly held?: Vec }
  /** A shift's count, which must be part of the code. */
  | { readonly op: "count"; readonly count: number }
  /** What the kernel's reduction or contraction gave. */
  | { readonly op: "total" }
  /** Writes a term to an operand, in a kernel with several results. */
  | { readonly op: "store"; readonly index: number; readonly args: readonly [number] }
  | { readonly op: MapOp; readonly args: readonly number[]; readonly from: DType; readonly dtype: DType };

/** Each term uses earlier ones, and the last is the result. */
export type Formula = readonly Term[];

type Emit = (k: KernelBuilder, a: Vec, b: Vec) => Vec;

const binary =
  (fn: BinaryVectorOp): Emit =>
  (k, a, b) =>
    k.binary(fn, a, b);
const same: Emit = (_, a) => a;
const invert: Emit = (k, a) => k.xor(a, -1);

/** The instruction keeps a NaN in `a`. One in `b` is put back by setting every bit. */
const keepingNaN =
  (fn: "fmin" | "fmax"): Emit =>
  (k, a, b) =>
    k.or(k.binary(fn, a, b), k.binary("fne", b, b));

const FLOAT_OPS: Partial<Record<MapOp, Emit>> = {
  neg: (k, a) => k.xor(a, math.SIGN_BIT),
  abs: math.abs,
  floor: (k, a) => k.unary("floor", a),
  ceil: (k, a) => k.unary("ceil", a),
  round: (k, a) => k.unary("round", a),
  trunc: (k, a) => k.unary("trunc", a),
  sqrt: (k, a) => k.unary("sqrt", a),
  exp: (k, a) => math.exp(k, a),
  expm1: math.expm1,
  log: math.log,
  log1p: math.log1p,
  tanh: math.tanh,
  erf: math.erf,
  erfc: math.erfc,
  pow: math.pow,
  sin,
  cos,
  add: binary("fadd"),
  sub: binary("fsub"),
  mul: binary("fmul"),
  div: binary("fdiv"),
  min: keepingNaN("fmin"),
  max: keepingNaN("fmax"),
  eq: binary("feq"),
  ne: binary("fne"),
  lt: binary("flt"),
  le: binary("fle"),
};

const BITWISE_OPS: Partial<Record<MapOp, Emit>> = {
  not: invert,
  and: binary("and"),
  or: binary("or"),
  xor: binary("xor"),
  eq: binary("ieq"),
  ne: (k, a, b) => k.xor(k.binary("ieq", a, b), -1),
};

const OPS: Partial<Record<DType, Partial<Record<MapOp, Emit>>>> = {
  float32: FLOAT_OPS,
  bool: { ...BITWISE_OPS, min: binary("and"), max: binary("or") },
  int32: {
    ...BITWISE_OPS,
    neg: (k, a) => k.isub(0, a),
    abs: (k, a) => k.binary("imax", a, k.isub(0, a)),
    floor: same,
    ceil: same,
    round: same,
    trunc: same,
    add: binary("iadd"),
    sub: binary("isub"),
    mul: binary("imul"),
    min: binary("imin"),
    max: binary("imax"),
    lt: (k, a, b) => k.binary("igt", b, a),
    le: (k, a, b) => k.xor(k.binary("igt", a, b), -1),
  },
};

/** Whether there is vector code for an op, other than a cast, a select or a shift, on this dtype. */
export const hasVectorOp = (op: MapOp, dtype: DType): boolean => OPS[dtype]?.[op] !== undefined;

export function emitOp(k: KernelBuilder, op: MapOp, dtype: DType, a: Vec, b: Vec): Vec {
  const emit = OPS[dtype]?.[op];
  if (!emit) throw internal(`There is no vector code for ${op} on ${dtype}.`);
  return emit(k, a, b);
}

const HEAVY_OPS = new Set(["exp", "expm1", "log", "log1p", "tanh", "erf", "erfc", "pow", "sin", "cos"]);

/** Roughly how many instructions one vector of the formula takes. */
export function costOf(formula: Formula): number {
  return formula.reduce((sum, { op }) => sum + (HEAVY_OPS.has(op) ? 25 : 1), 0);
}

/** Whether a select is `a < b ? b : a` on floats, which is one instruction. */
function isPlainMaximum(formula: Formula, [condition, whenTrue, whenFalse]: readonly number[]): boolean {
  const test = formula[condition];
  return test.op === "lt" && test.from === "float32" && test.args[0] === whenFalse && test.args[1] === whenTrue;
}

/** The formula with its first constants loaded now, ahead of the loops that will use it. */
export function holdConstants(k: KernelBuilder, formula: Formula): Formula {
  // More would crowd the registers, so the rest are loaded where they are used.
  const limit = Math.floor(k.target.vectorRegisters / 3);
  let held = 0;
  return formula.map((term) =>
    term.op === "parameter" && held++ < limit
      ? { ...term, held: k.load(k.parameterAddress(term.name), "single") }
      : term,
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
        return term.held ?? k.load(k.parameterAddress(term.name), "single");
      case "count":
        return k.ints(term.count);
      case "total":
        return total as Vec;
      case "store":
      case "bitcast":
        return vectorOf(term.args[0]);
      case "cast":
        return convert(k, vectorOf(term.args[0]), term.from, term.dtype);
      case "select":
        if (isPlainMaximum(formula, term.args)) return k.binary("fmax", vectorOf(term.args[2]), vectorOf(term.args[1]));
        return k.select(vectorOf(term.args[0]), vectorOf(term.args[1]), vectorOf(term.args[2]));
      case "shl":
      case "shr":
        return k.shift(
          term.op === "shl" ? "shl" : "sar",
          vectorOf(term.args[0]),
          (formula[term.args[1]] as { count: number }).count,
        );
    }
    const [a, b = a] = term.args.map(vectorOf);
    const second = formula[term.args[1]];
    if (
      (term.op === "min" || term.op === "max") &&
      term.from === "float32" &&
      second.op === "parameter" &&
      !second.isNaN
    ) {
      return k.binary(term.op === "min" ? "fmin" : "fmax", a, b);
    }
    return emitOp(k, term.op, term.from, a, b);
  };
  return vectorOf;
}
