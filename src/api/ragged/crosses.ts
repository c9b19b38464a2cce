import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { RaggedCross } from "../../ops/sparse/crosses.ts";
import { asFeature, type CrossDType, type HashedCrossOptions, hashAttrs } from "../sparse/features.ts";
import type { SparseLike } from "../sparse/sparse-tensor.ts";
import { SparseTensor } from "../sparse/sparse-tensor.ts";
import type { TensorLike } from "../types.ts";
import type { RaggedLike } from "./ragged-tensor.ts";
import { RaggedTensor } from "./ragged-tensor.ts";

/** A matrix of features, with one row for each example. */
export type RaggedCrossInput = RaggedLike<CrossDType> | SparseLike<CrossDType> | TensorLike<CrossDType>;

function crossInto<D extends "string" | "int64">(
  dtype: D,
  inputs: readonly RaggedCrossInput[],
  options: HashedCrossOptions,
): RaggedTensor<D> {
  const ragged: RaggedTensor[] = inputs.filter((input) => input instanceof RaggedTensor);
  const sparse: SparseTensor[] = inputs.filter((input) => input instanceof SparseTensor);
  if (ragged.some((x) => x.raggedRank > 1))
    throw invalidArgument("The inputs of a cross must have rank 2, but one has more.");
  const letters = inputs.map((input) =>
    input instanceof RaggedTensor ? "R" : input instanceof SparseTensor ? "S" : "D",
  );
  const { output_values, output_row_splits } = RaggedCross(
    {
      ragged_values: ragged.map((x) => asFeature(x.flatValues)),
      ragged_row_splits: ragged.map((x) => x.rowSplits),
      sparse_indices: sparse.map((x) => x.indices),
      sparse_values: sparse.map((x) => asFeature(x.values)),
      sparse_shape: sparse.map((x) => x.denseShape),
      dense_inputs: (inputs.filter((_, i) => letters[i] === "D") as TensorLike[]).map(asFeature),
    },
    {
      ...hashAttrs(options),
      input_order: letters.join(""),
      hashed_output: dtype === "int64",
      out_values_type: dtype,
      out_row_splits_type: "int64",
    },
  );
  return RaggedTensor.fromRowSplits(output_values as Tensor<D>, output_row_splits);
}

/** For each row, every way of taking one value from each input, joined by `"_X_"`. */
export function cross(inputs: readonly RaggedCrossInput[]): RaggedTensor<"string"> {
  return crossInto("string", inputs, {});
}

/** As `cross`, but gives a hash of each combination. */
export function crossHashed(
  inputs: readonly RaggedCrossInput[],
  options: HashedCrossOptions = {},
): RaggedTensor<"int64"> {
  checkOptions("ragged.crossHashed", options, ["numBuckets", "hashKey"]);
  return crossInto("int64", inputs, options);
}
