// Checks of the options of layers and their parts.

import { describeValue } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";

export function checkNumber(value: unknown, name: string, least = -Infinity, most = Infinity): number {
  if (typeof value === "number" && Number.isFinite(value) && value >= least && value <= most) return value;
  const range = most < Infinity ? ` from ${least} to ${most}` : least > -Infinity ? ` of at least ${least}` : "";
  throw invalidArgument(`${name} must be a number${range}, but is ${describeValue(value)}.`);
}

export function checkChoice<const T>(value: unknown, name: string, choices: readonly T[]): T {
  if (choices.includes(value as T)) return value as T;
  const listed = choices.map((choice) => JSON.stringify(choice)).join(", ");
  throw invalidArgument(`${name} must be one of ${listed}, but is ${describeValue(value)}.`);
}
