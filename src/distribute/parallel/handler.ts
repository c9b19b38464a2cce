// Runs each op, or each whole function, on all the components of a parallel device.

import type { Attrs, FunctionRef } from "../../core/attrs.ts";
import { describeValue } from "../../core/create.ts";
import { DeviceSpec } from "../../core/device-spec.ts";
import { dispatch, type Handler, inContext, type Op, OUTERMOST } from "../../core/dispatch.ts";
import type { Content } from "../../core/dtypes.ts";
import { fromHandle } from "../../core/elements.ts";
import { blame, invalidArgument } from "../../core/errors.ts";
import { runLater, runNow, type Suspendable, wrapSteps } from "../../core/suspension.ts";
import type { Tensor } from "../../core/tensor.ts";
import { callGraph } from "../../graph/call.ts";
import { listDevices, onEagerDevice } from "../../graph/devices.ts";
import type { FunctionGraph } from "../../graph/tracer.ts";
import { Identity } from "../../ops/basic.ts";
import { variablePlacement } from "../../ops/state/variable.ts";
import { VariableState } from "../../ops/state/variables.ts";
import { contribution, type ExchangeAttrs, isExchange } from "../exchange-op.ts";
import { combine, type ExchangeKind } from "../reductions.ts";
import { ParallelTensor } from "./tensor.ts";

function resolveDevices(names: readonly string[]): DeviceSpec[] {
  if (!Array.isArray(names) || names.length === 0 || names.some((name) => typeof name !== "string"))
    throw invalidArgument(`The devices must be an array of one or more names, but are ${describeValue(names)}.`);
  const known = listDevices().map((name) => DeviceSpec.fromString(name));
  const found = names.map((name) => {
    const spec = known.find((device) => DeviceSpec.fromString(name).isCompatibleWith(device));
    if (!spec) throw invalidArgument(`There is no device ${name}. There are: ${known.join(", ")}.`);
    return spec;
  });
  const repeated = found.find((spec, i) => found.indexOf(spec) !== i);
  if (repeated) throw invalidArgument(`The device ${repeated} is named twice.`);
  return found;
}

/** A resource that is not on the parallel device, so that all the components would use the same one. */
const isShared = (tensor: Tensor): boolean => tensor.dtype === "resource" && !(tensor instanceof ParallelTensor);

/** Versions of functions that take their captures as arguments, since each component has its own captures. */
const opened = /* @__PURE__ */ new WeakMap<FunctionGraph, FunctionGraph>();

export class ParallelHandler implements Handler {
  readonly isTracing = false;
  readonly keepsOrder = true;
  readonly components: readonly DeviceSpec[];

  constructor(names: readonly string[]) {
    this.components = resolveDevices(names);
  }

  #on<T>(index: number, body: () => T): T {
    return inContext(OUTERMOST, () => onEagerDevice(this.components[index], body));
  }

  /** After a failure, the later components do not run. */
  each<T>(body: (index: number) => T): T[] {
    return this.components.map((spec, i) => {
      try {
        return this.#on(i, () => body(i));
      } catch (error) {
        throw blame(error, `on ${spec}`);
      }
    });
  }

  /** Like `each`, but runs the components concurrently. The first failure cancels the rest. */
  async eachAwaited<T>(work: (index: number) => Suspendable<T>): Promise<T[]> {
    const failure = new AbortController();
    const results = await Promise.all(
      this.components.map((spec, i) => {
        const placed = wrapSteps(work(i), (step) => this.#on(i, step));
        return runLater(placed, failure.signal).catch((error) => failure.abort(blame(error, `on ${spec}`)));
      }),
    );
    failure.signal.throwIfAborted();
    return results as T[];
  }

  /** A tensor's component. An ordinary tensor is the same on every component. */
  componentOf(tensor: Tensor, index: number): Tensor {
    if (!(tensor instanceof ParallelTensor)) return tensor;
    if (tensor.device !== this) throw invalidArgument("a tensor belongs to another parallel device. Unpack it first.");
    return tensor.components[index];
  }

  #map(inputs: readonly Tensor[], run: (operands: Tensor[]) => Tensor[]): Tensor[] {
    const results = this.each((i) => run(inputs.map((input) => this.componentOf(input, i))));
    return results[0].map(
      (_, k) =>
        new ParallelTensor(
          this,
          results.map((outputs) => outputs[k]),
        ),
    );
  }

  /** Combines the components' tensors on the first device, and copies the result to all. */
  combine(parts: readonly Tensor[], how: ExchangeKind): Tensor[] {
    const input = this.#on(0, () => combine(parts, how));
    return this.each(() => Identity({ input }));
  }

  handle(op: Op, inputs: readonly Tensor[], attrs: Attrs): Tensor[] {
    if (isExchange(op)) {
      const parts = this.each((i) => contribution(this.componentOf(inputs[0], i), attrs as ExchangeAttrs));
      return [new ParallelTensor(this, this.combine(parts, (attrs as ExchangeAttrs).how))];
    }
    if (inputs.some(isShared)) {
      if (!inputs.some((input) => input instanceof ParallelTensor))
        return this.#on(0, () => dispatch(op, inputs, attrs));
      if (op.effect === "write")
        throw invalidArgument(
          "a parallel tensor cannot change an ordinary variable. Make that on the parallel device.",
        );
    }
    return this.#map(inputs, (operands) => dispatch(op, operands, attrs));
  }

  call(ref: FunctionRef, inputs: readonly Tensor[]): Tensor[] | undefined {
    const fn = ref as FunctionGraph;
    const hasShared = inputs.some(isShared);
    if (fn.body.some(({ op }) => isExchange(op) || (hasShared && op.effect === "write"))) return undefined;
    if (!opened.has(fn)) opened.set(fn, { ...fn, captured: [] });
    return this.#map(inputs, (operands) => runNow(callGraph(opened.get(fn) as FunctionGraph, operands)));
  }

  createVariable(name: string, content: Content): ParallelTensor {
    const create = (): Tensor =>
      variablePlacement.device()?.createVariable?.(name, content) ??
      fromHandle("resource", new VariableState(name, content));
    return new ParallelTensor(this, this.each(create));
  }
}
