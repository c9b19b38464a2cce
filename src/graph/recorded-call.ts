// Calls a function under tapes. The forward pass runs compiled, and returns the values that gradients need as extra
// outputs. Its nodes are then recorded one by one, so gradients of any order work as they do eagerly.

import { isDifferentiable, savedFlags } from "../autodiff/backward.ts";
import { ShapeOnlyTensor } from "../autodiff/shape-only-tensor.ts";
import type { Recorder } from "../core/dispatch.ts";
import { isHandle } from "../core/dtypes.ts";
import { LruCache } from "../core/lru.ts";
import { isFullyKnown } from "../core/shape.ts";
import type { Suspendable } from "../core/suspension.ts";
import type { Tensor } from "../core/tensor.ts";
import { Executor } from "./executor/executor.ts";
import type { Operation, SymbolicTensor } from "./graph.ts";
import { watchedForm } from "./replay.ts";
import type { FunctionGraph } from "./tracer.ts";

/** The nodes that a gradient could flow through to `watched`. Their differentiable outputs are added to `watched`. */
export const nodesDownstream = (fn: FunctionGraph, watched: Set<Tensor>): Operation[] =>
  fn.body.filter(({ op, inputs, outputs }) => {
    if (op.definition.gradient === null || !inputs.some((input) => watched.has(input))) return false;
    for (const output of outputs) if (isDifferentiable(output)) watched.add(output);
    return true;
  });

/** As `nodesDownstream`, but only those that lead to an output of the function. */
function differentiablePath(fn: FunctionGraph, watched: Set<Tensor>): Operation[] {
  const downstream = nodesDownstream(fn, watched);
  const reached = new Set(fn.outputs);
  const path = downstream.reverse().filter(({ inputs, outputs }) => {
    if (!outputs.some((output) => reached.has(output) && watched.has(output))) return false;
    for (const input of inputs) reached.add(input);
    return true;
  });
  return path.reverse();
}

class RecordedCall {
  readonly #fn: FunctionGraph;
  readonly #recorded: readonly Operation[];
  readonly #fetched: readonly SymbolicTensor[];
  readonly #executor: Executor;

  constructor(original: FunctionGraph, inputs: readonly Tensor[], isWatched: (tensor: Tensor) => boolean) {
    const fn = original.body.some(({ op }) => op.whenWatched) ? watchedForm(original) : original;
    const watched = new Set<Tensor>(
      givenValues(fn, inputs).flatMap(([tensor, value]) => (isWatched(value) ? [tensor] : [])),
    );
    const fetched = new Set(fn.outputs);
    this.#fn = fn;
    this.#recorded = differentiablePath(fn, watched);
    for (const { op, attrs, inputs, outputs } of this.#recorded) {
      const wanted = inputs.map((input) => watched.has(input));
      const isSaved = savedFlags(op, attrs, wanted);
      for (const [i, tensor] of [...inputs, ...outputs].entries()) {
        if (isSaved[i] || isHandle(tensor.dtype) || !isFullyKnown(tensor.partialShape)) fetched.add(tensor);
      }
    }
    this.#fetched = [...fetched];
    this.#executor = new Executor({ ...fn, options: original.options, outputs: this.#fetched });
  }

  *run(inputs: readonly Tensor[], recorders: readonly Recorder[]): Suspendable<Tensor[]> {
    const results = yield* this.#executor.call(inputs);
    const values = new Map<Tensor, Tensor>([
      ...this.#fetched.map((tensor, i) => [tensor, results[i]] as const),
      ...givenValues(this.#fn, inputs),
    ]);
    const read = (tensor: Tensor): Tensor =>
      values.get(tensor) ?? (values.set(tensor, new ShapeOnlyTensor(tensor.dtype, tensor.dims)).get(tensor) as Tensor);
    for (const { op, attrs, inputs: operands, outputs } of this.#recorded) {
      for (const recorder of recorders) recorder.recordOp(op, operands.map(read), attrs, outputs.map(read));
    }
    return this.#fn.outputs.map(read);
  }
}

/** The eager tensors that a tape may be watching in a call: its inputs and its constants. */
function givenValues(fn: FunctionGraph, inputs: readonly Tensor[]): (readonly [SymbolicTensor, Tensor])[] {
  return [
    ...fn.inputs.map((placeholder, i) => [placeholder, inputs[i]] as const),
    ...fn.body.flatMap(({ outputs, constant }) => (constant ? [[outputs[0], constant] as const] : [])),
  ];
}

/** How many combinations of watched tensors are cached for one function. */
const CAPACITY = 8;
const recordedCalls = new WeakMap<FunctionGraph, LruCache<string, RecordedCall>>();

/** Returns the recorded form of this call, or `undefined` if none of its inputs and constants is watched. */
export function recordedCallFor(
  fn: FunctionGraph,
  inputs: readonly Tensor[],
  isWatched: (tensor: Tensor) => boolean,
): RecordedCall | undefined {
  const key = givenValues(fn, inputs)
    .flatMap(([, value], i) => (isWatched(value) ? [i] : []))
    .join();
  if (!key) return undefined;
  const calls = recordedCalls.get(fn) ?? new LruCache<string, RecordedCall>(CAPACITY);
  recordedCalls.set(fn, calls);
  return calls.get(key) ?? calls.set(key, new RecordedCall(fn, inputs, isWatched));
}
