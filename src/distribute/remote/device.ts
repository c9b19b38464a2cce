// Chooses the remote device for an op or a function call, and submits it as a job.

import type { Attrs, FunctionRef } from "../../core/attrs.ts";
import type { DeviceSpec } from "../../core/device-spec.ts";
import { dispatch, getOp, type Handler, type Op } from "../../core/dispatch.ts";
import { type Content, isHandle } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { queueHandler } from "../../core/pending.ts";
import { partialSizeOf } from "../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../core/tensor.ts";
import { attrToProto } from "../../formats/attr-value.ts";
import { asksForLocalDevice } from "../../graph/devices.ts";
import type { ForeignDevice } from "../../graph/foreign-devices.ts";
import { valueFromParts } from "../../graph/inference.ts";
import { type FunctionGraph, trace } from "../../graph/tracer.ts";
import type { ClusterLibrary } from "./library.ts";
import type { RemoteTask } from "./task.ts";
import type { ClusterWork, RemoteJob } from "./work.ts";

/** TensorFlow's name for a resource that has none, and lives as long as its handle. */
const ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
/** Integer tensors up to this size are treated as shapes and axes. */
const MAX_SHAPE_ELEMENTS = 64;

const isShapeLike = ({ dtype, shape }: TensorInfo): boolean =>
  (dtype === "int32" || dtype === "int64") && partialSizeOf(shape) >= 0 && partialSizeOf(shape) <= MAX_SHAPE_ELEMENTS;

export class RemoteDevice implements ForeignDevice {
  readonly isTracing = false;
  readonly keepsOrder = true;
  readonly spec: DeviceSpec;
  readonly name: string;
  readonly task: RemoteTask;
  readonly work: ClusterWork;
  readonly #library: ClusterLibrary;
  /** Identity functions, by dtype, that move a tensor to this device. */
  readonly #transferFunctions = new Map<string, FunctionGraph>();

  /** Handles the ops that are outside any device scope and have an input on this device. */
  readonly follower: Handler = {
    isTracing: false,
    keepsOrder: true,
    handle: (op, inputs, attrs) =>
      asksForLocalDevice() && !inputs.some((input) => this.#isPinned(input))
        ? queueHandler.handle(op, inputs, attrs)
        : this.handle(op, inputs, attrs),
    call: (fn, inputs) => (asksForLocalDevice() ? undefined : this.call(fn, inputs)),
  };

  constructor(spec: DeviceSpec, task: RemoteTask, work: ClusterWork, library: ClusterLibrary) {
    this.spec = spec;
    this.name = spec.toString();
    this.task = task;
    this.work = work;
    this.#library = library;
  }

  /** Variables and lists cannot move, so ops on them run on their device. */
  #isPinned(tensor: Tensor): boolean {
    return isHandle(tensor.dtype) && this.work.owns(tensor);
  }

  #isPinnedElsewhere(tensor: Tensor): boolean {
    return isHandle(tensor.dtype) && !this.work.owns(tensor);
  }

  handle(op: Op, inputs: readonly Tensor[], attrs: Attrs): Tensor[] {
    const pinned = inputs.filter((input) => this.work.owns(input)).filter(({ dtype }) => isHandle(dtype));
    if (inputs.some((input) => this.#isPinnedElsewhere(input))) {
      if (pinned.length === 0) return queueHandler.handle(op, inputs, attrs);
      throw invalidArgument(
        `it takes handles of both this process and ${pinned[0].device.name}, and neither can move.`,
      );
    }

    const infos = inputs.map((input) => input.info());
    const outputs = op.infer(infos, attrs);
    // Shape arithmetic runs locally, so that the shapes of later results can be inferred from it.
    if (!op.effect && outputs.every(isShapeLike)) {
      const known = outputs.map(valueFromParts);
      if (known.every((value) => value !== undefined)) return known.map((value) => value.withShape(value.dims));
      if (inputs.length > 0 && inputs.every((input) => !input.handler && isShapeLike(input.info())))
        return queueHandler.handle(op, inputs, attrs);
    }

    const device = pinned[0]?.device ?? this;
    const takesFunctions = Object.values(op.attrs).some(({ kind }) => kind === "func");
    if (takesFunctions) {
      const parameters = infos.map(({ dtype, shape, content }) => ({ dtype, shape, content }));
      const fn = trace(op.name, parameters, (operands) => dispatch(op, operands, attrs));
      return device.#call(fn, inputs, outputs);
    }
    const protos = Object.entries(op.attrs).map(([key, spec]) => [key, attrToProto(attrs[key], spec)]);
    return this.work.submit(device, {
      label: op.name,
      operation: { name: op.name, attrs: Object.fromEntries(protos) },
      inputs: inputs.map((input) => device.#transferHere(input)),
      outputs,
      effect: op.effect,
    });
  }

  /**
   * Moves a tensor here through a function call, since only a function's arguments may be on another task. The servers
   * then transfer it directly.
   */
  #transferHere(tensor: Tensor): Tensor {
    if (
      !this.work.owns(tensor) ||
      isHandle(tensor.dtype) ||
      (tensor.device.task === this.task && !tensor.mayLieElsewhere)
    )
      return tensor;
    const { dtype } = tensor;
    if (!this.#transferFunctions.has(dtype)) {
      const mover = trace("move", [{ dtype, shape: null }], (inputs) =>
        dispatch(getOp("Identity"), inputs, { T: dtype }),
      );
      mover.outputs[0].operation.setDevice(this.name);
      this.#transferFunctions.set(dtype, mover);
    }
    return this.#call(this.#transferFunctions.get(dtype) as FunctionGraph, [tensor], [tensor.info()])[0];
  }

  /** The function's nodes may request any device of the cluster. Nodes without a request run on this one. */
  call(ref: FunctionRef, inputs: readonly Tensor[]): Tensor[] | undefined {
    const fn = ref as FunctionGraph;
    if (inputs.some((input) => this.#isPinnedElsewhere(input))) return undefined;
    return this.#call(
      fn,
      inputs,
      fn.outputs.map((output) => output.info()),
    );
  }

  #call(fn: FunctionGraph, inputs: readonly Tensor[], outputs: readonly TensorInfo[]): Tensor[] {
    const { name, library, devices } = this.#library.export(fn);
    const effects = fn.body.map(({ op }) => op.effect);
    const job: RemoteJob = {
      label: fn.name,
      operation: { name, isFunction: true },
      inputs,
      outputs,
      effect: effects.includes("write") ? "write" : effects.find(Boolean),
      library,
      partners: [...this.work.devices.values()].filter(({ spec }) =>
        devices.some((asked) => (asked.job ?? asked.task) !== undefined && asked.isCompatibleWith(spec)),
      ),
    };
    return this.work.submit(this, job);
  }

  createVariable(name: string, { dtype, shape }: Content): Tensor {
    const op = getOp("VarHandleOp");
    const attrs = { container: "", shared_name: ANONYMOUS, debug_name: name, dtype, shape, allowed_devices: [] };
    return this.handle(op, [], attrs)[0];
  }
}
