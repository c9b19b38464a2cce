// Layers that turn ids into vectors, or numbers and text into ids without a vocabulary.

import { expandDims, reshape, squeeze } from "../../../api/array/index.ts";
import { oneHot, unsortedSegmentSum, where } from "../../../api/indexing/index.ts";
import { cast, equal, greaterEqual, less, logicalAnd, minimum, range } from "../../../api/math/index.ts";
import { crossHashed } from "../../../api/sparse/index.ts";
import { asString, toHashBucketFast, toHashBucketStrong } from "../../../api/strings/index.ts";
import { fromValues, impliedDType, type Values } from "../../../core/create.ts";
import type { DType } from "../../../core/dtypes.ts";
import { isFloat } from "../../../core/dtypes.ts";
import { invalidArgument } from "../../../core/errors.ts";
import { formatShape } from "../../../core/shape.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { add, mul, onesLike } from "../../../ops/compose.ts";
import { checkChoice } from "../../builtin/checks.ts";
import { checkCount } from "../../names.ts";
import { type KerasConfig, type Schema, settingsOf } from "../../serialization.ts";
import { allArguments } from "../arguments.ts";
import { type CallOptions, Layer, type LayerOptions } from "../layer.ts";
import { sizeAt, sizesOf } from "../sizes.ts";

/**
 * `int` gives the ids. `one_hot` gives a vector for each id, in place of a last axis of size 1 if there is one.
 * `multi_hot` and `count` give one vector for each row: whether, or how often, each id is in it.
 */
export type OutputMode = "int" | "one_hot" | "multi_hot" | "count";

export const OUTPUT_MODES = ["int", "one_hot", "multi_hot", "count"] as const;

/** Ids outside the range from 0 to `depth - 1` are ignored. */
export function encode(given: Tensor, mode: OutputMode, depth: number, dtype: DType, weights?: Tensor): Tensor {
  if (mode === "int") return given;
  const ids = cast(given.rank === 0 ? expandDims(given, 0) : given, "int32");
  if (mode === "one_hot")
    return cast(oneHot(ids.rank > 1 && ids.dims.at(-1) === 1 ? squeeze(ids, { axis: -1 }) : ids, depth), dtype);
  if (ids.rank > 2)
    throw invalidArgument(`${mode} takes one row or a batch of rows, but got ${formatShape(ids.dims)}.`);
  const rows = ids.rank === 2 ? sizeAt(ids, 0) : fromValues(1, "int32");
  const slots = ids.rank === 2 ? add(ids, expandDims(mul(range(rows), depth), 1)) : ids;
  const counted = where(logicalAnd(greaterEqual(ids, 0), less(ids, depth)), slots, -1) as Tensor<"int32">;
  const amounts = cast(weights ?? onesLike(ids), dtype === "float64" ? dtype : "float32");
  const counts = reshape(unsortedSegmentSum(amounts, counted, mul(rows, depth) as Tensor<"int32">), [
    ...sizesOf(ids).slice(0, -1),
    depth,
  ]);
  return cast(mode === "count" ? counts : minimum(counts, 1), dtype);
}

/** A key that makes hashes hard to predict: one number or two. */
export type Salt = number | bigint | readonly [number | bigint, number | bigint];

/** The bucket of each string, or of each number's decimal form. */
export function hashBuckets(values: Tensor, count: number, salt: Salt | undefined): Tensor {
  const text = values.dtype === "string" ? (values as Tensor<"string">) : asString(cast(values, "int64"));
  if (salt === undefined) return toHashBucketFast(text, count);
  return toHashBucketStrong(text, count, typeof salt === "object" ? salt : [salt, salt]);
}

/** Text as strings, and numbers as int64. */
export const toTokens = (values: Values): Tensor =>
  fromValues(values, impliedDType(values) === "string" ? "string" : "int64");

/** The options of `CategoryEncoding`. */
export interface CategoryEncodingOptions extends LayerOptions {
  /** `multi_hot` by default. */
  readonly outputMode?: Exclude<OutputMode, "int">;
}

/** The options of a call of `CategoryEncoding`. */
export interface CategoryEncodingCallOptions extends CallOptions {
  /** In the mode `count`, the weight of each id. It has the input's shape. */
  readonly countWeights?: Tensor;
}

/** Encodes ids below `numTokens` as vectors of that size. Other ids are ignored. */
export class CategoryEncoding extends Layer<Tensor, Tensor, CategoryEncodingCallOptions> {
  static override readonly className: string = "CategoryEncoding";
  /** @internal */
  static override readonly schema: Schema = { positional: ["numTokens"], defaults: { outputMode: "multi_hot" } };
  readonly numTokens: number;
  readonly outputMode: OutputMode;

