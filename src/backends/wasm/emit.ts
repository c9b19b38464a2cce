// A kernel as a WebAssembly module that imports a shared memory and exports one function, `run`.
// A kernel that calls others also imports `host.call`, which takes the callee and then its arguments.

import {
  type Address,
  ARGUMENT_COUNT,
  type AtomicInstruction,
  type Block,
  type Condition,
  type ControlInstruction,
  type Instruction,
  type IntOperand,
  type Kernel,
  type Register,
} from "../../compiler/ir/instructions.ts";
import { encodeText } from "../../core/text.ts";

export const MAX_PAGES = 65536;

const [I32, V128, NO_RESULT] = [0x7f, 0x7b, 0x40];
const OP = {
  block: 0x02,
  loop: 0x03,
  if: 0x04,
  else: 0x05,
  end: 0x0b,
  branch: 0x0c,
  branchIf: 0x0d,
  return: 0x0f,
  call: 0x10,
  select: 0x1b,
  get: 0x20,
  set: 0x21,
  constant: 0x41,
};
const INTEGER = {
  add: 0x6a,
  sub: 0x6b,
  mul: 0x6c,
  div: 0x6e,
  rem: 0x70,
  and: 0x71,
  or: 0x72,
  xor: 0x73,
  shl: 0x74,
  sar: 0x75,
  shr: 0x76,
};
const LOADS = { i8: 0x2c, u8: 0x2d, i16: 0x2e, u16: 0x2f, i32: 0x28, u32: 0x28, pointer: 0x28 };
const STORES = { i8: 0x3a, u8: 0x3a, i16: 0x3b, u16: 0x3b, i32: 0x36, u32: 0x36, pointer: 0x36 };
/** The numbers that follow the atomic prefix. */
const ATOMIC = { atomicLoad: 0x10, atomicStore: 0x17, atomicAdd: 0x1e, compareExchange: 0x48 };
const COMPARE = { "==": 0x46, "!=": 0x47, "<": 0x48, ">": 0x4a, "<=": 0x4c, ">=": 0x4e };

/** The numbers that follow the SIMD prefix. */
const SIMD = {
  load: 0,
  load16x4: 4,
  load8Splat: 7,
  load16Splat: 8,
  load32Splat: 9,
  store: 11,
  constant: 12,
  shuffle: 13,
  splat: 17,
  load32Lane: 86,
  store8Lane: 88,
  store16Lane: 89,
  store32Lane: 90,
  store64Lane: 91,
  load32Zero: 92,
  narrow16: 102,
  narrow32: 134,
  extend8: 137,
  extend16: 169,
  select: 82,
  relaxedMultiplyAdd: 0x105,
  sqrt: 227,
  ceil: 103,
  floor: 104,
  trunc: 105,
  round: 106,
  toInt: 248,
  toFloat: 250,
  fadd: 228,
  fsub: 229,
  fmul: 230,
  fdiv: 231,
  fmin: 234,
  fmax: 235,
  feq: 65,
  fne: 66,
  flt: 67,
  fle: 69,
  iadd: 174,
  isub: 177,
  imul: 181,
  imulWide: 222,
  imin: 182,
  imax: 184,
  ieq: 55,
  igt: 59,
  and: 78,
  or: 80,
  xor: 81,
  shl: 171,
  sar: 172,
  shr: 173,
};

function unsigned(value: number): number[] {
  return value < 128 ? [value] : [(value & 127) | 128, ...unsigned(value >>> 7)];
}

function signed(value: number): number[] {
  return value >= -64 && value < 64 ? [value & 127] : [(value & 127) | 128, ...signed(value >> 7)];
}

const sized = (bytes: readonly number[]): number[] => unsigned(bytes.length).concat(bytes);
const name = (text: string): number[] => sized([...encodeText(text)]);
const section = (id: number, bytes: readonly number[]): number[] => [id].concat(sized(bytes));

class Emitter {
  readonly bytes: number[] = [];
  readonly #fusesMultiplyAdd: boolean;
  /** The open labels, innermost last. Those that are true end a loop. */
  readonly #labels: boolean[] = [];
  hasCalls = false;

  constructor(fusesMultiplyAdd: boolean) {
    this.#fusesMultiplyAdd = fusesMultiplyAdd;
  }

