import type {
  Address,
  Block,
  Condition,
  Instruction,
  Int,
  IntOp,
  IntOperand,
  Kernel,
  PrefetchHint,
  Register,
  ScalarType,
} from "./instructions.ts";
import type { Target } from "./target.ts";

/** Buffers in the arena start on cache lines, and their offsets are counted in these so that they fit 32 bits. */
export const BLOCK_BYTES = 64;

/** The scalar and control-flow half of `KernelBuilder`. Methods append an instruction, and return the register that holds its result. */
export class ScalarBuilder {
  readonly target: Target;
  readonly registers: Register[] = [];
  readonly #parameters = new Map<string, number>();
  #block: Instruction[] = [];

  readonly #parameterBlock = this.newInt();
  readonly #bufferTable = this.newInt();
  readonly firstUnit = this.newInt();
  readonly endUnit = this.newInt();
  readonly scratch = this.newInt();
  /** The same five registers in order, for a function that gives its arguments other meanings. */
  readonly args = [this.#parameterBlock, this.#bufferTable, this.firstUnit, this.endUnit, this.scratch] as const;

  constructor(target: Target) {
    this.target = target;
  }

  /** The kernel as it has been written. */
  protected written(): Kernel {
    return { body: this.#block, registers: this.registers, parameters: [...this.#parameters.keys()] };
  }

  protected newInt(): Int {
    const register = { kind: "int", id: this.registers.length } as const;
    this.registers.push(register);
    return register;
  }

  protected emit<I extends Instruction & { to: Register }>(instruction: I): I["to"] {
    this.#block.push(instruction);
    return instruction.to;
  }

  append(instruction: Instruction): void {
    this.#block.push(instruction);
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
  interleave(blocks: readonly Block[]): void {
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
    const entry = this.int("mul", this.parameter(`${name}.slot`), this.target.pointerBytes);
    return this.int(
      "add",
      this.loadWord({ base: this.#bufferTable, index: entry }),
      this.int("mul", this.parameter(`${name}.block`), BLOCK_BYTES),
    );
  }

  /** Copies into `to`, or into a new register. */
  set(from: IntOperand, to = this.newInt()): Int {
    return this.emit({ op: "set", to, from });
  }
  int(fn: IntOp, a: Int, b: IntOperand, to = this.newInt()): Int {
    // No target divides by an immediate.
    const divides = fn === "div" || fn === "rem";
    return this.emit({ op: "int", fn, to, a, b: divides && typeof b === "number" ? this.set(b) : b });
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
    return this.emit({ op: "loadInt", to: this.newInt(), at, type });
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
    return this.emit({ op: "atomicLoad", to: this.newInt(), at });
  }
  atomicStore(at: Address, from: IntOperand): void {
    this.#block.push({ op: "atomicStore", at, from });
  }
  atomicAdd(at: Address, from: IntOperand): Int {
    return this.emit({ op: "atomicAdd", to: this.newInt(), at, from });
  }
  compareExchange(at: Address, expected: IntOperand, from: IntOperand): Int {
    return this.emit({ op: "compareExchange", to: this.newInt(), at, expected, from });
  }
  pause(): void {
    this.#block.push({ op: "pause" });
  }

  /** Arguments that are left out are 0. */
  call(callee: Int, args: readonly IntOperand[]): Int {
    return this.emit({ op: "call", to: this.newInt(), callee, args: this.args.map((_, i) => args[i] ?? 0) });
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

  /** Runs `body` for each unit of work. It may overwrite the register that it is given. */
  eachUnit(body: (unit: Int) => void): void {
    this.range(this.firstUnit, this.endUnit, 1, (unit) => body(this.set(unit)));
  }

  fence(): void {
    this.#block.push({ op: "fence" });
  }
}
