// Where the ops that are called now go, and who is told of them.

import type { Attrs, FunctionRef } from "./attrs.ts";
import type { Op } from "./dispatch.ts";
import type { Content } from "./dtypes.ts";
import type { Tensor } from "./tensor.ts";

/** Takes the place of eager execution: a graph that is being traced, a device, or the queue. */
export interface Handler {
  /** Whether ops are only being noted, so that no value exists yet. */
  readonly isTracing: boolean;
  handle(op: Op, inputs: readonly Tensor[], attrs: Attrs): Tensor[];
  /** A variable is being created. Gives its initial value, as an eager tensor. */
  initializeVariable?(value: Tensor): Tensor;
  /** A device that keeps variables of its own makes an empty one, and gives its handle. */
  createVariable?(name: string, content: Content): Tensor;
  /** A device that runs whole functions gives the results, or `undefined` to be given the ops one by one. */
  call?(fn: FunctionRef, inputs: readonly Tensor[]): Tensor[] | undefined;
  /** Whether it orders its own work and waits for pending inputs, so that ops on its tensors pass the queue by. */
  readonly keepsOrder?: boolean;
}

/** Is told of each op after it has run: a gradient tape. */
export interface Recorder {
  recordOp(op: Op, inputs: readonly Tensor[], attrs: Attrs, outputs: readonly Tensor[]): void;
  /** A compiled function has run, and none of its ops was recorded. */
  recordCall?(inputs: readonly Tensor[], outputs: readonly Tensor[]): void;
  /** A trainable variable is about to be read through this handle. */
  recordVariable(handle: Tensor): void;
  /** Whether an op on this tensor would be recorded. */
  isWatching(tensor: Tensor): boolean;
}

/** Stands between the ops that have an effect and whoever runs them, so that code can be run again without its effects. */
export interface EffectLog {
  /** Whether the effects that are asked for now have happened already. */
  readonly isRepeating: boolean;
  handle(op: Op, inputs: readonly Tensor[], attrs: Attrs): Tensor[];
  /** A variable is being created with this value. */
  noteInitialValue(value: Tensor): void;
}

export interface Context {
  /** `undefined` runs ops eagerly. */
  readonly handler: Handler | undefined;
  readonly recorders: readonly Recorder[];
  readonly effects?: EffectLog;
  /** Whether eager ops take their turn on the queue. Those that a kernel calls are part of its own turn, and do not. */
  readonly mayQueue?: boolean;
}

/** Runs ops at once, unseen by tapes: for kernels that are written with other ops. */
export const EAGER: Context = { handler: undefined, recorders: [] };

/** The context of a program's own code, outside all tapes and traces. */
export const OUTERMOST: Context = { ...EAGER, mayQueue: true };

// Contexts only ever span synchronous calls, so one variable serves all concurrent work.
let context = OUTERMOST;

export const currentContext = (): Context => context;

export function inContext<T>(next: Context, body: () => T): T {
  const previous = context;
  context = next;
  try {
    return body();
  } finally {
    context = previous;
  }
}

/** Runs `body` with its ops hidden from every tape. */
export function unrecorded<T>(body: () => T): T {
  return inContext({ ...context, recorders: [] }, body);
}
