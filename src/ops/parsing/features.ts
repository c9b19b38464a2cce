// Helpers for the ops that parse examples: the features to look for, and how they become tensors.

import { fromValues } from "../../core/create.ts";
import type { DType } from "../../core/dtypes.ts";
import { copyElements, fromNumbers, stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { PartialShape, Shape } from "../../core/shape.ts";
import {
  formatShape,
  indicesUpTo,
  isFullyKnown,
  mergeDims,
  mergeShapes,
  partialSizeOf,
  sizeOf,
  UNKNOWN,
  withRank,
} from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { decodeText } from "../../core/text.ts";
import type { ExampleData, FeatureValues } from "../../formats/example.ts";
import type { Splits } from "../ragged/splits.ts";
import { longestRow, sparseLayout, splitsFromLengths, splitsTensor } from "../ragged/splits.ts";
import { filled, int64Vector } from "../sparse/entries.ts";

export const featureTypes = ["float32", "int64", "string"] as const;

/** The features to parse, as the attributes describe them. */
export interface FeatureTypes {
  readonly sparse: readonly DType[];
  readonly denseShapes: readonly PartialShape[];
  readonly ragged: readonly DType[];
  readonly splits: readonly DType[];
}

export type FeatureKeys = Readonly<Record<"sparse" | "dense" | "ragged", readonly string[]>>;

/** The results of parsing, under the names of ParseExampleV2's outputs. */
export type Parsed<T> = Record<
  "sparse_indices" | "sparse_values" | "sparse_shapes" | "dense_values" | "ragged_values" | "ragged_row_splits",
  T[]
>;

/** One feature's values from many examples, concatenated. */
export interface JoinedFeature {
  readonly values: HostTensor;
  readonly splits: Splits;
}

export const keysOf = (keys: HostTensor): string[] => stringsOf(keys).map(decodeText);

/** Checks a tensor of keys against the number of features that the attributes describe. */
export function checkKeyCount(keys: TensorInfo, count: number, name: string): void {
  mergeDims(partialSizeOf(keys.shape), count, `the number of ${name} and that which the attributes give`);
}

/** The shape of the batch: `[count]`, or `[]` for a single example. The names only label errors, and may be left empty. */
export function batchShapeOf(serialized: TensorInfo, names?: TensorInfo): PartialShape {
  if (serialized.shape?.length) withRank(serialized.shape, 1, "serialized, unless it is a scalar,");
  if (names && partialSizeOf(names.shape) > 0) {
    mergeDims(partialSizeOf(names.shape), partialSizeOf(serialized.shape), "the numbers of names and of examples");
  }
  return serialized.shape;
}

/** A dense feature whose first size is unknown is padded, with the one value of its default. */
function checkDense(shape: PartialShape, fallback: TensorInfo, i: number): Shape {
  if (!shape || !isFullyKnown(shape.slice(1))) {
    throw invalidArgument(
      `only the first size of a dense feature may be unknown, but shape ${i} is ${formatShape(shape)}.`,
    );
  }
  const size = partialSizeOf(fallback.shape);
  if (shape[0] === UNKNOWN) mergeDims(size, 1, `the sizes of dense default ${i} and of one padding value`);
  else if (size > 0) mergeShapes(fallback.shape, shape, `dense default ${i} and its feature`);
  return shape;
}

export function parsedShapes(
  batch: PartialShape,
  types: FeatureTypes,
  defaults: readonly TensorInfo[],
  sparseCount: number,
): Parsed<PartialShape> {
  mergeDims(types.sparse.length, sparseCount, "the numbers of sparse types and of sparse features");
  mergeDims(types.denseShapes.length, defaults.length, "the numbers of dense shapes and of dense defaults");
  mergeDims(types.ragged.length, types.splits.length, "the numbers of ragged value types and of split types");
  const rank = batch ? batch.length + 1 : UNKNOWN;
  const denseShapes = types.denseShapes.map((shape, i) => checkDense(shape, defaults[i], i));
  return {
    sparse_indices: types.sparse.map(() => [UNKNOWN, rank]),
    sparse_values: types.sparse.map(() => [UNKNOWN]),
    sparse_shapes: types.sparse.map(() => [rank]),
    dense_values: denseShapes.map((shape) => batch && [...batch, ...shape]),
    ragged_values: types.ragged.map(() => [UNKNOWN]),
    ragged_row_splits: types.ragged.map(() => splitsShapeOf(batch, [0])),
  };
}

/** A single example has no rows to split, and TensorFlow gives a stand-in of the shape `single`. */
export function splitsShapeOf(batch: PartialShape, single: Shape): PartialShape {
  if (batch?.length === 0) return single;
  return batch && [batch[0] === UNKNOWN ? UNKNOWN : batch[0] + 1];
}

export function joinFeature(key: string, dtype: DType, lists: readonly (FeatureValues | undefined)[]): JoinedFeature {
  const other = lists.find((list) => list && list.dtype !== dtype);
  if (other) throw invalidArgument(`feature "${key}" is parsed as ${dtype}, but an example holds ${other.dtype}.`);
  return {
    values: fromValues(
      lists.flatMap<unknown>((list) => list?.values ?? []),
      dtype,
    ),
    splits: splitsFromLengths(lists.map((list) => list?.values.length ?? 0)),
  };
}

/** As `sparseLayout`, but a single example has no batch axis. */
export function batchLayout(nested: readonly Splits[], batch: Shape): { indices: HostTensor; shape: HostTensor } {
  if (batch.length > 0) return sparseLayout(nested);
  if (nested.length > 1) return sparseLayout(nested.slice(1));
  const count = nested[0][1];
  return { indices: fromNumbers("int64", [count, 1], indicesUpTo(count)), shape: int64Vector([count]) };
}

/** A tensor of `shape` in which each row holds its values, padded with `fill`. */
export function padRows({ values, splits }: JoinedFeature, shape: Shape, fill: HostTensor): HostTensor {
  const result = filled(shape, fill);
  const rowCount = splits.length - 1;
  for (let row = 0; row < rowCount; row++) {
    copyElements(values, splits[row], result, row * (result.size / rowCount), splits[row + 1] - splits[row]);
  }
  return result;
}

function denseFeature(
  key: string,
  lists: readonly (FeatureValues | undefined)[],
  batch: Shape,
  shape: Shape,
  fallback: HostTensor,
): HostTensor {
  const joined = joinFeature(key, fallback.dtype, lists);
  const isPadded = shape[0] === UNKNOWN;
  const size = sizeOf(isPadded ? shape.slice(1) : shape);
  for (const [example, list] of lists.entries()) {
    if (!list && fallback.size === 0)
      throw invalidArgument(`feature "${key}" has no default, but example ${example} lacks it.`);
    const count = list?.values.length ?? size;
    if (count === size || (isPadded && count % size === 0)) continue;
    throw invalidArgument(
      `feature "${key}" has ${count} values in example ${example}, which do not fit ${formatShape(shape)}.`,
    );
  }
  const full = isPadded ? shape.with(0, longestRow(joined.splits) / Math.max(size, 1)) : shape;
  return padRows(joined, [...batch, ...full], fallback);
}

/** The features of a batch of examples, or of a single one when `batch` is `[]`. */
export function parseFeatures(
  examples: readonly ExampleData[],
  batch: Shape,
  keys: FeatureKeys,
  types: FeatureTypes,
  defaults: readonly HostTensor[],
): Parsed<HostTensor> {
  const listsOf = (key: string): (FeatureValues | undefined)[] => examples.map((example) => example.get(key));
  const sparse = keys.sparse.map((key, i) => joinFeature(key, types.sparse[i], listsOf(key)));
  const ragged = keys.ragged.map((key, i) => joinFeature(key, types.ragged[i], listsOf(key)));
  const layouts = sparse.map(({ splits }) => batchLayout([splits], batch));
  return {
    sparse_indices: layouts.map(({ indices }) => indices),
    sparse_values: sparse.map(({ values }) => values),
    sparse_shapes: layouts.map(({ shape }) => shape),
    dense_values: keys.dense.map((key, i) =>
      denseFeature(key, listsOf(key), batch, types.denseShapes[i] as Shape, defaults[i]),
    ),
    ragged_values: ragged.map(({ values }) => values),
    ragged_row_splits: ragged.map(({ splits }, i) => splitsTensor(types.splits[i], batch.length === 0 ? [] : splits)),
  };
}
