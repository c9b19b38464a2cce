// Descriptions of the features to parse from an example.

import { checkOptions } from "../../core/options.ts";
import type { Shape } from "../../core/shape.ts";
import { checkShape } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { RaggedTensor } from "../ragged/ragged-tensor.ts";
import type { SparseTensor } from "../sparse/sparse-tensor.ts";
import type { TensorLike } from "../types.ts";

/** The dtypes that an example can hold. */
export type FeatureDType = "float32" | "int64" | "string";

/** A feature with the same number of values in every example. It becomes a dense tensor. */
export class FixedLenFeature<D extends FeatureDType = FeatureDType> {
  readonly kind = "fixed";
  readonly shape: Shape;
  readonly dtype: D;
  /** The value for an example that lacks the feature. Without it, that is an error. */
  readonly defaultValue?: TensorLike;

  constructor(shape: Shape, dtype: D, options: { readonly defaultValue?: TensorLike<NoInfer<D>> } = {}) {
    checkOptions("FixedLenFeature", options, ["defaultValue"]);
    this.shape = checkShape(shape);
    this.dtype = dtype;
    this.defaultValue = options.defaultValue as TensorLike | undefined;
  }
}

export interface SequenceFeatureOptions<D extends FeatureDType = FeatureDType> {
  /** Treats a missing feature as an empty sequence. `parseExample` needs this to be set. */
  readonly allowMissing?: boolean;
  /** The scalar that `parseExample` pads with: zero or the empty string by default. */
  readonly defaultValue?: TensorLike<D>;
}

/** A sequence of any length, whose steps have one shape. It becomes a dense tensor, padded to the longest. */
export class FixedLenSequenceFeature<D extends FeatureDType = FeatureDType> {
  readonly kind = "sequence";
  /** The shape of one step. */
  readonly shape: Shape;
  readonly dtype: D;
  readonly allowMissing: boolean;
  readonly defaultValue?: TensorLike;

  constructor(shape: Shape, dtype: D, options: SequenceFeatureOptions<NoInfer<D>> = {}) {
    checkOptions("FixedLenSequenceFeature", options, ["allowMissing", "defaultValue"]);
    this.shape = checkShape(shape);
    this.dtype = dtype;
    this.allowMissing = options.allowMissing ?? false;
    this.defaultValue = options.defaultValue as TensorLike | undefined;
  }
}

/** A feature with any number of values. It becomes a sparse tensor. */
export class VarLenFeature<D extends FeatureDType = FeatureDType> {
  readonly kind = "sparse";
  readonly dtype: D;

  constructor(dtype: D) {
    this.dtype = dtype;
  }
}

/** A feature with any number of values. It becomes a ragged tensor, or a vector for a single example. */
export class RaggedFeature<D extends FeatureDType = FeatureDType> {
  readonly kind = "ragged";
  readonly dtype: D;
  /** The feature's name in the example, where that differs from its name in the result. */
  readonly valueKey?: string;

  constructor(dtype: D, options: { readonly valueKey?: string } = {}) {
    const { valueKey } = checkOptions("RaggedFeature", options, ["valueKey"]);
    this.dtype = dtype;
    this.valueKey = valueKey;
  }
}

export type Feature = FixedLenFeature | FixedLenSequenceFeature | VarLenFeature | RaggedFeature;

/** The features to parse, by name. */
export type Features = Readonly<Record<string, Feature>>;

/** What parsing gives for each feature. `Flat` is the kind of description that gives a plain tensor. */
export type ParsedFeatures<F extends Features, Flat extends Feature["kind"] = "fixed" | "sequence"> = {
  -readonly [K in keyof F]: ParsedFeature<F[K], Flat>;
};

/** What parsing gives for one feature. */
type ParsedFeature<F extends Feature, Flat extends Feature["kind"]> = F extends { readonly kind: Flat }
  ? Tensor<F["dtype"]>
  : F extends VarLenFeature
    ? SparseTensor<F["dtype"]>
    : RaggedTensor<F["dtype"]>;

/** What parsing a single example gives: with no batch, a ragged feature is just a vector. */
export type ParsedSingle<F extends Features> = ParsedFeatures<F, "fixed" | "sequence" | "ragged">;
