// A kernel as an x86-64 function: its entry and exit, and its calls.

import type { Condition, InstructionOf, IntOperand, Kernel } from "../../compiler/ir/instructions.ts";
import { encodeLanes } from "../../compiler/ir/types.ts";
import { roundUp } from "../../core/shape.ts";
import { STACK_PROBE_BYTES } from "../native/architecture.ts";
import { FunctionEmitter, type StraightInstruction } from "../native/control-flow.ts";
import { CALLEE_SAVED, KERNEL_ARGUMENTS } from "./abi.ts";
import { Assembler, assemble, type Memory, RAX, RDX, RSP } from "./assembler.ts";
import { Avx2Emitter } from "./avx2.ts";
import { Avx512Emitter } from "./avx512.ts";
import { Frame } from "./frame.ts";
import { ScalarEmitter } from "./scalars.ts";
import type { InstructionSet } from "./selection.ts";
import type { VectorEmitter } from "./vectors.ts";

const PREFETCHES = { read: "prefetcht1", write: "prefetchw" } as const;

const FRAME_ALIGNMENT = 64;

/** Leaves the old stack pointer in RAX. */
function enterFrame(code: Assembler, bytes: number): void {
  for (const register of CALLEE_SAVED) code.push(register);
  code.integer("mov", RAX, RSP);
  code.immediate("and", RSP, -FRAME_ALIGNMENT);
  for (let left = bytes; left >= STACK_PROBE_BYTES; left -= STACK_PROBE_BYTES) {
    code.immediate("sub", RSP, STACK_PROBE_BYTES);
    code.immediate("mov", { base: RSP, offset: 0 }, 0);
  }
  code.immediate("sub", RSP, bytes % STACK_PROBE_BYTES);
}

class Emitter extends FunctionEmitter {
  protected readonly code: Assembler;
  readonly #frame: Frame;
  readonly #scalars: ScalarEmitter;
  readonly #vectors: VectorEmitter;

  constructor(kernel: Kernel, set: InstructionSet) {
    super();
    this.code = new Assembler(set.vectorBytes);
    this.#frame = new Frame(kernel, this.code, set);
    this.#scalars = new ScalarEmitter(this.code, this.#frame);
    this.#vectors = new (set.hasMaskRegisters ? Avx512Emitter : Avx2Emitter)(this.code, this.#frame, set);
  }

  function({ body, registers }: Kernel): Uint8Array {
    const [code, frame] = [this.code, this.#frame];
    const callersStack = frame.reserve(8);
    frame.move(callersStack, RAX);
    // By way of the stack, since one argument's register may be another's place.
    const saved = KERNEL_ARGUMENTS.map((register) => {
      const slot = frame.reserve(8);
      frame.move(slot, register);
      return slot;
    });
    for (const [i, slot] of saved.entries()) frame.move(frame.place(registers[i]), slot);
    this.body(body);
    frame.move(RSP, callersStack);
    for (const register of CALLEE_SAVED.toReversed()) code.pop(register);
    code.bare("vzeroupper");
    code.bare("ret");
    return code.finish(assemble((prologue) => enterFrame(prologue, roundUp(frame.stackBytes, FRAME_ALIGNMENT))));
  }

  protected compare({ left, right }: Condition): void {
    if (typeof right === "number") this.code.immediate("cmp", this.#frame.place(left), right);
    else this.code.integer("cmp", this.#frame.inRegister(left, RAX), this.#frame.place(right));
  }

  protected setResult(from: IntOperand): void {
    this.#frame.set(RAX, from);
  }

  /** A copy on the stack, which is safe while registers are filled with arguments. */
  #onStack(operand: IntOperand): Memory {
    const slot = this.#frame.reserve(8);
    this.#frame.set(slot, operand);
    return slot;
  }

  #call({ to, callee, args }: InstructionOf<"call">): void {
    const [target, ...slots] = [callee, ...args].map((operand) => this.#onStack(operand));
    for (const [i, register] of KERNEL_ARGUMENTS.entries()) this.#frame.move(register, slots[i]);
    this.code.call(target);
    this.#scalars.extend(to, RAX, "i32");
  }

  protected instruction(instruction: StraightInstruction): void {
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
        code.onAddress(PREFETCHES[instruction.hint], frame.address(instruction.at));
        break;
      case "fence":
        code.bare("sfence");
        break;
      case "constant": {
        const { to, value, step } = instruction;
        frame.defineConstant(to, new Int32Array(encodeLanes(to.type, to.lanes, value, step)));
        break;
      }
      case "call":
        this.#call(instruction);
        break;
      default:
        this.#vectors.emit(instruction);
    }
  }
}

export const emitX86 = (kernel: Kernel, set: InstructionSet): Uint8Array => new Emitter(kernel, set).function(kernel);
