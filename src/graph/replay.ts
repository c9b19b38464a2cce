// Dispatches a function's ops again, one at a time, so that the current trace and tapes see each of them.

import { isDifferentiable } from "../autodiff/backward.ts";
import { currentContext, dispatch, inContext, type Recorder } from "../core/dispatch.ts";
import { unimplemented } from "../core/errors.ts";
import type { Tensor } from "../core/tensor.ts";
import { onTaskOf } from "./devices.ts";
import { infoOf } from "./graph.ts";
import { interpret } from "./interpret.ts";
import { type FunctionGraph, trace } from "./tracer.ts";

/** `inputs` includes what the function captured. */
export function replay(fn: FunctionGraph, inputs: readonly Tensor[]): Tensor[] {
  const given = fn.inputs.map((parameter, i) => [parameter, inputs[i]] as const);
  // A constant gives the tensor that was captured, and not a copy, since a tape may be watching it.
  const read = interpret(fn.body, given, ({ op, attrs, device, constant }, operands) =>
    constant ? [constant] : onTaskOf(device, () => dispatch(op, operands, attrs)),
  );
  return fn.outputs.map(read);
}

/** Records nothing, but makes each node take the form that it has under a tape. */
const WATCHING_ALL: Recorder = { isWatching: isDifferentiable, recordOp() {}, recordVariable() {} };

const beingTraced = new Set<FunctionGraph>();

/** The function as it runs under a tape: its calls are inlined, and its branches and loops save values. */
export function watchedForm(fn: FunctionGraph, parameters = fn.inputs.map(infoOf)): FunctionGraph {
  if (beingTraced.has(fn)) throw unimplemented(`the function ${fn.name} calls itself, and so has no gradient.`);
  beingTraced.add(fn);
  try {
    const watched = trace(fn.name, parameters, (inputs) =>
      inContext({ ...currentContext(), recorders: [WATCHING_ALL] }, () => replay(fn, inputs)),
    );
    return { ...watched, options: fn.options };
  } finally {
    beingTraced.delete(fn);
  }
}
