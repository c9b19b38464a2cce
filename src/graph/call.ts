import { currentContext } from "../core/dispatch.ts";
import type { Suspendable } from "../core/suspension.ts";
import type { Tensor } from "../core/tensor.ts";
import { variableBehind } from "../ops/state/variable.ts";
import { Executor } from "./executor/executor.ts";
import { constantsOf, RecordedCall } from "./recorded-call.ts";
import { type FunctionGraph, replay } from "./tracer.ts";

const executors = new WeakMap<FunctionGraph, Executor>();
const recordedCalls = new WeakMap<FunctionGraph, RecordedCall>();

function cached<T extends object>(
  cache: WeakMap<FunctionGraph, T>,
  fn: FunctionGraph,
  kind: new (fn: FunctionGraph) => T,
): T {
  return cache.get(fn) ?? (cache.set(fn, new kind(fn)).get(fn) as T);
}

export const executorFor = (fn: FunctionGraph): Executor => cached(executors, fn, Executor);

/** Calls a function in the current context: inlined into a trace, recorded for tapes, or simply run. */
export function* callGraph(fn: FunctionGraph, args: readonly Tensor[]): Suspendable<Tensor[]> {
  const { handler, recorders } = currentContext();
  const inputs = [...args, ...fn.captured];
  if (recorders.length > 0) for (const handle of fn.captured) variableBehind(handle)?.accessHandle();
  if (handler) return replay(fn, inputs);

  const isWatched = (tensor: Tensor): boolean => recorders.some((recorder) => recorder.isWatching(tensor));
  if (recorders.length > 0 && (inputs.some(isWatched) || constantsOf(fn).some(([, value]) => isWatched(value)))) {
    return yield* cached(recordedCalls, fn, RecordedCall).run(inputs, recorders);
  }
  const results = yield* executorFor(fn).run(inputs.map((input) => input.host()));
  // Folded results are the same objects in every run, and a tape knows tensors by identity.
  return results.map((result) => result.withShape(result.shape));
}
