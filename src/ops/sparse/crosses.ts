// Feature crosses: in each row, every way of taking one value from each column, joined as text or hashed.

import { attr } from "../../core/attrs.ts";
import type { DType } from "../../core/dtypes.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { blank, scalarOf, stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, mergeDims, partialSizeOf, sizeOf, stridesOf, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { encodeText } from "../../core/text.ts";
import { fingerprint64 } from "../../formats/hashes/farmhash.ts";
import { fingerprintCat64 } from "../../formats/hashes/murmur.ts";
import { sipHash } from "../../formats/hashes/siphash.ts";
import { defineOp } from "../define.ts";
import type { Named } from "../definition.ts";
import { shapeFrom } from "../inference.ts";
import {
  checkedSplits,
  rowCountOf,
  sparseLayout,
  splitsFromLengths,
  splitsFromRowIds,
  splitsTensor,
  uniformSplits,
} from "../ragged/splits.ts";
import { joinBytes } from "../string/bytes.ts";
import { Coordinates, checkSparse, sparseOutputs, sparseResult } from "./entries.ts";

type Feature = bigint | Uint8Array;

/** An input whose row `i` is `values` from `splits[i]` up to `splits[i + 1]`. */
interface Column {
  readonly values: HostTensor;
  readonly splits: ArrayLike<number>;
}

/** Combines the values of a cross into one. `prepare` is called once for each value, however many crosses it is in. */
interface Crosser<Part> {
  readonly dtype: "int64" | "string";
  prepare(feature: Feature, column: number): Part;
  combine(parts: readonly Part[]): Feature;
}

const featureTypes = ["int64", "string"] as const;
const DEFAULT_SEPARATOR = encodeText("_X_");
const MAX_INT64 = 2n ** 63n - 1n;

function joiner(separator: Uint8Array): Crosser<Uint8Array> {
  return {
    dtype: "string",
    prepare: (feature) => (typeof feature === "bigint" ? encodeText(String(feature)) : feature),
    combine: (parts) => joinBytes(parts, separator),
  };
}

/** Without a seed, the chain starts from the first hash. Zero buckets means the largest int64. */
function hasher(prepare: Crosser<bigint>["prepare"], buckets: bigint, seed?: bigint): Crosser<bigint> {
  const start = seed === undefined ? [] : [BigInt.asUintN(64, seed)];
  return {
    dtype: "int64",
    prepare,
    combine: (parts) =>
      [...start, ...parts].reduce((a, b) => fingerprintCat64(a, b)) % (buckets > 0n ? buckets : MAX_INT64),
  };
}

/** An integer is its own fingerprint. */
const fingerprintOf = (feature: Feature): bigint =>
  typeof feature === "bigint" ? BigInt.asUintN(64, feature) : fingerprint64(feature);

/** TensorFlow decides by the result's dtype, not by `hashed_output`. */
function crosserFor(dtype: DType, buckets: bigint, key: bigint): Crosser<Feature> {
  return dtype === "string" ? joiner(DEFAULT_SEPARATOR) : hasher(fingerprintOf, buckets, key);
}

function sparseColumn(indices: HostTensor, values: HostTensor, shape: HostTensor): Column {
  const rows = Coordinates.of(indices).takeAxes([0]).flat;
  return { values, splits: splitsFromRowIds(rows, scalarOf(shape)) };
}

function denseColumn(values: HostTensor): Column {
  return { values, splits: uniformSplits(values.dims[0], values.dims[1]) };
}

