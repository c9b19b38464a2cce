// Products and transposes, beside `matmul` and `einsum`.

import type { DType, NumericDType, RealDType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { indicesUpTo, normalizeAxis } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Squeeze } from "../../ops/array/shapes.ts";
import { adjointOf, asColumn, transposed } from "../../ops/linalg/algebra.ts";
import { einsumOf } from "../../ops/linalg/einsum.ts";
import { LETTERS } from "../../ops/linalg/equation.ts";
import { Cross } from "../../ops/math/products.ts";
import { type MatmulOptions, matmul } from "../math/matmul.ts";
import { operand, operands } from "../math/operands.ts";
import type { BinaryFunction, TensorLike } from "../types.ts";
import type { PairFunction } from "./types.ts";

/** Swaps the last two axes. */
export function matrixTranspose<D extends DType = "float32">(
  a: TensorLike<D>,
  options: { readonly conjugate?: boolean } = {},
): Tensor<D> {
  const { conjugate = false } = checkOptions("linalg.matrixTranspose", options, ["conjugate"]);
  return (conjugate ? adjointOf : transposed)(operand(a)) as Tensor<D>;
}

/** Swaps the last two axes, and conjugates. */
export function adjoint<D extends NumericDType = "float32">(matrix: TensorLike<D>): Tensor<D> {
  return matrixTranspose<D>(matrix, { conjugate: true });
}

export type MatvecOptions = Pick<MatmulOptions, "transposeA" | "adjointA">;

/** Matrices `[..., m, n]` times vectors `[..., n]`. The batches broadcast. */
export const matvec = ((a: TensorLike, b: TensorLike, options?: MatvecOptions): Tensor => {
  checkOptions("linalg.matvec", options, ["transposeA", "adjointA"]);
  const [matrix, vector] = operands(a, b);
  return Squeeze({ input: matmul(matrix, asColumn(vector), options) }, { squeeze_dims: [-1] });
}) as PairFunction<NumericDType, [options?: MatvecOptions]>;

/** The cross product of vectors of 3 along the last axis. */
export const cross = ((a: TensorLike, b: TensorLike): Tensor => Cross({ a, b })) as BinaryFunction<RealDType>;

/** The last `n` axes of one tensor with the first `n` of the other, or the axes of each in two lists. */
export type ContractedAxes = number | readonly [number | readonly number[], number | readonly number[]];

function pairedAxes(axes: ContractedAxes, ranks: readonly number[]): number[][] {
  if (typeof axes === "number") {
    if (!Number.isInteger(axes) || axes < 0 || axes > Math.min(...ranks)) {
      throw invalidArgument(`tensordot: axes must be from 0 to ${Math.min(...ranks)}, but is ${axes}.`);
    }
    return [indicesUpTo(axes).map((i) => ranks[0] - axes + i), indicesUpTo(axes)];
  }
  const lists = ranks.map((rank, i) =>
    [axes?.[i]].flat().map((axis) => normalizeAxis(axis, rank, "tensordot: an axis")),
  );
  if (lists.some((list) => list.length !== lists[0].length || new Set(list).size !== list.length)) {
    throw invalidArgument(
      `tensordot: axes must be two equally long lists without repeats, but is ${JSON.stringify(axes)}.`,
    );
  }
  return lists;
}

/** Sums products over pairs of axes. The other axes of `a` come first, then those of `b`. The ranks must be known. */
export const tensordot = ((a: TensorLike, b: TensorLike, axes: ContractedAxes): Tensor => {
  const [x, y] = operands(a, b);
  if (x.rank + y.rank > LETTERS.length)
    throw invalidArgument(`tensordot: the ranks must add up to at most ${LETTERS.length}.`);
  const [ofX, ofY] = pairedAxes(axes, [x.rank, y.rank]);
  const left = LETTERS.slice(0, x.rank);
  const right = indicesUpTo(y.rank).map((axis) => LETTERS[ofY.includes(axis) ? ofX[ofY.indexOf(axis)] : x.rank + axis]);
  const output = [...left, ...right].filter((label) => left.includes(label) !== right.includes(label));
  return einsumOf([x, y], [left, right], output);
}) as PairFunction<NumericDType, [axes: ContractedAxes]>;
