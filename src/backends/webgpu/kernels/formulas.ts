// Fused formulas as WGSL. Every term is a word: a float's bits, an extended integer, or a bool's mask.

import type { MapOp } from "../../../compiler/primitives.ts";
import type { Body } from "../../../compiler/schedule/body.ts";
import type { Term } from "../../../compiler/templates/formula.ts";
import { type DType, dtypes, isFloat } from "../../../core/dtypes.ts";
import { internal } from "../../../core/errors.ts";
import { ShaderOperand, type ThreadWidth, typeOf } from "./operands.ts";
import { repeat, type Shader } from "./shader.ts";

type Emit = (a: string, b: string) => string;
type Ops = Partial<Record<MapOp, Emit>>;

const float = (word: string): string => `bitcast<f32>(${word})`;
const signed = (word: string): string => `bitcast<i32>(${word})`;
const word = (value: string): string => `bitcast<u32>(${value})`;
const mask = (condition: string): string => `select(0u, ~0u, ${condition})`;

const ofFloat =
  (name: string): Emit =>
  (a) =>
    word(`${name}(${float(a)})`);
const ofFloats =
  (name: string): Emit =>
  (a, b) =>
    word(`${name}(${float(a)}, ${float(b)})`);
const same: Emit = (a) => a;

/** WGSL may assume that there is no NaN, so floats are compared as integers. */
const ordered = (a: string, operator: string, b: string): string =>
  mask(`(orderOf(${a}) ${operator} orderOf(${b})) & !eitherIsNan(${a}, ${b})`);

const FLOAT_OPS: Ops = {
  neg: (a) => `(${a} ^ 0x80000000u)`,
  abs: (a) => `(${a} & 0x7fffffffu)`,
  floor: ofFloat("floor"),
  ceil: ofFloat("ceil"),
  round: ofFloat("round"),
  trunc: ofFloat("trunc"),
  sqrt: ofFloat("squareRoot"),
  exp: ofFloat("exponential"),
  expm1: ofFloat("expm1"),
  log: ofFloat("logarithm"),
  log1p: ofFloat("log1p"),
  logistic: ofFloat("logistic"),
  tanh: ofFloat("hyperbolicTangent"),
  erf: ofFloat("erf"),
  erfc: ofFloat("erfc"),
  sin: ofFloat("sine"),
  cos: ofFloat("cosine"),
  pow: ofFloats("power"),
  atan2: ofFloats("arctangent"),
  div: ofFloats("quotient"),
  add: (a, b) => word(`${float(a)} + ${float(b)}`),
  sub: (a, b) => word(`${float(a)} - ${float(b)}`),
  mul: (a, b) => word(`${float(a)} * ${float(b)}`),
  min: (a, b) => `least(${a}, ${b})`,
  max: (a, b) => `greatest(${a}, ${b})`,
  eq: (a, b) => ordered(a, "==", b),
  ne: (a, b) => `~${ordered(a, "==", b)}`,
  lt: (a, b) => ordered(a, "<", b),
  le: (a, b) => ordered(a, "<=", b),
};

const BITWISE_OPS: Ops = {
  not: (a) => `~${a}`,
  and: (a, b) => `(${a} & ${b})`,
  or: (a, b) => `(${a} | ${b})`,
  xor: (a, b) => `(${a} ^ ${b})`,
  eq: (a, b) => mask(`${a} == ${b}`),
  ne: (a, b) => mask(`${a} != ${b}`),
};

const OPS: Partial<Record<DType, Ops>> = {
  float32: FLOAT_OPS,
  bool: { ...BITWISE_OPS, min: BITWISE_OPS.and, max: BITWISE_OPS.or },
  int32: {
    ...BITWISE_OPS,
    neg: (a) => `(0u - ${a})`,
    abs: (a) => word(`abs(${signed(a)})`),
    floor: same,
    ceil: same,
    round: same,
    trunc: same,
    add: (a, b) => `(${a} + ${b})`,
    sub: (a, b) => `(${a} - ${b})`,
    mul: (a, b) => `(${a} * ${b})`,
    min: (a, b) => word(`min(${signed(a)}, ${signed(b)})`),
    max: (a, b) => word(`max(${signed(a)}, ${signed(b)})`),
    lt: (a, b) => mask(`(${signed(a)} < ${signed(b)})`),
    le: (a, b) => mask(`(${signed(a)} <= ${signed(b)})`),
    shl: (a, b) => `(${a} << ${b})`,
    shr: (a, b) => word(`(${signed(a)} >> ${b})`),
  },
};