/** The crosses as a column of their own. The last input's value changes fastest. */
function cross<Part>(columns: readonly Column[], crosser: Crosser<Part>): Column {
  const rowCount = columns.length === 0 ? 0 : columns[0].splits.length - 1;
  const lengthOf = ({ splits }: Column, row: number): number => splits[row + 1] - splits[row];
  const splits = splitsFromLengths(
    indicesUpTo(rowCount).map((row) => sizeOf(columns.map((column) => lengthOf(column, row)))),
  );
  const values = blank(crosser.dtype, [splits[rowCount]]);
  const prepared = columns.map((column, i) =>
    Array.from(column.values.storage as ArrayLike<Feature>, (feature) => crosser.prepare(feature, i)),
  );

  for (let row = 0; row < rowCount; row++) {
    const lengths = columns.map((column) => lengthOf(column, row));
    const strides = stridesOf(lengths);
    for (let i = 0; i < splits[row + 1] - splits[row]; i++) {
      const parts = columns.map(
        (column, c) => prepared[c][column.splits[row] + (Math.floor(i / strides[c]) % lengths[c])],
      );
      values.storage[splits[row] + i] = crosser.combine(parts);
    }
  }
  return { values, splits };
}

const columnInputs = {
  indices: "N * int64",
  values: "list(sparse_types)",
  shapes: "N * int64",
  dense_inputs: "list(dense_types)",
} as const;
const columnCount = attr.int(undefined, { minimum: 0 });
const columnTypes = { sparse_types: attr.types(featureTypes), dense_types: attr.types(featureTypes) };

type ColumnInputs<T> = Named<typeof columnInputs, T>;

/** The number of rows, which all the columns must have. */
function checkColumns(
  { indices, values, shapes, dense_inputs }: ColumnInputs<TensorInfo>,
  more: number[] = [],
): number {
  mergeDims(indices.length, values.length, "the numbers of sparse indices and of sparse values");
  const ofSparse = indices.map((part, i) => {
    checkSparse(part, values[i], shapes[i]);
    return withRank(shapeFrom(shapes[i], "shapes"), 2, `sparse input ${i}`)[0];
  });
  const ofDense = dense_inputs.map(({ shape }, i) => withRank(shape, 2, `dense input ${i}`)[0]);
  return [...ofSparse, ...ofDense, ...more].reduce((a, b) => mergeDims(a, b, "the inputs' numbers of rows"), UNKNOWN);
}

function crossToSparse<Part>(
  { indices, values, shapes, dense_inputs }: ColumnInputs<HostTensor>,
  crosser: Crosser<Part>,
) {
  const sparse = indices.map((part, i) => sparseColumn(part, values[i], shapes[i]));
  const crossed = cross([...sparse, ...dense_inputs.map(denseColumn)], crosser);
  const layout = sparseLayout([crossed.splits]);
  return { output_indices: layout.indices, output_values: crossed.values, output_shape: layout.shape };
}

export const SparseCross = defineOp("SparseCross", {
  inputs: columnInputs,
  outputs: { ...sparseOutputs, output_values: "out_type" },
  attrs: {
    N: columnCount,
    hashed_output: attr.bool(),
    num_buckets: attr.bigInt(undefined, { minimum: 0 }),
    hash_key: attr.bigInt(),
    ...columnTypes,
    out_type: attr.type(featureTypes),
    internal_type: attr.type(featureTypes),
  },
  shape(inputs) {
    checkColumns(inputs);
    return sparseResult(2);
  },
  kernel: (inputs, { out_type, num_buckets, hash_key }) =>
    crossToSparse(inputs, crosserFor(out_type, num_buckets, hash_key)),
});

export const SparseCrossV2 = defineOp("SparseCrossV2", {
  inputs: { ...columnInputs, sep: "string" },
  outputs: { ...sparseOutputs, output_values: "string" },
  attrs: { N: columnCount, ...columnTypes },
  shape(inputs) {
    checkColumns(inputs);
    withRank(inputs.sep.shape, 0, "sep");
    return sparseResult(2);
  },
  kernel: (inputs) => crossToSparse(inputs, joiner(stringsOf(inputs.sep)[0])),
});

