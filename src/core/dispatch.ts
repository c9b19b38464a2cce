// The one path of every op call: eager or traced, watched by tapes or not.

import type { Attrs } from "./attrs.ts";
import { alreadyExists, blame, notFound } from "./errors.ts";
import { bindCall, type Signature } from "./signature.ts";
import type { HostTensor, Tensor } from "./tensor.ts";

export interface Op extends Signature {
  /** Runs the op now, on the CPU. */
  run(inputs: readonly HostTensor[], attrs: Attrs): HostTensor[];
  /** Dispatches other ops in this one's place while a tape watches an input. `undefined` lets the op itself run. */
  readonly whenWatched?: (inputs: readonly Tensor[], attrs: Attrs) => Tensor[] | undefined;
}

/** Takes the place of eager execution: a graph that is being traced, or a custom device. */
export interface Handler {
  /** Whether ops are only being noted, so that no value exists yet. */
  readonly isTracing: boolean;
  handle(op: Op, inputs: readonly Tensor[], attrs: Attrs): Tensor[];
  /** Adds a loop of `count` turns, each of which replaces `values`. It is for the layers below control flow. */
  repeat?(count: Tensor, values: Tensor[], turn: (index: Tensor, values: Tensor[]) => Tensor[]): Tensor[];
  /** A variable is being created. Gives its initial value, which must exist now. */
  initializeVariable?(value: Tensor): HostTensor;
}

/** Is told of each op after it has run: a gradient tape. */
export interface Recorder {
  recordOp(op: Op, inputs: readonly Tensor[], attrs: Attrs, outputs: readonly Tensor[]): void;
  /** A trainable variable is about to be read through this handle. */
  recordVariable(handle: Tensor): void;
  /** Whether an op on this tensor would be recorded. */
  isWatching(tensor: Tensor): boolean;
}

export interface Context {
  /** `undefined` runs ops eagerly. */
  readonly handler: Handler | undefined;
  readonly recorders: readonly Recorder[];
}

export const EAGER: Context = { handler: undefined, recorders: [] };

// Contexts only ever span synchronous calls, so one variable serves all concurrent work.
let context = EAGER;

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

const registry = new Map<string, Op>();

export function registerOp(op: Op): void {
  if (registry.has(op.name)) throw alreadyExists(`An op named ${op.name} is already registered.`);
  registry.set(op.name, op);
}

export const findOp = (name: string): Op | undefined => registry.get(name);
export const registeredOps = (): Op[] => [...registry.values()];

export function getOp(name: string): Op {
  const op = registry.get(name);
  if (!op) throw notFound(`There is no op named ${JSON.stringify(name)}.`);
  return op;
}

const toHost = (tensor: Tensor): HostTensor => tensor.host();

/** Runs or traces an op whose inputs and attributes have been bound. */
export function dispatch(op: Op, inputs: readonly Tensor[], attrs: Attrs): Tensor[] {
  const { handler, recorders } = context;
  let outputs: Tensor[];
  try {
    if (op.whenWatched && recorders.some((recorder) => inputs.some((input) => recorder.isWatching(input)))) {
      const results = op.whenWatched(inputs, attrs);
      if (results) return results;
    }
    outputs = handler ? handler.handle(op, inputs, attrs) : op.run(inputs.map(toHost), attrs);
  } catch (error) {
    throw blame(error, op.name);
  }
  for (const recorder of recorders) recorder.recordOp(op, inputs, attrs, outputs);
  return outputs;
}

/** Binds a call's arguments to the op's signature, and dispatches it. */
export function callOp(
  op: Op,
  values: readonly unknown[],
  given?: Readonly<Record<string, unknown>>,
): { outputs: Tensor[]; attrs: Attrs } {
  try {
    const { inputs, attrs } = bindCall(op, values, given);
    return { outputs: dispatch(op, inputs, attrs), attrs };
  } catch (error) {
    throw blame(error, op.name);
  }
}
