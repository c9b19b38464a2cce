import { currentContext } from "../core/dispatch.ts";
import type { Suspendable } from "../core/suspension.ts";
import type { Tensor } from "../core/tensor.ts";
import { scopedCaptures } from "../ops/random/seed-states.ts";
import { variableBehind } from "../ops/state/variable.ts";
import { executorFor } from "./executor/executor.ts";
import { foreignDeviceOf } from "./foreign-devices.ts";
import { recordedCallFor } from "./recorded-call.ts";
import { replay } from "./replay.ts";
import type { FunctionGraph } from "./tracer.ts";

/** Calls a function in the current context: inlined into a trace, recorded for tapes, or simply run. */
export function* callGraph(fn: FunctionGraph, args: readonly Tensor[]): Suspendable<Tensor[]> {
  const { handler, recorders, effects } = currentContext();
  const inputs = [...args, ...scopedCaptures(fn.captured)];
  if (recorders.length > 0) for (const handle of fn.captured) variableBehind(handle)?.accessHandle();
  // An effect log has to see each effect separately.
  if (effects && fn.body.some(({ op }) => op.effect)) return replay(fn, inputs);
  const isWatched = (tensor: Tensor): boolean => recorders.some((recorder) => recorder.isWatching(tensor));
  const placed = handler ?? inputs.find((input) => input.handler?.call)?.handler ?? foreignDeviceOf(fn);
  if (placed) return (placed.call && !inputs.some(isWatched) && placed.call(fn, inputs)) || replay(fn, inputs);

  const recorded = recorders.length > 0 && recordedCallFor(fn, inputs, isWatched);
  if (recorded) return yield* recorded.run(inputs, recorders);
  const outputs = yield* executorFor(fn).call(inputs);
  for (const recorder of recorders) recorder.recordCall?.(inputs, outputs);
  return outputs;
}
