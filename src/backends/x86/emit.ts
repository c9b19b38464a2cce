// A kernel as an x86-64 function: its entry and exit, its control flow and its calls.

import type {
  Block,
  Condition,
  Instruction,
  InstructionOf,
  IntOperand,
  Kernel,
} from "../../compiler/ir/instructions.ts";
import { type Abi, SYSTEM_V } from "./abi.ts";
import { Assembler, type Memory, RAX, RDX, RSP } from "./assembler.ts";
import { Frame } from "./frame.ts";
import { ScalarEmitter } from "./scalars.ts";
import { X86VectorEmitter } from "./vectors.ts";

const PREFETCHES = { read: "prefetcht1", write: "prefetchw" } as const;
const OPPOSITES = { "<": ">=", "<=": ">", "==": "!=", "!=": "==", ">=": "<", ">": "<=" } as const;

/** Makes a forward jump land at the current position. */
type Landing = () => void;

class Emitter {
  readonly code = new Assembler();
  readonly #abi: Abi;
  readonly #frame: Frame;
  readonly #scalars: ScalarEmitter;
  readonly #vectors: X86VectorEmitter;
  readonly #returns: Landing[] = [];
  /** The jumps out of the innermost loop. */
  #breaks: Landing[] = [];

  constructor(kernel: Kernel, abi: Abi) {
    this.#abi = abi;
    this.#frame = new Frame(kernel, this.code, abi);
    this.#scalars = new ScalarEmitter(this.code, this.#frame);
    this.#vectors = new X86VectorEmitter(this.code, this.#frame);
  }

  function({ body, registers }: Kernel): void {
    const [code, frame, { calleeSaved }] = [this.code, this.#frame, this.#abi];
    for (const register of calleeSaved) code.push(register);
    const setStackBytes = code.reserveStack();
    // By way of the stack, since one argument's register may be another's place.
    const saved = this.#abi.arguments.map((register) => {
      const slot = frame.reserve(8);
      frame.move(slot, register);
      return slot;
    });
    for (const [i, slot] of saved.entries()) frame.move(frame.place(registers[i]), slot);
    this.#block(body);
    frame.set(RAX, 0);
    for (const land of this.#returns) land();
    // With the return address and the saved registers, a frame is a multiple of 16 bytes.
    frame.reserve((frame.stackBytes + 8 * (calleeSaved.length + 1)) % 16);
    setStackBytes(frame.stackBytes);
    code.immediate("add", RSP, frame.stackBytes);
    for (const register of calleeSaved.toReversed()) code.pop(register);
    code.bare("vzeroupper");
    code.bare("ret");
  }

  #compare({ left, right }: Condition): void {
    if (typeof right === "number") this.code.immediate("cmp", this.#frame.place(left), right);
    else this.code.integer("cmp", this.#frame.inRegister(left, RAX), this.#frame.place(right));
  }

  #skipUnless(condition: Condition): Landing {
    this.#compare(condition);
    return this.code.branch(OPPOSITES[condition.is]);
  }

  #loop({ condition, body }: InstructionOf<"loop">): void {
    const outer = this.#breaks;
    this.#breaks = condition ? [this.#skipUnless(condition)] : [];
    const top = this.code.position;
    this.#block(body);
    if (condition) this.#compare(condition);
    this.code.branch(condition?.is ?? "always", top);
    for (const land of this.#breaks) land();
    this.#breaks = outer;
  }

  #if({ condition, body, otherwise }: InstructionOf<"if">): void {
    const landElse = this.#skipUnless(condition);
    this.#block(body);
    const landEnd = otherwise.length > 0 ? this.code.branch("always") : undefined;
    landElse();
    this.#block(otherwise);
    landEnd?.();
  }

  /** A copy on the stack, which is safe while registers are filled with arguments. */
  #onStack(operand: IntOperand): Memory {
    const slot = this.#frame.reserve(8);
    this.#frame.set(slot, operand);
    return slot;
  }

  #call({ to, callee, args }: InstructionOf<"call">): void {
    const [target, ...slots] = [callee, ...args].map((operand) => this.#onStack(operand));
    for (const [i, register] of this.#abi.arguments.entries()) this.#frame.move(register, slots[i]);
    this.code.call(target);
    this.#scalars.extend(to, RAX, "i32");
  }

  #block(block: Block): void {
    for (const instruction of block) this.#instruction(instruction);
  }

  #instruction(instruction: Instruction): void {
    const [code, frame, scalars] = [this.code, this.#frame, this.#scalars];
    switch (instruction.op) {
      case "set":
        frame.set(frame.place(instruction.to), instruction.from);
        break;
      case "int":
        scalars.arithmetic(instruction);
        break;
      case "loadInt":
        scalars.extend(instruction.to, frame.address(instruction.at), instruction.type);
        break;
      case "storeInt":
        scalars.store(instruction);
        break;
      // A plain load is sequentially consistent, since every atomic write is a locked instruction.
      case "atomicLoad":
        scalars.extend(instruction.to, frame.address(instruction.at), "i32");
        break;
      case "atomicStore":
        scalars.exchange("xchg", instruction.at, instruction.from);
        break;
      case "atomicAdd":
        scalars.exchange("lock xadd", instruction.at, instruction.from);
        scalars.extend(instruction.to, RDX, "i32");
        break;
      case "compareExchange":
        scalars.compareExchange(instruction);
        break;
      case "pause":
        code.bare("pause");
        break;
      case "prefetch":
        code.prefetch(PREFETCHES[instruction.hint], frame.address(instruction.at));
        break;
      case "fence":
        code.bare("sfence");
        break;
      case "loop":
        this.#loop(instruction);
        break;
      case "if":
        this.#if(instruction);
        break;
      case "break":
        this.#breaks.push(code.branch("always"));
        break;
      case "return":
        frame.set(RAX, instruction.from);
        this.#returns.push(code.branch("always"));
        break;
      case "call":
        this.#call(instruction);
        break;
      default:
        this.#vectors.emit(instruction);
    }
  }
}

export function emitX86(kernel: Kernel, abi: Abi = SYSTEM_V): Uint8Array {
  const emitter = new Emitter(kernel, abi);
  emitter.function(kernel);
  return emitter.code.finish();
}
