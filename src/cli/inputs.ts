// Turns the inputs on a command line into values for a model.

import { fromRawBytes } from "../core/create.ts";
import { dtypes } from "../core/dtypes.ts";
import { fromStrings } from "../core/elements.ts";
import { blame, invalidArgument } from "../core/errors.ts";
import { isPlainObject } from "../core/nest.ts";
import { sizeOf, UNKNOWN } from "../core/shape.ts";
import type { Tensor } from "../core/tensor.ts";
import { parseJson } from "../formats/json.ts";
import * as tf from "../index.ts";
import { concatBytes } from "../io/bytes.ts";
import { readFile } from "../io/files.ts";
import { baseName, isAbsolute } from "../io/paths.ts";
import { isElementObject, tensorFromJson } from "./tensor-json.ts";

export type Specs = Readonly<Record<string, tf.TensorSpec>>;

/** Matches an argument that is inline JSON instead of a file name. */
const INLINE_JSON = /^\s*([[{"]|(true|false|-?\d+(\.\d+)?(e[-+]?\d+)?)$)/i;

export const extensionOf = (path: string): string => /\.(\w+)$/.exec(baseName(path))?.[1].toLowerCase() ?? "";

/** Splits `NAME=SOURCE`. An equals sign within JSON, an absolute path or one that starts with . does not count. */
export function splitName(argument: string): [name: string | undefined, source: string] {
  const match = /^([^=.[{"][^=]*)=(.*)$/s.exec(argument);
  return match && !isAbsolute(argument) ? [match[1], match[2]] : [undefined, argument];
}

function describe(specs: Specs): string {
  const inputs = Object.entries(specs).map(([name, spec]) => `${name}: ${spec}`);
  return `The model takes ${inputs.join(", ") || "nothing"}.`;
}

/**
 * Resolves a name to the signature's spelling, or a missing one to its only input. Other names may be graph tensors.
 */
export function resolveName(name: string | undefined, specs: Specs): string {
  const names = Object.keys(specs);
  if (name === undefined) {
    if (names.length === 1) return names[0];
    throw invalidArgument(`Say which input each value is for, as NAME=... ${describe(specs)}`);
  }
  return [name, `${name}:0`, name.replace(/:0$/, "")].find((spelling) => names.includes(spelling)) ?? name;
}

/**
 * Builds a tensor from files: one string per file, or little-endian elements that fill the spec's first unknown size.
 */
function fromFiles(files: Uint8Array[], { dtype, shape }: Pick<tf.TensorSpec, "dtype" | "shape">): Tensor {
  const bytes = dtype === "string" ? undefined : concatBytes(files);
  const count = bytes ? Math.ceil(bytes.length / dtypes[dtype].bytes) : files.length;
  const sizes = (shape ?? (count === 1 ? [] : [UNKNOWN])).map((size) => (size === UNKNOWN ? 1 : size));
  const open = shape ? shape.indexOf(UNKNOWN) : sizes.length - 1;
  if (open >= 0) sizes[open] = Math.ceil(count / (sizeOf(sizes) || 1));
  if (!bytes) return fromStrings(sizeOf(sizes) === count ? sizes : [count], files);
  if (shape && shape.lastIndexOf(UNKNOWN) !== open) throw invalidArgument("raw bytes cannot fill two open sizes.");
  return fromRawBytes(bytes, dtype, sizes);
}

class Inputs {
  readonly #specs: Specs;
  readonly #values = new Map<string, unknown>();
  readonly #files = new Map<string, Uint8Array[]>();

  constructor(specs: Specs) {
    this.#specs = specs;
  }

  async add(name: string | undefined, source: string): Promise<void> {
    if (source === "") throw invalidArgument(`The input ${name ?? '""'} has no value.`);
    if (INLINE_JSON.test(source)) return this.#addJson(name, source, name ? `The input ${name}` : "The input");
    switch (extensionOf(source)) {
      case "json":
        return this.#addJson(name, await readFile(source), source);
      case "npy":
        return this.#set(name, await tf.io.readNpy(source));
      case "npz":
        return this.#addArchive(name, await tf.io.readNpz(source), source);
    }
    const key = resolveName(name, this.#specs);
    const dtype = this.#spec(key)?.dtype ?? "string";
    if (dtype === "string") return this.addBytes(key, source);
    throw invalidArgument(
      `${key} is ${this.#spec(key)}, so it needs JSON, a .npy or a .npz file, but got ${source}. For raw elements, use --bytes.`,
    );
  }

  async addBytes(name: string | undefined, path: string): Promise<void> {
    const key = resolveName(name, this.#specs);
    this.#files.set(key, [...(this.#files.get(key) ?? []), await readFile(path)]);
  }

  finish(): Record<string, unknown> {
    for (const [name, files] of this.#files) {
      const spec = this.#spec(name) ?? new tf.TensorSpec(null, "string");
      this.#set(
        name,
        blaming(`The input ${name}, which must be ${spec}`, () => fromFiles(files, spec)),
      );
    }
    return Object.fromEntries(this.#values);
  }

  #spec(key: string): tf.TensorSpec | undefined {
    return Object.hasOwn(this.#specs, key) ? this.#specs[key] : undefined;
  }

  #set(name: string | undefined, value: unknown): void {
    const key = resolveName(name, this.#specs);
    if (this.#values.has(key)) throw invalidArgument(`The input ${key} is given twice.`);
    this.#values.set(key, value);
  }

  #addJson(name: string | undefined, text: string | Uint8Array, place: string): void {
    const json = blaming(place, () => parseJson(text, { bigints: true }));
    const isSeveral = name === undefined && isPlainObject(json) && !isElementObject(json);
    for (const [given, value] of isSeveral ? Object.entries(json) : [[name, json] as const]) {
      const key = resolveName(given, this.#specs);
      const spec = this.#spec(key);
      // Only the model knows the dtype of a tensor that is not in its signature.
      if (!spec) this.#set(key, value);
      else
        this.#set(
          key,
          blaming(`The input ${key}, which must be ${spec}`, () => tensorFromJson(value, spec.dtype)),
        );
    }
  }

  #addArchive(name: string | undefined, arrays: Record<string, Tensor>, path: string): void {
    const entries = new Map(Object.entries(arrays));
    // This is what numpy.savez calls an array that it was given without a name.
    const nameless = entries.size === 1 ? entries.get("arr_0") : undefined;
    if (name === undefined && !nameless) {
      for (const [key, tensor] of entries) this.#set(key, tensor);
      return;
    }
    const chosen = entries.size === 1 ? [...entries.values()][0] : entries.get(name as string);
    if (!chosen)
      throw invalidArgument(`${path} has no array named ${name}. It has: ${[...entries.keys()].join(", ")}.`);
    this.#set(name, chosen);
  }
}

function blaming<T>(subject: string, compute: () => T): T {
  try {
    return compute();
  } catch (error) {
    throw blame(error, subject);
  }
}

/** `rawArguments` name files whose bytes are the value, whatever their extension. */
export async function readInputs(
  specs: Specs,
  inputArguments: readonly string[],
  rawArguments: readonly string[] = [],
): Promise<tf.ModelInputs> {
  const inputs = new Inputs(specs);
  for (const argument of inputArguments) await inputs.add(...splitName(argument));
  for (const argument of rawArguments) await inputs.addBytes(...splitName(argument));
  return inputs.finish() as tf.ModelInputs;
}
