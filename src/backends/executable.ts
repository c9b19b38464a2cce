import { type Executable, interpret } from "../compiler/interpreter/interpret.ts";
import type { Program } from "../compiler/primitives.ts";

export type { Executable };

/** The program as vector code, or in plain JavaScript where that is quicker or the only way. */
export function prepare(program: Program): Executable {
  return interpret(program);
}

/** The program as vector code. Every value in it must be vectorisable. */
export function compile(program: Program): Executable {
  return interpret(program);
}
