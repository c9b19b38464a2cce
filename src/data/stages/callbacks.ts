// Stages that call a function on each element.

import { fromValues } from "../../core/create.ts";
import { invalidArgument, StatusError } from "../../core/errors.ts";
import { leavesOf } from "../../core/nest.ts";
import { onCpu } from "../../core/residence.ts";
import { tracedFunctionOf } from "../../graph/function.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { checkFunction, checkTunable, checkWhole } from "../arguments.ts";
import { truthOf } from "../elements.ts";
import type { Pass } from "../pass.ts";
import { ReadAhead } from "../read-ahead.ts";
import { elementsOf, type Stage } from "../stage.ts";

/** Checks a callback, and guards against Python's habit of giving it a parameter for each part of a tuple. */
export function callerOf<T, U>(name: string, callback: (element: T) => U): (element: T) => U {
  checkFunction(name, callback);
  return (element) => {
    // As in TensorFlow, a pipeline runs on the CPU, and leaves the GPU to the model.
    if (callback.length < 2 || !Array.isArray(element)) return onCpu(() => callback(element));
    throw invalidArgument(`${name}: the function gets an element as one argument. Write ([x, y]) => for (x, y) =>.`);
  };
}

/** What a `tf.function` gives for elements that fit `specs`, if a trace can tell. */
function tracedSpecs(callback: unknown, specs: unknown): unknown {
  const traced = tracedFunctionOf(callback);
  if (!specs || !traced) return undefined;
  try {
    const outputs = traced.concreteFunction(undefined, [specs]).structuredOutputs;
    return leavesOf(outputs).every((leaf) => leaf instanceof TensorSpec) ? outputs : undefined;
  } catch (error) {
    // The function may need a size that the specs leave open. A real fault shows when it is called.
    if (error instanceof StatusError) return undefined;
    throw error;
  }
}

export function map<T, U>(input: Stage<T>, change: (element: T) => U | PromiseLike<U>, parallelCalls = 1): Stage<U> {
  const [call, width] = [callerOf("map", change), checkTunable("map: numParallelCalls", parallelCalls)];
  const traced = tracedFunctionOf(change);
  /** Each call is in a box, so that the next can start before it has finished. */
  async function* startCalls(pass: Pass): AsyncGenerator<{ result: Promise<U> }, void> {
    for await (const element of elementsOf(input, pass)) {
      const result = Promise.resolve(traced ? (traced.callAwaited([element]) as Promise<U>) : call(element));
      // A failure is reported in its turn, or not at all if the loop has ended by then.
      result.catch(() => {});
      yield { result };
    }
  }
  return {
    recipe: ["map", input, change],
    count: input.count,
    spec: async () => tracedSpecs(change, await input.spec?.()),
    async *open(pass) {
      const calls = width === 1 ? startCalls(pass) : new ReadAhead(startCalls, width - 1, pass);
      for await (const { result } of calls) yield [await result];
    },
  };
}

/** `filter` leaves out the elements that fail the test, and `takeWhile` ends at the first. */
export function select<T>(name: "filter" | "takeWhile", input: Stage<T>, test: (element: T) => unknown): Stage<T> {
  const call = callerOf(name, test);
  return {
    recipe: [name, input, test],
    spec: input.spec,
    async *open(pass) {
      for await (const element of elementsOf(input, pass)) {
        if (await truthOf(name, call(element))) yield [element];
        else if (name === "takeWhile") return;
      }
    },
  };
}

export function scan<T, S, U>(input: Stage<T>, initial: S, step: (state: S, element: T) => unknown): Stage<U> {
  checkFunction("scan", step);
  return {
    recipe: ["scan", input, initial, step],
    count: input.count,
    async *open(pass) {
      let state = initial;
      for await (const element of elementsOf(input, pass)) {
        const result = await step(state, element);
        if (!Array.isArray(result) || result.length !== 2)
          throw invalidArgument("scan: the function must give a pair of the new state and an element.");
        state = result[0];
        yield [result[1]];
      }
    },
  };
}

export function enumerate<T, U>(input: Stage<T>, start: number): Stage<U> {
  const numbered = scan<T, number, U>(input, checkWhole("enumerate: start", start), (index, element) => [
    index + 1,
    [fromValues(index, "int64"), element],
  ]);
  const spec = async (): Promise<unknown> => {
    const own = await input.spec?.();
    return own && [new TensorSpec([], "int64"), own];
  };
  return { ...numbered, recipe: ["enumerate", input, start], spec };
}

export function prefetch<T>(input: Stage<T>, bufferSize: number): Stage<T> {
  const size = checkTunable("prefetch: bufferSize", bufferSize, 0);
  if (size === 0) return input;
  return {
    recipe: ["prefetch", input],
    count: input.count,
    spec: input.spec,
    async *open(pass) {
      for await (const element of new ReadAhead((branch) => elementsOf(input, branch), size, pass)) yield [element];
    },
  };
}