  #get(...operands: (Register | IntOperand)[]): void {
    for (const operand of operands) {
      if (typeof operand === "number") this.bytes.push(OP.constant, ...signed(operand | 0));
      else this.bytes.push(OP.get, ...unsigned(operand.id));
    }
  }

  #simd(op: keyof typeof SIMD, ...immediates: number[]): void {
    this.bytes.push(0xfd, ...unsigned(SIMD[op]), ...immediates);
  }

  /** Pushes the address, and gives the immediates of an access to it. No alignment is promised. */
  #address({ base, index, offset = 0 }: Address): number[] {
    this.#get(base);
    if (index) {
      this.#get(index);
      this.bytes.push(INTEGER.add);
    }
    if (offset >= 0) return [0, ...unsigned(offset)];
    this.#get(offset);
    this.bytes.push(INTEGER.add);
    return [0, 0];
  }

  #laneAddress(at: Address, stride: Register, lane: number): number[] {
    const access = this.#address(at);
    this.#get(stride, lane);
    this.bytes.push(INTEGER.mul, INTEGER.add);
    return access;
  }

  #shuffle(from: Register, laneFor: (lane: number) => number): void {
    this.#get(from, from);
    this.#simd("shuffle", ...Array.from({ length: 16 }, (_, byte) => 4 * laneFor(byte >> 2) + (byte & 3)));
  }

  #test({ left, is, right }: Condition): void {
    this.#get(left, right);
    this.bytes.push(COMPARE[is]);
  }

  block(block: Block): void {
    for (const instruction of block) {
      this.#instruction(instruction);
      if ("to" in instruction) this.bytes.push(OP.set, ...unsigned(instruction.to.id));
    }
  }

  #load({ to, at, bytes, spacing }: Extract<Instruction, { op: "load" }>): void {
    if (typeof spacing === "object") {
      this.#simd("load32Zero", ...this.#address(at));
      for (let lane = 1; lane < 4; lane++) {
        this.bytes.push(OP.set, ...unsigned(to.id));
        const access = this.#laneAddress(at, spacing, lane);
        this.#get(to);
        this.#simd("load32Lane", ...access, lane);
      }
      return;
    }
    const forms =
      spacing === "dense"
        ? ({ 1: "load32Zero", 2: "load16x4", 4: "load" } as const)
        : ({ 1: "load8Splat", 2: "load16Splat", 4: "load32Splat" } as const);
    this.#simd(forms[bytes], ...this.#address(at));
    if (bytes === 1) this.#simd("extend8");
    if (bytes === 1 || (bytes === 2 && spacing === "single")) this.#simd("extend16");
  }

  #store({ at, from, bytes, spacing }: Extract<Instruction, { op: "store" }>): void {
    if (typeof spacing === "object") {
      for (let lane = 0; lane < 4; lane++) {
        const access = this.#laneAddress(at, spacing, lane);
        this.#get(from);
        this.#simd("store32Lane", ...access, lane);
      }
      return;
    }
    const access = this.#address(at);
    this.#get(from);
    if (spacing === "single")
      this.#simd(({ 1: "store8Lane", 2: "store16Lane", 4: "store32Lane" } as const)[bytes], ...access, 0);
    else if (bytes === 4) this.#simd("store", ...access);
    else {
      // Narrowing takes two vectors. The second only fills the half that is not stored.
      for (const narrow of bytes === 1 ? (["narrow32", "narrow16"] as const) : (["narrow32"] as const)) {
        this.#get(from);
        this.#simd(narrow);
      }
      this.#simd(bytes === 1 ? "store32Lane" : "store64Lane", ...access, 0);
    }
  }

  #atomic(instruction: Exclude<AtomicInstruction, { op: "pause" }>): void {
    const { bytes } = this;
    const [, ...offset] = this.#address(instruction.at);
    if ("expected" in instruction) this.#get(instruction.expected);
    if ("from" in instruction) this.#get(instruction.from);
    const FOUR_BYTE_ALIGNMENT = 2;
    bytes.push(0xfe, ATOMIC[instruction.op], FOUR_BYTE_ALIGNMENT, ...offset);
  }

  #labelled(opcode: number, endsLoop: boolean, write: () => void): void {
    this.bytes.push(opcode, NO_RESULT);
    this.#labels.push(endsLoop);
    write();
    this.#labels.pop();
    this.bytes.push(OP.end);
  }

  #control(instruction: ControlInstruction): void {
    const { bytes } = this;
    switch (instruction.op) {
      case "if":
        this.#test(instruction.condition);
        this.#labelled(OP.if, false, () => {
          this.block(instruction.body);
          if (instruction.otherwise.length > 0) bytes.push(OP.else);
          this.block(instruction.otherwise);
        });
        break;
      case "loop": {
        const { condition, body } = instruction;
        if (condition) this.#test(condition);
        this.#labelled(condition ? OP.if : OP.block, true, () =>
          this.#labelled(OP.loop, false, () => {
            this.block(body);
            if (condition) this.#test(condition);
            bytes.push(condition ? OP.branchIf : OP.branch, 0);
          }),
        );
        break;
      }
      case "break":
        bytes.push(OP.branch, ...unsigned(this.#labels.length - 1 - this.#labels.lastIndexOf(true)));
        break;
      case "return":
        this.#get(instruction.from);
        bytes.push(OP.return);
        break;
      case "call":
        this.hasCalls = true;
        this.#get(instruction.callee, ...instruction.args);
        bytes.push(OP.call, 0);
    }
  }

  /** Leaves the result, if there is one, on the stack. */
  #instruction(instruction: Instruction): void {
    const { bytes } = this;
    switch (instruction.op) {
      case "set":
      case "copy":
        this.#get(instruction.from);
        break;
      case "int": {
        const { fn, a, b } = instruction;
        this.#get(a, b);
        if (fn === "min" || fn === "max") {
          this.#test({ left: a, is: fn === "min" ? "<" : ">", right: b });
          bytes.push(OP.select);
        } else bytes.push(INTEGER[fn]);
        break;
      }
      case "loadInt":
        bytes.push(LOADS[instruction.type], ...this.#address(instruction.at));
        break;
      case "storeInt": {
        const access = this.#address(instruction.at);
        this.#get(instruction.from);
        bytes.push(STORES[instruction.type], ...access);
        break;
      }
      case "constant":
        this.#simd(
          "constant",
          ...new Uint8Array(Int32Array.from([0, 1, 2, 3], (lane) => instruction.bits + lane * instruction.step).buffer),
        );
        break;
      case "splat":
        this.#get(instruction.from);
        this.#simd("splat");
        break;
      case "unary":
        this.#get(instruction.a);
        this.#simd(instruction.fn);
        break;
      case "binary":
        for (const operand of [instruction.a, instruction.b]) {
          // The instruction multiplies the two low lanes.
          if (instruction.fn === "imulWide") this.#shuffle(operand, (lane) => 2 * (lane % 2));
          else this.#get(operand);
        }
        this.#simd(instruction.fn);
        break;
      case "shift":
        this.#get(instruction.a, instruction.count);
        this.#simd(instruction.fn);
        break;
      case "fma":
        this.#get(instruction.a, instruction.b);
        if (!this.#fusesMultiplyAdd) this.#simd("fmul");
        this.#get(instruction.c);
        this.#simd(this.#fusesMultiplyAdd ? "relaxedMultiplyAdd" : "fadd");
        break;
      case "select":
        this.#get(instruction.a, instruction.b, instruction.mask);
        this.#simd("select");
        break;
      case "swap":
        this.#shuffle(instruction.a, (lane) => lane ^ instruction.distance);
        break;
      case "load":
        this.#load(instruction);
        break;
      case "store":
        this.#store(instruction);
        break;
      case "atomicLoad":
      case "atomicStore":
      case "atomicAdd":
      case "compareExchange":
        this.#atomic(instruction);
        break;
      // WebAssembly has no such hints, and no stores that pass the caches by.
      case "pause":
      case "prefetch":
      case "fence":
        break;
      default:
        this.#control(instruction);
    }
  }
}

