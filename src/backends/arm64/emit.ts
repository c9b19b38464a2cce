// A kernel as an A64 function: its entry and exit, and its calls.

import {
  ARGUMENT_COUNT,
  type Condition,
  type InstructionOf,
  type Int,
  type IntOperand,
  type Kernel,
} from "../../compiler/ir/instructions.ts";
import { encodeLanes } from "../../compiler/ir/types.ts";
import { indicesUpTo, roundUp } from "../../core/shape.ts";
import { FunctionEmitter, type StraightInstruction } from "../native/control-flow.ts";
import { callKernel, enterFrame, leaveFrame } from "./abi.ts";
import { type Arm64Address, Arm64Assembler, assemble, ZERO } from "./assembler.ts";
import { Arm64Frame, FIRST, SECOND } from "./frame.ts";
import { ACCESSES, emitArithmetic, emitAtomic } from "./scalars.ts";
import { NeonEmitter } from "./vectors.ts";

/** PLDL2KEEP and PSTL1KEEP. */
const PREFETCHES = { read: 2, write: 16 } as const;

class Emitter extends FunctionEmitter {
  protected readonly code = new Arm64Assembler();
  readonly #frame: Arm64Frame;
  readonly #vectors: NeonEmitter;

  constructor(kernel: Kernel) {
    super();
    this.#frame = new Arm64Frame(kernel, this.code);
    this.#vectors = new NeonEmitter(this.code, this.#frame);
  }

  #save(register: number): Arm64Address {
    const slot = this.#frame.reserve(8);
    this.code.access("str.x", register, slot);
    return slot;
  }

  function({ body, registers }: Kernel): Uint8Array {
    const [code, frame] = [this.code, this.#frame];
    const saved = frame.calleeSaved.map((register) => this.#save(register));
    // By way of the stack, since one argument's register may be another's place.
    const args = indicesUpTo(ARGUMENT_COUNT).map((register) => this.#save(register));
    for (const [i, slot] of args.entries()) frame.write(registers[i] as Int, (to) => code.access("ldr.x", to, slot));
    this.body(body);
    for (const [i, slot] of saved.entries()) code.access("ldr.x", frame.calleeSaved[i], slot);
    leaveFrame(code);
    return code.finish(assemble((prologue) => enterFrame(prologue, roundUp(frame.stackBytes, 16))));
  }

  protected compare({ left, right }: Condition): void {
    const first = this.#frame.read(left, FIRST);
    if (typeof right === "number") this.code.immediate("subs", ZERO, first, right);
    else this.code.op("subs", ZERO, first, this.#frame.read(right, SECOND));
  }

  protected setResult(from: IntOperand): void {
    this.#frame.readInto(0, from);
  }

  #call({ to, callee, args }: InstructionOf<"call">): void {
    const [code, frame] = [this.code, this.#frame];
    const slots = args.map((operand) => this.#save(frame.read(operand, FIRST)));
    frame.readInto(SECOND, callee);
    for (const [register, slot] of slots.entries()) code.access("ldr.x", register, slot);
    callKernel(code, SECOND);
    frame.write(to, (result) => code.op("sxtw", result, 0));
  }

  protected instruction(instruction: StraightInstruction): void {
    const [code, frame] = [this.code, this.#frame];
    switch (instruction.op) {
      case "set":
        frame.write(instruction.to, (to) => frame.readInto(to, instruction.from));
        break;
      case "int":
        emitArithmetic(code, frame, instruction);
        break;
      case "loadInt":
        frame.write(instruction.to, (to) =>
          code.access(ACCESSES[instruction.type].load, to, frame.address(instruction.at)),
        );
        break;
      case "storeInt":
        code.access(
          ACCESSES[instruction.type].store,
          frame.read(instruction.from, FIRST),
          frame.address(instruction.at),
        );
        break;
      case "atomicLoad":
      case "atomicStore":
      case "atomicAdd":
      case "compareExchange":
        emitAtomic(code, frame, instruction);
        break;
      // `yield` does nothing on a core with one thread, but this waits about as long as x86's `pause`.
      case "pause":
        code.bare("isb");
        break;
      case "prefetch":
        code.access("prfm", PREFETCHES[instruction.hint], frame.address(instruction.at));
        break;
      // Streaming stores are plain ones here.
      case "fence":
        break;
      case "call":
        this.#call(instruction);
        break;
      case "constant": {
        const { to, value, step } = instruction;
        frame.defineConstant(to, new Int32Array(encodeLanes(to.type, to.lanes, value, step)));
        break;
      }
      default:
        this.#vectors.emit(instruction);
    }
  }
}

export const emitArm64 = (kernel: Kernel): Uint8Array => new Emitter(kernel).function(kernel);
