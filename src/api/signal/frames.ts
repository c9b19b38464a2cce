// Cutting a signal into overlapping frames, and adding frames back together.

import type { NumericDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import { indicesUpTo, normalizeAxis } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Transpose } from "../../ops/array/reorder.ts";
import { ExpandDims } from "../../ops/array/shapes.ts";
import { add, mul, neg, sub, sum } from "../../ops/compose.ts";
import { GatherV2 } from "../../ops/indexing/gather.ts";
import { FloorDiv } from "../../ops/math/division.ts";
import { Maximum } from "../../ops/math/selection.ts";
import { Range } from "../../ops/math/sequences.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";
import { type AxisLength, checkPositive, fitAxis, reshapeEnd, sizeAlong } from "./axes.ts";

export interface FrameOptions {
  /** Keeps the frames that run past the end, filled out with `padValue`. By default they are dropped. */
  readonly padEnd?: boolean;
  /** 0 by default. */
  readonly padValue?: number;
  /** The last by default. */
  readonly axis?: number;
}

const ceilDiv = (x: Tensor, y: number): Tensor => neg(FloorDiv({ x: neg(x), y }));
const countUpTo = (limit: AxisLength): Tensor => Range({ start: 0, limit: operand(limit, "int32"), delta: 1 });

/** The samples that `count` frames reach over. */
const spanOf = (count: Tensor, frameLength: AxisLength, frameStep: number): Tensor =>
  Maximum({ x: add(mul(sub(count, 1), frameStep), frameLength), y: 0 });

/** Replaces an axis by two, `[frames, frameLength]`, with each frame starting `frameStep` after the one before. */
export function frame<D extends NumericDType = "float32">(
  signal: TensorLike<D>,
  frameLength: number,
  frameStep: number,
  options: FrameOptions = {},
): Tensor<D> {
  const {
    padEnd = false,
    padValue = 0,
    axis = -1,
  } = checkOptions("signal.frame", options, ["padEnd", "padValue", "axis"]);
  checkPositive("frame", { frameLength, frameStep });
  const input = operand(signal);
  const length = sizeAlong(input, axis);
  const count = ceilDiv(padEnd ? length : Maximum({ x: sub(length, frameLength - 1), y: 0 }), frameStep);
  const params = padEnd ? fitAxis(input, axis, spanOf(count, frameLength, frameStep), padValue) : input;
  const starts = ExpandDims({ input: mul(countUpTo(count), frameStep), dim: 1 });
  const indices = add(starts, countUpTo(frameLength));
  return GatherV2({ params, indices, axis: normalizeAxis(axis, input.rank) }) as Tensor<D>;
}

/** Adds up `[...batch, frames, frameLength]` into one signal, each frame `frameStep` after the one before. */
export function overlapAndAdd<D extends NumericDType = "float32">(signal: TensorLike<D>, frameStep: number): Tensor<D> {
  checkPositive("overlapAndAdd", { frameStep });
  const input = operand(signal);
  const [count, frameLength] = [sizeAlong(input, -2), sizeAlong(input, -1)];
  const pieces = ceilDiv(frameLength, frameStep);

  // Each frame is cut into pieces a step long, and row p collects every frame's piece p.
  const cut = reshapeEnd(fitAxis(input, -1, mul(pieces, frameStep)), 1, [pieces, frameStep]);
  const { rank } = input;
  const rows = Transpose({ x: cut, perm: [...indicesUpTo(rank - 2), rank - 1, rank - 2, rank] });
  // Row p belongs p steps later. Padding the rows, and reading them back one step shorter, shifts each by that much.
  const padded = mul(add(count, pieces), frameStep);
  const shorter = sub(padded, frameStep);
  const flat = reshapeEnd(fitAxis(rows, -2, add(count, pieces)), 3, [mul(pieces, padded)]);
  const shifted = reshapeEnd(fitAxis(flat, -1, mul(pieces, shorter)), 1, [pieces, shorter]);
  return fitAxis(sum(shifted, -2), -1, spanOf(count, frameLength, frameStep)) as Tensor<D>;
}
