// Keras 2's `DenseFeatures`, which turns a record of columns into one matrix by TensorFlow's feature columns.

import { concat, expandDims, reshape } from "../../api/array/index.ts";
import { gather, where } from "../../api/indexing/index.ts";
import {
  bucketize,
  cast,
  divideNoNan,
  equal,
  greaterEqual,
  less,
  logicalAnd,
  logicalOr,
  maximum,
  notEqual,
  sqrt,
} from "../../api/math/index.ts";
import { argMax, reduceAll, reduceAny, reduceSum } from "../../api/reduction/index.ts";
import { crossHashed } from "../../api/sparse/index.ts";
import { fromValues } from "../../core/create.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul } from "../../ops/compose.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { TruncatedNormal } from "../builtin/initializers.ts";
import { Layer } from "../layers/layer.ts";
import { encode, hashBuckets } from "../layers/preprocessing/encoding.ts";
import { sizeAt } from "../layers/sizes.ts";
import { knownSize } from "../operations/axes.ts";
import { type Schema, settingsOf } from "../serialization.ts";

type Features = Readonly<Record<string, Tensor>>;

/** The settings of all kinds of column. */
interface Column {
  readonly class_name: string;
  readonly config: {
    readonly [setting: string]: unknown;
    readonly key: string;
    readonly source_column: Column;
    readonly categorical_column: Column;
    readonly keys: readonly (Column | string)[];
  };
}

function nameOf({ class_name: kind, config }: Column): string {
  if (kind === "BucketizedColumn") return `${nameOf(config.source_column)}_bucketized`;
  if (kind === "IndicatorColumn") return `${nameOf(config.categorical_column)}_indicator`;
  if (kind === "EmbeddingColumn") return `${nameOf(config.categorical_column)}_embedding`;
  return kind === "CrossedColumn"
    ? config.keys
        .map((key) => (typeof key === "string" ? key : nameOf(key)))
        .sort()
        .join("_X_")
    : config.key;
}

function rowsOf(features: Features, key: string): Tensor {
  const x = features[key];
  if (!x) throw invalidArgument(`the feature ${key} is missing.`);
  return reshape(x, [sizeAt(x, 0), x.dims.slice(1).reduce((count, _, i) => count * knownSize(x, i + 1), 1)]);
}

/** The ids of a categorical column, with -1 for a missing value, and the number of ids. */
function idsOf({ class_name: kind, config }: Column, features: Features): [ids: Tensor, count: number] {
  if (kind === "BucketizedColumn") {
    const [x, boundaries] = [denseOf(config.source_column, features), config.boundaries as number[]];
    const size = boundaries.length + 1;
    return [
      add(
        cast(bucketize(x, boundaries), "int64"),
        indicesUpTo(x.dims[1]).map((i) => i * size),
      ),
      size * x.dims[1],
    ];
  }
  if (kind === "CrossedColumn") {
    const parts = config.keys.map((key) => (typeof key === "string" ? rowsOf(features, key) : idsOf(key, features)[0]));
    const numBuckets = config.hash_bucket_size as number;
    const crossed = crossHashed(parts.map((x) => (x.dtype === "string" ? x : cast(x, "int64"))) as never[], {
      numBuckets,
      hashKey: (config.hash_key as number) ?? undefined,
    });
    const isWhole = parts
      .map((x) => reduceAll(isPresent(x), { axis: 1, keepDims: true }))
      .reduce((a, b) => logicalAnd(a, b));
    if (parts.some((x) => x.dims[1] !== 1))
      throw unimplemented("a crossed column of several values in a row is not supported.");
    return [where(isWhole, reshape(crossed.values, [-1, 1]), -1), numBuckets];
  }
  if (!/^(Identity|Hashed|VocabularyList)CategoricalColumn$/.test(kind))
    throw unimplemented(`the feature column ${kind} is not supported.`);
  const given = rowsOf(features, config.key);
  const x = given.dtype === "string" ? given : cast(given, "int64");
  const known = (ids: Tensor, count: unknown): [Tensor, number] => [where(isPresent(x), ids, -1), count as number];
  if (kind === "HashedCategoricalColumn")
    return known(hashBuckets(x, config.hash_bucket_size as number, undefined), config.hash_bucket_size);
  const otherwise = config.default_value as number | null;
  if (kind === "IdentityCategoricalColumn") {
    const count = config.number_buckets as number;
    return known(otherwise === null ? x : where(logicalOr(less(x, 0), greaterEqual(x, count)), otherwise, x), count);
  }
  const [vocabulary, extra] = [config.vocabulary_list as string[], config.num_oov_buckets as number];
  const matches = equal(expandDims(x, -1), fromValues(vocabulary, x.dtype));
  const unknown = extra > 0 ? add(hashBuckets(x, extra, undefined), vocabulary.length) : (otherwise as number);
  return known(
    where(reduceAny(matches, { axis: -1 }), argMax(cast(matches, "int32"), { axis: -1 }), unknown),
    vocabulary.length + extra,
  );
}

const isPresent = (x: Tensor): Tensor<"bool"> => notEqual(x, x.dtype === "string" ? "" : -1);

function denseOf(column: Column, features: Features): Tensor {
  const { class_name: kind, config } = column;
  if (config.normalizer_fn || config.max_norm)
    throw unimplemented(`${nameOf(column)}: normalizer_fn and max_norm are not supported.`);
  if (kind === "NumericColumn") return cast(rowsOf(features, config.key), "float32");
  const [ids, count] = idsOf(config.categorical_column ?? column, features);
  return encode(ids, "count", count, "float32");
}

export class DenseFeatures extends Layer<Features> {
  static override readonly className: string = "DenseFeatures";
  static override readonly schema: Schema = { defaults: { featureColumns: [] }, ignored: ["partitioner"] };
  readonly #columns = settingsOf<{ featureColumns: Column[] }>(this).featureColumns.toSorted((a, b) =>
    nameOf(a) < nameOf(b) ? -1 : 1,
  );
  readonly #embeddings = new Map<Column, Variable>();

  #embed(column: Column, features: Features): Tensor {
    const { categorical_column: source, dimension, combiner, trainable, max_norm } = column.config;
    if (max_norm) throw unimplemented(`${nameOf(column)}: max_norm is not supported.`);
    const [ids, count] = idsOf(source, features);
    const initializer = new TruncatedNormal({ stddev: (dimension as number) ** -0.5 });
    const table =
      this.#embeddings.get(column) ??
      this.addWeight({
        name: `${nameOf(column)}/embedding_weights`,
        shape: [count, dimension as number],
        initializer,
        trainable: trainable !== false,
      });
    this.#embeddings.set(column, table);
    const counted = expandDims(cast(greaterEqual(ids, 0), this.dtype), -1);
    const [total, number] = [mul(gather(table, maximum(ids, 0)), counted), counted].map((x) =>
      reduceSum(x, { axis: 1 }),
    );
    return combiner === "sum" ? total : divideNoNan(total, combiner === "sqrtn" ? sqrt(number) : number);
  }

  protected call(features: Features): Tensor {
    return concat(
      this.#columns.map((column) =>
        column.class_name === "EmbeddingColumn"
          ? this.#embed(column, features)
          : cast(denseOf(column, features), this.dtype),
      ),
      1,
    );
  }
}
