// Reads model.json, and checks that each part has the form that the rest of this folder relies on.

import { fromJson, type JsonValue } from "@bufbuild/protobuf";
import { base64Encode } from "@bufbuild/protobuf/wire";
import { isPlainObject } from "../../core/nest.ts";
import type { PartialShape } from "../../core/shape.ts";
import { type GraphDef, GraphDefSchema } from "../../formats/protos/graph_pb.ts";
import { TensorShapeProtoSchema } from "../../formats/protos/tensor_shape_pb.ts";
import { shapeFromProto } from "../../formats/tensor-proto.ts";
import { asList, asText, fieldsOf, readGroups, type WeightGroup } from "../../formats/tfjs/manifest.ts";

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

export function readManifest(json: unknown): Manifest {
  const model = fieldsOf(json);
  const signature = fieldsOf(model.userDefinedMetadata).signature ?? model.signature;
  const hasInitializer = fieldsOf(model.modelInitializer).node !== undefined;
  return {
    topology: readGraph(model.modelTopology, "modelTopology"),
    initializer: hasInitializer ? readGraph(model.modelInitializer, "modelInitializer") : undefined,
    groups: readGroups(model),
    inputs: readEntries(signature, "inputs"),
    outputs: readEntries(signature, "outputs"),
    initializerOutputs: readEntries(model.initializerSignature, "outputs"),
  };
}
