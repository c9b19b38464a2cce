// Serialized Example and SequenceExample messages from plain objects.

import type { Values } from "../../core/create.ts";
import { describeValue, fromValues } from "../../core/create.ts";
import type { DType } from "../../core/dtypes.ts";
import { isFloat, isInteger } from "../../core/dtypes.ts";
import { numbersOf, stringsOf } from "../../core/elements.ts";
import { blame, invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { Tensor } from "../../core/tensor.ts";
import type { FeatureValues } from "../../formats/example.ts";
import { encodeExampleData, encodeSequenceExampleData } from "../../formats/example.ts";
import { operand } from "../math/operands.ts";

/**
 * The values of one feature, which are stored flat. Numbers are float32; bigints, booleans and typed arrays of integers
 * are int64; text and a `Uint8Array` are strings. A tensor keeps its kind of dtype.
 */
export type FeatureValue = Tensor | Values<number | bigint | boolean | string>;

function dtypeOfValues(values: unknown): DType | undefined {
  if (Array.isArray(values)) return values.length === 0 ? undefined : dtypeOfValues(values[0]);
  if (typeof values === "string" || values instanceof Uint8Array) return "string";
  return typeof values === "number" || values instanceof Float32Array || values instanceof Float64Array
    ? "float32"
    : "int64";
}

/** An empty array has no dtype, so it becomes a feature with no list, which parses as a missing one. */
function featureOf(name: string, value: FeatureValue): FeatureValues | undefined {
  const given = value instanceof Tensor ? value.dtype : dtypeOfValues(value);
  if (!given) return undefined;
  try {
    const tensor = operand(value, given).host();
    if (given === "string") return { dtype: given, values: [...stringsOf(tensor)] };
    if (isFloat(given)) return { dtype: "float32", values: Array.from(numbersOf(tensor)) };
    if (isInteger(given) || given === "bool")
      return { dtype: "int64", values: Array.from(fromValues(tensor.storage, "int64").storage) };
    throw invalidArgument(`An example cannot hold ${given} values.`);
  } catch (error) {
    throw blame(error, `Feature "${name}"`);
  }
}

function featuresOf(features: Readonly<Record<string, FeatureValue>>): Map<string, FeatureValues | undefined> {
  return new Map(Object.entries(features).map(([name, value]) => [name, featureOf(name, value)]));
}

/** A serialized `Example` message, as TFRecord files hold them. Write integers as bigints: `{ label: 3n }`. */
export function encodeExample(features: Readonly<Record<string, FeatureValue>>): Uint8Array {
  return encodeExampleData(featuresOf(features));
}

export interface SequenceExampleValues {
  readonly context?: Readonly<Record<string, FeatureValue>>;
  /** For each feature, its values at each step. */
  readonly sequences?: Readonly<Record<string, readonly FeatureValue[]>>;
}

/** A serialized `SequenceExample` message. */
export function encodeSequenceExample(options: SequenceExampleValues): Uint8Array {
  const { context = {}, sequences = {} } = checkOptions("io.encodeSequenceExample", options, ["context", "sequences"]);
  const lists = Object.entries(sequences).map(([name, steps]) => {
    if (!Array.isArray(steps))
      throw invalidArgument(`Sequence "${name}" must be an array of steps, but is ${describeValue(steps)}.`);
    return [name, steps.map((step) => featureOf(name, step))] as const;
  });
  return encodeSequenceExampleData(featuresOf(context), new Map(lists));
}
