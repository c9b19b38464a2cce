import type { Address, BinaryVectorOp, Int, IntOperand, ShiftOp, Spacing, UnaryVectorOp, Vec } from "./instructions.ts";
import { ScalarBuilder } from "./scalar-builder.ts";
import { asKind, isIntegerType, type LaneType, laneTypes, typeWith } from "./types.ts";

/** A register, or a constant of the type of the register beside it. */
export type VecOperand = Vec | number | bigint;

const COMPARISONS = new Set<BinaryVectorOp>(["eq", "ne", "lt", "le"]);

const isInt = (operand: Int | VecOperand): operand is Int => typeof operand === "object" && operand.kind === "int";
const registerOf = (a: VecOperand, b: VecOperand, c?: VecOperand): Vec =>
  (typeof a === "object" ? a : typeof b === "object" ? b : c) as Vec;

/** Adds the vector instructions. A result has the lanes of its operands, or `lanes` if there is no vector among them. */
export class VectorBuilder extends ScalarBuilder {
  #lanes = this.target.lanes;

  get lanes(): number {
    return this.#lanes;
  }

  /** Writes `body` with another number of lanes. A type that is too wide for one register then takes two. */
  withLanes(lanes: number, body: () => void): void {
    const outer = this.#lanes;
    this.#lanes = lanes;
    body();
    this.#lanes = outer;
  }

  newVec(type: LaneType, lanes: number): Vec {
    const kind = laneTypes[type].kind === "mask" ? "mask" : "vec";
    const register = { kind, id: this.registers.length, type, lanes } as const;
    this.registers.push(register);
    return register;
  }

  /** The same bits as another type. It costs no instruction. Only a vector that fills one register may change its width. */
  as(x: Vec, type: LaneType): Vec {
    if (x.type === type) return x;
    return { kind: x.kind, id: x.id, type, lanes: (x.lanes * laneTypes[x.type].bytes) / laneTypes[type].bytes };
  }
  signed(x: Vec): Vec {
    return this.as(x, asKind(x.type, "signed"));
  }
  unsigned(x: Vec): Vec {
    return this.as(x, asKind(x.type, "unsigned"));
  }

