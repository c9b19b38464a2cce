// One-hot encoding, masks, searching and other conversions between indices and values.

import type { Values } from "../../core/create.ts";
import type { DType, IndexDType, NumericDType, RealDType } from "../../core/dtypes.ts";
import { blank } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { withRankAtLeast } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Pack } from "../../ops/array/joins.ts";
import { ExpandDims } from "../../ops/array/shapes.ts";
import { rankOf, reshape, reshapeLike, shapeOf, sub } from "../../ops/compose.ts";
import { LowerBound, OneHot, UnravelIndex, UpperBound, Where } from "../../ops/indexing/positions.ts";
import { castTo, lengthOf } from "../../ops/indexing/sizes.ts";
import { Unique, UniqueWithCounts } from "../../ops/indexing/unique.ts";
import { Less } from "../../ops/math/comparison.ts";
import { Maximum, SelectV2 } from "../../ops/math/selection.ts";
import { Range } from "../../ops/math/sequences.ts";
import { Max } from "../../ops/reduction/reduce.ts";
import { operand, operands } from "../math/operands.ts";
import type { IndexLike, ScalarLike, TensorLike, UncheckedTensor } from "../types.ts";

export interface OneHotOptions<D extends DType = DType> {
  /** The value at each index. 1 or `true` by default. */
  readonly onValue?: TensorLike<D>;
  /** The value everywhere else. 0 or `false` by default. */
  readonly offValue?: TensorLike<D>;
  /** Where the new axis goes. Last by default. */
  readonly axis?: number;
  /** By default the dtype of `onValue` and `offValue`, or else float32. */
  readonly dtype?: D;
}

/** Each index as a vector of `depth` elements with one of them on. An index out of range leaves all of them off. */
export function oneHot<D extends DType = "float32">(
  indices: TensorLike<IndexDType | "uint8" | "int8">,
  depth: TensorLike<"int32">,
  options: OneHotOptions<D> = {},
): Tensor<D> {
  const { onValue, offValue, axis, dtype } = checkOptions("oneHot", options, ["onValue", "offValue", "axis", "dtype"]);
  const T = dtype ?? operands(onValue ?? offValue ?? 1, offValue ?? onValue ?? 0)[0].dtype;
  const inputs = {
    indices: operand(indices, "int32"),
    depth,
    on_value: onValue ?? 1,
    off_value: offValue ?? blank(T, []),
  };
  return OneHot(inputs, { axis, T }) as Tensor<D>;
}

/** The coordinates of the elements that are true or not zero, one row for each, in row-major order. */
export function where(condition: TensorLike<NumericDType | "bool">): Tensor<"int64">;
/** `x` where `condition` is true and `y` where it is false. All three broadcast. */
export function where<D extends DType = "float32">(
  condition: TensorLike<"bool">,
  x: Tensor<D> | UncheckedTensor,
  y: TensorLike<NoInfer<D>>,
): Tensor<D>;
export function where<D extends DType = "float32">(
  condition: TensorLike<"bool">,
  x: Values<ScalarLike<NoInfer<D>>>,
  y: TensorLike<D>,
): Tensor<D>;
export function where(condition: TensorLike, x?: TensorLike, y?: TensorLike): Tensor {
  if (x === undefined && y === undefined) return Where({ input: operand(condition) });
  if (x === undefined || y === undefined) throw invalidArgument("where: give both x and y, or neither.");
  return SelectV2({ condition, t: x, e: y });
}

export interface SequenceMaskOptions<D extends DType = DType> {
  /** The size of the new axis. The largest of the lengths by default. */
  readonly maxlen?: IndexLike;
  /** bool by default. */
  readonly dtype?: D;
}