/** Whether there is WGSL for an op on operands of this dtype. */
export const hasShaderOp = (op: MapOp, dtype: DType): boolean =>
  op === "select" || op === "cast" || op === "bitcast" || OPS[dtype]?.[op] !== undefined;

export function applyOp(op: MapOp, dtype: DType, a: string, b: string): string {
  const emit = OPS[dtype]?.[op];
  if (!emit) throw internal(`There is no WGSL for ${op} on ${dtype}.`);
  return emit(a, b);
}

/** Wraps an integer into the dtype's range. */
function wrap(x: string, dtype: DType): string {
  const { bytes, kind } = dtypes[dtype];
  return bytes === 4 ? x : word(`extractBits(${kind === "signed" ? signed(x) : x}, 0, ${8 * bytes})`);
}

function toFloat32(x: string, from: DType): string {
  if (from === "float32") return x;
  if (from === "bfloat16") return `(${x} << 16)`;
  if (from === "bool") return `(${x} & 0x3f800000u)`;
  return from === "float16" ? `widenFloat16(${x})` : word(`f32(${signed(x)})`);
}

function fromFloat32(x: string, to: DType): string {
  if (to === "float32") return x;
  if (to === "bool") return mask(`(${x} & 0x7fffffffu) != 0`);
  if (!isFloat(to)) return wrap(`toInteger(${x})`, to);
  return to === "float16" ? `narrowFloat16(${x})` : `narrowBfloat16(${x})`;
}

function convert(x: string, from: DType, to: DType): string {
  if (isFloat(from) || isFloat(to)) return fromFloat32(toFloat32(x, from), to);
  if (to === "bool") return mask(`${x} != 0`);
  return from === "bool" ? `(${x} & 1u)` : wrap(x, to);
}

function termCode(shader: Shader, term: Term, parameters: Body["parameters"]): string {
  if (term.op === "operand") return `x${term.index}`;
  if (term.op === "parameter") return shader.uniform(parameters[term.name]);
  if (term.op === "count") return `${term.count}u`;
  if (term.op === "total") return "total";
  if (term.op === "store") throw internal("A shader has one result.");
  const [a, b, c] = term.args.map((arg) => `t${arg}`);
  if (term.op === "select") return `select(${c}, ${b}, ${a} != 0)`;
  if (term.op === "cast") return convert(a, term.from, term.dtype);
  return term.op === "bitcast" ? a : applyOp(term.op, term.from, a, b);
}

/** Calls a function of words on each lane of the named arguments. */
export function overLanes(name: string, args: readonly string[], lanes: ThreadWidth): string {
  if (lanes === 1) return `${name}(${args.join(", ")})`;
  return `vec4u(${repeat(4, (lane) => `${name}(${args.map((arg) => `${arg}[${lane}]`).join(", ")})`, ", ")})`;
}

/** Statements that leave the body's result in `value`, given what reads each operand, and a `total` in scope. */
export function evaluate(
  shader: Shader,
  { formula, parameters }: Body,
  reads: readonly string[],
  lanes: ThreadWidth,
): string {
  const args = [...reads.map((_, i) => `x${i}`), ...(formula.some(({ op }) => op === "total") ? ["total"] : [])];
  const terms = formula.map((term, i) => `let t${i} = ${termCode(shader, term, parameters)};`);
  const name = shader.define(
    "formula",
    `(${args.map((arg) => `${arg}: u32`).join(", ")}) -> u32 { ${terms.join("\n")} return t${terms.length - 1}; }`,
  );
  return `${reads.map((read, i) => `let x${i} = ${read};`).join("\n")}
    let value = ${overLanes(name, args, lanes)};`;
}

/** Gives the name of a function of a flat index and a total, which computes the body there and stores the result. */
export function defineStore(shader: Shader, body: Body, lanes: ThreadWidth): string {
  const operands = body.operands.map((access) => new ShaderOperand(shader, access));
  const target = operands.pop() as ShaderOperand;
  const reads = operands.map((operand) => operand.read(operand.start, 0, "index", lanes));
  return shader.define(
    "store",
    `(index: u32, total: ${typeOf(lanes)}) { ${evaluate(shader, body, reads, lanes)}
      ${target.write("index", lanes, "value")} }`,
  );
}
