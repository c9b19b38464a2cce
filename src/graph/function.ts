// `tf.function`: chooses a trace for each call, and makes one where there is none.

import { cacheMeter, measureCompile, traces } from "../core/built-in-metrics.ts";
import { currentContext } from "../core/context.ts";
import { describeValue } from "../core/create.ts";
import { invalidArgument } from "../core/errors.ts";
import { LruCache } from "../core/lru.ts";
import { leavesOf } from "../core/nest.ts";
import { checkOptions } from "../core/options.ts";
import { isFullyKnown, type Shape } from "../core/shape.ts";
import { runLater, runNow, type Suspendable } from "../core/suspension.ts";
import type { Tensor } from "../core/tensor.ts";
import { relaxedTracing } from "../core/unknown-size.ts";
import { FunctionSequences } from "../ops/random/sequences.ts";
import { VariableView } from "../ops/state/views.ts";
import { type BoundArguments, bindArguments, bindToSignature, keyOfReceiver, keyWithoutSizes } from "./arguments.ts";
import { type ConcreteFunction, FunctionTrace } from "./concrete-function.ts";
import { chosenOptions, type GraphOptimizerOptions } from "./executor/options.ts";
import { SymbolicTensor } from "./graph.ts";
import { TraceFamily } from "./relaxation.ts";
import { TensorSpec, type TensorSpecNest, type TensorsFor, type ValuesFor } from "./tensor-spec.ts";

/** A function that is called while another is traced becomes part of it, and so follows that one's switches. */
export interface FunctionOptions extends GraphOptimizerOptions {
  /** One spec for each argument. The function is then traced once, for all tensors that fit. */
  readonly inputSignature?: readonly TensorSpecNest[];
}

/** Arguments in which a spec may stand for a tensor. */
export type ArgumentsOrSpecs<T> = {
  [K in keyof T]: [Extract<T[K], Tensor>] extends [never]
    ? T[K] extends readonly unknown[] | Record<string, unknown>
      ? ArgumentsOrSpecs<T[K]>
      : T[K]
    : T[K] | TensorSpec;
};

/** A function that runs as a compiled graph. */
export interface CompiledFunction<Args extends unknown[], Result> {
  (...args: Args): Result;
  /** How many traces have been made. */
  readonly traceCount: number;
  readonly inputSignature: readonly TensorSpecNest[] | undefined;
  /**
   * The trace for these arguments, in which a `TensorSpec` may stand for a tensor. A function with an input signature
   * needs none. For a callback that uses `this`, write `getConcreteFunction.call(object, ...args)`.
   */
  getConcreteFunction(...args: ArgumentsOrSpecs<Args> | []): ConcreteFunction<Args, Result>;
  /**
   * The traces that have been made and are still kept.
   * @internal
   */
  readonly keptTraces: readonly ConcreteFunction[];
}

/** Traces kept for one function. */
const TRACE_CAPACITY = 256;

/** As in TensorFlow, tracing is too frequent when this many of the last `RECENT_CALLS` calls needed it. */
const FREQUENT_TRACES = 5;
const RECENT_CALLS = 10;

/** A replica of a distributed step traces other ops than plain code does, so it sets this to keep its traces apart. */
export const traceScope = { key: "" };

/** The state behind a `tf.function`. */
export class TracedFunction<Args extends unknown[], Result> {
  traceCount = 0;
  readonly #callback: (...args: Args) => Result;
  readonly #name: string;
  readonly #signature: readonly TensorSpecNest[] | undefined;
  readonly #options: GraphOptimizerOptions | undefined;
  readonly #traces = new LruCache<string, FunctionTrace>(TRACE_CAPACITY, cacheMeter("trace"));
  readonly #families = new LruCache<string, TraceFamily>(TRACE_CAPACITY);
  readonly #sequences = new FunctionSequences();
  #callCount = 0;
  /** The numbers of the recent calls that traced; `undefined` once the warning has been given. */
  #tracingCalls: number[] | undefined;

