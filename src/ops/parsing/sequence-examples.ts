// Parsing SequenceExample messages: a context, which is parsed as an Example is, and a list of steps for each feature.

import { attr } from "../../core/attrs.ts";
import type { DType } from "../../core/dtypes.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { blank, fromNumbers, stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Shape } from "../../core/shape.ts";
import { formatShape, isFullyKnown, mergeDims, sizeOf, UNKNOWN } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import type { SequenceExampleData } from "../../formats/example.ts";
import { decodeSequenceExampleData } from "../../formats/example.ts";
import { defineOp } from "../define.ts";
import type { AttrValues } from "../definition.ts";
import type { Splits } from "../ragged/splits.ts";
import { lengthsOf, longestRow, splitsFromLengths, splitsTensor } from "../ragged/splits.ts";
import type { FeatureTypes, JoinedFeature, Parsed } from "./features.ts";
import {
  batchLayout,
  batchShapeOf,
  checkKeyCount,
  featureTypes,
  joinFeature,
  keysOf,
  padRows,
  parsedShapes,
  parseFeatures,
  splitsShapeOf,
} from "./features.ts";

const count = attr.int(0, { minimum: 0 });
const types = attr.types(featureTypes, []);

export const attrSpecs = {
  Ncontext_sparse: count,
  Tcontext_dense: types,
  context_sparse_types: types,
  context_ragged_value_types: types,
  context_ragged_split_types: attr.types(indexTypes, []),
  context_dense_shapes: attr.shapes([]),
  Nfeature_list_sparse: count,
  Nfeature_list_dense: count,
  feature_list_dense_types: types,
  feature_list_sparse_types: types,
  feature_list_ragged_value_types: types,
  feature_list_ragged_split_types: attr.types(indexTypes, []),
  feature_list_dense_shapes: attr.shapes([]),
};

type SequenceAttrs = AttrValues<typeof attrSpecs>;

const contextTypes = (attrs: SequenceAttrs): FeatureTypes => ({
  sparse: attrs.context_sparse_types,
  denseShapes: attrs.context_dense_shapes,
  ragged: attrs.context_ragged_value_types,
  splits: attrs.context_ragged_split_types,
});

/** A single example has no rows to split, and TensorFlow leaves a scalar in place of the splits. */
const contextOutputs = <T>(parsed: Parsed<T>, splits: T[]) => ({
  context_sparse_indices: parsed.sparse_indices,
  context_sparse_values: parsed.sparse_values,
  context_sparse_shapes: parsed.sparse_shapes,
  context_dense_values: parsed.dense_values,
  context_ragged_values: parsed.ragged_values,
  context_ragged_row_splits: splits,
});

function checkListAttrs(attrs: SequenceAttrs): void {
  mergeDims(
    attrs.feature_list_sparse_types.length,
    attrs.Nfeature_list_sparse,
    "the numbers of sparse list types and of sparse lists",
  );
  mergeDims(
    attrs.feature_list_dense_types.length,
    attrs.Nfeature_list_dense,
    "the numbers of dense list types and of dense lists",
  );
  mergeDims(
    attrs.feature_list_dense_shapes.length,
    attrs.Nfeature_list_dense,
    "the numbers of dense list shapes and of dense lists",
  );
  mergeDims(
    attrs.feature_list_ragged_value_types.length,
    attrs.feature_list_ragged_split_types.length,
    "the numbers of ragged list types and of split types",
  );
  for (const shape of [...attrs.context_dense_shapes, ...attrs.feature_list_dense_shapes]) {
    if (!isFullyKnown(shape))
      throw invalidArgument(`dense shapes must be fully known, but one is ${formatShape(shape)}.`);
  }
}

/** `splits` cuts the values into steps, and `stepSplits` cuts the steps into examples. */
interface JoinedList extends JoinedFeature {
  readonly stepSplits: Splits;
}

function joinList(key: string, dtype: DType, examples: readonly SequenceExampleData[]): JoinedList {
  const lists = examples.map(({ featureLists }) => featureLists.get(key) ?? []);
  return {
    ...joinFeature(key, dtype, lists.flat()),
    stepSplits: splitsFromLengths(lists.map((steps) => steps.length)),
  };
}

/** The steps of each example, padded with zeros to the longest, and how many each example has. */
function denseList(
  key: string,
  { values, splits, stepSplits }: JoinedList,
  batch: Shape,
  shape: Shape,
): { padded: HostTensor; lengths: HostTensor } {
  const size = sizeOf(shape);
  const misfit = lengthsOf(splits).find((length) => length !== size);
  if (misfit !== undefined) {
    throw invalidArgument(
      `feature list "${key}" has a step of ${misfit} values, which do not fit ${formatShape(shape)}.`,
    );
  }
  const byExample = { values, splits: Array.from(stepSplits, (step) => step * size) };
  return {
    padded: padRows(byExample, [...batch, longestRow(stepSplits), ...shape], blank(values.dtype, [])),
    lengths: fromNumbers("int64", batch, lengthsOf(stepSplits)),
  };
}

