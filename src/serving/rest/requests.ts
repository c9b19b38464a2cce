// The JSON of REST requests, as tensors and examples.

import { create } from "@bufbuild/protobuf";
import { fromValues } from "../../core/create.ts";
import { type DType, isFloat, isInteger } from "../../core/dtypes.ts";
import { blame, invalidArgument, unimplemented } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { encodeText } from "../../core/text.ts";
import { encodeExampleData, type FeatureValues } from "../../formats/example.ts";
import { WholeFloat } from "../../formats/json.ts";
import { type Input, InputSchema } from "../../formats/protos/serving_pb.ts";
import { checkInputNames } from "../inference.ts";
import type { NamedTensors } from "../scheduler.ts";
import type { ServedSignature } from "../servable.ts";

type Json = Record<string, unknown>;

const isBase64 = (value: unknown): value is { b64: string } =>
  isPlainObject(value) && typeof value.b64 === "string" && Object.keys(value).length === 1;

const isNamed = (value: unknown): value is Json => isPlainObject(value) && !isBase64(value);

function bytesOf(value: string | { b64: string }): Uint8Array {
  if (typeof value === "string") return encodeText(value);
  // Node skips what is not base64, so such text shows as bytes that are missing.
  const bytes = Buffer.from(value.b64, "base64");
  const lengthOf = (text: string): number => text.length - (text.endsWith("==") ? 2 : text.endsWith("=") ? 1 : 0);
  const fits = (length: number): boolean => length === Math.ceil((4 * bytes.length) / 3);
  if (fits(lengthOf(value.b64)) || fits(lengthOf(value.b64.replace(/\s/g, "")))) return new Uint8Array(bytes);
  throw invalidArgument("Unable to base64 decode");
}

function describe(value: unknown): string {
  if (typeof value === "string") return `${JSON.stringify(value.slice(0, 100))} Type: String`;
  if (typeof value === "boolean") return `${value} Type: ${value ? "True" : "False"}`;
  if (typeof value !== "object") return `${value} Type: Number`;
  return value === null ? "null Type: Null" : Array.isArray(value) ? "[...] Type: Array" : "{...} Type: Object";
}

const TYPE_NAMES: Partial<Record<DType, string>> = { float16: "half", float32: "float", float64: "double" };

/** Gives `undefined` for a value of the wrong type. */
function elementReader(dtype: DType): (value: unknown) => unknown {
  if (isFloat(dtype))
    return (value) => (typeof value === "number" ? value : typeof value === "bigint" ? Number(value) : undefined);
  if (isInteger(dtype))
    return (value) => (typeof value === "bigint" || Number.isSafeInteger(value) ? value : undefined);
  if (dtype === "bool") return (value) => (typeof value === "boolean" ? value : undefined);
  if (dtype === "string") return (value) => (typeof value === "string" || isBase64(value) ? bytesOf(value) : undefined);
  throw unimplemented(`Conversion of JSON Value to type: ${dtype}`);
}

function tensorsOf(values: Json, signature: ServedSignature): NamedTensors {
  checkInputNames(signature, Object.keys(values));
  const entries = Object.entries(values).map(([name, json]) => {
    const { dtype } = signature.inputs[name];
    const read = elementReader(dtype);
    const visit = (value: unknown): unknown => {
      const result = Array.isArray(value) ? value.map(visit) : read(value);
      if (result !== undefined) return result;
      throw invalidArgument(`JSON Value: ${describe(value)} is not of expected type: ${TYPE_NAMES[dtype] ?? dtype}`);
    };
    try {
      return [name, fromValues(visit(json), dtype)];
    } catch (error) {
      throw blame(error, `Failed to process input ${name}`);
    }
  });
  return Object.fromEntries(entries);
}

function onlyInput(value: unknown, { inputs, required }: ServedSignature, problem: string): Json {
  const names = required.length > 0 ? required : Object.keys(inputs);
  if (names.length === 1) return { [names[0]]: value };
  throw invalidArgument(`${problem} as multiple input tensors required as per tensorinfo_map`);
}

