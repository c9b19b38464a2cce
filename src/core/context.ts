// The execution context: which handler runs the ops that are called now, and which recorders see them.

import type { Attrs, FunctionRef } from "./attrs.ts";
import type { Op } from "./dispatch.ts";
import type { Content } from "./dtypes.ts";
import type { Tensor } from "./tensor.ts";

/** Replaces eager execution: a graph that is being traced, a device, or the queue. */
export interface Handler {
  /** Whether ops are only being recorded in a graph, so that their results have no values. */
  readonly isTracing: boolean;
  handle(op: Op, inputs: readonly Tensor[], attrs: Attrs): Tensor[];
  /** Called when a variable is created. Returns its initial value as an eager tensor. */
  initializeVariable?(value: Tensor): Tensor;
  /** On a device that stores variables itself, creates an empty one and returns its handle. */
  createVariable?(name: string, content: Content): Tensor;
  /** On a device that runs whole functions, returns the results, or `undefined` to receive the ops one by one. */
  call?(fn: FunctionRef, inputs: readonly Tensor[]): Tensor[] | undefined;
  /**
   * Whether the handler orders its own work and waits for pending inputs, so that ops on its tensors bypass the queue.
   */
  readonly keepsOrder?: boolean;
}

/** Observes each op after it has run, as a gradient tape does. */
export interface Recorder {
  recordOp(op: Op, inputs: readonly Tensor[], attrs: Attrs, outputs: readonly Tensor[]): void;
  /** A compiled function has run, and none of its ops was recorded. */
  recordCall?(inputs: readonly Tensor[], outputs: readonly Tensor[]): void;
  /** A trainable variable is about to be read through this handle. */
  recordVariable(handle: Tensor): void;
  /** Whether an op on this tensor would be recorded. */
  isWatching(tensor: Tensor): boolean;
}

/** Intercepts the ops that have side effects, so that code can be run a second time without repeating them. */
export interface EffectLog {
  /** Whether this is the second run, whose effects have already happened. */
  readonly isRepeating: boolean;
  handle(op: Op, inputs: readonly Tensor[], attrs: Attrs): Tensor[];
  /** Called when a variable is created with this value. */
  noteInitialValue(value: Tensor): void;
}

export interface Context {
  /** `undefined` runs ops eagerly. */
  readonly handler: Handler | undefined;
  readonly recorders: readonly Recorder[];
  readonly effects?: EffectLog;
  /** Whether eager ops may be queued. Ops that a kernel calls run at once, as part of that kernel. */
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
