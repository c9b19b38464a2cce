import { describeValue } from "../core/create.ts";
import { invalidArgument } from "../core/errors.ts";

/** Leaves a buffer's size, or a number of parallel calls, to the library. */
export const AUTOTUNE = -1;
const AUTOMATIC_SIZE = 4;

export function checkWhole(name: string, value: number, minimum = Number.MIN_SAFE_INTEGER): number {
  if (Number.isSafeInteger(value) && value >= minimum) return value;
  const bound = minimum === Number.MIN_SAFE_INTEGER ? "" : ` of at least ${minimum}`;
  throw invalidArgument(`${name} must be a whole number${bound}, but is ${describeValue(value)}.`);
}

/** A count in which -1 stands for no limit. */
export const checkLimit = (name: string, count: number): number =>
  count === -1 || count === Infinity ? Infinity : checkWhole(name, count, 0);

export const checkTunable = (name: string, size: number, minimum = 1): number =>
  size === AUTOTUNE ? AUTOMATIC_SIZE : checkWhole(name, size, minimum);

export function checkFunction(caller: string, callback: unknown): void {
  if (typeof callback !== "function")
    throw invalidArgument(`${caller} needs a function, but got ${describeValue(callback)}.`);
}
