// Calls a function while tapes are watching. The forward pass runs compiled, with what the gradients need as further
// outputs. Its nodes are then put on the tapes one by one, so gradients of any order work as they do eagerly.

import { isDifferentiable } from "../autodiff/backward.ts";
import { Outline } from "../autodiff/outline.ts";
import type { Recorder } from "../core/dispatch.ts";
import { isHandle } from "../core/dtypes.ts";
import { isFullyKnown } from "../core/shape.ts";
import type { Suspendable } from "../core/suspension.ts";
import type { Tensor } from "../core/tensor.ts";
import { watchedForm } from "./control-flow/gradients/recording.ts";
import { Executor } from "./executor/executor.ts";
import type { Operation, SymbolicTensor } from "./graph.ts";
import type { FunctionGraph } from "./tracer.ts";

export class RecordedCall {
  readonly #fn: FunctionGraph;
  readonly #recorded: readonly Operation[];
  readonly #fetched: readonly SymbolicTensor[];
  readonly #executor: Executor;

  constructor(original: FunctionGraph) {
    const fn = original.body.some(({ op }) => op.whenWatched) ? watchedForm(original) : original;
    const fetched = new Set(fn.outputs);
    this.#fn = fn;
    this.#recorded = fn.body.filter(
      ({ op, inputs, outputs }) =>
        op.definition.gradient !== null && inputs.some(isDifferentiable) && outputs.some(isDifferentiable),
    );
    for (const { op, attrs, inputs, outputs } of this.#recorded) {
      const saves = op.definition.gradient?.saves;
      const isSaved = [...op.flagsFor(op.inputs, attrs, saves), ...op.flagsFor(op.outputs, attrs, saves)];
      for (const [i, tensor] of [...inputs, ...outputs].entries()) {
        if (isSaved[i] || isHandle(tensor.dtype) || !isFullyKnown(tensor.staticShape)) fetched.add(tensor);
      }
    }
    this.#fetched = [...fetched];
    this.#executor = new Executor({ ...fn, outputs: this.#fetched });
  }

  *run(inputs: readonly Tensor[], recorders: readonly Recorder[]): Suspendable<Tensor[]> {
    const results = yield* this.#executor.run(inputs.map((input) => input.host()));
    const values = new Map<Tensor, Tensor>(
      this.#fetched.map((tensor, i) => [tensor, results[i].withShape(results[i].shape)]),
    );
    for (const [i, placeholder] of this.#fn.inputs.entries()) values.set(placeholder, inputs[i]);
    for (const [tensor, value] of constantsOf(this.#fn)) values.set(tensor, value);
    const read = (tensor: Tensor): Tensor =>
      values.get(tensor) ?? (values.set(tensor, new Outline(tensor.dtype, tensor.shape)).get(tensor) as Tensor);
    for (const { op, attrs, inputs: operands, outputs } of this.#recorded) {
      for (const recorder of recorders) recorder.recordOp(op, operands.map(read), attrs, outputs.map(read));
    }
    return this.#fn.outputs.map(read);
  }
}

/** The eager tensors that a function holds as constants. A tape may be watching one. */
export function constantsOf(fn: FunctionGraph): [SymbolicTensor, Tensor][] {
  return fn.body
    .filter(({ op }) => op.name === "Const")
    .map(({ outputs, attrs }) => [outputs[0], attrs.value as Tensor]);
}
