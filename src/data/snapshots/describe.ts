// Computes digests that identify pipelines. JavaScript cannot inspect a closure, so each callback is traced, which
// turns the values that it captures into constants of a graph.

import "../../graph/control-flow/gradients/index.ts";
import { handleOf } from "../../core/elements.ts";
import { Composite, isPlainObject, leavesOf, mapLeaves } from "../../core/nest.ts";
import { isFullyKnown, type PartialShape } from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { tracedFunctionOf } from "../../graph/function.ts";
import { type Graph, type Operation, SymbolicTensor } from "../../graph/graph.ts";
import { currentGraph } from "../../graph/scopes.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { type FunctionGraph, trace } from "../../graph/tracer.ts";
import { userOpNames } from "../../ops/define.ts";
import { Table } from "../../ops/lookup/table.ts";
import { variableBehind } from "../../ops/state/variable.ts";
import { StageCallback } from "../callback.ts";
import type { CallbackTracer, Stage } from "../stage.ts";
import { digestOfTensor, digestOfText } from "./digests.ts";

const isStage = (part: unknown): part is Stage => isPlainObject(part) && typeof part.open === "function";

/** The stage of a `Dataset`. That class cannot be imported here, because it imports this module. */
const stageIn = (part: unknown): Stage | undefined => [(part as { stage?: unknown } | undefined)?.stage].find(isStage);

/** Serializes a cache key as text. A callback appears as its source, which omits the values that it captures. */
class Describer {
  /** Whether the key has a part whose results are unknown without running it, such as a generator. */
  hasOpaqueParts = false;

  async describe(part: unknown): Promise<string> {
    if (typeof part === "string") return JSON.stringify(part);
    if (Object(part) !== part) return Object.is(part, -0) ? "-0" : `${typeof part} ${String(part)}`;
    if (Array.isArray(part)) {
      const entries: string[] = [];
      for (const entry of part) entries.push(await this.describe(entry));
      return `[${entries}]`;
    }
    if (part instanceof StageCallback) return this.describeCallback(part);
    if (part instanceof Tensor) return this.describeTensor(part);
    if (part instanceof TensorSpec) return String(part);
    if (part instanceof Composite) return part.constructor.name + (await this.describe(part.components()));
    if (isStage(part)) return this.describe([part.cacheKey, await part.listing?.()]);
    if (stageIn(part)) return this.describe(stageIn(part));
    if (isPlainObject(part)) return `{${await this.describe(Object.entries(part))}}`;
    if (ArrayBuffer.isView(part) && Symbol.iterator in part) return `${part.constructor.name}(${part})`;
    this.hasOpaqueParts = true;
    return JSON.stringify(String(part));
  }

  protected async describeCallback({ fn, isAsync }: StageCallback): Promise<string> {
    this.hasOpaqueParts ||= isAsync;
    return JSON.stringify(String(fn));
  }

  protected describeTensor(tensor: Tensor): Promise<string> {
    return digestOfTensor(tensor);
  }
}

/** Whether a node's outputs are determined by its inputs, seeds, resources and files. */
function isPredictable({ type, op, inputs, outputs }: Operation): boolean {
  if (userOpNames.has(type)) return false;
  if (op.effect === "own") return outputs[0]?.dtype !== "resource";
  if (op.effect === "read") return type === "ReadFile" || inputs.some(({ dtype }) => dtype === "resource");
  // The functions of a branch or a loop are checked when they are described.
  return !op.effect || op.whenWatched !== undefined || type === "Assert" || type === "PrintV2";
}

/** For each of some calls of one callback, the shape of each tensor among its arguments. */
export type CallShapes = readonly (readonly PartialShape[])[];

/** Comparing a callback with more combinations of shapes than this would take too long. */
const MAX_CALL_SHAPES = 1024;

/** Gives the shapes that a callback was called with. `index` counts callbacks in the order of their first visit. */
type ShapeSource = (callback: StageCallback, index: number) => CallShapes | undefined;

interface Traced {
  readonly text: string;
  readonly specs: unknown;
}

/** Describes callbacks by their traces. It throws where one cannot be traced. */
class TracingDescriber extends Describer implements CallbackTracer {
  readonly shapes: CallShapes[] = [];
  readonly #shapesOf: ShapeSource;
  readonly #traced = new Map<StageCallback, Traced>();
  /** Numbers nodes and functions in visiting order, since their names depend on what else the program has traced. */
  readonly #numbers = new Map<object, number>();

  constructor(shapesOf: ShapeSource) {
    super();
    this.#shapesOf = shapesOf;
  }

