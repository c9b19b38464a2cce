import { invalidArgument } from "../core/errors.ts";

export function checkMilliseconds(value: number, name: string): number {
  if (typeof value === "number" && value > 0 && value < 2 ** 31) return value;
  throw invalidArgument(`${name} must be a positive number of milliseconds, but is ${value}.`);
}
