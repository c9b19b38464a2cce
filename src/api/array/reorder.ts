// Putting elements in another order, repeating them and padding them.

import type { DType, IndexDType, NumericDType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Pack } from "../../ops/array/joins.ts";
import { MirrorPad, Pad, PadV2 } from "../../ops/array/pads.ts";
import { ConjugateTranspose, InvertPermutation, ReverseV2, Roll, Tile, Transpose } from "../../ops/array/reorder.ts";
import { BroadcastTo, Size } from "../../ops/array/shapes.ts";
import { reshape } from "../../ops/compose.ts";
import { operand, operands } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";
import { allAxes, type SizesLike, toSizes } from "./arguments.ts";

export interface TransposeOptions {
  /** Axis `i` of the result is axis `perm[i]` of the input. By default the axes are reversed. */
  readonly perm?: SizesLike;
  /** Also conjugates complex elements. */
  readonly conjugate?: boolean;
}

function reversedAxes(x: Tensor): Tensor | number[] {
  return x.partialShape ? indicesUpTo(x.rank).reverse() : ReverseV2({ tensor: allAxes(x), axis: [0] });
}

/** `x` with its axes in another order. */
export function transpose<D extends DType = "float32">(x: TensorLike<D>, options: TransposeOptions = {}): Tensor<D> {
  checkOptions("transpose", options, ["perm", "conjugate"]);
  const input = operand(x);
  const { perm, conjugate } = options;
  const op = conjugate ? ConjugateTranspose : Transpose;
  return op({ x: input, perm: perm === undefined ? reversedAxes(input) : toSizes(perm) }) as Tensor<D>;
}

/** The permutation that undoes `x`: `result[x[i]]` is `i`. */
export function invertPermutation<D extends IndexDType = "int32">(x: TensorLike<D>): Tensor<D> {
  return InvertPermutation({ x }) as Tensor<D>;
}

/** `x` backwards along the given axes. */
export function reverse<D extends NumericDType | "bool" | "string" = "float32">(
  x: TensorLike<D>,
  axis: SizesLike,
): Tensor<D> {
  return ReverseV2({ tensor: x, axis: toSizes(typeof axis === "number" ? [axis] : axis) }) as Tensor<D>;
}

/** Shifts the elements by `shift` along each `axis`, wrapping around at the ends. */
export function roll<D extends DType = "float32">(x: TensorLike<D>, shift: SizesLike, axis: SizesLike): Tensor<D> {
  return Roll({ input: x, shift: toSizes(shift), axis: toSizes(axis) }) as Tensor<D>;
}

/** `multiples[i]` copies of the whole of `x`, side by side along each axis `i`. */
export function tile<D extends DType = "float32">(x: TensorLike<D>, multiples: SizesLike): Tensor<D> {
  return Tile({ input: x, multiples: toSizes(multiples) }) as Tensor<D>;
}

export interface PadOptions<D extends DType = DType> {
  /** `"REFLECT"` mirrors `x` without repeating its edge, and `"SYMMETRIC"` with it. `"CONSTANT"` by default. */
  readonly mode?: "CONSTANT" | "REFLECT" | "SYMMETRIC";
  /** The scalar that `"CONSTANT"` pads with; zero by default. */
  readonly constantValues?: TensorLike<D>;
}

/** Extends `x`. `paddings` has a pair for each axis: how much goes before it, and how much after. */
export function pad<D extends DType = "float32">(
  x: TensorLike<D>,
  paddings: SizesLike,
  options?: PadOptions<NoInfer<D>>,
): Tensor<D> {
  const { mode = "CONSTANT", constantValues } = checkOptions("pad", options, ["mode", "constantValues"]);
  const inputs = { input: x, paddings: toSizes(paddings) };
  if (mode !== "CONSTANT") return MirrorPad(inputs, { mode }) as Tensor<D>;
  return (
    constantValues === undefined ? Pad(inputs) : PadV2({ ...inputs, constant_values: constantValues })
  ) as Tensor<D>;
}

export interface MeshgridOptions {
  /** With `"xy"`, the default, the first vector runs along the columns; with `"ij"`, down the rows. */
  readonly indexing?: "xy" | "ij";
}

/** Coordinate grids: each vector, stretched over the axes of all the others. */
export function meshgrid<D extends DType = "float32">(
  ...vectors: readonly TensorLike<D>[] | readonly [...TensorLike<D>[], MeshgridOptions]
): Tensor<D>[] {
  const last = vectors.at(-1);
  const hasOptions = isPlainObject(last);
  const { indexing = "xy" } = (hasOptions ? last : {}) as MeshgridOptions;
  if (indexing !== "xy" && indexing !== "ij") {
    throw invalidArgument(`meshgrid: indexing must be "xy" or "ij", but is ${String(indexing)}.`);
  }
  const inputs = operands(...((hasOptions ? vectors.slice(0, -1) : vectors) as readonly TensorLike[]));
  if (inputs.length === 0) return [];
  // The vector that runs along each axis. A swap is its own inverse, so this is also each vector's axis.
  const order = inputs.map((_, i) => (indexing === "xy" && inputs.length > 1 && i < 2 ? 1 - i : i));
  const shape = Pack({ values: order.map((i) => Size({ input: inputs[i] })) });
  return inputs.map(
    (vector, i) =>
      BroadcastTo({
        input: reshape(
          vector,
          order.map((along) => (along === i ? -1 : 1)),
        ),
        shape,
      }) as Tensor<D>,
  );
}
