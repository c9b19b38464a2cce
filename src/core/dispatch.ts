// The one path of every op call: eager or traced, watched by tapes or not.

import type { Attrs } from "./attrs.ts";
import { currentContext, type Handler } from "./context.ts";
import { alreadyExists, blame, notFound } from "./errors.ts";
import { queueHandler } from "./pending.ts";
import { type Effect, mustQueue } from "./queue.ts";
import { bindCall, type Signature } from "./signature.ts";
import type { Suspendable } from "./suspension.ts";
import type { HostTensor, Tensor, TensorInfo } from "./tensor.ts";

export * from "./context.ts";

export interface Op extends Signature {
  readonly effect: Effect | undefined;
  /** Checks the inputs, and infers the outputs' dtypes and shapes without running. */
  infer(inputs: readonly TensorInfo[], attrs: Attrs): TensorInfo[];
  /** Whether the op may have to wait, as for a GPU or a file, so that it must go through `work`. */
  mayWait(inputs: readonly Tensor[]): boolean;
  /** As `run`, as work that can pause. */
  work(inputs: readonly HostTensor[], attrs: Attrs): Suspendable<HostTensor[]>;
  /** Runs the op now, in this process. */
  run(inputs: readonly HostTensor[], attrs: Attrs): HostTensor[];
  /** Dispatches other ops in this one's place while a tape watches an input. `undefined` lets the op itself run. */
  readonly whenWatched?: (inputs: readonly Tensor[], attrs: Attrs) => Tensor[] | undefined;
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

/** The handler for an eager op that cannot run at once in this process, if it needs one. */
function handlerFor(op: Op, inputs: readonly Tensor[]): Handler | undefined {
  let found: Handler | undefined;
  for (let i = 0; i < inputs.length; i++) {
    const { handler } = inputs[i];
    if (handler?.keepsOrder) return handler;
    if (handler && found !== queueHandler) found = handler;
  }
  const mayWait = mustQueue(op.effect) || (currentContext().mayQueue && op.mayWait(inputs));
  // Creating a resource is never queued: it affects no other resource, and the caller needs the handle now.
  return mayWait && !(inputs.length === 0 && op.outputs[0]?.dtype === "resource") ? queueHandler : found;
}

/** For debugging. It sees the results of each op that is run or traced. */
export const opObservers: { afterOp?(op: Op, outputs: readonly Tensor[]): void } = {};

/** Runs or traces an op whose inputs and attributes have been bound. */
export function dispatch(op: Op, inputs: readonly Tensor[], attrs: Attrs): Tensor[] {
  const { handler = handlerFor(op, inputs), recorders, effects } = currentContext();
  let outputs: Tensor[];
  try {
    if (op.whenWatched && recorders.some((recorder) => inputs.some((input) => recorder.isWatching(input)))) {
      const results = op.whenWatched(inputs, attrs);
      if (results) return results;
    }
    if (effects && op.effect) outputs = effects.handle(op, inputs, attrs);
    else outputs = handler ? handler.handle(op, inputs, attrs) : op.run(inputs.map(toHost), attrs);
  } catch (error) {
    throw blame(error, op.name);
  }
  if (recorders.length > 0 || handler?.isTracing) {
    for (const tensor of inputs) tensor.keep();
    for (const tensor of outputs) tensor.keep();
  }
  for (const recorder of recorders) recorder.recordOp(op, inputs, attrs, outputs);
  opObservers.afterOp?.(op, outputs);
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
