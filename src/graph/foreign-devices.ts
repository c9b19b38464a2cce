// Devices in other processes. A cluster registers its devices here while it is connected.

import type { Handler } from "../core/context.ts";
import { DeviceSpec } from "../core/device-spec.ts";
import { invalidArgument } from "../core/errors.ts";
import type { FunctionGraph } from "./tracer.ts";
import { reachableNodes } from "./walk.ts";

export interface ForeignDevice extends Handler {
  readonly spec: DeviceSpec;
}

export const foreignDevices = new Set<ForeignDevice>();

/** Whether a device name refers to a task other than this process. */
export const namesForeignTask = ({ job, task }: DeviceSpec): boolean => (job ? job !== "localhost" : Boolean(task));

/** Returns the cluster device that a name selects, if it names another task. Soft placement stays within that task. */
export function chooseForeignDevice(wanted: DeviceSpec, isSoft: boolean): ForeignDevice | undefined {
  if (foreignDevices.size === 0 || !namesForeignTask(wanted)) return undefined;
  const { job, replica, task } = wanted;
  const devices = [...foreignDevices];
  const find = (spec: DeviceSpec): ForeignDevice | undefined =>
    devices.find((device) => spec.isCompatibleWith(device.spec));
  const found = find(wanted) ?? (isSoft ? find(new DeviceSpec({ job, replica, task })) : undefined);
  if (found) return found;
  throw invalidArgument(
    `There is no device ${wanted}. The cluster has: ${devices.map(({ spec }) => spec).join(", ")}.`,
  );
}

const firstAsked = new WeakMap<FunctionGraph, DeviceSpec | undefined>();

/** The first device of another task that any node of the function, or of its callees, asks for. */
function askedBy(fn: FunctionGraph): DeviceSpec | undefined {
  for (const { device } of reachableNodes(fn)) {
    const spec = device ? DeviceSpec.fromString(device) : undefined;
    if (spec && namesForeignTask(spec)) return spec;
  }
  return undefined;
}

/** The device that runs a function whose nodes ask for devices of a cluster. */
export function foreignDeviceOf(fn: FunctionGraph): ForeignDevice | undefined {
  if (foreignDevices.size === 0) return undefined;
  if (!firstAsked.has(fn)) firstAsked.set(fn, askedBy(fn));
  const asked = firstAsked.get(fn);
  return asked && chooseForeignDevice(asked, true);
}
