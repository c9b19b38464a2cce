// Sequences with a fixed length.

import { type FloatDType, isFloat } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { indicesUpTo, normalizeAxis } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { BroadcastTo, ExpandDims } from "../../ops/array/shapes.ts";
import { add, div, mul, reshape, shapeOf, sub } from "../../ops/compose.ts";
import { Equal } from "../../ops/math/comparison.ts";
import { Maximum, SelectV2 } from "../../ops/math/selection.ts";
import { Range } from "../../ops/math/sequences.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import { cast } from "./cast.ts";
import { operand, operands } from "./operands.ts";

export interface LinspaceOptions {
  /** Where the sequence's axis goes among those of `start` and `stop`: first, by default. */
  readonly axis?: number;
}

/** `num` evenly spaced values from `start` to `stop`, both included. The ends may be tensors, and broadcast. */
export function linspace<D extends FloatDType = "float32">(
  start: TensorLike<D>,
  stop: TensorLike<D>,
  num: IndexLike,
  options: LinspaceOptions = {},
): Tensor<D> {
  const { axis = 0 } = checkOptions("linspace", options, ["axis"]);
  const [first, last] = operands(start, stop);
  if (!isFloat(first.dtype))
    throw invalidArgument(`linspace: start and stop must be floats, but start is ${first.dtype}.`);
  const span = sub(last, first);
  const withNewAxis = (x: Tensor): Tensor =>
    ExpandDims({ input: BroadcastTo({ input: x, shape: shapeOf(span) }), dim: axis });
  const count = operand(num, "int32");
  const steps = Maximum({ x: sub(count, 1), y: 1 });
  const step = div(withNewAxis(span), cast(steps, span.dtype));

  const along = normalizeAxis(axis, span.rank + 1);
  const index = reshape(
    Range({ start: 0, limit: count, delta: 1 }),
    indicesUpTo(span.rank + 1).map((i) => (i === along ? -1 : 1)),
  );
  const between = add(withNewAxis(first), mul(step, cast(index, span.dtype)));
  // The last value is `stop` itself, which the steps may miss by a rounding error.
  return SelectV2({ condition: Equal({ x: index, y: steps }), t: withNewAxis(last), e: between }) as Tensor<D>;
}