  constructor(numTokens: number, options: CategoryEncodingOptions = {}) {
    super(allArguments(options, { numTokens }));
    this.numTokens = checkCount(numTokens, "CategoryEncoding: numTokens");
    this.outputMode = checkChoice(
      options.outputMode ?? "multi_hot",
      "CategoryEncoding: outputMode",
      OUTPUT_MODES.slice(1),
    );
  }

  /** @internal */
  protected override get callOptions(): readonly string[] {
    return ["countWeights"];
  }

  protected call(input: Tensor, { countWeights }: CategoryEncodingCallOptions): Tensor {
    if (countWeights && this.outputMode !== "count")
      throw invalidArgument(`countWeights needs the output mode "count", but it is "${this.outputMode}".`);
    return encode(input, this.outputMode, this.numTokens, this.dtype, countWeights);
  }
}

/** The options of `Hashing`. */
export interface HashingOptions extends LayerOptions {
  /** A value that is hashed to bin 0. No other value then gets that bin. */
  readonly maskValue?: string | number;
  readonly salt?: Salt;
  /** `int` by default. */
  readonly outputMode?: OutputMode;
}

/** Puts strings or integers into `numBins` bins by their hashes. */
export class Hashing extends Layer {
  static override readonly className: string = "Hashing";
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["numBins"],
    defaults: { maskValue: undefined, salt: undefined, outputMode: "int" },
  };
  readonly numBins: number;
  readonly outputMode: OutputMode;

  constructor(numBins: number, options: HashingOptions = {}) {
    super(allArguments(options, { numBins }));
    this.numBins = checkCount(numBins, "Hashing: numBins");
    this.outputMode = checkChoice(options.outputMode ?? "int", "Hashing: outputMode", OUTPUT_MODES);
  }

  /** Keras refuses a float dtype for ids. */
  override getConfig(): KerasConfig {
    const { dtype, ...config } = super.getConfig();
    return this.outputMode === "int" ? config : { ...config, dtype };
  }

  protected override convertValues(values: Values): Tensor {
    return toTokens(values);
  }

  protected call(input: Tensor): Tensor {
    const { maskValue, salt } = settingsOf<HashingOptions>(this);
    const isMasked = maskValue !== undefined && this.numBins > 1;
    const buckets = hashBuckets(input, this.numBins - Number(isMasked), salt);
    const ids = isMasked ? where(equal(input, maskValue), 0, add(buckets, 1)) : buckets;
    return encode(ids, this.outputMode, this.numBins, this.dtype);
  }
}

/** Hashes each combination of several columns of strings or integers into one of `numBins` bins. */
export class HashedCrossing extends Layer<readonly Tensor[]> {
  static override readonly className: string = "HashedCrossing";
  /** @internal */
  static override readonly schema: Schema = { positional: ["numBins"], defaults: { outputMode: "int" } };
  readonly numBins: number;
  readonly outputMode: OutputMode;

  constructor(numBins: number, options: LayerOptions & { readonly outputMode?: "int" | "one_hot" } = {}) {
    super(allArguments(options, { numBins }));
    this.numBins = checkCount(numBins, "HashedCrossing: numBins");
    this.outputMode = checkChoice(options.outputMode ?? "int", "HashedCrossing: outputMode", ["int", "one_hot"]);
  }

  override getConfig(): KerasConfig {
    const { dtype, ...config } = super.getConfig();
    return this.outputMode === "int" ? config : { ...config, dtype };
  }

  /** @internal */
  protected override convertInput(input: unknown): unknown {
    return Array.isArray(input) ? input.map((column) => (Array.isArray(column) ? toTokens(column) : column)) : input;
  }

  protected call(columns: readonly Tensor[]): Tensor {
    const fits = ({ rank, dims, dtype }: Tensor): boolean =>
      (rank < 2 || (rank === 2 && dims[1] === 1)) && !isFloat(dtype);
    if (!Array.isArray(columns) || columns.length < 2 || !columns.every(fits))
      throw invalidArgument(
        "it takes two or more tensors of strings or integers, each with one value for each example.",
      );
    const rows = columns.map((x): Tensor => reshape(x.dtype === "string" ? x : cast(x, "int64"), [-1, 1]));
    const ids = reshape(crossHashed(rows, { numBuckets: this.numBins }).values, sizesOf(columns[0]));
    return encode(ids, this.outputMode, this.numBins, this.computeDtype);
  }
}
