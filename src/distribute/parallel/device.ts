import { describeValue, fromValues } from "../../core/create.ts";
import { currentContext, inContext, OUTERMOST } from "../../core/dispatch.ts";
import type { DType } from "../../core/dtypes.ts";
import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { addDevice, device } from "../../graph/devices.ts";
import { LOCAL_TASK } from "../../graph/placement.ts";
import { Identity } from "../../ops/basic.ts";
import { exchange } from "../exchange-op.ts";
import { type CollectiveReduceOp, checkReduction, checkTensor, combinerOf, finish } from "../reductions.ts";
import { ParallelHandler } from "./handler.ts";
import { ParallelTensor } from "./tensor.ts";

let deviceCount = 0;

function refuseTracing(caller: string): void {
  if (currentContext().handler?.isTracing)
    throw failedPrecondition(`${caller} does not work inside tf.function. Pass parallel tensors in and out.`);
}

/**
 * A device that runs each op on several underlying devices. Its tensors have a component on each, and the components
 * may differ in shape. Ops run where their inputs are, so a scope is needed only to create variables or random numbers.
 */
export class ParallelDevice {
  /** The name for `tf.device`. */
  readonly name: string;
  /** The full names of the underlying devices. */
  readonly components: readonly string[];
  readonly #handler: ParallelHandler;
  #remove: (() => void) | undefined;

  constructor(components: readonly string[]) {
    this.#handler = new ParallelHandler(components);
    const spec = LOCAL_TASK.merge({ deviceType: "PARALLEL", deviceIndex: deviceCount++ });
    [this.name, this.components] = [`${spec}`, this.#handler.components.map(String)];
    this.#remove = addDevice(spec, this.#handler);
  }

  /** Each component's index. */
  get deviceIds(): Tensor<"int32"> {
    return this.pack(this.components.map((_, i) => fromValues(i, "int32")));
  }

  /** Runs a synchronous callback's ops on this device. */
  scope<T>(callback: () => T): T {
    if (!this.#remove) throw failedPrecondition(`${this.name} is closed.`);
    return device(this.name, callback);
  }

  /** Makes a parallel tensor from one tensor per component. Gradients flow through neither `pack` nor `unpack`. */
  pack<D extends DType>(tensors: readonly Tensor<D>[]): Tensor<D> {
    refuseTracing("pack");
    const count = this.components.length;
    if (!Array.isArray(tensors) || tensors.length !== count) {
      const found = Array.isArray(tensors) ? tensors.length : describeValue(tensors);
      throw invalidArgument(`pack needs an array of ${count} tensors, one for each component, but got ${found}.`);
    }
    const parts = inContext(OUTERMOST, () => tensors.map((tensor) => checkTensor(tensor, "pack")));
    if (parts.some((part) => part instanceof ParallelTensor))
      throw invalidArgument("pack: a tensor is packed already.");
    if (parts.some(({ dtype }) => dtype !== parts[0].dtype))
      throw invalidArgument(`pack needs one dtype, but got ${parts.map(({ dtype }) => dtype).join(", ")}.`);
    const placed = this.#handler.each((i) => Identity({ input: parts[i] }) as Tensor<D>);
    return new ParallelTensor(this.#handler, placed);
  }

  /** The components of a tensor or a variable. An ordinary tensor is the same on all. */
  unpack<D extends DType>(tensor: Tensor<D>): Tensor<D>[] {
    refuseTracing("unpack");
    const value = inContext(OUTERMOST, () => checkTensor(tensor, "unpack"));
    return this.components.map((_, i) => this.#handler.componentOf(value, i) as Tensor<D>);
  }

  /** Outside a trace, a collective runs here even if its input is an ordinary tensor. */
  #here<T>(body: () => T): T {
    const context = currentContext();
    return context.handler?.isTracing ? body() : inContext({ ...context, handler: this.#handler }, body);
  }

  /**
   * Reduces the components, and gives each the result. It works in `tf.function`, and a sum or a mean has a gradient.
   */
  allReduce<D extends DType>(tensor: Tensor<D>, op: CollectiveReduceOp = "sum"): Tensor<D> {
    const value = checkTensor(tensor, "allReduce");
    checkReduction(value, op, "allReduce");
    return this.#here(() => finish(exchange(value, combinerOf(op)), op, this.components.length)) as Tensor<D>;
  }

  /** Concatenates the components along the first axis, and gives each the result. */
  allGather<D extends DType>(tensor: Tensor<D>): Tensor<D> {
    return this.#here(() => exchange(checkTensor(tensor, "allGather"), "gather")) as Tensor<D>;
  }

  /** Takes the name out of `tf.listDevices`. Tensors that exist stay usable. */
  close(): void {
    this.#remove?.();
    this.#remove = undefined;
  }
}