  constructor(
    callback: (...args: Args) => Result,
    { inputSignature, ...switches }: FunctionOptions = {},
    warnsOfRetracing = true,
  ) {
    if (typeof callback !== "function")
      throw invalidArgument(`tf.function needs a function, but got ${describeValue(callback)}.`);
    const isValid = Array.isArray(inputSignature) && leavesOf(inputSignature).every((s) => s instanceof TensorSpec);
    if (inputSignature !== undefined && !isValid)
      throw invalidArgument("tf.function: an input signature is an array of TensorSpecs, which may be nested.");
    this.#callback = callback;
    this.#tracingCalls = warnsOfRetracing ? [] : undefined;
    this.#name = callback.name || "function";
    this.#signature = inputSignature;
    this.#options = chosenOptions(switches);
  }

  get keptTraces(): ConcreteFunction[] {
    const relaxed = this.#families.values().flatMap((family) => family.relaxed ?? []);
    return [...this.#traces.values(), ...relaxed].map(({ concrete }) => concrete);
  }

  call(...args: Args): Result {
    return this.apply(undefined, args);
  }

  /** As `call`, with a `this` for the callback. */
  apply(receiver: unknown, args: Args): Result {
    return runNow(this.#run(receiver, args));
  }

  /** As `call`, but lets the event loop run between segments. It sees the variables as they are now, or as `view` does. */
  callAwaited(args: Args, signal?: AbortSignal, view?: VariableView): Promise<Result> {
    if (!view) return VariableView.during((opened) => this.callAwaited(args, signal, opened));
    return runLater(view.wrap(this.#run(undefined, args)), signal);
  }

  concreteFunction(receiver: unknown, args: readonly unknown[]): ConcreteFunction {
    if (!this.#signature) return this.#traceFor(receiver, bindArguments(args)).concrete;
    if (args.length > 0) bindToSignature(args, this.#signature, true);
    return this.#traceFor(receiver, { key: "", structure: this.#signature }).concrete;
  }

  *#run(receiver: unknown, args: Args): Suspendable<Result> {
    const bound = this.#signature
      ? { key: "", structure: this.#signature, tensors: bindToSignature(args, this.#signature) }
      : bindArguments(args);
    const traced = this.#traceForCall(receiver, bound);
    if (bound.tensors.length + traced.graph.captured.length < traced.graph.inputs.length)
      throw invalidArgument("tf.function: a TensorSpec has no value. Pass a tensor, or call getConcreteFunction.");
    this.#callCount++;
    return (yield* traced.run(bound.tensors)) as Result;
  }

  #traceForCall(receiver: unknown, bound: BoundArguments): FunctionTrace {
    const { structure, tensors } = bound;
    const isKnown = this.#traces.has(this.#keyOf(receiver, bound.key));
    const mayRelax =
      !isKnown &&
      !this.#signature &&
      !traceScope.key &&
      !currentContext().handler &&
      tensors.every(({ partialShape }) => isFullyKnown(partialShape));
    if (!mayRelax) return this.#traceFor(receiver, bound);

    const key = this.#keyOf(receiver, keyWithoutSizes(structure));
    const family = this.#families.get(key) ?? this.#families.set(key, new TraceFamily());
    const relaxed = family.traceFor(tensors, (samples) => this.#trace(receiver, key, structure, samples));
    if (relaxed) return relaxed;
    const exact = this.#traceFor(receiver, bound);
    family.addExact(tensors);
    return exact;
  }

  /** Within a relaxed trace, a function must not reuse a trace of unknown sizes that was free to look at them. */
  #keyOf(receiver: unknown, argumentsKey: string): string {
    const scope = relaxedTracing.isActive && /\?|unknown rank/.test(argumentsKey) ? "relaxed " : "";
    return scope + traceScope.key + keyOfReceiver(receiver) + argumentsKey;
  }

  #trace(
    receiver: unknown,
    key: string,
    structure: unknown,
    earlierShapes?: readonly (readonly Shape[])[],
  ): FunctionTrace {
    const call = (args: unknown): Result =>
      this.#sequences.trace(this.#name + key, () => this.#callback.apply(receiver, args as Args));
    const traced = measureCompile(
      "trace",
      () => new FunctionTrace(this.#name, call, structure, this.#options, earlierShapes),
    );
    traces.increaseBy();
    this.traceCount++;
    return traced;
  }

  #traceFor(receiver: unknown, bound: Omit<BoundArguments, "tensors">): FunctionTrace {
    const key = this.#keyOf(receiver, bound.key);
    const known = this.#traces.get(key);
    if (known) return known;
    const traced = this.#trace(receiver, key, bound.structure);
    // A trace that uses tensors of an enclosing one is good for this call alone.
    if (relaxedTracing.wasSpoiled || traced.graph.captured.some((tensor) => tensor instanceof SymbolicTensor))
      return traced;
    this.#warnIfFrequent();
    return this.#traces.set(key, traced);
  }

  #warnIfFrequent(): void {
    if (!this.#tracingCalls || this.#tracingCalls.includes(this.#callCount)) return;
    this.#tracingCalls = [...this.#tracingCalls, this.#callCount].filter((n) => n > this.#callCount - RECENT_CALLS);
    if (this.#tracingCalls.length < FREQUENT_TRACES) return;
    this.#tracingCalls = undefined;
    console.warn(
      `tf.function: ${FREQUENT_TRACES} recent calls of ${this.#name} each needed a new trace, which is slow. Pass ` +
        "changing numbers as tensors, and give an inputSignature with null for the sizes that vary.",
    );
  }
}

const compiledFunctions = new WeakMap<object, TracedFunction<unknown[], unknown>>();

/** The state behind a value, if it is a `tf.function`. */
export const tracedFunctionOf = (value: unknown): TracedFunction<unknown[], unknown> | undefined =>
  compiledFunctions.get(value as object);

export const isCompiledFunction = (value: unknown): value is CompiledFunction<never, unknown> =>
  compiledFunctions.has(value as object);

/**
 * Compiles a synchronous callback, tracing it once for all tensors that fit `inputSignature`. Callers may give plain
 * values, which become tensors of the signature's dtypes.
 */
export function compileFunction<const Signature extends readonly unknown[], Result>(
  callback: (...args: TensorsFor<Signature>) => Result,
  options: FunctionOptions & { readonly inputSignature: Signature },
): CompiledFunction<ValuesFor<Signature>, Result>;
/**
 * Compiles a synchronous callback. It is traced once for each signature: the dtypes and shapes of tensor arguments,
 * the values of all others, and `this`. Sizes that keep changing share one trace, unless the callback reads them. Its JavaScript runs only then; later calls run the graph, fused and vectorised.
 */
export function compileFunction<Args extends unknown[], Result>(
  callback: (...args: Args) => Result,
  options?: FunctionOptions,
): CompiledFunction<Args, Result>;
export function compileFunction(callback: (...args: never) => unknown, options?: FunctionOptions): unknown {
  checkOptions("function", options, ["inputSignature", "jit", "minClusterSize", "constantFolding", "rewrites"]);
  const traced = new TracedFunction(callback as (...args: unknown[]) => unknown, options);
  function compiled(this: unknown, ...args: unknown[]): unknown {
    return traced.apply(this, args);
  }
  function getConcreteFunction(this: unknown, ...args: unknown[]): ConcreteFunction {
    return traced.concreteFunction(this === compiled ? undefined : this, args);
  }
  compiledFunctions.set(compiled, traced);
  return Object.defineProperties(compiled, {
    name: { value: callback.name },
    toString: { value: () => String(callback) },
    traceCount: { get: () => traced.traceCount },
    keptTraces: { get: () => traced.keptTraces },
    inputSignature: { value: options?.inputSignature },
    getConcreteFunction: { value: getConcreteFunction },
  });
}