  /** With `step`, an integer grows from lane to lane. */
  constant(type: LaneType, value: number | bigint, step = 0, lanes = this.#lanes): Vec {
    return this.emit({ op: "constant", to: this.newVec(type, lanes), value, step });
  }
  /** The operand as a register like `model`. Only constants and masks are adapted. */
  like(model: Vec, operand: VecOperand): Vec {
    if (typeof operand !== "object") return this.constant(model.type, operand, 0, model.lanes);
    return operand.kind === "mask" ? this.convert(operand, model.type) : operand;
  }
  #maskFor(x: Vec, mask: Vec): Vec {
    return this.convert(mask, asKind(x.type, "mask"));
  }

  copy(a: Vec, to = this.newVec(a.type, a.lanes)): Vec {
    return this.emit({ op: "copy", to, a: this.like(to, a) });
  }
  splat(from: Int): Vec {
    return this.emit({ op: "splat", to: this.newVec("i32", this.#lanes), from });
  }
  unary(fn: UnaryVectorOp, a: Vec): Vec {
    const type = fn === "signMask" ? asKind(a.type, "mask") : a.type;
    return this.emit({ op: "unary", fn, to: this.newVec(type, a.lanes), a });
  }
  convert(a: Vec, type: LaneType, fits?: boolean): Vec {
    const [from, to] = [a.type, type].map((each) => (isIntegerType(each) ? asKind(each, "signed") : each));
    if (from === to) return this.as(a, type);
    return this.emit({ op: "convert", to: this.newVec(type, a.lanes), a, fits });
  }
  shift(fn: ShiftOp, a: Vec, count: number): Vec {
    return this.emit({ op: "shift", fn, to: this.newVec(a.type, a.lanes), a, count });
  }
  swap(a: Vec, distance: number): Vec {
    return this.emit({ op: "swap", to: this.newVec(a.type, a.lanes), a, distance });
  }
  any(a: Vec): Int {
    return this.emit({ op: "any", to: this.newInt(), a });
  }

  binary(fn: BinaryVectorOp, left: VecOperand, right: VecOperand, result?: Vec): Vec {
    const model = registerOf(left, right);
    const a = this.like(model, left);
    const b = fn === "keep" || fn === "fill" ? this.#maskFor(a, right as Vec) : this.like(model, right);
    const to = result ?? this.newVec(COMPARISONS.has(fn) ? asKind(a.type, "mask") : a.type, a.lanes);
    return this.emit({ op: "binary", fn, to, a, b });
  }

  #arithmetic(fn: "add" | "sub" | "mul" | "min", a: Int | VecOperand, b: Int | VecOperand): Int | Vec {
    return isInt(a) ? this.int(fn, a, b as IntOperand) : this.binary(fn, a, b as VecOperand);
  }
  add(a: Int, b: IntOperand): Int;
  add(a: VecOperand, b: VecOperand): Vec;
  add(a: Int | VecOperand, b: Int | VecOperand): Int | Vec {
    return this.#arithmetic("add", a, b);
  }
  sub(a: Int, b: IntOperand): Int;
  sub(a: VecOperand, b: VecOperand): Vec;
  sub(a: Int | VecOperand, b: Int | VecOperand): Int | Vec {
    return this.#arithmetic("sub", a, b);
  }
  mul(a: Int, b: IntOperand): Int;
  mul(a: VecOperand, b: VecOperand): Vec;
  mul(a: Int | VecOperand, b: Int | VecOperand): Int | Vec {
    return this.#arithmetic("mul", a, b);
  }
  min(a: Int, b: IntOperand): Int;
  min(a: VecOperand, b: VecOperand): Vec;
  min(a: Int | VecOperand, b: Int | VecOperand): Int | Vec {
    return this.#arithmetic("min", a, b);
  }
  max(a: VecOperand, b: VecOperand): Vec {
    return this.binary("max", a, b);
  }
  div(a: VecOperand, b: VecOperand): Vec {
    return this.binary("div", a, b);
  }
  eq(a: VecOperand, b: VecOperand): Vec {
    return this.binary("eq", a, b);
  }
  ne(a: VecOperand, b: VecOperand): Vec {
    return this.binary("ne", a, b);
  }
  lt(a: VecOperand, b: VecOperand): Vec {
    return this.binary("lt", a, b);
  }
  le(a: VecOperand, b: VecOperand): Vec {
    return this.binary("le", a, b);
  }
  keep(a: Vec, mask: Vec): Vec {
    return this.binary("keep", a, mask);
  }
  fill(a: Vec, mask: Vec): Vec {
    return this.binary("fill", a, mask);
  }

  /** Here a constant is a pattern of bits, even beside a float. */
  #bitwise(fn: "and" | "or" | "xor", a: Vec, b: VecOperand): Vec {
    if (typeof b === "object" || laneTypes[a.type].kind !== "float") return this.binary(fn, a, b);
    return this.binary(fn, a, this.as(this.like(this.unsigned(a), b), a.type));
  }
  and(a: Vec, b: VecOperand): Vec {
    return this.#bitwise("and", a, b);
  }
  or(a: Vec, b: VecOperand): Vec {
    return this.#bitwise("or", a, b);
  }
  xor(a: Vec, b: VecOperand): Vec {
    return this.#bitwise("xor", a, b);
  }
  not(a: Vec): Vec {
    return this.xor(a, -1);
  }

  fma(a: VecOperand, b: VecOperand, c: VecOperand, result?: Vec): Vec {
    const model = registerOf(a, b, c);
    const to = result ?? this.newVec(model.type, model.lanes);
    return this.emit({ op: "fma", to, a: this.like(model, a), b: this.like(model, b), c: this.like(model, c) });
  }

  /** Adds one lane of `a` times `b` to `sum`. */
  fmaByLane(a: Vec, lane: number, b: Vec, sum: Vec): void {
    this.append({ op: "fma", to: sum, a, b, c: sum, lane });
  }

  /** Adds the dot products of `a` and `b` to `sum`. All three have i32 lanes, which in the factors hold narrower ones. */
  dot(a: Vec, b: Vec, sum: Vec, lane?: number): void {
    const { dotType } = this.target;
    this.append({ op: "dot", to: sum, a: this.as(a, dotType), b: this.as(b, asKind(dotType, "signed")), c: sum, lane });
  }

  select(mask: Vec, whenTrue: VecOperand, whenFalse: VecOperand): Vec {
    const model = registerOf(whenTrue, whenFalse);
    const [a, b] = [this.like(model, whenTrue), this.like(model, whenFalse)];
    return this.emit({ op: "select", to: this.newVec(a.type, a.lanes), a, b, c: this.#maskFor(a, mask) });
  }

  firstLanes(count: Int): Vec {
    const type = typeWith("mask", this.target.vectorBytes / this.#lanes);
    return this.emit({ op: "firstLanes", to: this.newVec(type, this.#lanes), from: count });
  }

  /** A mask in place of the spacing stands for those of the dense lanes where it is true. */
  #access(x: Vec, spacing: Spacing | Vec): { spacing: Spacing; mask?: Vec } {
    return typeof spacing === "string" || spacing.kind === "int"
      ? { spacing }
      : { spacing: "dense", mask: this.#maskFor(x, spacing) };
  }
  load(type: LaneType, at: Address, spacing: Spacing | Vec = "dense"): Vec {
    const to = this.newVec(type, this.#lanes);
    return this.emit({ op: "load", to, at, stored: type, ...this.#access(to, spacing) });
  }
  /** Loads the first `count` lanes, for `fmaByLane`. */
  loadLanes(type: LaneType, at: Address, count: number): Vec {
    return this.emit({ op: "load", to: this.newVec(type, this.#lanes), at, stored: type, spacing: "dense", count });
  }
  store(at: Address, a: Vec, spacing: Spacing | Vec = "dense", streams = false): void {
    this.append({ op: "store", at, a, stored: a.type, ...this.#access(a, spacing), streams });
  }
}
