import type { Values } from "../../core/create.ts";
import { describeValue, fromValues } from "../../core/create.ts";
import type { DType, IndexDType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { MAX_RANK } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { RaggedRange } from "../../ops/ragged/range.ts";
import { splitsFromLengths, splitsTensor } from "../../ops/ragged/splits.ts";
import type { ImpliedDType } from "../tensors.ts";
import type { TensorLike } from "../types.ts";
import { RaggedTensor } from "./ragged-tensor.ts";

export interface ConstantOptions<D extends DType = DType> {
  readonly dtype?: D;
  /** How many dimensions after the first are ragged; all of them by default. The rest must be rectangular. */
  readonly raggedRank?: number;
}

/** A ragged tensor of nested arrays, whose lengths may differ. The dtype follows the rules of `tf.tensor`. */
export function constant<D extends DType>(
  rows: readonly Values[],
  options: ConstantOptions<D> & { readonly dtype: D },
): RaggedTensor<D>;
export function constant<V extends readonly Values[]>(
  rows: V,
  options?: ConstantOptions<never>,
): RaggedTensor<ImpliedDType<V>>;
export function constant(rows: readonly Values[], options: ConstantOptions = {}): RaggedTensor {
  const { dtype, raggedRank } = checkOptions("ragged.constant", options, ["dtype", "raggedRank"]);
  const isRow = (value: unknown): value is ArrayLike<unknown> =>
    Array.isArray(value) || (ArrayBuffer.isView(value) && dtype !== "string");
  const asRow = (value: unknown): unknown[] => {
    if (isRow(value)) return Array.from(value);
    throw invalidArgument(
      `ragged.constant: all values must be at one depth, but ${describeValue(value)} is in place of a row.`,
    );
  };
  if (raggedRank !== undefined && !(Number.isInteger(raggedRank) && raggedRank >= 1)) {
    throw invalidArgument(`ragged.constant: raggedRank must be a whole number of at least 1, but is ${raggedRank}.`);
  }

  let values = asRow(rows);
  const nested: Tensor[] = [];
  do {
    if (nested.length === MAX_RANK)
      throw invalidArgument(`ragged.constant: the rank is beyond the limit of ${MAX_RANK}.`);
    const level = values.map(asRow);
    nested.push(splitsTensor("int64", splitsFromLengths(level.map((row) => row.length))));
    values = level.flat();
  } while (raggedRank === undefined ? values.some(isRow) : nested.length < raggedRank);
  return RaggedTensor.fromNestedRowSplits(fromValues(values, dtype), nested);
}

export interface RaggedRangeOptions<D extends DType = DType> {
  /** The step of each row; 1 by default. */
  readonly deltas?: TensorLike<D>;
  /** The dtype for plain numbers; int32 by default. */
  readonly dtype?: D;
}

/** A row of evenly spaced numbers for each start and limit, which are vectors or scalars. With one argument, rows start at 0. */
export function range<D extends IndexDType | "float32" | "float64" = "int32">(
  starts: TensorLike<D>,
  limits?: TensorLike<D>,
  options: RaggedRangeOptions<D> = {},
): RaggedTensor<D> {
  const { deltas, dtype } = checkOptions("ragged.range", options, ["deltas", "dtype"]);
  const [from, to] = (limits === undefined ? [0, starts] : [starts, limits]) as TensorLike[];
  const { rt_dense_values, rt_nested_splits } = RaggedRange(
    { starts: from, limits: to, deltas: (deltas as TensorLike) ?? 1 },
    { T: dtype },
  );
  return RaggedTensor.fromRowSplits(rt_dense_values as Tensor<D>, rt_nested_splits);
}