function columnsOf(rows: unknown, signature: ServedSignature): Json {
  if (!Array.isArray(rows)) throw invalidArgument("Expecting 'instances' to be an list/array");
  if (rows.length === 0) throw invalidArgument("No values in 'instances' array");
  if (!isNamed(rows[0])) return onlyInput(rows, signature, "instances is a plain list, but expecting list of objects");
  const names = Object.keys(rows[0]);
  for (const [i, row] of rows.entries()) {
    if (!isNamed(row)) throw invalidArgument(`Expecting object but got list at item ${i} of input list`);
    if (Object.keys(row).length !== names.length || !names.every((name) => Object.hasOwn(row, name)))
      throw invalidArgument(`Failed to process element: ${i} of 'instances' list. Its keys must be equal to: ${names}`);
  }
  return Object.fromEntries(names.map((name) => [name, rows.map((row) => row[name])]));
}

export function signatureNameOf({ signature_name: name = "" }: Json): string {
  if (typeof name === "string") return name;
  throw invalidArgument("'signature_name' key must be a string value.");
}

/** A request in row form has `instances`, and one in column form has `inputs`. */
export function predictInputs(body: Json, signature: ServedSignature): NamedTensors {
  const { instances, inputs } = body;
  if (instances === undefined && inputs === undefined) throw invalidArgument("Missing 'inputs' or 'instances' key");
  if (inputs === undefined) return tensorsOf(columnsOf(instances, signature), signature);
  if (instances !== undefined)
    throw invalidArgument("Not formatted correctly expecting only one of 'inputs' or 'instances' keys to exist");
  const problem = "inputs is a plain value/list, but expecting an object";
  return tensorsOf(isNamed(inputs) ? inputs : onlyInput(inputs, signature, problem), signature);
}

/** As in TensorFlow Serving, 1.0 is a float and 1 is an integer. */
function featureElement(name: string, value: unknown): [FeatureValues["dtype"], unknown] {
  if (typeof value === "string" || isBase64(value)) return ["string", bytesOf(value)];
  if (value instanceof WholeFloat) return ["float32", Math.fround(value.value)];
  if (typeof value === "number" && !Number.isSafeInteger(value)) return ["float32", Math.fround(value)];
  if (typeof value !== "number" && typeof value !== "bigint" && typeof value !== "boolean")
    throw invalidArgument(`Feature: ${name} has element with unexpected JSON type: ${describe(value)}`);
  if (BigInt.asIntN(64, BigInt(value)) === BigInt(value)) return ["int64", BigInt(value)];
  throw invalidArgument(`Feature: ${name} has uint64_t element. Only int64_t is supported.`);
}

const LIST_NAMES = { string: "bytes", float32: "float", int64: "int64" };

function featureOf(name: string, json: unknown): FeatureValues | undefined {
  const elements = (Array.isArray(json) ? json : [json]).map((value) => featureElement(name, value));
  if (elements.length === 0) return undefined;
  const [[dtype]] = elements;
  if (elements.some(([other]) => other !== dtype))
    throw invalidArgument(`Unexpected element type in feature: ${name} expecting type: ${LIST_NAMES[dtype]}`);
  return { dtype, values: elements.map(([, value]) => value) } as FeatureValues;
}

function exampleOf(json: unknown): Uint8Array {
  if (!isPlainObject(json)) throw invalidArgument("Example must be JSON object");
  return encodeExampleData(new Map(Object.entries(json).map(([name, value]) => [name, featureOf(name, value)])));
}

export function examplesInput({ examples, context }: Json): Input {
  if (examples === undefined) throw invalidArgument("key 'examples' is expected and was not found");
  if (!Array.isArray(examples)) throw invalidArgument("Expecting 'examples' value to be an list/array");
  if (examples.length === 0) throw invalidArgument("'examples' value is an empty array");
  const value = { examples: examples.map(exampleOf), context: context === undefined ? undefined : exampleOf(context) };
  return create(InputSchema, { kind: { case: "exampleListWithContext", value } });
}
