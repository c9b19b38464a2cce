// Stages that call a function on each element.

import { fromValues } from "../../core/create.ts";
import { invalidArgument, messageOf, StatusError } from "../../core/errors.ts";
import { leavesOf, mapLeaves } from "../../core/nest.ts";
import { Tensor } from "../../core/tensor.ts";
import { tracedFunctionOf } from "../../graph/function.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { checkInteger, checkTunable } from "../arguments.ts";
import { StageCallback } from "../callback.ts";
import { copyKept, copyOf } from "../copy.ts";
import { truthOf } from "../elements.ts";
import type { IteratorContext } from "../iterator-context.ts";
import { PrefetchIterator } from "../prefetch-iterator.ts";
import { elementsOf, type Stage } from "../stage.ts";

/** The output specs of a `tf.function` for elements that match `specs`; `undefined` if tracing cannot give them. */
function tracedSpecs(callback: unknown, specs: unknown): unknown {
  const traced = tracedFunctionOf(callback);
  if (!specs || !traced) return undefined;
  try {
    const outputs = traced.concreteFunction(undefined, [specs]).structuredOutputs;
    return leavesOf(outputs).every((leaf) => leaf instanceof TensorSpec) ? outputs : undefined;
  } catch (error) {
    // The function may need a size that the specs leave unknown. Real errors appear when it is called.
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
  const [callback, width] = [
    new StageCallback(name, change, input),
    checkTunable("map: numParallelCalls", parallelCalls),
  ];
  /** Each promise is wrapped in an object, so that yielding it does not wait for it. */
  async function* startCalls(context: IteratorContext): AsyncGenerator<{ result: Promise<U> }, void> {
    const call = callback.open<U>(context);
    for await (const element of elementsOf(input, context)) {
      let result: Promise<U>;
      try {
        result = Promise.resolve(call(element));
      } catch (error) {
        context.tolerate(error);
        continue;
      }
      // A failure is reported when its result is awaited, or not at all if the loop has ended by then.
      result.catch(() => {});
      yield { result };
    }
  }
  return {
    cacheKey: ["map", input, callback],
    count: input.count,
    spec: async (tracer) => (tracer ? tracer.specOfResult(callback) : tracedSpecs(change, await input.spec?.())),
    async *open(context) {
      const calls = width === 1 ? startCalls(context) : new PrefetchIterator(startCalls, width - 1, context);
      for await (const { result } of calls) {
        let element: U;
        try {
          element = await result;
        } catch (error) {
          context.tolerate(error);
          continue;
        }
        yield [element];
      }
    },
  };
}

/** Changes the representation of elements, as from stages to datasets. `change` is never user code. */
export const convert = <T, U>(input: Stage<T>, change: (element: T) => U): Stage<U> => ({
  cacheKey: [input],
  count: input.count,
  async spec(tracer) {
    const sample = tracer && (await input.spec?.(tracer));
    return sample && change(sample as T);
  },
  async *open(context) {
    for await (const run of input.open(context)) yield run.map(change);
  },
});

/** `filter` leaves out the elements that fail the test, and `takeWhile` ends at the first. */
export function select<T>(name: "filter" | "takeWhile", input: Stage<T>, test: (element: T) => unknown): Stage<T> {
  const callback = new StageCallback(name, test, input);
  return {
    cacheKey: [name, input, callback],
    spec: input.spec,
    async *open(context) {
      const call = callback.open(context);
      for await (const element of elementsOf(input, context)) {
        const [passes] = await context.attempt(() => truthOf(name, call(copyOf(element))));
        if (passes) yield [element];
        else if (passes === false && name === "takeWhile") return;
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
  const callback = new StageCallback("scan", step, input, [stateSpecs]);
  return {
    cacheKey: ["scan", input, initial, callback],
    count: input.count,
    spec: async (tracer) => ((await tracer?.specOfResult(callback)) as unknown[] | undefined)?.[1],
    async *open(context) {
      const call = callback.open(context);
      let state = copyOf(initial);
      for await (const element of elementsOf(input, context)) {
        const results = await context.attempt(() => call(state, element));
        if (results.length === 0) continue;
        const [result] = results;
        if (!Array.isArray(result) || result.length !== 2)
          throw invalidArgument("scan: the function must give a pair of the new state and an element.");
        state = result[0];
        yield [result[1]];
      }
    },
  };
}

export function enumerate<T>(input: Stage<T>, start: number): Stage<[Tensor<"int64">, T]> {
  checkInteger("enumerate: start", start);
  return {
    cacheKey: ["enumerate", input, start],
    count: input.count,
    async spec(tracer) {
      const own = await input.spec?.(tracer);
      return own && [new TensorSpec([], "int64"), own];
    },
    async *open(context) {
      let index = start;
      for await (const element of elementsOf(input, context)) yield [[fromValues(index++, "int64"), element]];
    },
  };
}

export function prefetch<T>(input: Stage<T>, bufferSize: number): Stage<T> {
  const size = checkTunable("prefetch: bufferSize", bufferSize, 0);
  if (size === 0) return input;
  return {
    cacheKey: ["prefetch", input],
    count: input.count,
    spec: input.spec,
    async *open(context) {
      for await (const element of new PrefetchIterator((branch) => elementsOf(input, branch), size, context))
        yield [element];
    },
  };
}

/** The stages of `input` drop the elements that they fail on, since a generator that has thrown cannot go on. */
export const ignoreErrors = <T>(input: Stage<T>, logWarning: boolean): Stage<T> => ({
  cacheKey: ["ignoreErrors", input],
  spec: input.spec,
  open: (context) =>
    input.open(
      context.withErrorHandler((error) => {
        if (logWarning) console.warn(`ignoreErrors dropped an element: ${messageOf(error)}`);
      }),
    ),
});
