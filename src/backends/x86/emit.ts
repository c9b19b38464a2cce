// A kernel as an x86-64 function of the System V calling convention.

import type { Condition, Instruction, Int, Kernel, Target } from "../../compiler/ir/instructions.ts";
import { Assembler, RAX, RBP, RBX, RCX, RDI, RDX, type RegisterOrMemory, RSI, RSP } from "./assembler.ts";
import { Frame } from "./frame.ts";
import { VectorEmitter } from "./vectors.ts";

/** 12 sums, 2 vectors of B and 1 of A take 15 of the 16 registers. */
export const X86_TARGET: Target = {
  name: "x86",
  lanes: 8,
  pointerBytes: 8,
  unrollsSums: true,
  prefetches: true,
  tile: { rows: 6, vectors: 2 },
};

const ARGUMENTS = [RDI, RSI, RDX, RCX, 8];
const CALLEE_SAVED = [RBX, RBP, 12, 13, 14, 15];
const PREFETCHES = { read: "prefetcht1", write: "prefetchw" } as const;
const OPPOSITES = { "<": ">=", "<=": ">", "==": "!=", "!=": "==", ">=": "<", ">": "<=" } as const;

class Emitter {
  readonly code = new Assembler();
  readonly #frame: Frame;
  readonly #vectors: VectorEmitter;

  constructor(kernel: Kernel) {
    this.#frame = new Frame(kernel, this.code);
    this.#vectors = new VectorEmitter(this.code, this.#frame);
  }

  function({ body, registers }: Kernel): void {
    const { code } = this;
    for (const register of CALLEE_SAVED) code.push(register);
    const setStackBytes = code.reserveStack();
    // By way of the stack, since one argument's register may be another's place.
    const saved = ARGUMENTS.map((register) => {
      const slot = this.#frame.reserve(8);
      code.integer("mov.store", register, slot);
      return slot;
    });
    for (const [i, slot] of saved.entries()) this.#move(this.#frame.place(registers[i]), slot);
    this.#block(body);
    setStackBytes(this.#frame.stackBytes);
    code.immediate("add", RSP, this.#frame.stackBytes);
    for (const register of CALLEE_SAVED.toReversed()) code.pop(register);
    code.bare("vzeroupper");
    code.bare("ret");
  }

  #move(to: RegisterOrMemory, from: RegisterOrMemory): void {
    if (to === from) return;
    if (typeof to === "number") this.code.integer("mov", to, from);
    else if (typeof from === "number") this.code.integer("mov.store", from, to);
    else {
      this.#move(RAX, from);
      this.#move(to, RAX);
    }
  }

  #compare({ left, right }: Condition): void {
    if (typeof right === "number") this.code.immediate("cmp", this.#frame.place(left), right);
    else this.code.integer("cmp", this.#frame.inRegister(left, RAX), this.#frame.place(right));
  }

  #arithmetic({ fn, to, a, b }: Extract<Instruction, { op: "int" }>): void {
    const { code } = this;
    const [target, first] = [to, a].map((register) => this.#frame.place(register));
    if (fn === "div" || fn === "rem") {
      this.#move(RAX, first);
      code.immediate("mov", RDX, 0);
      code.divide(this.#frame.place(b as Int));
      this.#move(target, fn === "div" ? RAX : RDX);
      return;
    }
    const second = typeof b === "number" ? RDX : this.#frame.place(b);
    const work = typeof target === "number" && target !== second ? target : RAX;
    if (typeof b === "number" && fn === "mul") code.multiplyImmediate(work, first, b);
    else {
      this.#move(work, first);
      if (fn === "min" || fn === "max") {
        if (typeof b === "number") code.immediate("mov", RDX, b);
        code.integer("cmp", work, second);
        code.integer(fn === "min" ? "cmovg" : "cmovl", work, second);
      } else if (typeof b === "number") code.immediate(fn as "add" | "sub" | "and", work, b);
      else code.integer(fn === "mul" ? "imul" : fn, work, second);
    }
    this.#move(target, work);
  }

  #block(block: readonly Instruction[]): void {
    for (const instruction of block) this.#instruction(instruction);
  }

  #instruction(instruction: Instruction): void {
    const { code } = this;
    const frame = this.#frame;
    switch (instruction.op) {
      case "set":
        if (typeof instruction.from === "number") code.immediate("mov", frame.place(instruction.to), instruction.from);
        else this.#move(frame.place(instruction.to), frame.place(instruction.from));
        break;
      case "int":
        this.#arithmetic(instruction);
        break;
      case "loadInt": {
        const target = frame.place(instruction.to);
        const work = typeof target === "number" ? target : RAX;
        code.integer(instruction.word ? "mov" : "movsxd", work, frame.address(instruction.at));
        this.#move(target, work);
        break;
      }
      case "storeWord":
        code.integer("mov.store", frame.inRegister(instruction.from, RDX), frame.address(instruction.at));
        break;
      case "prefetch":
        code.prefetch(PREFETCHES[instruction.hint], frame.address(instruction.at));
        break;
      case "fence":
        code.bare("sfence");
        break;
      case "constant":
        frame.defineConstant(
          instruction.to,
          Array.from({ length: X86_TARGET.lanes }, (_, lane) => instruction.bits + lane * instruction.step),
        );
        break;
      case "while":
      case "if": {
        const { condition } = instruction;
        this.#compare(condition);
        const landHere = code.branch(OPPOSITES[condition.is]);
        const top = code.position;
        this.#block(instruction.body);
        if (instruction.op === "while") {
          this.#compare(condition);
          code.branch(condition.is, top);
        }
        landHere();
        break;
      }
      default:
        this.#vectors.emit(instruction);
    }
  }
}

export function emitX86(kernel: Kernel): Uint8Array {
  const emitter = new Emitter(kernel);
  emitter.function(kernel);
  return emitter.code.finish();
}
