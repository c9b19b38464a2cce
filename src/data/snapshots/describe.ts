// Digests that tell pipelines apart. JavaScript cannot look into a closure, so a callback is known by what it computes:
// it is traced, which turns the values that it captures into constants of a graph.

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
import { Callback } from "../callback.ts";
import type { Probe, Stage } from "../stage.ts";
import { digestOfTensor, digestOfText } from "./digests.ts";

const isStage = (part: unknown): part is Stage => isPlainObject(part) && typeof part.open === "function";

/** The stage of a `Dataset`, whose class is defined on top of this module. */
const stageIn = (part: unknown): Stage | undefined => [(part as { stage?: unknown } | undefined)?.stage].find(isStage);

/** Writes a recipe out as text. Callbacks appear as their source, which says nothing of what they capture. */
class Describer {
  /** Whether it met something whose results cannot be told without running it, such as a generator. */
  hasOpaqueParts = false;

  async describe(part: unknown): Promise<string> {
    if (typeof part === "string") return JSON.stringify(part);
    if (Object(part) !== part) return Object.is(part, -0) ? "-0" : `${typeof part} ${String(part)}`;
    if (Array.isArray(part)) {
      const entries: string[] = [];
      for (const entry of part) entries.push(await this.describe(entry));
      return `[${entries}]`;
    }
    if (part instanceof Callback) return this.describeCallback(part);
    if (part instanceof Tensor) return this.describeTensor(part);
    if (part instanceof TensorSpec) return String(part);
    if (part instanceof Composite) return part.constructor.name + (await this.describe(part.components()));
    if (isStage(part)) return this.describe([part.recipe, await part.listing?.()]);
    if (stageIn(part)) return this.describe(stageIn(part));
    if (isPlainObject(part)) return `{${await this.describe(Object.entries(part))}}`;
    if (ArrayBuffer.isView(part) && Symbol.iterator in part) return `${part.constructor.name}(${part})`;
    this.hasOpaqueParts = true;
    return JSON.stringify(String(part));
  }

  protected async describeCallback({ fn, isAsync }: Callback): Promise<string> {
    this.hasOpaqueParts ||= isAsync;
    return JSON.stringify(String(fn));
  }

  protected describeTensor(tensor: Tensor): Promise<string> {
    return digestOfTensor(tensor);
  }
}

/** Whether a node's outputs follow from its inputs, its seeds, the resources that it is given and the files it reads. */
function isPredictable({ type, op, inputs, outputs }: Operation): boolean {
  if (userOpNames.has(type)) return false;
  if (op.effect === "own") return outputs[0]?.dtype !== "resource";
  if (op.effect === "read") return type === "ReadFile" || inputs.some(({ dtype }) => dtype === "resource");
  // The functions of a branch or loop are looked at in their turn.
  return !op.effect || op.whenWatched !== undefined || type === "Assert" || type === "PrintV2";
}

/** For each of some calls of one callback, the shape of each tensor among its arguments. */
export type CallShapes = readonly (readonly PartialShape[])[];

/** A callback that got more combinations of shapes than this would take too long to compare. */
const MAX_CALL_SHAPES = 1024;

/** Callbacks are numbered as they turn up. */
type ShapeSource = (callback: Callback, index: number) => CallShapes | undefined;

interface Traced {
  readonly text: string;
  readonly specs: unknown;
}

/** Describes callbacks by their traces. It throws where one cannot be traced. */
class TracingDescriber extends Describer implements Probe {
  readonly shapes: CallShapes[] = [];
  readonly #shapesOf: ShapeSource;
  readonly #traced = new Map<Callback, Traced>();
  /** Nodes and functions, numbered as they turn up, since their names depend on what else the program has made. */
  readonly #numbers = new Map<object, number>();

  constructor(shapesOf: ShapeSource) {
    super();
    this.#shapesOf = shapesOf;
  }

  async specOfResult(callback: Callback): Promise<unknown> {
    return (await this.#trace(callback)).specs;
  }

  override async describe(part: unknown): Promise<string> {
    const fn = part as FunctionGraph;
    if (Object(part) !== part || !("controlOutputs" in fn && "body" in fn)) return super.describe(part);
    if (this.#numbers.has(fn)) return `function ${this.#numberOf(fn)}`;
    return this.describe([this.#numberOf(fn), fn.inputs, this.#partsOf(fn.body), fn.outputs]);
  }

  protected override async describeCallback(callback: Callback): Promise<string> {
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

  async #trace(callback: Callback): Promise<Traced> {
    const known = this.#traced.get(callback);
    if (known) return known;
    const parameters = await callback.parameters(this);
    if (leavesOf(parameters).includes(undefined)) throw new Error("The callback's arguments are not known.");
    const specs = leavesOf(parameters).filter((leaf) => leaf instanceof TensorSpec);
    const general = await this.#traceOn(callback, parameters, specs);
    // JavaScript may choose by a size, and a tf.function has a trace for each, so open sizes are tried as they occurred.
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

  /** `specs` takes the place of the specs among `parameters`. */
  async #traceOn(callback: Callback, parameters: unknown[], specs: readonly TensorSpec[]): Promise<Traced> {
    let [graph, result]: [Graph | undefined, unknown] = [undefined, undefined];
    const { inputs, captured } = trace(callback.name, specs, (placeholders) => {
      graph = currentGraph();
      const args = mapLeaves(parameters, (leaf) => (leaf instanceof TensorSpec ? placeholders.shift() : leaf));
      result = callback.fn.apply(undefined, args as never[]);
      return [];
    });
    if (result instanceof Promise) result.catch(() => {});
    const leaves = leavesOf(result);
    // Such a result was decided in JavaScript, perhaps by a size that the trace does not know.
    if (!leaves.some((leaf) => leaf instanceof SymbolicTensor || leaf instanceof Composite || stageIn(leaf)))
      throw new Error("The callback's result is not computed by ops.");
    const text = await this.describe([inputs, captured, this.#partsOf((graph as unknown as Graph).operations), result]);
    const specOf = (leaf: unknown): unknown =>
      leaf instanceof Tensor ? new TensorSpec(leaf.partialShape, leaf.dtype) : stageIn(leaf) && leaf;
    return { text, specs: mapLeaves(result, specOf) };
  }
}

/** The digest of a pipeline's steps, arguments, tensors and source text. It runs none of the user's code. */
export async function describeSteps(recipe: unknown): Promise<{ digest: string; hasOpaqueParts: boolean }> {
  const describer = new Describer();
  const digest = await digestOfText(await describer.describe(recipe));
  return { digest, hasOpaqueParts: describer.hasOpaqueParts };
}

export interface Computation {
  readonly digest: string;
  /** The shapes that each callback was traced on, besides its spec. */
  readonly shapes: readonly CallShapes[];
}

/** All that a pipeline computes, or `undefined` where that cannot be told. */
export async function describeComputation(recipe: unknown, shapesOf: ShapeSource): Promise<Computation | undefined> {
  const describer = new TracingDescriber(shapesOf);
  try {
    const text = await describer.describe(recipe);
    return describer.hasOpaqueParts ? undefined : { digest: await digestOfText(text), shapes: describer.shapes };
  } catch {
    // A callback that reads values, or expects others than tensors, may throw anything. A real fault shows when it runs.
    return undefined;
  }
}
