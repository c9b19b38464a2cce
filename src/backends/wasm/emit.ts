// A kernel as a WebAssembly module that imports a shared memory and exports one function, `run`.
// A kernel that calls others also imports `host.call`, which takes the callee and then its arguments.

import {
  ARGUMENT_COUNT,
  type AtomicInstruction,
  type Block,
  type Condition,
  type ControlInstruction,
  type Instruction,
  type Kernel,
  resultOf,
} from "../../compiler/ir/instructions.ts";
import { encodeText } from "../../core/text.ts";
import { WasmVectorEmitter } from "./vectors.ts";
import { ATOMIC, COMPARE, INTEGER, LOADS, OP, STORES, unsigned, Writer } from "./writer.ts";

export const MAX_PAGES = 65536;

const [I32, V128, NO_RESULT] = [0x7f, 0x7b, 0x40];
const sized = (bytes: readonly number[]): number[] => unsigned(bytes.length).concat(bytes);
const name = (text: string): number[] => sized([...encodeText(text)]);
const section = (id: number, bytes: readonly number[]): number[] => [id].concat(sized(bytes));

class Emitter extends Writer {
  readonly #vectors: WasmVectorEmitter;
  /** The open labels, innermost last. Those that are true end a loop. */
  readonly #labels: boolean[] = [];
  hasCalls = false;

  constructor(fusesMultiplyAdd: boolean) {
    super();
    this.#vectors = new WasmVectorEmitter(this, fusesMultiplyAdd);
  }

  #test({ left, is, right }: Condition): void {
    this.get(left, right);
    this.bytes.push(COMPARE[is]);
  }

  block(block: Block): void {
    for (const instruction of block) {
      this.#instruction(instruction);
      const result = resultOf(instruction);
      if (result) this.set(result);
    }
  }

  #atomic(instruction: Exclude<AtomicInstruction, { op: "pause" }>): void {
    const { bytes } = this;
    const [, ...offset] = this.address(instruction.at);
    if ("expected" in instruction) this.get(instruction.expected);
    if ("from" in instruction) this.get(instruction.from);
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
        this.get(instruction.from);
        bytes.push(OP.return);
        break;
      case "call":
        this.hasCalls = true;
        this.get(instruction.callee, ...instruction.args);
        bytes.push(OP.call, 0);
    }
  }

  /** Leaves the result, if there is one, on the stack. */
  #instruction(instruction: Instruction): void {
    const { bytes } = this;
    switch (instruction.op) {
      case "set":
        this.get(instruction.from);
        break;
      case "int": {
        const { fn, a, b } = instruction;
        this.get(a, b);
        if (fn === "min" || fn === "max") {
          this.#test({ left: a, is: fn === "min" ? "<" : ">", right: b });
          bytes.push(OP.select);
        } else bytes.push(INTEGER[fn]);
        break;
      }
      case "loadInt":
        bytes.push(LOADS[instruction.type], ...this.address(instruction.at));
        break;
      case "storeInt": {
        const access = this.address(instruction.at);
        this.get(instruction.from);
        bytes.push(STORES[instruction.type], ...access);
        break;
      }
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
      case "if":
      case "loop":
      case "break":
      case "return":
      case "call":
        this.#control(instruction);
        break;
      default:
        this.#vectors.emit(instruction);
    }
  }
}

export function emitWasm({ body, registers }: Kernel, fusesMultiplyAdd: boolean): Uint8Array<ArrayBuffer> {
  const emitter = new Emitter(fusesMultiplyAdd);
  emitter.block(body);
  const locals = registers.slice(ARGUMENT_COUNT);
  const code = unsigned(locals.length).concat(
    locals.flatMap(({ kind }) => [1, kind === "int" ? I32 : V128]),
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
