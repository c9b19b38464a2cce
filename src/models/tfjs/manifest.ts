// Reads model.json, and checks that each part has the form that the rest of this folder relies on.

import { fromJson, type JsonValue } from "@bufbuild/protobuf";
import { base64Encode } from "@bufbuild/protobuf/wire";
import { dataLoss, unimplemented } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { checkShape, type PartialShape, type Shape } from "../../core/shape.ts";
import { decoding } from "../../formats/damage.ts";
import { parseJson } from "../../formats/json.ts";
import { type GraphDef, GraphDefSchema } from "../../formats/protos/graph_pb.ts";
import { TensorShapeProtoSchema } from "../../formats/protos/tensor_shape_pb.ts";
import { shapeFromProto } from "../../formats/tensor-proto.ts";

const WEIGHT_DTYPES = ["float32", "int32", "bool", "string", "complex64"] as const;

export type Quantization =
  { readonly dtype: "float16" } | { readonly dtype: "uint8" | "uint16"; readonly min: number; readonly scale: number };

export interface WeightSpec {
  readonly name: string;
  readonly dtype: (typeof WEIGHT_DTYPES)[number];
  readonly shape: Shape;
  readonly quantization?: Quantization;
}

/** The weights lie end to end in the joined bytes of the shards, so one may span several. */
export interface WeightGroup {
  readonly paths: readonly string[];
  readonly weights: readonly WeightSpec[];
}

export interface SignatureEntry {
  readonly key: string;
  readonly tensorName: string;
  readonly shape?: PartialShape;
  /** Pairs an input of the graph with the output of the initializer that fills it. */
  readonly resourceId?: unknown;
}

export interface Manifest {
  readonly topology: GraphDef;
  readonly initializer?: GraphDef;
  readonly groups: readonly WeightGroup[];
  /** These are empty where the converter wrote no signature. */
  readonly inputs: readonly SignatureEntry[];
  readonly outputs: readonly SignatureEntry[];
  readonly initializerOutputs: readonly SignatureEntry[];
}

type Fields = Readonly<Record<string, unknown>>;

/** The fields of an object. Anything else has none. */
const fieldsOf = (value: unknown): Fields => (isPlainObject(value) ? value : {});

function asList(value: unknown, what: string): unknown[] {
  if (Array.isArray(value)) return value;
  throw dataLoss(`${what} must be a list.`);
}

function asText(value: unknown, what: string): string {
  if (typeof value === "string") return value;
  throw dataLoss(`${what} must be a string.`);
}

function readQuantization(value: unknown, target: WeightSpec["dtype"]): Quantization {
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

function readEntries(signature: unknown, side: "inputs" | "outputs"): SignatureEntry[] {
  return Object.entries(fieldsOf(fieldsOf(signature)[side])).map(([key, entry]) => {
    const { name = key, tensorShape, resourceId } = fieldsOf(entry);
    const declared = tensorShape ? shapeFromProto(fromJson(TensorShapeProtoSchema, tensorShape as JsonValue)) : null;
    // Some converters write a scalar's shape for a tensor whose shape they do not know.
    const shape = declared?.length ? declared : undefined;
    return { key, tensorName: asText(name, `the name of ${key} in the signature`), shape, resourceId };
  });
}

/** Converters before 1.0 spelt a string attribute as a list of bytes, where protocol buffers have base64. */
function respellStrings(attr: unknown): void {
  const respell = (text: unknown): unknown => (Array.isArray(text) ? base64Encode(Uint8Array.from(text)) : text);
  const list = fieldsOf(attr).list;
  if (isPlainObject(attr) && "s" in attr) Object.assign(attr, { s: respell(attr.s) });
  if (isPlainObject(list) && Array.isArray(list.s)) Object.assign(list, { s: list.s.map(respell) });
}

function readGraph(value: unknown, what: string): GraphDef {
  for (const node of asList(fieldsOf(value).node, `the nodes of ${what}`)) {
    Object.values(fieldsOf(fieldsOf(node).attr)).forEach(respellStrings);
  }
  return fromJson(GraphDefSchema, value as JsonValue, { ignoreUnknownFields: true });
}

function refuseLayersModel({ format, modelTopology }: Fields): void {
  const topology = fieldsOf(modelTopology);
  if (format === "layers-model" || "model_config" in topology || "class_name" in topology) {
    throw unimplemented(
      "it is a TF.js layers model, and only graph models are supported. " +
        "Convert it with tensorflowjs_converter --input_format=tfjs_layers_model --output_format=tfjs_graph_model.",
    );
  }
}

export function readManifest(bytes: Uint8Array): Manifest {
  const model = fieldsOf(parseJson(bytes));
  refuseLayersModel(model);
  if (!model.modelTopology) throw dataLoss("it has no modelTopology, so it is not a TF.js model.");
  const signature = fieldsOf(model.userDefinedMetadata).signature ?? model.signature;
  const hasInitializer = fieldsOf(model.modelInitializer).node !== undefined;
  return {
    topology: readGraph(model.modelTopology, "modelTopology"),
    initializer: hasInitializer ? readGraph(model.modelInitializer, "modelInitializer") : undefined,
    groups: asList(model.weightsManifest ?? [], "weightsManifest").map(readGroup),
    inputs: readEntries(signature, "inputs"),
    outputs: readEntries(signature, "outputs"),
    initializerOutputs: readEntries(model.initializerSignature, "outputs"),
  };
}
