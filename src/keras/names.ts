import { describeValue } from "../core/create.ts";
import { invalidArgument } from "../core/errors.ts";

const counts = new Map<string, number>();

/** `dense`, then `dense_1` and so on: Keras's default names. */
export function uniqueName(base: string): string {
  const count = counts.get(base) ?? 0;
  counts.set(base, count + 1);
  return count === 0 ? base : `${base}_${count}`;
}

/** `MaxPooling2D` becomes `max_pooling2d`. */
export function snakeCase(name: string): string {
  return name.replace(/(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])/g, "_").toLowerCase();
}

/** The entry for a name, which may be in Keras's snake case or in camel case. */
export function lookUp<T>(table: Readonly<Record<string, T>>, name: unknown, kind: string): T {
  const plain = (text: string): string => text.replaceAll("_", "").toLowerCase();
  const key = typeof name === "string" ? Object.keys(table).find((known) => plain(known) === plain(name)) : undefined;
  if (key === undefined)
    throw invalidArgument(
      `${describeValue(name)} is not a known ${kind}. The names are ${Object.keys(table).join(", ")}.`,
    );
  return table[key];
}

export function checkCount(value: unknown, name: string, least = 1): number {
  if (Number.isSafeInteger(value) && (value as number) >= least) return value as number;
  throw invalidArgument(`${name} must be a whole number of at least ${least}, but is ${describeValue(value)}.`);
}
