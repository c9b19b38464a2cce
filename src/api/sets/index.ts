// Operations on sets. Each set lies along the last axis of a dense or sparse tensor, and the other axes must match.

import type { SignedDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import {
  DenseToDenseSetOperation,
  DenseToSparseSetOperation,
  SetSize,
  SparseToSparseSetOperation,
} from "../../ops/sparse/sets.ts";
import { SparseTensor } from "../sparse/sparse-tensor.ts";
import type { TensorLike } from "../types.ts";

/** The dtypes of a set's members. */
export type SetDType = SignedDType | "uint8" | "uint16" | "string";

/** Sets along the last axis. A repeated member counts once. */
export type SetsLike<D extends SetDType> = TensorLike<D> | SparseTensor<D>;

/** The options of every operation on sets. */
export interface SetOptions {
  /** Whether to check that a sparse tensor's indices are in row-major order; true by default. */
  readonly validateIndices?: boolean;
}

const SWAPPED: Readonly<Record<string, string>> = { "a-b": "b-a", "b-a": "a-b" };

function combine<D extends SetDType>(
  operation: string,
  a: SetsLike<D>,
  b: SetsLike<D>,
  options: SetOptions,
): SparseTensor<D> {
  const attrs = { set_operation: operation, validate_indices: options.validateIndices };
  const wrap = (parts: Record<"result_indices" | "result_values" | "result_shape", Tensor>): SparseTensor<D> =>
    new SparseTensor(
      parts.result_indices as Tensor<"int64">,
      parts.result_values as Tensor<D>,
      parts.result_shape as Tensor<"int64">,
    );
  if (!(b instanceof SparseTensor)) {
    if (a instanceof SparseTensor) return combine(SWAPPED[operation] ?? operation, b, a, options);
    return wrap(DenseToDenseSetOperation({ set1: a, set2: b }, attrs));
  }
  const second = { set2_indices: b.indices, set2_values: b.values, set2_shape: b.denseShape };
  if (!(a instanceof SparseTensor)) return wrap(DenseToSparseSetOperation({ set1: a, ...second }, attrs));
  const first = { set1_indices: a.indices, set1_values: a.values, set1_shape: a.denseShape };
  return wrap(SparseToSparseSetOperation({ ...first, ...second }, attrs));
}

/** The members of either set, in ascending order. */
export function union<D extends SetDType = "int32">(
  a: SetsLike<D>,
  b: SetsLike<D>,
  options: SetOptions = {},
): SparseTensor<D> {
  return combine("union", a, b, checkOptions("sets.union", options, ["validateIndices"]));
}

/** The members of both sets, in ascending order. */
export function intersection<D extends SetDType = "int32">(
  a: SetsLike<D>,
  b: SetsLike<D>,
  options: SetOptions = {},
): SparseTensor<D> {
  return combine("intersection", a, b, checkOptions("sets.intersection", options, ["validateIndices"]));
}

/** The members of `a` that are not in `b`, in ascending order. With `aminusb: false`, it is the other way round. */
export function difference<D extends SetDType = "int32">(
  a: SetsLike<D>,
  b: SetsLike<D>,
  options: SetOptions & { readonly aminusb?: boolean } = {},
): SparseTensor<D> {
  const { aminusb = true } = checkOptions("sets.difference", options, ["aminusb", "validateIndices"]);
  return combine(aminusb ? "a-b" : "b-a", a, b, options);
}

/** The number of distinct members in each set. */
export function size(a: SparseTensor<SetDType>, options: SetOptions = {}): Tensor<"int32"> {
  const { validateIndices } = checkOptions("sets.size", options, ["validateIndices"]);
  const parts = { set_indices: a.indices, set_values: a.values, set_shape: a.denseShape };
  return SetSize(parts, { validate_indices: validateIndices }) as Tensor<"int32">;
}
