// Parses and writes the JSON of Keras files, including its encodings of Python values.

import { dataLoss, invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { formatJson, parseJson, WholeFloat } from "../../formats/json.ts";
import type { KerasConfig } from "../serialization.ts";

const MAX_DEPTH = 100;

/** Rebuilds arrays and objects top-down. `change` returns a replacement, or `undefined` to descend into the value. */
export function rewrite(value: unknown, change: (value: unknown) => unknown, depth = 0): unknown {
  if (depth > MAX_DEPTH) throw invalidArgument(`the config is nested beyond the limit of ${MAX_DEPTH} levels.`);
  const changed = change(value);
  if (changed !== undefined) return changed;
  const enter = (entry: unknown): unknown => rewrite(entry, change, depth + 1);
  if (Array.isArray(value)) return value.map(enter);
  if (!isPlainObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, entry]) => [key, enter(entry)]));
}

export function asConfig(value: unknown, what: string): KerasConfig {
  if (isPlainObject(value)) return value;
  throw dataLoss(`${what} must be an object.`);
}

export function asList(value: unknown, what: string): unknown[] {
  if (Array.isArray(value)) return value;
  throw dataLoss(`${what} must be a list.`);
}

export const withPlainNumbers = (structure: unknown): unknown =>
  rewrite(structure, (value) => (value instanceof WholeFloat ? value.value : undefined));

/**
 * Replaces tuples and shapes with arrays, and dtype policies with their names. 2.0 stays distinct from 2 only inside
 * calls, where it determines the dtype of a result.
 */
function simplify(json: unknown, isCall = false): unknown {
  return rewrite(json, (value) => {
    if (value instanceof WholeFloat) return isCall ? value : value.value;
    if (!isPlainObject(value)) return undefined;
    if (!isCall && value.inbound_nodes !== undefined) {
      const { inbound_nodes: nodes, ...entry } = value;
      return { ...(simplify(entry) as KerasConfig), inbound_nodes: simplify(nodes, true) };
    }
    const [name, config] = [String(value.class_name), Object(value.config)];
    if (name === "__tuple__" || name === "TensorShape") return simplify(value.items ?? config.value ?? null, isCall);
    if (name === "__bytes__") return config.value;
    if (!/^(\w*DType)?Policy(V1)?$/.test(name)) return undefined;
    return config.name ?? `${config.mode}_from_${config.source_name ?? "float32"}`;
  });
}

export const parseKerasJson = (source: Uint8Array | string): unknown =>
  simplify(parseJson(source, { bigints: true, wholeFloats: true }));

/**
 * Entries that must be written as floats: Keras refuses an int for them, or computes in integers. The pattern cannot
 * match inside a string, where quotes are escaped.
 */
const FLOAT_ENTRIES =
  /[{,]"(?:learning_rate|initial_scale|initial_learning_rate|momentum|beta|threshold|loss_weights)":-?\d+(?=[,}])|\],"values":\[[-\d.,e]*\]/g;

const withFloats = (text: string): string =>
  text.replace(FLOAT_ENTRIES, (entry) => entry.replace(/(?<=[:[,]-?)\d+(?=[,\]]|$)/g, "$&.0"));

export function formatKerasJson(json: unknown): string {
  const text = formatJson(json, (key, value) => {
    if (typeof value !== "function") return;
    throw invalidArgument(
      `A Keras file cannot hold the JavaScript function that was given as ${key}. ` +
        "Name it with tf.keras.saving.register(fn, name), both before saving and before loading.",
    );
  });
  return withFloats(text);
}