export function emitWasm({ body, registers }: Kernel, fusesMultiplyAdd: boolean): Uint8Array<ArrayBuffer> {
  const emitter = new Emitter(fusesMultiplyAdd);
  emitter.block(body);
  const locals = registers.slice(ARGUMENT_COUNT);
  const code = unsigned(locals.length).concat(
    locals.flatMap(({ kind }) => [1, kind === "vec" ? V128 : I32]),
    emitter.bytes,
    [OP.constant, 0, OP.end],
  );
  const [FUNCTION_TYPE, FUNCTION, MEMORY, SHARED_WITH_MAXIMUM] = [0x60, 0, 2, 3];
  const typeWith = (count: number): number[] => [FUNCTION_TYPE, ...sized(new Array(count).fill(I32)), 1, I32];
  const imports = [[...name("host"), ...name("memory"), MEMORY, SHARED_WITH_MAXIMUM, 0, ...unsigned(MAX_PAGES)]];
  if (emitter.hasCalls) imports.push([...name("host"), ...name("call"), FUNCTION, 1]);
  return Uint8Array.from(
    [0, ...encodeText("asm"), 1, 0, 0, 0].concat(
      section(1, [2, ...typeWith(ARGUMENT_COUNT), ...typeWith(ARGUMENT_COUNT + 1)]),
      section(2, [imports.length, ...imports.flat()]),
      section(3, [1, 0]),
      // An imported function takes the first index.
      section(7, [1, ...name("run"), FUNCTION, Number(emitter.hasCalls)]),
      section(10, [1].concat(sized(code))),
    ),
  );
}
