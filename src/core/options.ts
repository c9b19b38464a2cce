// Checks options objects. JavaScript ignores a property that nobody reads, so without this check a misspelt option,
// such as Python's `keepdims`, would silently give a wrong result.

import { describeValue } from "./create.ts";
import { invalidArgument } from "./errors.ts";
import { isPlainObject } from "./nest.ts";
import { Tensor } from "./tensor.ts";

/** What NumPy, PyTorch and TensorFlow.js call some options, without case and underscores. */
const SYNONYMS: Readonly<Record<string, string>> = {
  dim: "axis",
  dims: "axis",
  axes: "axis",
  lr: "learningrate",
  eps: "epsilon",
  std: "stddev",
  iscausal: "usecausalmask",
};

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) next.push(Math.min(next[j] + 1, row[j + 1] + 1, row[j] + Number(a[i] !== b[j])));
    row = next;
  }
  return row[b.length];
}

/** The known name that was most likely meant, if any is near. */
export function nearestName(name: string, known: readonly string[]): string | undefined {
  const plain = (text: string): string => text.slice(0, 64).toLowerCase().replaceAll("_", "");
  const spellings = [plain(name), SYNONYMS[plain(name)]].filter((spelling) => typeof spelling === "string");
  const distances = known.map((other) => Math.min(...spellings.map((own) => editDistance(own, plain(other)))));
  const least = Math.min(...distances);
  return least <= Math.min(2, name.length / 3) ? known[distances.indexOf(least)] : undefined;
}

const checkedAlready = new WeakSet<object>();

/** Copies checked options, so that they can be passed on to a function that accepts only some of them. */
export function forwardable<T extends object>(options: T): T {
  const copy = { ...options };
  checkedAlready.add(copy);
  return copy;
}

/** Checks that the options are an object with only `known` keys, and returns them. */
export function checkOptions<T extends object>(caller: string, options: T | undefined, known: readonly string[]): T {
  if (options === undefined) return {} as T;
  // `reduceSum(x, 1)` would otherwise sum everything.
  if (typeof options !== "object" || options === null || Symbol.iterator in options || options instanceof Tensor) {
    throw invalidArgument(
      `${caller}: the options must be an object, such as { ${known.join(", ")} }, but are ${describeValue(options)}.`,
    );
  }
  for (const name in options) {
    if (known.includes(name) || options[name] === undefined || checkedAlready.has(options)) continue;
    const nearest = nearestName(name, known);
    const hint = nearest ? ` Did you mean ${JSON.stringify(nearest)}?` : "";
    const choices = known.join(", ") || "none";
    throw invalidArgument(`${caller}: there is no option ${JSON.stringify(name)}.${hint} The options are: ${choices}.`);
  }
  return options;
}

/** Refuses options passed to a function that has none. Other values are allowed, since `Array.map` passes an index. */
export function checkNoOptions(caller: string, extra: unknown): void {
  if (isPlainObject(extra)) checkOptions(caller, extra, []);
}

/** Refuses an extra argument, for a function whose Python version has more parameters that change the result. */
export function checkNoMore(caller: string, rest: readonly unknown[]): void {
  checkNoOptions(caller, rest[0]);
  if (rest[0] !== undefined && !isPlainObject(rest[0]))
    throw invalidArgument(`${caller} takes no further argument, but got ${describeValue(rest[0])}.`);
}
