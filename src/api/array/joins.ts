// Joining tensors along an axis, and taking them apart.

import type { DType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { formatShape, normalizeAxis, UNKNOWN } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2, Pack, Split, SplitV, Unpack } from "../../ops/array/joins.ts";
import { Identity } from "../../ops/basic.ts";
import { operand } from "../math/operands.ts";
import type { IndexLike, ListEntryLike, TensorLike } from "../types.ts";
import { listOf, type SizesLike, toSizes } from "./arguments.ts";

/** Joins tensors along an axis that they already have. Their other sizes must be equal. */
export function concat<D extends DType = "float32">(values: readonly ListEntryLike<D>[], axis: IndexLike): Tensor<D> {
  const isSingle = listOf("concat", values).length === 1;
  return (isSingle ? Identity({ input: values[0] }) : ConcatV2({ values, axis })) as Tensor<D>;
}

export interface StackOptions {
  /** Where the new axis goes; 0 by default. */
  readonly axis?: number;
}

/** Joins tensors of one shape along a new axis. */
export function stack<D extends DType = "float32">(
  values: readonly ListEntryLike<D>[],
  options?: StackOptions,
): Tensor<D> {
  const { axis } = checkOptions("stack", options, ["axis"]);
  return Pack({ values: listOf("stack", values) }, { axis }) as Tensor<D>;
}

export interface UnstackOptions {
  /** The axis to take apart; 0 by default. */
  readonly axis?: number;
  /** Its size, which is needed only where that is unknown while tracing. */
  readonly num?: number;
}

/** The static size of an axis. The number of an op's outputs must be known before it runs. */
function staticSize(caller: string, { partialShape }: Tensor, axis: number): number {
  const size = partialShape ? partialShape[normalizeAxis(axis, partialShape.length, `${caller}: axis`)] : UNKNOWN;
  if (size !== UNKNOWN) return size;
  throw invalidArgument(
    `${caller}: the shape ${formatShape(partialShape)} does not give the number of results. Pass num.`,
  );
}

/** The slices of `x` along an axis, each without that axis: the inverse of `stack`. */
export function unstack<D extends DType = "float32">(x: TensorLike<D>, options: UnstackOptions = {}): Tensor<D>[] {
  checkOptions("unstack", options, ["axis", "num"]);
  const value = operand(x);
  const { axis = 0, num = staticSize("unstack", value, axis) } = options;
  return Unpack({ value }, { num, axis }) as Tensor<D>[];
}

export interface SplitOptions {
  /** The axis to cut; 0 by default. */
  readonly axis?: TensorLike<"int32">;
  /** The number of pieces, which is needed only where the count of sizes is unknown while tracing. */
  readonly num?: number;
}

/** Cuts `x` into a number of equal pieces, or into pieces of the given sizes, of which one may be -1. */
export function split<D extends DType = "float32">(
  x: TensorLike<D>,
  numOrSizes: SizesLike,
  options?: SplitOptions,
): Tensor<D>[] {
  const { axis: split_dim = 0, num } = checkOptions("split", options, ["axis", "num"]);
  if (typeof numOrSizes === "number") return Split({ split_dim, value: x }, { num_split: numOrSizes }) as Tensor<D>[];
  const size_splits = toSizes(numOrSizes);
  const num_split = num ?? staticSize("split", size_splits, 0);
  return SplitV({ value: x, size_splits, split_dim }, { num_split }) as Tensor<D>[];
}
