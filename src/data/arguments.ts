import { describeValue } from "../core/create.ts";
import { invalidArgument } from "../core/errors.ts";

/** Pass this as a buffer size or a number of parallel calls to use the library's default. */
export const AUTOTUNE = -1;
const AUTOMATIC_SIZE = 4;

export function checkInteger(name: string, value: number, minimum = Number.MIN_SAFE_INTEGER): number {
  if (Number.isSafeInteger(value) && value >= minimum) return value;
  const bound = minimum === Number.MIN_SAFE_INTEGER ? "" : ` of at least ${minimum}`;
  throw invalidArgument(`${name} must be a whole number${bound}, but is ${describeValue(value)}.`);
}

/** Checks a count in which -1 means no limit. */
export const checkLimit = (name: string, count: number): number =>
  count === -1 || count === Infinity ? Infinity : checkInteger(name, count, 0);

export const checkTunable = (name: string, size: number, minimum = 1): number =>
  size === AUTOTUNE ? AUTOMATIC_SIZE : checkInteger(name, size, minimum);

export function checkFunction(caller: string, callback: unknown): void {
  if (typeof callback !== "function")
    throw invalidArgument(`${caller} needs a function, but got ${describeValue(callback)}.`);
}
