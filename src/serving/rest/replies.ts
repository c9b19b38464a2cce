// The JSON of REST replies. It is written as text, since JSON.stringify has no NaN, int64 or float32.

import { isUtf8 } from "node:buffer";
import { toJson } from "@bufbuild/protobuf";
import { isComplex, isFloat } from "../../core/dtypes.ts";
import { stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { sizeOf } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { decodeText } from "../../core/text.ts";
import * as protos from "../../formats/protos/serving_pb.ts";
import type { NamedTensors } from "../scheduler.ts";
import type { Servable } from "../servable.ts";
import type { VersionStatus } from "../versions.ts";

/** A whole float keeps its point, so that clients read it as a float. */
function doubleText(value: number): string {
  const text = Object.is(value, -0) ? "-0" : String(value);
  return /^-?\d+$/.test(text) ? `${text}.0` : text;
}

/** Six digits if they give the float32 back, and otherwise nine, which always do. */
export function floatText(value: number): string {
  if (value === 0) return doubleText(value);
  const short = Number(value.toPrecision(6));
  return doubleText(Math.fround(short) === value ? short : Number(value.toPrecision(9)));
}

function elementWriter(name: string, tensor: Tensor): (index: number) => string {
  const { dtype } = tensor;
  if (isComplex(dtype)) throw invalidArgument(`Failed to write JSON value for tensor type: ${dtype}`);
  if (dtype === "string") {
    const strings = stringsOf(tensor.host());
    // Bytes that are not text cannot be a JSON string, whatever the output is called.
    return (i) =>
      JSON.stringify(
        name.endsWith("_bytes") || !isUtf8(strings[i])
          ? { b64: Buffer.from(strings[i]).toString("base64") }
          : decodeText(strings[i]),
      );
  }
  const values = tensor.dataSync() as ArrayLike<number>;
  if (dtype === "bool") return (i) => String(Boolean(values[i]));
  const write = dtype === "float64" ? doubleText : isFloat(dtype) ? floatText : String;
  return (i) => write(values[i]);
}

const listText = (length: number, item: (index: number) => string): string =>
  `[${Array.from({ length }, (_, i) => item(i)).join(", ")}]`;

/** Returns a function that writes the part of the tensor at an index along the axes before `axis`. */
function partWriter(name: string, tensor: Tensor, axis: number): (index: number) => string {
  const element = elementWriter(name, tensor);
  const { dims } = tensor;
  if (sizeOf(dims.map((size) => size || 1)) > 2 ** 27)
    throw invalidArgument(`The output ${name} is too large for JSON.`);
  const write = (level: number, index: number): string =>
    level === dims.length ? element(index) : listText(dims[level], (i) => write(level + 1, index * dims[level] + i));
  return (index) => write(axis, index);
}

/** One output stands alone, and several are an object. */
function outputsWriter(outputs: NamedTensors, axis: number): (index: number) => string {
  const writers = Object.entries(outputs).map(([name, tensor]) => [name, partWriter(name, tensor, axis)] as const);
  if (writers.length === 0) throw invalidArgument("Cannot convert empty tensor map to JSON");
  if (writers.length === 1) return writers[0][1];
  return (index) => `{${writers.map(([name, write]) => `${JSON.stringify(name)}: ${write(index)}`).join(", ")}}`;
}

export const columnReply = (outputs: NamedTensors): string => `{"outputs": ${outputsWriter(outputs, 0)(0)}}`;

export function rowReply(outputs: NamedTensors): string {
  const write = outputsWriter(outputs, 1);
  const [rows] = Object.values(outputs)[0].dims;
  for (const [name, { dims }] of Object.entries(outputs)) {
    if (dims.length === 0) throw invalidArgument(`Tensor name: ${name} has no shape information `);
    if (dims[0] !== rows)
      throw invalidArgument(`Tensor name: ${name} has inconsistent batch size: ${dims[0]} expecting: ${rows}`);
  }
  return `{"predictions": ${listText(rows, write)}}`;
}

export function classifyReply({ classifications }: protos.ClassificationResult): string {
  const pair = ({ label, score }: protos.Class): string => `[${JSON.stringify(label)}, ${floatText(score)}]`;
  return `{"results": [${classifications.map(({ classes }) => `[${classes.map(pair).join(", ")}]`).join(", ")}]}`;
}

export const regressReply = ({ regressions }: protos.RegressionResult): string =>
  `{"results": [${regressions.map(({ value }) => floatText(value)).join(", ")}]}`;

export function statusReply(statuses: readonly VersionStatus[]): string {
  const model_version_status = statuses.map(({ version, state, status }) => ({
    version: String(version),
    state,
    status: { error_code: status.code, error_message: status.message },
  }));
  return JSON.stringify({ model_version_status }, null, 1);
}

export function metadataReply(servable: Servable): string {
  const options = { alwaysEmitImplicit: true, useProtoFieldName: true };
  const model_spec = toJson(protos.ModelSpecSchema, servable.spec(), options);
  const signature_def = toJson(protos.SignatureDefMapSchema, servable.metadata, options);
  return JSON.stringify({ model_spec, metadata: { signature_def } }, null, 1);
}
