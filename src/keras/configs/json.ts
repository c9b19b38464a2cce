// The JSON of Keras files, with its spellings of Python's values.

import { dataLoss, invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { decodeText } from "../../core/text.ts";
import { parseJson } from "../../formats/json.ts";
import type { Config } from "../serialization.ts";

const MAX_DEPTH = 100;

/** Rebuilds arrays and objects from the outside in. `change` gives `undefined` for what it leaves to be entered. */
export function rewrite(value: unknown, change: (value: unknown) => unknown, depth = 0): unknown {
  if (depth > MAX_DEPTH) throw invalidArgument(`the config is nested beyond the limit of ${MAX_DEPTH} levels.`);
  const changed = change(value);
  if (changed !== undefined) return changed;
  const enter = (entry: unknown): unknown => rewrite(entry, change, depth + 1);
  if (Array.isArray(value)) return value.map(enter);
  if (!isPlainObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, entry]) => [key, enter(entry)]));
}

export function asConfig(value: unknown, what: string): Config {
  if (isPlainObject(value)) return value;
  throw dataLoss(`${what} must be an object.`);
}

export function asList(value: unknown, what: string): unknown[] {
  if (Array.isArray(value)) return value;
  throw dataLoss(`${what} must be a list.`);
}

/** Tuples and shapes become arrays, and dtype policies their names. */
export const simplify = (json: unknown): unknown =>
  rewrite(json, (value) => {
    if (!isPlainObject(value)) return undefined;
    const [name, config] = [String(value.class_name), Object(value.config)];
    if (name === "__tuple__" || name === "TensorShape") return simplify(value.items ?? config.value ?? null);
    if (name === "__bytes__") return config.value;
    return /^(Float|Quantized\w*)?(DType)?Policy$/.test(name) ? (config.name ?? config.mode) : undefined;
  });

/** Python writes infinities as bare words, which JSON does not have. */
export function parseKerasJson(source: Uint8Array | string): unknown {
  const text = typeof source === "string" ? source : decodeText(source).replace(/^\uFEFF/, "");
  return simplify(parseJson(text.replace(/(?<=(?:": |\[|, )-?)Infinity(?=[,\]}])/g, "1e999")));
}

/** Keras refuses a Python int for these, or computes in integers with it. Quotes within text are escaped, and never match. */
const FLOAT_ENTRIES =
  /[{,]"(?:learning_rate|initial_learning_rate|momentum|beta|threshold|loss_weights)":-?\d+(?=[,}])|\],"values":\[[-\d.,e]*\]/g;

const withFloats = (text: string): string =>
  text.replace(FLOAT_ENTRIES, (entry) => entry.replace(/(?<=[:[,]-?)\d+(?=[,\]]|$)/g, "$&.0"));

export function formatKerasJson(json: unknown): string {
  const text = JSON.stringify(json, (key, value) => {
    if (typeof value === "number" && !Number.isFinite(value))
      throw invalidArgument(`A Keras file cannot hold ${key} = ${value}.`);
    if (typeof value !== "function") return value;
    throw invalidArgument(
      `A Keras file cannot hold the JavaScript function that was given as ${key}. ` +
        "Name it with tf.keras.saving.register(fn, name), both before saving and before loading.",
    );
  });
  return withFloats(text);
}
