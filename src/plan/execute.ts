// What the steps of a plan share in running.

import type { CpuExecutable, RunOptions } from "../backends/executable.ts";
import { blank } from "../core/elements.ts";
import { blame, resourceExhausted } from "../core/errors.ts";
import type { Shape } from "../core/shape.ts";
import type { Suspendable } from "../core/suspension.ts";
import type { HostTensor } from "../core/tensor.ts";
import { variableOf } from "../ops/state/variables.ts";
import type { Call } from "./call.ts";
import type { LinkedVariable } from "./link.ts";
import type { NodeStep } from "./plan.ts";

export function located(step: NodeStep, cause: unknown): unknown {
  const isOverflow = cause instanceof RangeError && cause.message.includes("call stack");
  if (isOverflow) return step.locate(resourceExhausted("Functions call one another too deeply.", { cause }));
  const { op } = step.node;
  // What a function raises has been blamed on one of its own nodes.
  return step.locate(op.definition.asyncKernel ? cause : blame(cause, op.name));
}

/** Puts each variable's value in the place of its handle. Results never alias such a value, so it needs no slot. */
export function bindVariables(
  variables: readonly LinkedVariable[],
  operands: HostTensor[],
  scalars: number[],
  call: Call,
): void {
  for (const linked of variables) {
    if (!linked.value) continue;
    const variable = variableOf(operands[linked.argument]);
    if (variable.initialized) operands[linked.argument] = call.borrow(-1, variable);
    else {
      operands[linked.argument] = blank(linked.content.dtype, linked.content.shape as Shape);
      if (linked.isEmpty) [scalars[linked.isEmpty.index], linked.name] = [1, variable.name];
    }
  }
}

export function* runExecutable(
  executable: CpuExecutable,
  operands: readonly HostTensor[],
  options?: RunOptions,
): Suspendable<HostTensor[]> {
  const transfer = executable.preparation(operands);
  if (transfer) yield transfer;
  return yield* executable.work(operands, options);
}
