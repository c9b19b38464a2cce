// Turns the IR's structured control flow into jumps.

import type {
  Block,
  Condition,
  ControlInstruction,
  Instruction,
  InstructionOf,
  IntOperand,
} from "../../compiler/ir/instructions.ts";

/** Makes a forward jump land at the current position. */
export type Landing = () => void;

export type StraightInstruction = Exclude<Instruction, Exclude<ControlInstruction, { op: "call" }>>;

export interface Jumps {
  readonly position: number;
  /** Jumps back to `target`, or else forward. A condition tests the last comparison. */
  branch(condition: Condition["is"] | "always", target?: number): Landing;
}

const OPPOSITES = { "<": ">=", "<=": ">", "==": "!=", "!=": "==", ">=": "<", ">": "<=" } as const;

export abstract class FunctionEmitter {
  protected abstract readonly code: Jumps;
  readonly #returns: Landing[] = [];
  /** The jumps out of the innermost loop. */
  #breaks: Landing[] = [];

  protected abstract compare(condition: Condition): void;
  protected abstract setResult(from: IntOperand): void;
  protected abstract instruction(instruction: StraightInstruction): void;

  /** Emits a function's body. Every way out of it ends after it, with the result set. */
  protected body(block: Block): void {
    this.#block(block);
    this.setResult(0);
    for (const land of this.#returns) land();
  }

  #skipUnless(condition: Condition): Landing {
    this.compare(condition);
    return this.code.branch(OPPOSITES[condition.is]);
  }

  #loop({ condition, body }: InstructionOf<"loop">): void {
    const outer = this.#breaks;
    this.#breaks = condition ? [this.#skipUnless(condition)] : [];
    const top = this.code.position;
    this.#block(body);
    if (condition) this.compare(condition);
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

  #block(block: Block): void {
    for (const instruction of block) {
      if (instruction.op === "loop") this.#loop(instruction);
      else if (instruction.op === "if") this.#if(instruction);
      else if (instruction.op === "break") this.#breaks.push(this.code.branch("always"));
      else if (instruction.op === "return") {
        this.setResult(instruction.from);
        this.#returns.push(this.code.branch("always"));
      } else this.instruction(instruction);
    }
  }
}
