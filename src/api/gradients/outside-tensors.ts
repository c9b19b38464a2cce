import { isDifferentiable } from "../../autodiff/backward.ts";
import { ShapeOnlyTensor } from "../../autodiff/shape-only-tensor.ts";
import type { Attrs } from "../../core/attrs.ts";
import type { Op, Recorder } from "../../core/dispatch.ts";
import type { Tensor } from "../../core/tensor.ts";

/** Records the tensors that ops take from outside: arguments, variable handles and closed-over tensors. */
export class OutsideTensors implements Recorder {
  readonly found = new Set<Tensor>();
  /** The handles of the trainable variables that were read. */
  readonly handles = new Set<Tensor>();
  readonly #made = new WeakSet<Tensor>();
  readonly #watchesAll: boolean;

  /** Without `watchesAll`, it sees the ops inside a compiled call only if another recorder asks for them. */
  constructor(watchesAll: boolean) {
    this.#watchesAll = watchesAll;
  }

  isWatching(): boolean {
    return this.#watchesAll;
  }

  recordVariable(handle: Tensor): void {
    this.handles.add(handle);
  }

  recordOp(_op: Op, inputs: readonly Tensor[], _attrs: Attrs, outputs: readonly Tensor[]): void {
    for (const input of inputs) {
      // An outline is an inner tensor of a compiled call.
      if (isDifferentiable(input) && !this.#made.has(input) && !(input instanceof ShapeOnlyTensor))
        this.found.add(input);
    }
    for (const output of outputs) this.#made.add(output);
  }
}
