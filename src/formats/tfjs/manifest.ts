// The parts of model.json that graph models and layers models share: the list of their weights.

import { dataLoss, unimplemented } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { checkShape, type Shape } from "../../core/shape.ts";
import { decoding } from "../damage.ts";
import { EXPECTED } from "../wrong-file.ts";

const WEIGHT_DTYPES = ["float32", "int32", "bool", "string", "complex64"] as const;

export type WeightQuantization =
  { readonly dtype: "float16" } | { readonly dtype: "uint8" | "uint16"; readonly min: number; readonly scale: number };

export interface WeightSpec {
  readonly name: string;
  readonly dtype: (typeof WEIGHT_DTYPES)[number];
  readonly shape: Shape;
  readonly quantization?: WeightQuantization;
}

/** The weights lie end to end in the joined bytes of the shards, so one may span several. */
export interface WeightGroup {
  readonly paths: readonly string[];
  readonly weights: readonly WeightSpec[];
}

type Fields = Readonly<Record<string, unknown>>;

/** The fields of an object; none for any other value. */
export const fieldsOf = (value: unknown): Fields => (isPlainObject(value) ? value : {});

export function asList(value: unknown, what: string): unknown[] {
  if (Array.isArray(value)) return value;
  throw dataLoss(`${what} must be a list.`);
}

export function asText(value: unknown, what: string): string {
  if (typeof value === "string") return value;
  throw dataLoss(`${what} must be a string.`);
}

function readQuantization(value: unknown, target: WeightSpec["dtype"]): WeightQuantization {
  const { dtype, min, scale } = fieldsOf(value);
  if (dtype === "float16" && target === "float32") return { dtype };
  if ((dtype !== "uint8" && dtype !== "uint16") || (target !== "float32" && target !== "int32")) {
    throw unimplemented(`${target} quantized as ${JSON.stringify(dtype)} is not supported.`);
  }
  if (typeof min !== "number" || typeof scale !== "number") throw dataLoss("its quantization needs a min and a scale.");
  return { dtype, min, scale };
}

function readWeightSpec(value: unknown): WeightSpec {
  const fields = fieldsOf(value);
  const name = asText(fields.name, "a weight's name");
  return decoding(`weight ${JSON.stringify(name)}`, () => {
    const dtype = WEIGHT_DTYPES.find((known) => known === fields.dtype);
    if (!dtype) throw dataLoss(`its dtype is ${JSON.stringify(fields.dtype)}, not one of ${WEIGHT_DTYPES.join(", ")}.`);
    const quantization = fields.quantization ? readQuantization(fields.quantization, dtype) : undefined;
    return { name, dtype, shape: checkShape(fields.shape), quantization };
  });
}

function readGroup(value: unknown): WeightGroup {
  const { paths, weights } = fieldsOf(value);
  return {
    paths: asList(paths, "a group's paths").map((path) => asText(path, "a shard's path")),
    weights: asList(weights, "a group's weights").map(readWeightSpec),
  };
}

export const readGroups = (model: Fields): WeightGroup[] =>
  asList(model.weightsManifest ?? [], "weightsManifest").map(readGroup);

export function isLayersModel(model: unknown): boolean {
  const { format, modelTopology } = fieldsOf(model);
  return (
    format === "layers-model" || "model_config" in fieldsOf(modelTopology) || "class_name" in fieldsOf(modelTopology)
  );
}

/** Refuses JSON of any other kind. Keras's `to_json` is often saved as model.json too. */
export function checkIsModel(path: string, json: unknown): void {
  const { modelTopology, class_name } = fieldsOf(json);
  if (modelTopology) return;
  const reason = class_name ? "it is the config of a Keras model, without weights" : "it is JSON with no modelTopology";
  throw dataLoss(`${path} is not a TF.js model: ${reason}. Give ${EXPECTED.model.wanted}.`);
}
