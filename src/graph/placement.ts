// Decides the device of each node, from the devices that nodes request and their colocation constraints.

import { activeGpu, activeGpus } from "../backends/gpu/open.ts";
import { DeviceSpec } from "../core/device-spec.ts";
import { invalidArgument } from "../core/errors.ts";
import type { Place } from "../core/placement.ts";
import { colocatedNames } from "./extras.ts";
import { forNode, type Graph, type Operation } from "./graph.ts";

/** The most logical CPU devices that there may be. */
const MAX_CPU_DEVICES = 1024;

export const LOCAL_TASK = new DeviceSpec({ job: "localhost", replica: 0, task: 0 });

/** Logical devices. They share one memory and one pool of threads. */
export function cpuDevices(count: number, source: string): DeviceSpec[] {
  if (!Number.isInteger(count) || count < 1 || count > MAX_CPU_DEVICES) {
    throw invalidArgument(`${source} must be a whole number from 1 to ${MAX_CPU_DEVICES}, but is ${count}.`);
  }
  return Array.from({ length: count }, (_, deviceIndex) => LOCAL_TASK.merge({ deviceType: "CPU", deviceIndex }));
}

const gpuSpecs: DeviceSpec[] = [];

/** The GPUs, while a GPU back end runs. */
export const gpuDevices = (): DeviceSpec[] =>
  activeGpus().map((_, deviceIndex) => {
    gpuSpecs[deviceIndex] ??= LOCAL_TASK.merge({ deviceType: "GPU", deviceIndex });
    return gpuSpecs[deviceIndex];
  });

export const placeOfSpec = ({ deviceType, deviceIndex }: DeviceSpec): Place | undefined =>
  deviceType === "CPU" ? "CPU" : deviceType === "GPU" ? deviceIndex : undefined;

/** The device that a node asks for while there is a choice. Asking for the only GPU is the same as not asking. */
export function placeOf({ device }: Pick<Operation, "device">): Place | undefined {
  const place = device !== "" && activeGpu() ? placeOfSpec(DeviceSpec.fromString(device)) : undefined;
  return place === "CPU" || activeGpus().length > 1 ? place : undefined;
}

/** The first device that fits, a GPU before any other. Soft placement falls back on one of the same type, and then on any. */
export function chooseDevice(wanted: DeviceSpec, devices: readonly DeviceSpec[], isSoft: boolean): DeviceSpec {
  const find = (spec: DeviceSpec): DeviceSpec | undefined => {
    const fitting = devices.filter((device) => spec.isCompatibleWith(device));
    return fitting.find((device) => gpuSpecs.includes(device)) ?? fitting[0];
  };
  const exact = find(wanted);
  if (exact) return exact;
  if (isSoft) return find(new DeviceSpec({ deviceType: wanted.deviceType })) ?? devices[0];
  throw invalidArgument(`There is no device ${wanted}, and soft placement is off. There are: ${devices.join(", ")}.`);
}

/** The nodes that must share this one's device: those in its colocation attribute, and those whose resources it takes. */
function partnersOf({ graph, op, attrs, inputs, extras }: Operation): Operation[] {
  const references = op.inputs.filter(({ isRef }) => isRef).map(({ name }) => name);
  const isReference = op.flagsFor(op.inputs, attrs, references);
  const states = inputs.filter(({ dtype }, i) => dtype === "resource" || isReference[i]);
  // A frozen graph may name nodes that were cut from it.
  const named = colocatedNames(extras).flatMap((name) => graph.findOperation(name) ?? []);
  // A call's body is placed apart from the call, so its handles may be on several devices.
  const isCall = Object.values(op.attrs).some(({ kind }) => kind === "func");
  return isCall ? named : [...named, ...states.map(({ operation }) => operation)];
}

/** The devices of a graph's nodes, as the graph is now. A placement error is raised only when that node's device is asked for. */
export class Placement {
  readonly #partners = new Map<Operation, Operation[]>();
  readonly #chosen = new Map<Operation, DeviceSpec>();
  readonly #devices: readonly DeviceSpec[];
  readonly #isSoft: boolean;

  constructor(graph: Graph, devices: readonly DeviceSpec[], isSoft: boolean) {
    this.#devices = devices;
    this.#isSoft = isSoft;
    const link = (from: Operation, to: Operation): void => {
      if (!this.#partners.get(from)?.push(to)) this.#partners.set(from, [to]);
    };
    for (const node of graph.operations) {
      for (const partner of partnersOf(node)) {
        link(node, partner);
        link(partner, node);
      }
    }
  }

  deviceOf(node: Operation): DeviceSpec {
    const known = this.#chosen.get(node);
    if (known) return known;
    const group = new Set([node]);
    for (const member of group) for (const partner of this.#partners.get(member) ?? []) group.add(partner);
    const device = forNode(node.name, node.type, () =>
      chooseDevice(this.#wantedBy(group), this.#devices, this.#isSoft),
    );
    for (const member of group) this.#chosen.set(member, device);
    return device;
  }

  #wantedBy(group: ReadonlySet<Operation>): DeviceSpec {
    let wanted = new DeviceSpec();
    for (const { name, device } of group) {
      if (!device) continue;
      const own = DeviceSpec.fromString(device);
      if (own.isCompatibleWith(wanted)) wanted = wanted.merge(own);
      else if (!this.#isSoft) {
        throw invalidArgument(`must be with ${name}, which asks for ${own}, but also on ${wanted}.`);
      }
    }
    return wanted;
  }
}
