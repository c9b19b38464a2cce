// Runs a cell over sequences whose first axis is time.

import { stack, unstack } from "../../../api/array/index.ts";
import { TensorArray, whileLoop } from "../../../api/control-flow/index.ts";
import { isTracing } from "../../../api/control-flow/structure.ts";
import { less } from "../../../api/math/index.ts";
import { fromValues } from "../../../core/create.ts";
import { invalidArgument } from "../../../core/errors.ts";
import { UNKNOWN } from "../../../core/shape.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { add } from "../../../ops/compose.ts";
import { SelectV2 } from "../../../ops/math/selection.ts";
import { type DynamicSize, sizeAt, withShape } from "../sizes.ts";
import type { CellOutput, PreparedCell } from "./cell.ts";

export interface LoopOptions {
  /** Has an axis of size 1 after the time and the batch. A masked step leaves the states as they are. */
  readonly mask: Tensor | undefined;
  /** Whether a masked step gives zeros, and not the output of the step before. */
  readonly zeroOutputForMask: boolean;
  readonly returnSequences: boolean;
  readonly unroll: boolean;
}

/** Computes one step from its slice of each sequence and the previous step's result. */
type Advance = (slices: readonly Tensor[], before: CellOutput) => CellOutput;

function unrolled(advance: Advance, sequences: readonly Tensor[], start: CellOutput, keepsAll: boolean): CellOutput {
  if (sequences[0].dims[0] === UNKNOWN) throw invalidArgument("unroll needs sequences whose length is known.");
  const slices = sequences.map((sequence) => unstack(sequence, { num: sequences[0].dims[0] }));
  let current = start;
  const outputs = slices[0].map((_, time) => {
    current = advance(
      slices.map((each) => each[time]),
      current,
    );
    return current[0];
  });
  return keepsAll ? [stack(outputs), current[1]] : current;
}

/** Runs the steps in a `whileLoop`, so the step is traced once for any length. */
function looped(advance: Advance, sequences: readonly Tensor[], start: CellOutput, keepsAll: boolean): CellOutput {
  const steps = sizeAt(sequences[0], 0);
  const arrays = sequences.map((sequence) => new TensorArray(sequence.dtype, { size: steps }).unstack(sequence));
  const { dtype, dims: shape } = start[0];
  const collected = keepsAll ? [new TensorArray(dtype, { size: steps, elementShape: shape })] : [];
  const [, [last, states], [outputs]] = whileLoop(
    (time) => less(time, steps),
    (time, before, collections) => {
      const after = advance(
        arrays.map((array) => array.read(time)),
        before,
      );
      return [add(time, 1) as DynamicSize, after, collections.map((collection) => collection.write(time, after[0]))];
    },
    [fromValues(0, "int32") as DynamicSize, start, collected],
  );
  return [keepsAll ? withShape(outputs.stack(), [sequences[0].dims[0], ...last.dims]) : last, states];
}

/**
 * Returns the last output or all of them, and the final states. `start` includes the output for leading masked steps.
 */
export function runSteps(run: PreparedCell, inputs: Tensor, start: CellOutput, options: LoopOptions): CellOutput {
  const advance: Advance = ([projected, mask], [previous, states]) => {
    const [output, next] = run.step(projected, states);
    if (!mask) return [output, next];
    const pick = (counted: Tensor, otherwise: Tensor | number): Tensor =>
      SelectV2({ condition: mask, t: counted, e: otherwise });
    return [pick(output, options.zeroOutputForMask ? 0 : previous), next.map((state, i) => pick(state, states[i]))];
  };
  const sequences = [run.project(inputs), ...(options.mask ? [options.mask] : [])];
  return (options.unroll || !isTracing() ? unrolled : looped)(advance, sequences, start, options.returnSequences);
}
