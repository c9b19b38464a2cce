// Calls a stateful random op with its seeds, and says which sequence the call belongs to.

import { currentContext, dispatch, getOp } from "../../core/dispatch.ts";
import type { DType } from "../../core/dtypes.ts";
import { blame } from "../../core/errors.ts";
import { bindCall } from "../../core/signature.ts";
import type { Tensor } from "../../core/tensor.ts";
import { nextTracedSequence, type Sequence, sequenceOfCall } from "../../ops/random/sequences.ts";
import "../../ops/random/stateful.ts";
import { seedsFor } from "./seeds.ts";

/** The sequence of a draw. With `undefined`, an eager call shares the sequence of all calls with equal attributes. */
function sequenceFor(op: string, opSeed: number | undefined, isSeeded: boolean): Sequence | undefined {
  if (currentContext().handler?.isTracing) return nextTracedSequence(op, isSeeded);
  // The global seed gives each eager call a new op seed, so nothing of such a call needs to be kept.
  return isSeeded && opSeed === undefined ? {} : undefined;
}

/** The outputs of an op that has several. */
export function drawAll(
  name: string,
  values: readonly unknown[],
  given: Readonly<Record<string, unknown>>,
  opSeed: number | undefined,
): Tensor[] {
  // A draw that `recomputeGrad` is replaying must not use up a seed.
  const seeds = seedsFor(currentContext().effects?.isRepeating ? 0 : opSeed);
  const op = getOp(name);
  try {
    const { inputs, attrs } = bindCall(op, values, { ...given, ...seeds });
    const sequence = sequenceFor(name, opSeed, seeds.seed !== 0n || seeds.seed2 !== 0n);
    if (sequence) sequenceOfCall.set(attrs, sequence);
    return dispatch(op, inputs, attrs);
  } catch (error) {
    throw blame(error, name);
  }
}

export const draw = <D extends DType>(...call: Parameters<typeof drawAll>): Tensor<D> =>
  drawAll(...call)[0] as Tensor<D>;