export const SparseCrossHashed = defineOp("SparseCrossHashed", {
  inputs: { ...columnInputs, num_buckets: "int64", strong_hash: "bool", salt: "int64" },
  outputs: { ...sparseOutputs, output_values: "int64" },
  attrs: { N: columnCount, ...columnTypes },
  shape(inputs) {
    checkColumns(inputs);
    withRank(inputs.num_buckets.shape, 0, "num_buckets");
    withRank(inputs.strong_hash.shape, 0, "strong_hash");
    mergeDims(partialSizeOf(inputs.salt.shape), 2, "the sizes of salt and of a key");
    return sparseResult(2);
  },
  kernel(inputs, { N }) {
    const isStrong = scalarOf(inputs.strong_hash) !== 0;
    const key = Array.from(inputs.salt.storage as BigInt64Array, (word) => BigInt.asUintN(64, word));
    // TensorFlow hashes only the low four bytes of an integer, and the fast hash skips integers of dense inputs.
    const prepare = (feature: Feature, column: number): bigint => {
      if (!isStrong && column >= N) return fingerprintOf(feature);
      const bytes = typeof feature === "bigint" ? new Uint8Array(BigInt64Array.of(feature).buffer, 0, 4) : feature;
      return isStrong ? sipHash(key, bytes) : fingerprint64(bytes);
    };
    return crossToSparse(inputs, hasher(prepare, inputs.num_buckets.storage[0] as bigint));
  },
});

export const RaggedCross = defineOp("RaggedCross", {
  inputs: {
    ragged_values: "list(ragged_values_types)",
    ragged_row_splits: "list(ragged_splits_types)",
    sparse_indices: "Nsparse * int64",
    sparse_values: "list(sparse_values_types)",
    sparse_shape: "Nsparse * int64",
    dense_inputs: "list(dense_types)",
  },
  outputs: { output_values: "out_values_type", output_row_splits: "out_row_splits_type" },
  attrs: {
    Nsparse: columnCount,
    input_order: attr.string(),
    hashed_output: attr.bool(),
    num_buckets: attr.bigInt(undefined, { minimum: 0 }),
    hash_key: attr.bigInt(),
    ragged_values_types: attr.types(featureTypes),
    ragged_splits_types: attr.types(indexTypes),
    sparse_values_types: attr.types(featureTypes),
    dense_types: attr.types(featureTypes),
    out_values_type: attr.type(featureTypes),
    out_row_splits_type: attr.type(indexTypes),
  },
  shape(
    { ragged_values, ragged_row_splits, sparse_indices, sparse_values, sparse_shape, dense_inputs },
    { input_order },
  ) {
    mergeDims(ragged_values.length, ragged_row_splits.length, "the numbers of ragged values and of row splits");
    for (const { shape } of ragged_values) withRank(shape, 1, "ragged_values");
    const letters =
      "D".repeat(dense_inputs.length) + "R".repeat(ragged_values.length) + "S".repeat(sparse_values.length);
    if ([...input_order].sort().join("") !== letters) {
      throw invalidArgument(`input_order must be the letters "${letters}" in some order, but is "${input_order}".`);
    }
    const others = { indices: sparse_indices, values: sparse_values, shapes: sparse_shape, dense_inputs };
    const rows = checkColumns(others, ragged_row_splits.map(rowCountOf));
    return { output_values: [UNKNOWN], output_row_splits: [rows === UNKNOWN ? UNKNOWN : rows + 1] };
  },
  kernel(inputs, { input_order, num_buckets, hash_key, out_values_type, out_row_splits_type }) {
    const waiting: Record<string, Column[]> = {
      R: inputs.ragged_values.map((values, i) => ({
        values,
        splits: checkedSplits(inputs.ragged_row_splits[i], values.size),
      })),
      S: inputs.sparse_values.map((values, i) =>
        sparseColumn(inputs.sparse_indices[i], values, inputs.sparse_shape[i]),
      ),
      D: inputs.dense_inputs.map(denseColumn),
    };
    const columns = [...input_order].map((letter) => waiting[letter].shift() as Column);
    const { values, splits } = cross(columns, crosserFor(out_values_type, num_buckets, hash_key));
    return { output_values: values, output_row_splits: splitsTensor(out_row_splits_type, splits) };
  },
});
