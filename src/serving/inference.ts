// Predict, classify and regress on one version. REST, gRPC and the warm-up share these. Clients match TensorFlow
// Serving's error messages, so those keep its wording.

import { create } from "@bufbuild/protobuf";
import type { DType } from "../core/dtypes.ts";
import { fromStrings, stringsOf } from "../core/elements.ts";
import { failedPrecondition, invalidArgument, unimplemented } from "../core/errors.ts";
import { checkShape, formatShape, sizeOf } from "../core/shape.ts";
import type { Tensor } from "../core/tensor.ts";
import { decodeText } from "../core/text.ts";
import * as protos from "../formats/protos/serving_pb.ts";
import { shapeFromProto, tensorFromProto } from "../formats/tensor-proto.ts";
import { DEFAULT_SIGNATURE } from "../models/source.ts";
import type { NamedTensors } from "./scheduler.ts";
import { METHOD_PREFIX, type Servable, type ServedSignature } from "./servable.ts";

const setOf = (names: readonly string[]): string => `{${names.toSorted().join(",")}}`;

export function checkInputNames({ inputs, required }: ServedSignature, given: readonly string[]): void {
  const extra = given.filter((name) => !Object.hasOwn(inputs, name));
  const missing = required.filter((name) => !given.includes(name));
  if (extra.length + missing.length === 0) return;
  const known = Object.keys(inputs);
  if (given.length === known.length) {
    throw invalidArgument(
      `input tensor alias not found in signature: ${extra[0]}. Inputs expected to be in the set ${setOf(known)}.`,
    );
  }
  throw invalidArgument(
    `input size does not match signature: ${given.length}!=${known.length} len(${setOf(given)}) != ` +
      `len(${setOf(known)}). Sent extra: ${setOf(extra)}. Missing but required: ${setOf(missing)}.`,
  );
}

function checkOutputNames({ outputs }: ServedSignature, wanted: readonly string[]): void {
  for (const [i, name] of wanted.entries()) {
    if (!Object.hasOwn(outputs, name)) {
      const known = setOf(Object.keys(outputs));
      throw invalidArgument(
        `output tensor alias not found in signature: ${name} Outputs expected to be in the set ${known}.`,
      );
    }
    if (wanted.indexOf(name) < i) throw invalidArgument(`duplicate output tensor alias: ${name}`);
  }
}

export async function predict(servable: Servable, request: protos.PredictRequest, signal?: AbortSignal) {
  const name = request.modelSpec?.signatureName || DEFAULT_SIGNATURE;
  const signature = servable.signature(name);
  if (!signature) throw failedPrecondition(`Serving signature key "${name}" not found.`);
  checkInputNames(signature, Object.keys(request.inputs));
  checkOutputNames(signature, request.outputFilter);
  const given = Object.entries(request.inputs);
  // A short list of values fills its whole shape, so a few bytes could ask for gigabytes.
  const count = given.reduce((sum, [, { tensorShape }]) => sum + sizeOf(checkShape(shapeFromProto(tensorShape))), 0);
  if (count > servable.maxRequestBytes)
    throw invalidArgument(`The inputs have ${count} elements, but the limit is ${servable.maxRequestBytes}.`);
  const outputs = await servable.scheduler.run({
    signature: signature.name,
    inputs: Object.fromEntries(given.map(([input, proto]) => [input, tensorFromProto(proto)])),
    outputs: request.outputFilter.length > 0 ? request.outputFilter.toSorted() : undefined,
    signal,
  });
  return { modelSpec: servable.spec(signature.name), outputs };
}

/** Serialized messages merge when they are joined, and then an example's own features replace the context's. */
function examplesOf(input: protos.Input | undefined, maxBytes: number): Tensor {
  const list = input?.kind.value;
  if (!list?.examples.length) throw invalidArgument("Input is empty.");
  const { context, examples } = list;
  if (context.length * examples.length > maxBytes)
    throw invalidArgument(`The context, repeated for each example, takes more than ${maxBytes} bytes.`);
  const merged = examples.map((example) => new Uint8Array(Buffer.concat([context, example])));
  return fromStrings([examples.length], merged);
}

