// The devices of eager calls, and the scopes that choose among them.

import type { AttributeValue } from "../core/attrs.ts";
import { DeviceSpec, mergeDeviceNames } from "../core/device-spec.ts";
import { currentContext, EAGER, type Handler, inContext } from "../core/dispatch.ts";
import { alreadyExists, invalidArgument, refusePromise, unimplemented } from "../core/errors.ts";
import { onCpu, onPlace } from "../core/placement.ts";
import { dtypesOf } from "../core/signature.ts";
import { Tensor } from "../core/tensor.ts";
import { variablePlacement } from "../ops/state/variable.ts";
import { chooseForeignDevice, type ForeignDevice, foreignDevices, namesForeignTask } from "./foreign-devices.ts";
import { chooseDevice, cpuDevices, gpuDevices, LOCAL_TASK, placeOf, placeOfSpec } from "./placement.ts";
import { currentGraph, inScope } from "./scopes.ts";

/** One op, as a custom device receives it. */
export interface DeviceCall {
  /** The name of the op. */
  readonly type: string;
  readonly inputs: readonly Tensor[];
  readonly attrs: Readonly<Record<string, AttributeValue>>;
  /** Runs the op on the CPU, on its own inputs or on others of the same dtypes. */
  runOnCpu(inputs?: readonly Tensor[]): Tensor[];
}

/** A user-defined way to run the ops of a `tf.device` scope. Ops that `execute` itself calls run on the CPU. */
export interface CustomDevice {
  /** Gives the op's outputs, flat. */
  execute(call: DeviceCall): readonly Tensor[];
}

/** @internal */
export const deviceSettings = { cpus: cpuDevices(1, "The count"), softPlacement: true };

const customDevices = new Map<DeviceSpec, Handler>();

/** What the open scopes ask for. Scopes span only synchronous calls, so one variable serves all concurrent work. */
let wanted = new DeviceSpec();

const allDevices = (): DeviceSpec[] => [...deviceSettings.cpus, ...gpuDevices(), ...customDevices.keys()];
const foreignDeviceFor = (spec: DeviceSpec): ForeignDevice | undefined =>
  chooseForeignDevice(spec, deviceSettings.softPlacement);
const eagerDeviceFor = (spec: DeviceSpec): DeviceSpec =>
  foreignDeviceFor(spec)?.spec ?? chooseDevice(spec, allDevices(), deviceSettings.softPlacement);
const handlerOf = (spec: DeviceSpec): Handler | undefined =>
  foreignDeviceFor(spec) ?? customDevices.get(eagerDeviceFor(spec));

/** Whether a scope has chosen a device of this process, so that ops do not follow their inputs elsewhere. */
export const asksForLocalDevice = (): boolean => `${wanted}` !== "" && !foreignDeviceFor(wanted);

// A variable that is made while a function is traced belongs to the scopes both inside and outside the function.
variablePlacement.device = () =>
  foreignDeviceFor(wanted.merge(DeviceSpec.fromString(currentGraph()?.scope.device ?? ""))) ?? handlerOf(wanted);

/** The full names of the CPU devices, of the GPUs, of the custom ones, and then of those of connected clusters. */
export function listDevices(): string[] {
  return [...allDevices(), ...[...foreignDevices].map(({ spec }) => spec)].map(String);
}

/** The device that runs an eager op here. While a graph is built, it is the name that a new node would ask for. */
export function currentDevice(): string {
  return currentGraph()?.scope.device ?? eagerDeviceFor(wanted).toString();
}

/** Runs a synchronous callback's ops on a device. The name may be partial; an enclosing scope gives the other parts. */
export function device<T>(name: string, callback: () => T): T {
  const spec = DeviceSpec.fromString(name);
  const body = (): T => refusePromise(callback(), "tf.device");
  const graph = currentGraph();
  if (graph) {
    if ([...customDevices.keys()].some(({ deviceType }) => deviceType === spec.deviceType)) {
      throw unimplemented(`A graph cannot place nodes on the custom device ${spec}. Call the function in its scope.`);
    }
    return inScope(graph, { device: mergeDeviceNames(graph.scope.device, name) }, body);
  }
  return onEagerDevice(spec, body);
}

/** As `device`, outside all graphs. */
export function onEagerDevice<T>(spec: DeviceSpec, body: () => T): T {
  const outer = wanted;
  wanted = outer.merge(spec);
  try {
    const placed = (): T => onPlace(placeOfSpec(wanted) ?? 0, body);
    return inContext({ ...currentContext(), handler: handlerOf(wanted) }, placed);
  } finally {
    wanted = outer;
  }
}

/** For a node that is dispatched again: it keeps its device where that is one of a cluster, or one of several here. */
export function onTaskOf<T>(name: string, body: () => T): T {
  const matters = name !== "" && (foreignDevices.size > 0 || currentGraph());
  const keeps = matters && (namesForeignTask(DeviceSpec.fromString(name)) || placeOf({ device: name }) !== undefined);
  return keeps ? device(name, body) : body();
}

function checkDTypes(tensors: readonly Tensor[], dtypes: readonly string[], role: string): void {
  const fits = Array.isArray(tensors) && tensors.length === dtypes.length;
  if (!fits || tensors.some((tensor, i) => !(tensor instanceof Tensor) || tensor.dtype !== dtypes[i])) {
    throw invalidArgument(`a custom device must give an array of ${role} with the dtypes [${dtypes.join(", ")}].`);
  }
}

function handlerFor(custom: CustomDevice): Handler {
  return {
    isTracing: false,
    handle(op, inputs, attrs) {
      const runOnCpu = (operands = inputs): Tensor[] => {
        checkDTypes(operands, dtypesOf(op.inputs, attrs), "inputs");
        return op.run(
          operands.map((operand) => operand.host()),
          attrs,
        );
      };
      const outputs = inContext(EAGER, () => onCpu(() => custom.execute({ type: op.name, inputs, attrs, runOnCpu })));
      checkDTypes(refusePromise(outputs, "A custom device"), dtypesOf(op.outputs, attrs), "outputs");
      // A tape tells tensors apart by identity, so an input that is returned must be a new object.
      return outputs.map((output) => output.host().withShape(output.dims));
    },
  };
}

/** Registers a handler that `tf.device` can choose. Returns a function that removes it. */
export function addDevice(spec: DeviceSpec, handler: Handler): () => void {
  if (listDevices().includes(`${spec}`)) throw alreadyExists(`The device ${spec} is already registered.`);
  customDevices.set(spec, handler);
  return () => customDevices.delete(spec);
}

/** Adds a device under a name such as `/device:LOGGER:0`, for `tf.device` to choose. Gives its full name. */
export function registerDevice(name: string, custom: CustomDevice): string {
  const spec = LOCAL_TASK.merge(DeviceSpec.fromString(name));
  if (!spec.deviceType || spec.deviceType === "CPU" || spec.deviceIndex === undefined) {
    throw invalidArgument(
      `A custom device needs a type of its own and an index, as /device:LOGGER:0 has, not ${name}.`,
    );
  }
  if (typeof custom?.execute !== "function") throw invalidArgument("A custom device needs an execute method.");
  addDevice(spec, handlerFor(custom));
  return spec.toString();
}
