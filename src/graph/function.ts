import { refusePromise } from "../core/errors.ts";
import { LruCache } from "../core/lru.ts";
import { mapComponents } from "../core/nest.ts";
import { runLater, runNow, type Suspendable } from "../core/suspension.ts";
import { Tensor } from "../core/tensor.ts";
import { type BoundArguments, bindArguments, bindToSignature, isPassed } from "./arguments.ts";
import { callGraph } from "./call.ts";
import { SymbolicTensor } from "./graph.ts";
import type { TensorSpecNest } from "./tensor-spec.ts";
import { type FunctionGraph, trace } from "./tracer.ts";

export interface FunctionOptions {
  /** One spec for each argument. The function is then traced once, for all tensors that fit. */
  readonly inputSignature?: readonly TensorSpecNest[];
}

/** A function that runs as a compiled graph. */
export interface CompiledFunction<Args extends unknown[], Result> {
  (...args: Args): Result;
  /** How many times the callback has been traced. */
  readonly traceCount: number;
}

/** Traces kept for one function. */
const TRACE_CAPACITY = 256;

interface Traced {
  readonly graph: FunctionGraph;
  /** What the callback returned, with symbolic tensors. */
  readonly result: unknown;
}

/** The state behind a `tf.function`. */
export class TracedFunction<Args extends unknown[], Result> {
  traceCount = 0;
  readonly #callback: (...args: Args) => Result;
  readonly #options: FunctionOptions;
  readonly #traces = new LruCache<string, Traced>(TRACE_CAPACITY);

  constructor(callback: (...args: Args) => Result, options: FunctionOptions = {}) {
    this.#callback = callback;
    this.#options = options;
  }

  call(...args: Args): Result {
    return runNow(this.#run(args));
  }

  /** As `call`, but lets the event loop run between segments. */
  callAwaited(args: Args, signal?: AbortSignal): Promise<Result> {
    return runLater(this.#run(args), signal);
  }

  *#run(args: Args): Suspendable<Result> {
    const { inputSignature } = this.#options;
    const bound = inputSignature ? bindToSignature(args, inputSignature) : bindArguments(args);
    const { graph, result } = this.#traces.get(bound.key) ?? this.#trace(bound);
    const outputs = yield* callGraph(graph, bound.tensors);
    let next = 0;
    return mapComponents(result, (leaf) => (leaf instanceof Tensor ? outputs[next++] : leaf)) as Result;
  }

  #trace({ key, structure, infos }: BoundArguments): Traced {
    let result: unknown;
    const graph = trace(this.#callback.name || "function", infos, (placeholders) => {
      let next = 0;
      const args = mapComponents(structure, (leaf) => (isPassed(leaf) ? placeholders[next++] : leaf)) as Args;
      const outputs: Tensor[] = [];
      result = mapComponents(refusePromise(this.#callback(...args), "tf.function"), (leaf) => {
        if (leaf instanceof Tensor) outputs.push(leaf);
        return leaf;
      });
      return outputs;
    });
    this.traceCount++;
    const traced = { graph, result };
    // A trace that uses tensors of an enclosing one is good for this call alone.
    return graph.captured.some((tensor) => tensor instanceof SymbolicTensor) ? traced : this.#traces.set(key, traced);
  }
}

/**
 * Compiles a synchronous callback. It is traced once for each signature: the dtypes and shapes of tensor arguments,
 * and the values of all others. Its JavaScript runs only then; later calls run the graph, fused and vectorised.
 */
export function compileFunction<Args extends unknown[], Result>(
  callback: (...args: Args) => Result,
  options?: FunctionOptions,
): CompiledFunction<Args, Result> {
  const traced = new TracedFunction(callback, options);
  const compiled = (...args: Args): Result => traced.call(...args);
  return Object.defineProperty(compiled, "traceCount", { get: () => traced.traceCount }) as CompiledFunction<
    Args,
    Result
  >;
}