  async specOfResult(callback: StageCallback): Promise<unknown> {
    return (await this.#trace(callback)).specs;
  }

  override async describe(part: unknown): Promise<string> {
    const fn = part as FunctionGraph;
    if (Object(part) !== part || !("controlOutputs" in fn && "body" in fn)) return super.describe(part);
    if (this.#numbers.has(fn)) return `function ${this.#numberOf(fn)}`;
    return this.describe([this.#numberOf(fn), fn.inputs, this.#partsOf(fn.body), fn.outputs]);
  }

  protected override async describeCallback(callback: StageCallback): Promise<string> {
    return (await this.#trace(callback)).text;
  }

  protected override async describeTensor(tensor: Tensor): Promise<string> {
    if (tensor instanceof SymbolicTensor) return `%${this.#numberOf(tensor.operation)}:${tensor.index}`;
    if (tensor.dtype !== "resource") return digestOfTensor(tensor);
    const resource = variableBehind(tensor) ?? handleOf(tensor.host());
    return this.describe(resource instanceof Table ? resource.export() : resource);
  }

  #numberOf(object: object): number {
    if (!this.#numbers.has(object)) this.#numbers.set(object, this.#numbers.size);
    return this.#numbers.get(object) as number;
  }

  #partsOf(nodes: readonly Operation[]): unknown[] {
    this.hasOpaqueParts ||= !nodes.every(isPredictable);
    return nodes.map(({ type, inputs, attrs, outputs }) => [type, inputs, Object.entries(attrs), outputs]);
  }

  async #trace(callback: StageCallback): Promise<Traced> {
    const known = this.#traced.get(callback);
    if (known) return known;
    const parameters = await callback.parameters(this);
    if (leavesOf(parameters).includes(undefined)) throw new Error("The callback's arguments are not known.");
    const specs = leavesOf(parameters).filter((leaf) => leaf instanceof TensorSpec);
    const general = await this.#traceOn(callback, parameters, specs);
    // A callback may branch on a size, so if the specs have unknown sizes, it is also traced for each shape that
    // occurred.
    const hasOneTrace = tracedFunctionOf(callback.fn) && "inputSignature" in callback.fn && callback.fn.inputSignature;
    const isExact = hasOneTrace || specs.every(({ shape }) => isFullyKnown(shape));
    const calls = (!isExact && this.#shapesOf(callback, this.shapes.length)) || [];
    if (calls.length > MAX_CALL_SHAPES) throw new Error("The callback has too many traces.");
    this.shapes.push(calls);
    let { text } = general;
    for (const shapes of calls) {
      const exact = specs.map(({ dtype }, i) => new TensorSpec(shapes[i], dtype));
      text += await digestOfText((await this.#traceOn(callback, parameters, exact)).text);
    }
    const traced = { ...general, text };
    this.#traced.set(callback, traced);
    return traced;
  }

  /** Traces the callback with `specs` in place of the specs in `parameters`. */
  async #traceOn(callback: StageCallback, parameters: unknown[], specs: readonly TensorSpec[]): Promise<Traced> {
    let [graph, result]: [Graph | undefined, unknown] = [undefined, undefined];
    const { inputs, captured } = trace(callback.name, specs, (placeholders) => {
      graph = currentGraph();
      const args = mapLeaves(parameters, (leaf) => (leaf instanceof TensorSpec ? placeholders.shift() : leaf));
      result = callback.fn.apply(undefined, args as never[]);
      return [];
    });
    if (result instanceof Promise) result.catch(() => {});
    const leaves = leavesOf(result);
    // JavaScript computed this result, perhaps from a size that the trace does not know.
    if (!leaves.some((leaf) => leaf instanceof SymbolicTensor || leaf instanceof Composite || stageIn(leaf)))
      throw new Error("The callback's result is not computed by ops.");
    const text = await this.describe([inputs, captured, this.#partsOf((graph as unknown as Graph).operations), result]);
    const specOf = (leaf: unknown): unknown =>
      leaf instanceof Tensor ? new TensorSpec(leaf.partialShape, leaf.dtype) : stageIn(leaf) && leaf;
    return { text, specs: mapLeaves(result, specOf) };
  }
}

/** The digest of a pipeline's steps, arguments, tensors and source text. It runs none of the user's code. */
export async function describeSteps(cacheKey: unknown): Promise<{ digest: string; hasOpaqueParts: boolean }> {
  const describer = new Describer();
  const digest = await digestOfText(await describer.describe(cacheKey));
  return { digest, hasOpaqueParts: describer.hasOpaqueParts };
}

export interface ComputationDigest {
  readonly digest: string;
  /** The shapes that each callback was traced on, besides its spec. */
  readonly shapes: readonly CallShapes[];
}

/** The digest of everything that a pipeline computes, or `undefined` if a part of it cannot be traced. */
export async function describeComputation(
  cacheKey: unknown,
  shapesOf: ShapeSource,
): Promise<ComputationDigest | undefined> {
  const describer = new TracingDescriber(shapesOf);
  try {
    const text = await describer.describe(cacheKey);
    return describer.hasOpaqueParts ? undefined : { digest: await digestOfText(text), shapes: describer.shapes };
  } catch {
    // A callback that reads tensor values, or expects plain ones, may throw anything. Real errors appear when it runs.
    return undefined;
  }
}
