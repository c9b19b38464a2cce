// Stages that call a function on each element.

import { fromValues } from "../../core/create.ts";
import { invalidArgument, StatusError } from "../../core/errors.ts";
import { leavesOf, mapLeaves } from "../../core/nest.ts";
import { Tensor } from "../../core/tensor.ts";
import { tracedFunctionOf } from "../../graph/function.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { checkTunable, checkWhole } from "../arguments.ts";
import { Callback } from "../callback.ts";
import { copyKept, copyOf } from "../copy.ts";
import { truthOf } from "../elements.ts";
import type { Pass } from "../pass.ts";
import { ReadAhead } from "../read-ahead.ts";
import { elementsOf, type Stage } from "../stage.ts";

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

export function map<T, U>(
  name: string,
  input: Stage<T>,
  change: (element: T) => U | PromiseLike<U>,
  parallelCalls = 1,
): Stage<U> {
  const [callback, width] = [new Callback(name, change, input), checkTunable("map: numParallelCalls", parallelCalls)];
  /** Each call is in a box, so that the next can start before it has finished. */
  async function* startCalls(pass: Pass): AsyncGenerator<{ result: Promise<U> }, void> {
    const call = callback.open<U>(pass);
    for await (const element of elementsOf(input, pass)) {
      const result = Promise.resolve(call(element));
      // A failure is reported in its turn, or not at all if the loop has ended by then.
      result.catch(() => {});
      yield { result };
    }
  }
  return {
    recipe: ["map", input, callback],
    count: input.count,
    spec: async (probe) => (probe ? probe.specOfResult(callback) : tracedSpecs(change, await input.spec?.())),
    async *open(pass) {
      const calls = width === 1 ? startCalls(pass) : new ReadAhead(startCalls, width - 1, pass);
      for await (const { result } of calls) yield [await result];
    },
  };
}

/** Changes how elements are represented, as from stages to datasets. `change` is the library's own. */
export const convert = <T, U>(input: Stage<T>, change: (element: T) => U): Stage<U> => ({
  recipe: [input],
  count: input.count,
  async spec(probe) {
    const sample = probe && (await input.spec?.(probe));
    return sample && change(sample as T);
  },
  async *open(pass) {
    for await (const run of input.open(pass)) yield run.map(change);
  },
});

/** `filter` leaves out the elements that fail the test, and `takeWhile` ends at the first. */
export function select<T>(name: "filter" | "takeWhile", input: Stage<T>, test: (element: T) => unknown): Stage<T> {
  const callback = new Callback(name, test, input);
  return {
    recipe: [name, input, callback],
    spec: input.spec,
    async *open(pass) {
      const call = callback.open(pass);
      for await (const element of elementsOf(input, pass)) {
        if (await truthOf(name, call(copyOf(element)))) yield [element];
        else if (name === "takeWhile") return;
      }
    },
  };
}

export function scan<T, S, U>(input: Stage<T>, given: S, step: (state: S, element: T) => unknown): Stage<U> {
  const initial = copyKept(given);
  // The state's sizes may change from one element to the next, and a plain value in it cannot be traced.
  const stateSpecs = mapLeaves(initial, (leaf) =>
    leaf instanceof Tensor ? new TensorSpec(leaf.partialShape?.map(() => null) ?? null, leaf.dtype) : undefined,
  );
  const callback = new Callback("scan", step, input, [stateSpecs]);
  return {
    recipe: ["scan", input, initial, callback],
    count: input.count,
    spec: async (probe) => ((await probe?.specOfResult(callback)) as unknown[] | undefined)?.[1],
    async *open(pass) {
      const call = callback.open(pass);
      let state = copyOf(initial);
      for await (const element of elementsOf(input, pass)) {
        const result = await call(state, element);
        if (!Array.isArray(result) || result.length !== 2)
          throw invalidArgument("scan: the function must give a pair of the new state and an element.");
        state = result[0];
        yield [result[1]];
      }
    },
  };
}

export function enumerate<T>(input: Stage<T>, start: number): Stage<[Tensor<"int64">, T]> {
  checkWhole("enumerate: start", start);
  return {
    recipe: ["enumerate", input, start],
    count: input.count,
    async spec(probe) {
      const own = await input.spec?.(probe);
      return own && [new TensorSpec([], "int64"), own];
    },
    async *open(pass) {
      let index = start;
      for await (const element of elementsOf(input, pass)) yield [[fromValues(index++, "int64"), element]];
    },
  };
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