async function runOnExamples(
  servable: Servable,
  { modelSpec, input }: Pick<protos.ExamplesRequest, "modelSpec" | "input">,
  kind: "classification" | "regression",
  signal?: AbortSignal,
): Promise<{ modelSpec: protos.ModelSpec; outputs: NamedTensors; count: number }> {
  const name = modelSpec?.signatureName || DEFAULT_SIGNATURE;
  const signature = servable.signature(name);
  if (!signature) throw invalidArgument(`No signature was found with the name: ${name}`);
  const wanted = kind === "regression" ? ["outputs"] : ["classes", "scores"];
  const names = wanted.filter((output) => output in signature.outputs);
  if (Object.keys(signature.inputs).length !== 1) throw invalidArgument("Expected one input Tensor.");
  if (!signature.inputs.inputs) throw invalidArgument(`No ${kind} inputs found in SignatureDef: ${name}`);
  if (names.length === 0)
    throw invalidArgument(`No ${kind} outputs found in SignatureDef: ${name}. It needs ${wanted.join(" or ")}.`);
  const inputs = examplesOf(input, servable.maxRequestBytes);
  const outputs = await servable.scheduler.run({
    signature: signature.name,
    inputs: { inputs },
    outputs: names,
    signal,
  });
  return { modelSpec: servable.spec(signature.name), outputs, count: inputs.dims[0] };
}

function checkOutput(name: string, tensor: Tensor, dtype: DType, shapes: readonly (readonly number[])[]): void {
  if (tensor.dtype === dtype && shapes.some((shape) => String(shape) === String(tensor.dims))) return;
  throw invalidArgument(
    `Expected the output ${name} to be ${dtype} ${shapes.map(formatShape).join(" or ")}, ` +
      `but got ${tensor.dtype} ${formatShape(tensor.dims)}.`,
  );
}

type ExamplesRequest = Pick<protos.ExamplesRequest, "modelSpec" | "input">;

export async function classify(servable: Servable, request: ExamplesRequest, signal?: AbortSignal) {
  const { modelSpec, outputs, count } = await runOnExamples(servable, request, "classification", signal);
  const { classes, scores } = outputs as Partial<NamedTensors>;
  const width = (classes ?? scores)?.dims[1] ?? 1;
  if (classes) checkOutput("classes", classes, "string", [[count, width]]);
  if (scores) checkOutput("scores", scores, "float32", [[count, width]]);
  const labels = classes && stringsOf(classes.host()).map(decodeText);
  const values = scores?.host().storage as Float32Array | undefined;
  const classifications = Array.from({ length: count }, (_, row) => ({
    classes: Array.from({ length: width }, (_, i) => ({
      label: labels?.[row * width + i],
      score: values?.[row * width + i],
    })),
  }));
  return { modelSpec, result: create(protos.ClassificationResultSchema, { classifications }) };
}

export async function regress(servable: Servable, request: ExamplesRequest, signal?: AbortSignal) {
  const { modelSpec, outputs, count } = await runOnExamples(servable, request, "regression", signal);
  checkOutput("outputs", outputs.outputs, "float32", [[count], [count, 1]]);
  const regressions = Array.from(outputs.outputs.host().storage as Float32Array, (value) => ({ value }));
  return { modelSpec, result: create(protos.RegressionResultSchema, { regressions }) };
}

export async function multiInference(servable: Servable, request: protos.MultiInferenceRequest, signal?: AbortSignal) {
  const { tasks, input } = request;
  const seen = new Set<string>();
  for (const { modelSpec, methodName } of tasks) {
    if (modelSpec?.name !== tasks[0].modelSpec?.name)
      throw invalidArgument("All ModelSpecs in a MultiInferenceRequest must access the same model name.");
    if (methodName !== `${METHOD_PREFIX}classify` && methodName !== `${METHOD_PREFIX}regress`)
      throw unimplemented(`Unsupported signature method_name: ${methodName}`);
    const name = modelSpec?.signatureName || DEFAULT_SIGNATURE;
    if (!servable.signature(name)) throw invalidArgument(`Requested signature not found in model graph: ${name}`);
    if (seen.has(name)) throw invalidArgument(`Duplicate evaluation of signature: ${name}`);
    seen.add(name);
  }
  const results = tasks.map(async (task) => {
    const part = { modelSpec: task.modelSpec, input };
    if (task.methodName.endsWith("classify")) {
      const { modelSpec, result } = await classify(servable, part, signal);
      return { modelSpec, result: { case: "classificationResult", value: result } as const };
    }
    const { modelSpec, result } = await regress(servable, part, signal);
    return { modelSpec, result: { case: "regressionResult", value: result } as const };
  });
  return { results: await Promise.all(results) };
}
