// Sparse tensors to and from dense ones.

import type { Values } from "../../core/create.ts";
import { fromValues } from "../../core/create.ts";
import type { DType, IndexDType, NumericDType } from "../../core/dtypes.ts";
import { blank } from "../../core/elements.ts";
import { checkOptions } from "../../core/options.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Pack } from "../../ops/array/joins.ts";
import { Fill } from "../../ops/array/shapes.ts";
import { reshape, shapeOf } from "../../ops/compose.ts";
import { GatherNd } from "../../ops/indexing/gather.ts";
import { Where } from "../../ops/indexing/positions.ts";
import { NotEqual } from "../../ops/math/comparison.ts";
import { Minimum } from "../../ops/math/selection.ts";
import { SparseToDense } from "../../ops/sparse/dense.ts";
import { operand } from "../math/operands.ts";
import type { ImpliedDType } from "../tensors.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import { asInt64, countUpTo, fillValue, join, take } from "./operands.ts";
import { knownRankOf, partsOf, sparseOf } from "./parts.ts";
import type { SparseLike, SparseTensor } from "./sparse-tensor.ts";

export interface ToDenseOptions<D extends DType = DType> {
  /** The value of the elements that are not stored: zero, false or the empty string by default. */
  readonly defaultValue?: TensorLike<D>;
  /** Whether to refuse indices that are repeated or out of order. True by default. */
  readonly validateIndices?: boolean;
}

/** The dense tensor that a sparse one stands for. */
export function toDense<D extends DType>(x: SparseTensor<D>, options: ToDenseOptions<NoInfer<D>> = {}): Tensor<D> {
  const { defaultValue, validateIndices } = checkOptions("sparse.toDense", options, [
    "defaultValue",
    "validateIndices",
  ]);
  const { sparse_indices, sparse_values, sparse_shape } = partsOf(x, "sparse_");
  const default_value = fillValue(defaultValue as TensorLike, x.dtype);
  return SparseToDense(
    { sparse_indices, output_shape: sparse_shape, sparse_values, default_value },
    { validate_indices: validateIndices },
  ) as Tensor<D>;
}

/** A sparse tensor of the elements that are not zero, false or the empty string. */
export function fromDense<D extends DType>(x: Tensor<D>): SparseTensor<D>;
export function fromDense<V extends Values>(x: V): SparseTensor<ImpliedDType<V>>;
export function fromDense(x: Tensor | Values): SparseTensor {
  const dense = operand(x);
  const indices = Where({ input: NotEqual({ x: dense, y: blank(dense.dtype, []) }) });
  return sparseOf(indices, GatherNd({ params: dense, indices }), shapeOf(dense, "int64"));
}

/** A sparse matrix with ones on its diagonal. It is square unless `numColumns` is given. */
export function eye<D extends NumericDType = "float32">(
  numRows: IndexLike,
  options: { readonly numColumns?: IndexLike; readonly dtype?: D } = {},
): SparseTensor<D> {
  const { numColumns = numRows, dtype } = checkOptions("sparse.eye", options, ["numColumns", "dtype"]);
  const [rows, columns] = [asInt64(numRows), asInt64(numColumns)];
  const diagonal = countUpTo(Minimum({ x: rows, y: columns }));
  const ones = Fill({ dims: shapeOf(diagonal), value: fromValues(1, dtype) });
  return sparseOf(Pack({ values: [diagonal, diagonal] }, { axis: 1 }), ones, Pack({ values: [rows, columns] }));
}

/** Replaces the last axis of a sparse tensor of ids by `vocabularySize` flags, which are true at those ids. */
export function toIndicator(ids: SparseLike<IndexDType>, vocabularySize: IndexLike): Tensor<"bool"> {
  const leading = fromValues(indicesUpTo(knownRankOf(ids) - 1), "int32");
  const sparse_indices = join([take(ids.indices, leading, 1), reshape(asInt64(ids.values), [-1, 1])], 1);
  const output_shape = join([take(ids.denseShape, leading), reshape(asInt64(vocabularySize), [1])]);
  return SparseToDense(
    { sparse_indices, output_shape, sparse_values: true, default_value: false },
    { validate_indices: false },
  ) as Tensor<"bool">;
}