/** Adds a last axis on which the first `lengths[i]` elements of each row `i` are true. */
export function sequenceMask<D extends NumericDType | "bool" = "bool">(
  lengths: IndexLike,
  options: SequenceMaskOptions<D> = {},
): Tensor<D> {
  const { maxlen, dtype } = checkOptions("sequenceMask", options, ["maxlen", "dtype"]);
  const limits = operand(lengths, "int32");
  const longest = (): Tensor => Maximum({ x: Max({ input: reshape(limits, [-1]), reduction_indices: 0 }), y: 0 });
  const limit = maxlen === undefined ? longest() : operand(maxlen, "int32");
  const steps = castTo(Range({ start: 0, limit, delta: 1 }), limits.dtype);
  return castTo(Less({ x: steps, y: ExpandDims({ input: limits, dim: -1 }) }), dtype ?? "bool") as Tensor<D>;
}

export interface SearchSortedOptions<I extends IndexDType = IndexDType> {
  /** Whether a value goes before the elements equal to it, as by default, or after them. */
  readonly side?: "left" | "right";
  /** int32 by default. */
  readonly outType?: I;
}

/** Where along the last axis of `sortedSequence` each value would go to keep it sorted. The other axes must match. */
export function searchSorted<D extends RealDType = "float32", I extends IndexDType = "int32">(
  sortedSequence: TensorLike<D>,
  values: TensorLike<NoInfer<D>>,
  options: SearchSortedOptions<I> = {},
): Tensor<I> {
  const { side = "left", outType } = checkOptions("searchSorted", options, ["side", "outType"]);
  if (side !== "left" && side !== "right")
    throw invalidArgument(`searchSorted: side must be "left" or "right", but is ${side}.`);
  const asMatrix = (x: Tensor): Tensor => {
    withRankAtLeast(x.partialShape, 1, "searchSorted: each argument");
    const [shape, last] = [shapeOf(x), sub(rankOf(x), 1)];
    return reshape(x, Pack({ values: [lengthOf(shape, 0, last), lengthOf(shape, last)] }));
  };
  const [sorted, wanted] = operands(sortedSequence, values);
  const search = side === "left" ? LowerBound : UpperBound;
  const places = search({ sorted_inputs: asMatrix(sorted), values: asMatrix(wanted) }, { out_type: outType });
  return reshapeLike(places, wanted) as Tensor<I>;
}

/** Flat positions in an array of shape `dims` as coordinates: one row for each axis, one column for each position. */
export function unravelIndex<I extends IndexDType = "int32">(indices: TensorLike<I>, dims: TensorLike<I>): Tensor<I> {
  return UnravelIndex({ indices, dims }) as Tensor<I>;
}

export interface UniqueOptions<I extends IndexDType = IndexDType> {
  /** The dtype of the indices and counts. int32 by default. */
  readonly outIdx?: I;
}

export interface UniqueResult<D extends DType = DType, I extends IndexDType = IndexDType> {
  /** The distinct elements, in the order in which they first occur. */
  readonly y: Tensor<D>;
  /** For each element of the input, its place in `y`. */
  readonly idx: Tensor<I>;
}

export interface UniqueWithCountsResult<D extends DType = DType, I extends IndexDType = IndexDType>
  extends UniqueResult<D, I> {
  /** How often each element of `y` occurs. */
  readonly count: Tensor<I>;
}

/** The distinct elements of a vector. */
export function unique<D extends DType = "float32", I extends IndexDType = "int32">(
  x: TensorLike<D>,
  options: UniqueOptions<I> = {},
): UniqueResult<D, I> {
  const { outIdx } = checkOptions("unique", options, ["outIdx"]);
  return Unique({ x }, { out_idx: outIdx }) as UniqueResult<D, I>;
}

/** The distinct elements of a vector, and how often each occurs. */
export function uniqueWithCounts<D extends DType = "float32", I extends IndexDType = "int32">(
  x: TensorLike<D>,
  options: UniqueOptions<I> = {},
): UniqueWithCountsResult<D, I> {
  const { outIdx } = checkOptions("uniqueWithCounts", options, ["outIdx"]);
  return UniqueWithCounts({ x }, { out_idx: outIdx }) as UniqueWithCountsResult<D, I>;
}
