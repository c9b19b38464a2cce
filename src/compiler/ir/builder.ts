import type {
  Address,
  BinaryVectorOp,
  Condition,
  ElementBytes,
  Instruction,
  Int,
  IntOp,
  IntOperand,
  Kernel,
  PrefetchHint,
  Register,
  ScalarType,
  ShiftOp,
  Spacing,
  UnaryVectorOp,
  Vec,
} from "./instructions.ts";
import type { Target } from "./target.ts";

const float = new Float32Array(1);
const word = new Int32Array(float.buffer);

export function bitsOfFloat(value: number): number {
  float[0] = value;
  return word[0];
}

/** A register, or a constant: a float beside a float op, else an integer. */
export type VecOperand = Vec | number;

/** Writes a kernel. Methods append an instruction, and return the register that holds its result. */
export class KernelBuilder {
  readonly target: Target;
  readonly #registers: Register[] = [];
  readonly #parameters = new Map<string, number>();
  #block: Instruction[] = [];

  readonly #parameterBlock = this.#newInt();
  readonly #bufferTable = this.#newInt();
  readonly firstUnit = this.#newInt();
  readonly endUnit = this.#newInt();
  readonly scratch = this.#newInt();
  /** The same five registers in order, for a function that gives its arguments other meanings. */
  readonly args = [this.#parameterBlock, this.#bufferTable, this.firstUnit, this.endUnit, this.scratch] as const;

  constructor(target: Target) {
    this.target = target;
  }

  finish(): Kernel {
    return { body: this.#block, registers: this.#registers, parameters: [...this.#parameters.keys()] };
  }

  #newInt(): Int {
    const register = { kind: "int", id: this.#registers.length } as const;
    this.#registers.push(register);
    return register;
  }

  #newVec(): Vec {
    const register = { kind: "vec", id: this.#registers.length } as const;
    this.#registers.push(register);
    return register;
  }

  #emit<I extends Instruction & { to: Register }>(instruction: I): I["to"] {
    this.#block.push(instruction);
    return instruction.to;
  }

  /** The instructions that `build` writes, which are kept out of the current block. */
  aside(build: () => void): Instruction[] {
    const outer = this.#block;
    const inner: Instruction[] = [];
    this.#block = inner;
    build();
    this.#block = outer;
    return inner;
  }

  /** Appends blocks that do not depend on one another, taking an instruction from each in turn. */
  interleave(blocks: readonly (readonly Instruction[])[]): void {
    for (let i = 0; blocks.some((block) => i < block.length); i++)
      this.#block.push(...blocks.flatMap((block) => block[i] ?? []));
  }

  parameterAddress(name: string): Address {
    if (!this.#parameters.has(name)) this.#parameters.set(name, this.#parameters.size);
    return { base: this.#parameterBlock, offset: 4 * (this.#parameters.get(name) as number) };
  }

  parameter(name: string): Int {
    return this.loadInt(this.parameterAddress(name));
  }

  /** The address of a buffer: an entry of the table, plus a number of blocks. See `BLOCK_BYTES`. */
  buffer(name: string): Int {
    const entry = this.mul(this.parameter(`${name}.slot`), this.target.pointerBytes);
    return this.add(
      this.loadWord({ base: this.#bufferTable, index: entry }),
      this.mul(this.parameter(`${name}.block`), BLOCK_BYTES),
    );
  }

  /** Copies into `to`, or into a new register. */
  set(from: IntOperand, to = this.#newInt()): Int {
    return this.#emit({ op: "set", to, from });
  }
  int(fn: IntOp, a: Int, b: IntOperand, to = this.#newInt()): Int {
    // No target divides by an immediate.
    const divides = fn === "div" || fn === "rem";
    return this.#emit({ op: "int", fn, to, a, b: divides && typeof b === "number" ? this.set(b) : b });
  }
  add(a: Int, b: IntOperand): Int {
    return this.int("add", a, b);
  }
  sub(a: Int, b: IntOperand): Int {
    return this.int("sub", a, b);
  }
  mul(a: Int, b: IntOperand): Int {
    return this.int("mul", a, b);
  }
  min(a: Int, b: IntOperand): Int {
    return this.int("min", a, b);
  }
  advance(register: Int, by: IntOperand): void {
    this.int("add", register, by, register);
  }

  /** Takes the lowest digit off `rest`, which is left with the quotient. */
  takeDigit(rest: Int, radix: Int): Int {
    const digit = this.int("rem", rest, radix);
    this.int("div", rest, radix, rest);
    return digit;
  }

  loadInt(at: Address, type: ScalarType = "i32"): Int {
    return this.#emit({ op: "loadInt", to: this.#newInt(), at, type });
  }
  storeInt(at: Address, from: IntOperand, type: ScalarType = "i32"): void {
    this.#block.push({ op: "storeInt", at, from, type });
  }
  loadWord(at: Address): Int {
    return this.loadInt(at, "pointer");
  }
  storeWord(at: Address, from: IntOperand): void {
    this.storeInt(at, from, "pointer");
  }

  atomicLoad(at: Address): Int {
    return this.#emit({ op: "atomicLoad", to: this.#newInt(), at });
  }
  atomicStore(at: Address, from: IntOperand): void {
    this.#block.push({ op: "atomicStore", at, from });
  }
  atomicAdd(at: Address, from: IntOperand): Int {
    return this.#emit({ op: "atomicAdd", to: this.#newInt(), at, from });
  }
  compareExchange(at: Address, expected: IntOperand, from: IntOperand): Int {
    return this.#emit({ op: "compareExchange", to: this.#newInt(), at, expected, from });
  }
  pause(): void {
    this.#block.push({ op: "pause" });
  }

  /** Arguments that are left out are 0. */
  call(callee: Int, args: readonly IntOperand[]): Int {
    return this.#emit({ op: "call", to: this.#newInt(), callee, args: this.args.map((_, i) => args[i] ?? 0) });
  }
  return(from: IntOperand = 0): void {
    this.#block.push({ op: "return", from });
  }

  prefetch(at: Address, hint: PrefetchHint): void {
    this.#block.push({ op: "prefetch", at, hint });
  }

  loop(body: () => void, condition?: Condition): void {
    const instructions = this.aside(body);
    this.#block.push({ op: "loop", condition, body: instructions });
  }
  while(left: Int, is: Condition["is"], right: IntOperand, body: () => void): void {
    this.loop(body, { left, is, right });
  }
  break(): void {
    this.#block.push({ op: "break" });
  }

  if(left: Int, is: Condition["is"], right: IntOperand, body: () => void, otherwise?: () => void): void {
    const blocks = { body: this.aside(body), otherwise: otherwise ? this.aside(otherwise) : [] };
    this.#block.push({ op: "if", condition: { left, is, right }, ...blocks });
  }

  repeat(count: IntOperand, body: () => void): void {
    const left = this.set(count);
    this.while(left, ">", 0, () => {
      body();
      this.advance(left, -1);
    });
  }

  range(start: IntOperand, end: Int, step: IntOperand, body: (index: Int) => void): void {
    const index = this.set(start);
    this.while(index, "<", end, () => {
      body(index);
      this.advance(index, step);
    });
  }

  /** Runs `body` for each unit of work. It may use up the register that it is given. */
  eachUnit(body: (unit: Int) => void): void {
    this.range(this.firstUnit, this.endUnit, 1, (unit) => body(this.set(unit)));
  }

  /** An integer in each lane; with `step`, it grows from lane to lane. */
  ints(bits: number, step = 0): Vec {
    return this.#emit({ op: "constant", to: this.#newVec(), bits: bits | 0, step });
  }
  floats(value: number): Vec {
    return this.ints(bitsOfFloat(value));
  }
  #float(operand: VecOperand): Vec {
    return typeof operand === "number" ? this.floats(operand) : operand;
  }

  copy(from: Vec, to = this.#newVec()): Vec {
    return this.#emit({ op: "copy", to, from });
  }
  splat(from: Int): Vec {
    return this.#emit({ op: "splat", to: this.#newVec(), from });
  }
  unary(fn: UnaryVectorOp, a: Vec): Vec {
    return this.#emit({ op: "unary", fn, to: this.#newVec(), a });
  }
  shift(fn: ShiftOp, a: Vec, count: number): Vec {
    return this.#emit({ op: "shift", fn, to: this.#newVec(), a, count });
  }
  swap(a: Vec, distance: number): Vec {
    return this.#emit({ op: "swap", to: this.#newVec(), a, distance });
  }

  binary(fn: BinaryVectorOp, left: VecOperand, right: VecOperand, to = this.#newVec()): Vec {
    const [a, b] = [left, right].map((operand) =>
      typeof operand === "number" && !fn.startsWith("f") ? this.ints(operand) : this.#float(operand),
    );
    return this.#emit({ op: "binary", fn, to, a, b });
  }

  fadd(a: VecOperand, b: VecOperand): Vec {
    return this.binary("fadd", a, b);
  }
  fsub(a: VecOperand, b: VecOperand): Vec {
    return this.binary("fsub", a, b);
  }
  fmul(a: VecOperand, b: VecOperand): Vec {
    return this.binary("fmul", a, b);
  }
  fdiv(a: VecOperand, b: VecOperand): Vec {
    return this.binary("fdiv", a, b);
  }
  flt(a: VecOperand, b: VecOperand): Vec {
    return this.binary("flt", a, b);
  }
  feq(a: VecOperand, b: VecOperand): Vec {
    return this.binary("feq", a, b);
  }
  iadd(a: VecOperand, b: VecOperand): Vec {
    return this.binary("iadd", a, b);
  }
  isub(a: VecOperand, b: VecOperand): Vec {
    return this.binary("isub", a, b);
  }
  and(a: VecOperand, b: VecOperand): Vec {
    return this.binary("and", a, b);
  }
  or(a: VecOperand, b: VecOperand): Vec {
    return this.binary("or", a, b);
  }
  xor(a: VecOperand, b: VecOperand): Vec {
    return this.binary("xor", a, b);
  }

  fma(a: VecOperand, b: VecOperand, c: VecOperand, to = this.#newVec()): Vec {
    return this.#emit({ op: "fma", to, a: this.#float(a), b: this.#float(b), c: this.#float(c) });
  }

  /** Constants are floats. */
  select(mask: Vec, a: VecOperand, b: VecOperand): Vec {
    return this.#emit({ op: "select", to: this.#newVec(), mask, a: this.#float(a), b: this.#float(b) });
  }

  load(at: Address, spacing: Spacing = "dense", bytes: ElementBytes = 4): Vec {
    return this.#emit({ op: "load", to: this.#newVec(), at, bytes, spacing });
  }

  store(at: Address, from: Vec, spacing: Spacing = "dense", bytes: ElementBytes = 4): void {
    this.#block.push({ op: "store", at, from, bytes, spacing });
  }

  stream(at: Address, from: Vec): void {
    this.#block.push({ op: "store", at, from, bytes: 4, spacing: "dense", streams: true });
  }
  fence(): void {
    this.#block.push({ op: "fence" });
  }
}

/** Buffers in the arena start on cache lines, and their offsets are counted in these so that they fit 32 bits. */
export const BLOCK_BYTES = 64;