export const ParseSequenceExampleV2 = defineOp("ParseSequenceExampleV2", {
  inputs: {
    serialized: "string",
    debug_name: "string",
    context_sparse_keys: "string",
    context_dense_keys: "string",
    context_ragged_keys: "string",
    feature_list_sparse_keys: "string",
    feature_list_dense_keys: "string",
    feature_list_ragged_keys: "string",
    feature_list_dense_missing_assumed_empty: "bool",
    context_dense_defaults: "list(Tcontext_dense)",
  },
  outputs: {
    context_sparse_indices: "Ncontext_sparse * int64",
    context_sparse_values: "list(context_sparse_types)",
    context_sparse_shapes: "Ncontext_sparse * int64",
    context_dense_values: "list(Tcontext_dense)",
    context_ragged_values: "list(context_ragged_value_types)",
    context_ragged_row_splits: "list(context_ragged_split_types)",
    feature_list_sparse_indices: "Nfeature_list_sparse * int64",
    feature_list_sparse_values: "list(feature_list_sparse_types)",
    feature_list_sparse_shapes: "Nfeature_list_sparse * int64",
    feature_list_dense_values: "list(feature_list_dense_types)",
    feature_list_dense_lengths: "Nfeature_list_dense * int64",
    feature_list_ragged_values: "list(feature_list_ragged_value_types)",
    feature_list_ragged_outer_splits: "list(feature_list_ragged_split_types)",
    feature_list_ragged_inner_splits: "list(feature_list_ragged_split_types)",
  },
  attrs: attrSpecs,
  shape(inputs, attrs) {
    checkListAttrs(attrs);
    const keyCounts = [
      ["context_sparse_keys", attrs.Ncontext_sparse],
      ["context_dense_keys", attrs.Tcontext_dense.length],
      ["context_ragged_keys", attrs.context_ragged_value_types.length],
      ["feature_list_sparse_keys", attrs.Nfeature_list_sparse],
      ["feature_list_dense_keys", attrs.Nfeature_list_dense],
      ["feature_list_dense_missing_assumed_empty", attrs.Nfeature_list_dense],
      ["feature_list_ragged_keys", attrs.feature_list_ragged_value_types.length],
    ] as const;
    for (const [name, wanted] of keyCounts) checkKeyCount(inputs[name], wanted, name);

    const batch = batchShapeOf(inputs.serialized, inputs.debug_name);
    const context = parsedShapes(batch, contextTypes(attrs), inputs.context_dense_defaults, attrs.Ncontext_sparse);
    const [rank, splits] = [batch ? batch.length + 2 : UNKNOWN, splitsShapeOf(batch, [])];
    const {
      feature_list_sparse_types: sparse,
      feature_list_dense_shapes: dense,
      feature_list_ragged_value_types: ragged,
    } = attrs;
    return {
      ...contextOutputs(
        context,
        context.ragged_values.map(() => splits),
      ),
      feature_list_sparse_indices: sparse.map(() => [UNKNOWN, rank]),
      feature_list_sparse_values: sparse.map(() => [UNKNOWN]),
      feature_list_sparse_shapes: sparse.map(() => [rank]),
      feature_list_dense_values: dense.map((shape) => batch && [...batch, UNKNOWN, ...(shape as Shape)]),
      feature_list_dense_lengths: dense.map(() => batch),
      feature_list_ragged_values: ragged.map(() => [UNKNOWN]),
      feature_list_ragged_outer_splits: ragged.map(() => splits),
      feature_list_ragged_inner_splits: ragged.map(() => [UNKNOWN]),
    };
  },
  kernel(inputs, attrs) {
    const batch = inputs.serialized.dims;
    const examples = stringsOf(inputs.serialized).map(decodeSequenceExampleData);
    const keys = {
      sparse: keysOf(inputs.context_sparse_keys),
      dense: keysOf(inputs.context_dense_keys),
      ragged: keysOf(inputs.context_ragged_keys),
    };
    const context = parseFeatures(
      examples.map((example) => example.context),
      batch,
      keys,
      contextTypes(attrs),
      inputs.context_dense_defaults,
    );
    const overBatch = (splits: HostTensor): HostTensor => (batch.length === 0 ? blank(splits.dtype, []) : splits);

    const sparse = keysOf(inputs.feature_list_sparse_keys).map((key, i) =>
      joinList(key, attrs.feature_list_sparse_types[i], examples),
    );
    const layouts = sparse.map(({ stepSplits, splits }) => batchLayout([stepSplits, splits], batch));
    const dense = keysOf(inputs.feature_list_dense_keys).map((key, i) => {
      const lacking = examples.findIndex(({ featureLists }) => !featureLists.has(key));
      if (lacking >= 0 && !inputs.feature_list_dense_missing_assumed_empty.storage[i]) {
        throw invalidArgument(`feature list "${key}" is not allowed to be missing, but example ${lacking} lacks it.`);
      }
      return denseList(
        key,
        joinList(key, attrs.feature_list_dense_types[i], examples),
        batch,
        attrs.feature_list_dense_shapes[i] as Shape,
      );
    });
    const ragged = keysOf(inputs.feature_list_ragged_keys).map((key, i) =>
      joinList(key, attrs.feature_list_ragged_value_types[i], examples),
    );
    const splitTypes = attrs.feature_list_ragged_split_types;
    return {
      ...contextOutputs(context, context.ragged_row_splits.map(overBatch)),
      feature_list_sparse_indices: layouts.map(({ indices }) => indices),
      feature_list_sparse_values: sparse.map(({ values }) => values),
      feature_list_sparse_shapes: layouts.map(({ shape }) => shape),
      feature_list_dense_values: dense.map(({ padded }) => padded),
      feature_list_dense_lengths: dense.map(({ lengths }) => lengths),
      feature_list_ragged_values: ragged.map(({ values }) => values),
      feature_list_ragged_outer_splits: ragged.map(({ stepSplits }, i) =>
        overBatch(splitsTensor(splitTypes[i], stepSplits)),
      ),
      feature_list_ragged_inner_splits: ragged.map(({ splits }, i) => splitsTensor(splitTypes[i], splits)),
    };
  },
});
