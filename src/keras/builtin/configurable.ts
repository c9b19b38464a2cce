// What initializers, regularizers and constraints share: options with defaults, and Keras's config form.

import { describeValue } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { snakeCase } from "../names.ts";

/** `kernel_size` becomes `kernelSize`. */
export const camelCase = (name: string): string => name.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase());

/** The defaults, with what `options` gives in their place. An option that has no default is refused. */
export function withDefaults<T extends object>(owner: string, options: object, defaults: T): T {
  if (typeof options !== "object" || options === null || Array.isArray(options))
    throw invalidArgument(`${owner}: the options must be an object, but are ${describeValue(options)}.`);
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  for (const [name] of given) {
    if (Object.hasOwn(defaults, name)) continue;
    const known = Object.keys(defaults).join(", ") || "none";
    throw invalidArgument(`${owner}: there is no option ${JSON.stringify(name)}. The options are: ${known}.`);
  }
  return { ...defaults, ...Object.fromEntries(given) };
}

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

export const configOf = (settings: object): Record<string, unknown> =>
  Object.fromEntries(Object.entries(settings).map(([name, value]) => [snakeCase(name), value ?? null]));
