// The three generations of the op that parses Example messages.

import { attr } from "../../core/attrs.ts";
import type { DType } from "../../core/dtypes.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { stringsOf } from "../../core/elements.ts";
import type { PartialShape } from "../../core/shape.ts";
import { mergeDims, withRank } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import type { ExampleData } from "../../formats/example.ts";
import { decodeExampleData } from "../../formats/example.ts";
import { defineOp } from "../define.ts";
import type { FeatureTypes } from "./features.ts";
import { batchShapeOf, checkKeyCount, featureTypes, keysOf, parsedShapes, parseFeatures } from "./features.ts";

const count = attr.int(undefined, { minimum: 0 });
const types = attr.types(featureTypes);

const decodeAll = (serialized: HostTensor): ExampleData[] => stringsOf(serialized).map(decodeExampleData);

interface TypeAttrs {
  readonly sparse_types: readonly DType[];
  readonly dense_shapes: readonly PartialShape[];
  readonly ragged_value_types?: readonly DType[];
  readonly ragged_split_types?: readonly DType[];
}

function typesOf({
  sparse_types,
  dense_shapes,
  ragged_value_types = [],
  ragged_split_types = [],
}: TypeAttrs): FeatureTypes {
  return { sparse: sparse_types, denseShapes: dense_shapes, ragged: ragged_value_types, splits: ragged_split_types };
}

export const ParseExampleV2 = defineOp("ParseExampleV2", {
  inputs: {
    serialized: "string",
    names: "string",
    sparse_keys: "string",
    dense_keys: "string",
    ragged_keys: "string",
    dense_defaults: "list(Tdense)",
  },
  outputs: {
    sparse_indices: "num_sparse * int64",
    sparse_values: "list(sparse_types)",
    sparse_shapes: "num_sparse * int64",
    dense_values: "list(Tdense)",
    ragged_values: "list(ragged_value_types)",
    ragged_row_splits: "list(ragged_split_types)",
  },
  attrs: {
    Tdense: types,
    num_sparse: count,
    sparse_types: types,
    ragged_value_types: types,
    ragged_split_types: attr.types(indexTypes),
    dense_shapes: attr.shapes(),
  },
  shape({ serialized, names, sparse_keys, dense_keys, ragged_keys, dense_defaults }, attrs) {
    checkKeyCount(sparse_keys, attrs.num_sparse, "sparse_keys");
    checkKeyCount(dense_keys, dense_defaults.length, "dense_keys");
    checkKeyCount(ragged_keys, attrs.ragged_value_types.length, "ragged_keys");
    return parsedShapes(batchShapeOf(serialized, names), typesOf(attrs), dense_defaults, attrs.num_sparse);
  },
  kernel({ serialized, sparse_keys, dense_keys, ragged_keys, dense_defaults }, attrs) {
    const keys = { sparse: keysOf(sparse_keys), dense: keysOf(dense_keys), ragged: keysOf(ragged_keys) };
    return parseFeatures(decodeAll(serialized), serialized.dims, keys, typesOf(attrs), dense_defaults);
  },
});

export const ParseExample = defineOp("ParseExample", {
  inputs: {
    serialized: "string",
    names: "string",
    sparse_keys: "Nsparse * string",
    dense_keys: "Ndense * string",
    dense_defaults: "list(Tdense)",
  },
  outputs: {
    sparse_indices: "Nsparse * int64",
    sparse_values: "list(sparse_types)",
    sparse_shapes: "Nsparse * int64",
    dense_values: "list(Tdense)",
  },
  attrs: { Nsparse: count, Ndense: count, sparse_types: types, Tdense: types, dense_shapes: attr.shapes() },
  shape({ serialized, names, sparse_keys, dense_keys, dense_defaults }, attrs) {
    for (const { shape } of [...sparse_keys, ...dense_keys]) withRank(shape, 0, "each key");
    mergeDims(dense_keys.length, dense_defaults.length, "the numbers of dense_keys and of dense_defaults");
    const batch = withRank(batchShapeOf(serialized, names), 1, "serialized");
    return parsedShapes(batch, typesOf(attrs), dense_defaults, attrs.Nsparse);
  },
  kernel({ serialized, sparse_keys, dense_keys, dense_defaults }, attrs) {
    const keys = { sparse: sparse_keys.flatMap(keysOf), dense: dense_keys.flatMap(keysOf), ragged: [] };
    return parseFeatures(decodeAll(serialized), serialized.dims, keys, typesOf(attrs), dense_defaults);
  },
});

export const ParseSingleExample = defineOp("ParseSingleExample", {
  inputs: { serialized: "string", dense_defaults: "list(Tdense)" },
  outputs: {
    sparse_indices: "num_sparse * int64",
    sparse_values: "list(sparse_types)",
    sparse_shapes: "num_sparse * int64",
    dense_values: "list(Tdense)",
  },
  attrs: {
    num_sparse: count,
    sparse_keys: attr.strings(),
    dense_keys: attr.strings(),
    sparse_types: types,
    Tdense: types,
    dense_shapes: attr.shapes(),
  },
  shape({ serialized, dense_defaults }, attrs) {
    mergeDims(attrs.sparse_keys.length, attrs.num_sparse, "the number of sparse_keys and num_sparse");
    mergeDims(attrs.dense_keys.length, dense_defaults.length, "the numbers of dense_keys and of dense_defaults");
    return parsedShapes(withRank(serialized.shape, 0, "serialized"), typesOf(attrs), dense_defaults, attrs.num_sparse);
  },
  kernel({ serialized, dense_defaults }, attrs) {
    const keys = { sparse: attrs.sparse_keys, dense: attrs.dense_keys, ragged: [] };
    return parseFeatures(decodeAll(serialized), [], keys, typesOf(attrs), dense_defaults);
  },
});
