// Keeps the replicas' variables equal, whatever a step does to them.

import { isFloat } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { NOT_A_PARAMETER, writtenParameters } from "../../graph/executor/writes.ts";
import type { FunctionGraph } from "../../graph/tracer.ts";
import { add, mul, sub } from "../../ops/compose.ts";
import { type Variable, variableBehind } from "../../ops/state/variable.ts";
import { summedVariables } from "../current.ts";
import { type Replica, trainedVariables } from "./replica.ts";

/** The variables that a function may change. */
export function writtenBy(fn: FunctionGraph): Variable[] {
  const [written, first] = [new Set(writtenParameters(fn)), fn.inputs.length - fn.captured.length];
  const handles = fn.captured.filter((_, i) => written.has(first + i) || written.has(NOT_A_PARAMETER));
  return handles.flatMap((handle) => variableBehind(handle) ?? []);
}

/**
 * Traces `step`, and then synchronizes the `written` variables. The updates of metrics are summed. Other floats, such
 * as moving statistics, are averaged, as are the step's logs. Counters and seeds are left alone.
 */
export function withSynchronizedState(
  replica: Replica,
  written: readonly Variable[],
  step: () => readonly Tensor[],
): Tensor[] {
  const summed = written.filter((variable) => summedVariables.has(variable));
  const averaged = written.filter(
    (variable) => isFloat(variable.dtype) && !summedVariables.has(variable) && !trainedVariables.has(variable),
  );
  const before = summed.map((variable) => variable.read());
  const logs = step();
  const added = summed.map((variable, i) => sub(variable, before[i]));
  const weighted = [...averaged, ...logs].map((value) => mul(value, replica.share));
  const totals = replica.sumInBuckets([...added, ...weighted], replica.presence);
  for (const [i, variable] of summed.entries()) variable.assign(add(before[i], totals[i]));
  for (const [i, variable] of averaged.entries()) variable.assign(totals[summed.length + i]);
  return totals.slice(summed.length + averaged.length);
}
