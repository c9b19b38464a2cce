// One trace of a function: its graph, and the structure of its arguments and results.

import "./index.ts";
import { failedPrecondition, refusePromise } from "../core/errors.ts";
import { type Composite, componentsOf, mapComponents, mapLeaves } from "../core/nest.ts";
import { type PartialShape, relaxShapes } from "../core/shape.ts";
import { runNow, type Suspendable } from "../core/suspension.ts";
import { Tensor, type TensorInfo } from "../core/tensor.ts";
import { type Variable, variableBehind } from "../ops/state/variable.ts";
import { bindToSignature, isPassed, specOf } from "./arguments.ts";
import { callGraph } from "./call.ts";
import { describeKernels, toDot } from "./executor/describe.ts";
import { executorFor } from "./executor/executor.ts";
import type { GraphOptimizerOptions } from "./executor/options.ts";
import { TensorSpec } from "./tensor-spec.ts";
import { lowerTf1 } from "./tf1/lower.ts";
import { type FunctionGraph, trace, tracedVariableCount } from "./tracer.ts";

/** The structure `T` with a spec in place of each tensor. */
export type SpecsOf<T> =
  T extends Tensor<infer D>
    ? TensorSpec<D>
    : T extends readonly unknown[] | Record<string, unknown>
      ? { readonly [K in keyof T]: SpecsOf<T[K]> }
      : T extends Composite
        ? unknown
        : T;

/** One trace of a `tf.function`. It never traces again, and refuses arguments that do not fit. */
export interface ConcreteFunction<Args extends unknown[] = never, Result = unknown> {
  (...args: Args): Result;
  /** The arguments, with a spec for each tensor. A sparse or ragged tensor appears as its components. */
  readonly structuredInputSignature: readonly unknown[];
  /** The result, with a spec for each tensor. */
  readonly structuredOutputs: SpecsOf<Result>;
  /** The variables that the function uses, in order of first use. */
  readonly variables: readonly Variable[];
  readonly trainableVariables: readonly Variable[];
  /** The graph in Graphviz's DOT language: as it was traced, or with `optimized` as the passes left it. */
  toDot(options?: { readonly optimized?: boolean }): string;
  /** Describes what a call runs: each op that runs alone, and each compiled segment with its fused kernels. */
  describeKernels(): string;
  /**
   * The traced graph. Its inputs and outputs follow the `leavesOf` order of the two structures above.
   * @internal
   */
  readonly functionGraph: FunctionGraph;
}

const concreteFunctions = new WeakSet<object>();

export const isConcreteFunction = (value: unknown): value is ConcreteFunction => concreteFunctions.has(value as object);

/** Replaces tensors with their specs, and composites with their components. */
const describe = (nest: unknown): unknown =>
  mapLeaves(nest, (leaf) => (componentsOf(leaf) ? describe(componentsOf(leaf)) : (specOf(leaf) ?? leaf)));

/** The state behind a `ConcreteFunction`. */
export class FunctionTrace {
  readonly graph: FunctionGraph;
  /** The arguments, with a spec or a placeholder for each tensor. */
  #signature: unknown;
  /** What the callback returned, with symbolic tensors. */
  #result: unknown;
  #concrete: ConcreteFunction | undefined;

  /**
   * Traces `callback` on `args`, in which specs and tensors stand for the parameters. A size that differs from one in
   * `earlierShapes` is traced as unknown.
   */
  constructor(
    name: string,
    callback: (args: unknown[]) => unknown,
    args: unknown,
    options?: GraphOptimizerOptions,
    earlierShapes?: FunctionGraph["earlierShapes"],
  ) {
    const before = tracedVariableCount();
    this.graph = { ...lowerTf1(this.#trace(name, callback, args, earlierShapes)), options, earlierShapes };
    const created = tracedVariableCount();
    if (created === before) return;

    // The first trace created variables. Trace again, so that the graph does what later calls would do.
    this.graph = { ...lowerTf1(this.#trace(name, callback, args, earlierShapes)), options, earlierShapes };
    if (tracedVariableCount() > created) {
      throw failedPrecondition(
        `tf.function: ${name} creates a new variable each time it runs, but a traced function runs its JavaScript ` +
          "only while it is traced. Create the variable outside, or only once: `weights ??= new tf.Variable(...)`.",
      );
    }
  }

  #trace(
    name: string,
    callback: (args: unknown[]) => unknown,
    args: unknown,
    earlierShapes: FunctionGraph["earlierShapes"] = [],
  ): FunctionGraph {
    const parameters: TensorInfo[] = [];
    mapComponents(args, (leaf) => {
      if (leaf instanceof TensorSpec) parameters.push({ dtype: leaf.dtype, shape: leaf.shape });
      else if (isPassed(leaf)) {
        const shape = earlierShapes
          .map((shapes): PartialShape => shapes[parameters.length])
          .reduce(relaxShapes, leaf.partialShape);
        parameters.push({ ...leaf.info(), shape });
      }
      return leaf;
    });
    return trace(name, parameters, (placeholders) => {
      const withPlaceholders = (isSlot: (leaf: unknown) => boolean): unknown => {
        let next = 0;
        return mapComponents(args, (leaf) => {
          const placeholder = specOf(leaf) && placeholders[next++];
          return isSlot(leaf) ? placeholder : leaf;
        });
      };
      this.#signature = withPlaceholders(isPassed);
      const returned = callback(withPlaceholders((leaf) => specOf(leaf) !== undefined) as unknown[]);
      const outputs: Tensor[] = [];
      this.#result = mapComponents(refusePromise(returned, "tf.function"), (leaf) =>
        leaf instanceof Tensor ? outputs[outputs.push(leaf.operand()) - 1] : leaf,
      );
      return outputs;
    });
  }

  /** Calls the graph with a tensor for each parameter. */
  *run(tensors: readonly Tensor[]): Suspendable<unknown> {
    return this.pack(yield* callGraph(this.graph, tensors));
  }

  /** Builds the function's result structure from the graph's outputs. */
  pack(outputs: readonly Tensor[]): unknown {
    let next = 0;
    return mapComponents(this.#result, (leaf) => (leaf instanceof Tensor ? outputs[next++] : leaf));
  }

  get concrete(): ConcreteFunction {
    if (this.#concrete) return this.#concrete;
    const call = (...args: unknown[]): unknown => runNow(this.run(bindToSignature(args, this.#signature)));
    const variables = this.graph.captured.flatMap((handle) => variableBehind(handle) ?? []);
    this.#concrete = Object.defineProperties(call, {
      name: { value: this.graph.name },
      structuredInputSignature: { value: describe(this.#signature) },
      structuredOutputs: { value: describe(this.pack(this.graph.outputs)) },
      variables: { value: variables },
      trainableVariables: { get: () => variables.filter(({ trainable }) => trainable) },
      toDot: {
        value: ({ optimized = false } = {}) =>
          toDot(optimized ? executorFor(this.graph).specializations.fn : this.graph),
      },
      describeKernels: { value: () => describeKernels(executorFor(this.graph).specializations) },
      functionGraph: { value: this.graph },
    }) as unknown as ConcreteFunction;
    concreteFunctions.add(call);
    return this.#concrete;
  }
}
