import { toBinary } from "@bufbuild/protobuf";
import { describeValue } from "../../core/create.ts";
import { currentContext, unrecorded } from "../../core/dispatch.ts";
import { isInteger, type RealDType } from "../../core/dtypes.ts";
import { fromHandle } from "../../core/elements.ts";
import { blame, invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { formatShape, withRank } from "../../core/shape.ts";
import { HostTensor, type Tensor } from "../../core/tensor.ts";
import { exportFunctionBody, exportGraph } from "../../exchange/export.ts";
import { frameEvent } from "../../formats/events.ts";
import { GraphDefSchema } from "../../formats/protos/graph_pb.ts";
import { tensorToProto } from "../../formats/tensor-proto.ts";
import { type ConcreteFunction, isConcreteFunction } from "../../graph/concrete-function.ts";
import type { Graph } from "../../graph/graph.ts";
import { checkGraph } from "../../graph/graph.ts";
import { Variable } from "../../ops/state/variable.ts";
import { SummarySink, WriteSummary } from "../../ops/summary/index.ts";
import { convertImageDtype } from "../image/color.ts";
import { cast } from "../math/cast.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";
import { bucketsOf, imageFilesOf } from "./encodings.ts";
import { currentDefaults, type Defaults, type SummaryStep, SummaryWriter } from "./writer.ts";

export interface GraphSummaryOptions {
  /** The default writer by default. */
  readonly writer?: SummaryWriter;
}

export interface SummaryOptions extends GraphSummaryOptions {
  /** Needed unless there is a default step. Inside `tf.function`, a number is fixed by the trace. */
  readonly step?: SummaryStep;
  /** Markdown, which TensorBoard shows beside the name. */
  readonly description?: string;
}

export interface HistogramSummaryOptions extends SummaryOptions {
  /** 30 by default. */
  readonly buckets?: number;
}

export interface ImageSummaryOptions extends SummaryOptions {
  /** How many of the images to keep; 3 by default. */
  readonly maxOutputs?: number;
}

/** One kind of summary. */
interface Kind {
  readonly plugin: string;
  /** Checks and converts the data with ops, so that this can be traced. */
  readonly prepare: () => Tensor;
  readonly encode?: (data: HostTensor) => HostTensor;
}

const COMMON_OPTIONS = ["writer", "step", "description"];
const MAX_COUNT = 2 ** 20;

function checkCount(name: string, count: number): void {
  if (Number.isInteger(count) && count >= 0 && count <= MAX_COUNT) return;
  throw invalidArgument(`${name} must be a whole number from 0 to ${MAX_COUNT}, but is ${describeValue(count)}.`);
}

/** The writer that a summary goes to now, if any. */
function writerFor({ writer, condition = true }: Defaults, options: GraphSummaryOptions): SummaryWriter | undefined {
  const chosen = options.writer ?? writer;
  if (chosen !== undefined && !(chosen instanceof SummaryWriter))
    throw invalidArgument(`writer must come from createFileWriter, but is ${describeValue(chosen)}.`);
  return (typeof condition === "function" ? condition() : condition) ? chosen : undefined;
}

function stepOf(step: SummaryStep | undefined): Tensor {
  if (step === undefined) throw invalidArgument("there is no step. Give the option step, here or to asDefault.");
  const tensor = operand(step, "int64");
  if (isInteger(tensor.dtype) && tensor.rank === 0) return tensor;
  throw invalidArgument(`step must be an integer scalar, but is ${tensor.dtype} ${formatShape(tensor.dims)}.`);
}

function send(writer: SummaryWriter, tag: string, kind: Kind, options: SummaryOptions, parts: Tensor[]): void {
  const time = Date.now();
  const frame = ([step, data]: HostTensor[]): Uint8Array => {
    const tensor = tensorToProto(kind.encode?.(data) ?? data);
    const metadata = { pluginData: { pluginName: kind.plugin }, summaryDescription: options.description };
    const value = [{ tag, metadata, value: { case: "tensor" as const, value: tensor } }];
    return frameEvent({ case: "summary", value: { value } }, BigInt(step.item() as number | bigint), time);
  };
  // A variable is read now, so that its summary too is written before the call returns.
  const values = parts.map((part) => (part instanceof Variable && part.hasArrived ? part.host() : part));
  if (values.every((value): value is HostTensor => value instanceof HostTensor && !value.isOnDevice))
    writer.add(frame(values));
  else writer.add(Promise.all(values.map((value) => value.settled())).then(frame));
}

/**
 * Adds a node that writes on each run: to the default writer at that time, or else to the default writer of the trace.
 */
function traceSummary(tag: string, kind: Kind, options: SummaryOptions): void {
  const traced = currentDefaults();
  const ownStep = options.step ?? (typeof traced.step === "object" ? traced.step : undefined);
  const sink = new SummarySink((step, data) => {
    const defaults = { ...traced, ...currentDefaults() };
    const writer = writerFor(defaults, options);
    if (writer) send(writer, tag, kind, options, [ownStep === undefined ? stepOf(defaults.step) : step, data]);
  });
  const [writer, step] = [fromHandle("resource", sink), cast(stepOf(ownStep ?? 0), "int64")];
  WriteSummary({ writer, step, tensor: kind.prepare(), tag, summary_metadata: "" });
}

function write(caller: string, tag: string, options: SummaryOptions, kind: Kind): boolean {
  if (typeof tag !== "string" || tag === "")
    throw invalidArgument(`summary.${caller} needs a name, but got ${describeValue(tag)}.`);
  try {
    const defaults = currentDefaults();
    const writer = writerFor(defaults, options);
    unrecorded(() => {
      if (currentContext().handler?.isTracing) traceSummary(tag, kind, options);
      else if (writer) send(writer, tag, kind, options, [stepOf(options.step ?? defaults.step), kind.prepare()]);
    });
    return writer !== undefined;
  } catch (error) {
    throw blame(error, `summary.${caller} "${tag}"`);
  }
}

/** Logs one number. Like every summary, it works inside `tf.function`, and gives false if it has no writer. */
export function scalar(name: string, data: TensorLike<RealDType | "bool">, options: SummaryOptions = {}): boolean {
  checkOptions("summary.scalar", options, COMMON_OPTIONS);
  const prepare = (): Tensor => {
    const value = operand(data);
    withRank(value.partialShape, 0, "data");
    return cast(value, "float32");
  };
  return write("scalar", name, options, { plugin: "scalars", prepare });
}

/** Logs how the values of a tensor are distributed. They must be finite. */
export function histogram(name: string, data: TensorLike<RealDType>, options: HistogramSummaryOptions = {}): boolean {
  checkOptions("summary.histogram", options, [...COMMON_OPTIONS, "buckets"]);
  const { buckets = 30 } = options;
  const prepare = (): Tensor => {
    checkCount("buckets", buckets);
    const values = operand(data);
    return values.dtype === "float32" ? values : cast(values, "float64");
  };
  return write("histogram", name, options, { plugin: "histograms", prepare, encode: (x) => bucketsOf(x, buckets) });
}

/** Logs images, `[count, height, width, channels]` with 1 to 4 channels. Floats run from 0 to 1, and are clipped. */
export function image(name: string, data: TensorLike<RealDType>, options: ImageSummaryOptions = {}): boolean {
  checkOptions("summary.image", options, [...COMMON_OPTIONS, "maxOutputs"]);
  const { maxOutputs = 3 } = options;
  const prepare = (): Tensor => {
    checkCount("maxOutputs", maxOutputs);
    const images = operand(data);
    const [, ...sizes] = withRank(images.partialShape, 4, "data");
    if (sizes.includes(0) || sizes[2] > 4)
      throw invalidArgument(`images need pixels of 1 to 4 channels, but the shape is ${formatShape(images.dims)}.`);
    return convertImageDtype(images, "uint8", { saturate: true });
  };
  return write("image", name, options, { plugin: "images", prepare, encode: (x) => imageFilesOf(x, maxOutputs) });
}

/** Logs Markdown. TensorBoard shows a vector or a matrix of strings as a table. */
export function text(name: string, data: TensorLike<"string">, options: SummaryOptions = {}): boolean {
  checkOptions("summary.text", options, COMMON_OPTIONS);
  return write("text", name, options, { plugin: "text", prepare: () => operand(data, "string").ensureDType("string") });
}

/** Logs a graph, or the trace that `getConcreteFunction` gives. TensorBoard shows one graph for each run. */
export function graph(source: Graph | ConcreteFunction, options: GraphSummaryOptions = {}): boolean {
  checkOptions("summary.graph", options, ["writer"]);
  if (!isConcreteFunction(source)) checkGraph(source);
  const graphDef = isConcreteFunction(source) ? exportFunctionBody(source.functionGraph) : exportGraph(source);
  const writer = writerFor(currentDefaults(), options);
  writer?.add(frameEvent({ case: "graphDef", value: toBinary(GraphDefSchema, graphDef) }));
  return writer !== undefined;
}
