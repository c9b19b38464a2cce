// What can be known of a node's outputs before it runs.

import { folding } from "../backends/placer.ts";
import type { Attrs } from "../core/attrs.ts";
import { isInteger } from "../core/dtypes.ts";
import { fromNumbers } from "../core/elements.ts";
import { StatusError } from "../core/errors.ts";
import { isFullyKnown, MAX_RANK, partialSizeOf, type Shape } from "../core/shape.ts";
import { dtypesOf } from "../core/signature.ts";
import type { HostTensor, TensorInfo } from "../core/tensor.ts";
import { Const } from "../ops/basic.ts";
import type { DefinedOp } from "../ops/define.ts";

/** The value of a small integer tensor whose elements are all known. */
export function valueFromParts({ dtype, shape, partialValue }: TensorInfo): HostTensor | undefined {
  if (!partialValue || partialValue.includes(null) || partialSizeOf(shape) !== partialValue.length) return undefined;
  return fromNumbers(dtype, shape as Shape, partialValue as number[]);
}

/** Only such values can decide a shape, so only they are worked out while a graph is built. */
const mayDescribeShape = ({ dtype, shape }: TensorInfo): boolean =>
  (isInteger(dtype) || dtype === "bool") && (!isFullyKnown(shape) || partialSizeOf(shape) <= 2 * MAX_RANK);

/** As `op.infer`, but it also works out the values that may decide later shapes. */
export function inferWithValues(op: DefinedOp, inputs: readonly TensorInfo[], attrs: Attrs): TensorInfo[] {
  if (op.name === Const.op.name) return [(attrs.value as HostTensor).info()];
  const outputs = op.infer(inputs, attrs);
  // Another value may be fed in the default's place.
  if (op.definition.feed) return outputs;
  const { effect, asyncKernel } = op.definition;
  const isSmall = ({ value }: TensorInfo): boolean => value !== undefined && value.size <= 2 * MAX_RANK;
  if (!effect && !asyncKernel && inputs.length > 0 && inputs.every(isSmall) && outputs.every(mayDescribeShape)) {
    try {
      const values = inputs.map(({ value }) => value as HostTensor);
      return folding(() => op.run(values, attrs)).map((output) => output.info());
    } catch (error) {
      // The node may never run. If it does, it raises this again.
      if (!(error instanceof StatusError)) throw error;
    }
  }
  return outputs.map((output) => valueFromParts(output)?.info() ?? output);
}

/** The outputs of a node, with their dtypes and nothing else known. */
export const unknownOutputs = (op: DefinedOp, attrs: Attrs): TensorInfo[] =>
  dtypesOf(op.outputs, attrs).map((dtype) => ({ dtype, shape: null }));

/** What can be inferred of a node that came from a file. A fault is left for the node to raise, should it ever run. */
export function inferLeniently(op: DefinedOp, inputs: readonly TensorInfo[], attrs: Attrs): TensorInfo[] {
  try {
    return inferWithValues(op, inputs, attrs);
  } catch {
    return unknownOutputs(op, attrs);
  }
}
