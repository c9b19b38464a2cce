// Finds the op that first gives a NaN or an infinity.

import { currentContext, type Op, opObservers, unrecorded } from "../../core/dispatch.ts";
import { isFloat } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { DefinedOp } from "../../ops/define.ts";
import { CheckNumericsV2 } from "../../ops/indexing/debugging.ts";

function checkResults(op: Op, outputs: readonly Tensor[]): void {
  const { handler, mayQueue } = currentContext();
  const { movesOnly, isIdentity, effect, onlyChecks } = (op as DefinedOp).definition;
  // A kernel's own ops, and ops that only hand values on, may hold an infinity on purpose, as a mask does.
  if (!(handler?.isTracing || mayQueue) || movesOnly || isIdentity || onlyChecks || effect === "read") return;
  for (const [i, tensor] of outputs.entries())
    if (isFloat(tensor.dtype)) unrecorded(() => CheckNumericsV2({ tensor }, { message: `output ${i} of ${op.name}` }));
}

/**
 * From now on, an op that computes a NaN or an infinity is INVALID_ARGUMENT, which names it. That covers eager ops, and
 * functions that are traced afterwards. It is slow, since nothing fuses.
 */
export function enableCheckNumerics(): void {
  opObservers.afterOp = checkResults;
}

/** Ends `enableCheckNumerics`. Functions that were traced meanwhile keep their checks. */
export function disableCheckNumerics(): void {
  opObservers.afterOp = undefined;
}
