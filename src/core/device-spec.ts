import { invalidArgument } from "./errors.ts";
import { checkOptions } from "./options.ts";

/** The parts of a device's name. A missing part matches anything. */
export interface DeviceParts {
  readonly job?: string;
  readonly replica?: number;
  readonly task?: number;
  readonly deviceType?: string;
  readonly deviceIndex?: number;
}

const PARTS = ["job", "replica", "task", "deviceType", "deviceIndex"] as const;

const named = (text: string | undefined): string | undefined => (text === "*" ? undefined : text);
const numbered = (text: string | undefined): number | undefined => (named(text) ? Number(text) : undefined);

function parseSegment(segment: string): DeviceParts | undefined {
  const [, job] = /^job:([A-Za-z]\w*|\*)$/.exec(segment) ?? [];
  if (job) return { job: named(job) };
  const [, part, number] = /^(replica|task):(\d{1,9}|\*)$/.exec(segment) ?? [];
  if (part) return { [part]: numbered(number) };
  const [, type, index] =
    /^device:([A-Za-z]\w*|\*)(?::(\d{1,9}|\*))?$/.exec(segment) ?? /^(cpu|gpu)(?::(\d{1,9}|\*))?$/i.exec(segment) ?? [];
  if (!type) return undefined;
  return { deviceType: /^[cg]pu$/i.test(type) ? type.toUpperCase() : named(type), deviceIndex: numbered(index) };
}

/** A whole or partial name of a device, such as `/job:worker/task:0/device:CPU:0`. */
export class DeviceSpec implements DeviceParts {
  readonly job: string | undefined;
  readonly replica: number | undefined;
  readonly task: number | undefined;
  readonly deviceType: string | undefined;
  readonly deviceIndex: number | undefined;

  constructor(parts: DeviceParts = {}) {
    const { job, replica, task, deviceType, deviceIndex } = checkOptions("DeviceSpec", parts, PARTS);
    this.job = job;
    this.replica = replica;
    this.task = task;
    this.deviceType = deviceType;
    this.deviceIndex = deviceIndex;
  }

  /** Also reads the short forms `CPU:0` and `/gpu:1`. A part may be `*`. */
  static fromString(name: string): DeviceSpec {
    const segments = String(name).split("/").filter(Boolean);
    return segments.reduce((spec, segment) => {
      const parts = parseSegment(segment);
      if (parts) return spec.merge(parts);
      throw invalidArgument(
        `${JSON.stringify(name)} is not a device's name, which has the form /job:NAME/replica:N/task:N/device:TYPE:N.`,
      );
    }, new DeviceSpec());
  }

  /** The parts of both. Where both have one, `other` wins. */
  merge(other: DeviceParts): DeviceSpec {
    checkOptions("DeviceSpec.merge", other, PARTS);
    return new DeviceSpec(Object.fromEntries(PARTS.map((part) => [part, other[part] ?? this[part]])));
  }

  /** Whether one device could match both specs. */
  isCompatibleWith(other: DeviceParts): boolean {
    checkOptions("DeviceSpec.isCompatibleWith", other, PARTS);
    return PARTS.every((part) => this[part] === undefined || other[part] === undefined || this[part] === other[part]);
  }

  toString(): string {
    const { job, replica, task, deviceType, deviceIndex } = this;
    const hasDevice = deviceType !== undefined || deviceIndex !== undefined;
    const device = hasDevice ? `${deviceType ?? "*"}:${deviceIndex ?? "*"}` : undefined;
    return Object.entries({ job, replica, task, device })
      .map(([key, value]) => (value === undefined ? "" : `/${key}:${value}`))
      .join("");
  }
}

/** The name with the parts of both. Where both have one, `inner` wins. */
export const mergeDeviceNames = (outer: string, inner: string): string =>
  DeviceSpec.fromString(outer).merge(DeviceSpec.fromString(inner)).toString();
