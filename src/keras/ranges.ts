// Checks of the options of training: numeric ranges and fixed choices.

import { describeValue } from "../core/create.ts";
import { invalidArgument } from "../core/errors.ts";

function checkNumber(value: unknown, name: string, wanted: string, accepts: (value: number) => boolean): number {
  if (Number.isFinite(value) && accepts(value as number)) return value as number;
  throw invalidArgument(`${name} must be ${wanted}, but is ${describeValue(value)}.`);
}

export const checkPositive = (value: unknown, name: string): number =>
  checkNumber(value, name, "a number above 0", (x) => x > 0);

export const checkNotNegative = (value: unknown, name: string): number =>
  checkNumber(value, name, "a number that is not negative", (x) => x >= 0);

export const checkFraction = (value: unknown, name: string): number =>
  checkNumber(value, name, "a number from 0 to 1", (x) => x >= 0 && x <= 1);

export function checkOneOf<const T>(value: unknown, name: string, choices: readonly T[]): T {
  if (choices.includes(value as T)) return value as T;
  throw invalidArgument(`${name} must be one of ${choices.map(String).join(", ")}, but is ${describeValue(value)}.`);
}
