// Sizes and padding along one axis. The rank must be known, but the sizes need not be.

import { invalidArgument } from "../../core/errors.ts";
import { normalizeAxis } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Pack } from "../../ops/array/joins.ts";
import { PadV2 } from "../../ops/array/pads.ts";
import { Slice } from "../../ops/array/slices.ts";
import { reshape, shapeOf, sub } from "../../ops/compose.ts";
import { Maximum } from "../../ops/math/selection.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";

/** An int32 scalar. */
export type AxisLength = Tensor | number;

export function checkPositive(caller: string, sizes: Readonly<Record<string, number>>): void {
  for (const [name, size] of Object.entries(sizes)) {
    if (!Number.isInteger(size) || size < 1) {
      throw invalidArgument(`${caller}: ${name} must be a positive whole number, but is ${size}.`);
    }
  }
}

export function sizeAlong(x: Tensor, axis: number): Tensor {
  const at = normalizeAxis(axis, x.rank);
  return x.dims[at] >= 0
    ? operand(x.dims[at], "int32")
    : reshape(Slice({ input: shapeOf(x), begin: [at], size: [1] }), []);
}

export const vectorOf = (sizes: readonly AxisLength[]): Tensor =>
  Pack({ values: sizes.map((size) => operand(size, "int32")) });

/** Reshapes the last `count` axes to `sizes`. */
export function reshapeEnd(x: Tensor, count: number, sizes: readonly AxisLength[]): Tensor {
  return reshape(x, vectorOf([...x.dims.slice(0, -count).map((_, axis) => sizeAlong(x, axis)), ...sizes]));
}

/** Cuts an axis to `length`, or pads its end to reach it. */
export function fitAxis(x: Tensor, axis: number, length: AxisLength, fill: TensorLike = 0): Tensor {
  const at = normalizeAxis(axis, x.rank);
  if (x.dims[at] === length) return x;
  const origin: AxisLength[] = x.dims.map(() => 0);
  const missing = Maximum({ x: sub(length, sizeAlong(x, at)), y: 0 });
  const paddings = Pack({ values: [vectorOf(origin), vectorOf(origin.with(at, missing))] }, { axis: 1 });
  const padded = PadV2({ input: x, paddings, constant_values: fill });
  return Slice({
    input: padded,
    begin: vectorOf(origin),
    size: vectorOf(x.dims.map((_, i) => (i === at ? length : sizeAlong(x, i)))),
  });
}
