import type { DefinedOp } from "../ops/define.ts";
import type { FunctionGraph } from "./tracer.ts";

/** A custom gradient as a function that a file can hold. */
export interface StoredGradient<Fn> {
  readonly fn: Fn;
  /** The node's inputs that the function takes, after the gradients of the node's first outputs. */
  readonly inputs: readonly number[];
  /** For each result of the function, the node's input that it is the gradient of. */
  readonly targets: readonly number[];
}

/** For each op object with a custom gradient, how to export it: as a function, or as a name if there is none. */
export const gradientWriters = new WeakMap<DefinedOp, () => StoredGradient<FunctionGraph> | string>();
