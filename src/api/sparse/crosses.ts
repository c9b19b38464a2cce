import { checkOptions } from "../../core/options.ts";
import { SparseCross, SparseCrossV2 } from "../../ops/sparse/crosses.ts";
import type { TensorLike } from "../types.ts";
import type { CrossDType, HashedCrossOptions } from "./features.ts";
import { asFeature, hashAttrs } from "./features.ts";
import { fromOutputs } from "./parts.ts";
import type { SparseLike } from "./sparse-tensor.ts";
import { SparseTensor } from "./sparse-tensor.ts";

/** A matrix of features, with one row for each example. */
export type CrossInput = SparseLike<CrossDType> | TensorLike<CrossDType>;

function columnsOf(inputs: readonly CrossInput[]) {
  const sparse: SparseTensor[] = inputs.filter((input) => input instanceof SparseTensor);
  return {
    indices: sparse.map((x) => x.indices),
    values: sparse.map((x) => asFeature(x.values)),
    shapes: sparse.map((x) => x.denseShape),
    dense_inputs: inputs.flatMap((input) => (input instanceof SparseTensor ? [] : [asFeature(input)])),
  };
}

/**
 * For each row, every way of taking one value from each input, joined by `separator` (`"_X_"` by default). As in
 * TensorFlow, the sparse inputs come before the dense ones.
 */
export function cross(
  inputs: readonly CrossInput[],
  options: { readonly separator?: TensorLike<"string"> } = {},
): SparseTensor<"string"> {
  const { separator = "_X_" } = checkOptions("sparse.cross", options, ["separator"]);
  return fromOutputs(SparseCrossV2({ ...columnsOf(inputs), sep: separator }));
}

/** As `cross`, but gives a hash of each combination. */
export function crossHashed(inputs: readonly CrossInput[], options: HashedCrossOptions = {}): SparseTensor<"int64"> {
  checkOptions("sparse.crossHashed", options, ["numBuckets", "hashKey"]);
  return fromOutputs(
    SparseCross(columnsOf(inputs), {
      ...hashAttrs(options),
      hashed_output: true,
      out_type: "int64",
      internal_type: "int64",
    }),
  );
}
