// Parsing serialized Example and SequenceExample messages into tensors.

import { describeValue, fromValues } from "../../core/create.ts";
import type { DType } from "../../core/dtypes.ts";
import { blank } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { PartialShape } from "../../core/shape.ts";
import { UNKNOWN, withRank } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { reshape } from "../../ops/compose.ts";
import { ParseExampleV2 } from "../../ops/parsing/examples.ts";
import { ParseSequenceExampleV2 } from "../../ops/parsing/sequence-examples.ts";
import { operand } from "../math/operands.ts";
import type { RaggedOrDense } from "../ragged/ragged-tensor.ts";
import { RaggedTensor } from "../ragged/ragged-tensor.ts";
import { fillValue } from "../sparse/operands.ts";
import { sparseOf } from "../sparse/parts.ts";
import type { TensorLike } from "../types.ts";
import type {
  Feature,
  Features,
  FixedLenFeature,
  FixedLenSequenceFeature,
  ParsedFeatures,
  ParsedSingle,
  RaggedFeature,
  VarLenFeature,
} from "./features.ts";

type DenseFeature = FixedLenFeature | FixedLenSequenceFeature;

/** Features sorted into the three groups that the ops have. */
class Groups {
  readonly sparse: [name: string, feature: VarLenFeature][] = [];
  readonly dense: [name: string, feature: DenseFeature][] = [];
  readonly ragged: [name: string, feature: RaggedFeature][] = [];
  readonly #names: string[];

  constructor(features: Features) {
    this.#names = Object.keys(features);
    for (const [name, feature] of Object.entries(features)) {
      if (feature?.kind === "sparse") this.sparse.push([name, feature]);
      else if (feature?.kind === "ragged") this.ragged.push([name, feature]);
      else if (feature?.kind === "fixed" || feature?.kind === "sequence") this.dense.push([name, feature]);
      else
        throw invalidArgument(
          `Feature "${name}" must be described by a tf.io.FixedLenFeature or the like, but is ${describeValue(feature)}.`,
        );
    }
  }

  /** The results by name, in the order in which the features were given. */
  collect(
    indices: readonly Tensor[],
    values: readonly Tensor[],
    shapes: readonly Tensor[],
    dense: readonly Tensor[],
    ragged: readonly RaggedOrDense[],
  ): unknown {
    const results = new Map<string, unknown>([
      ...this.sparse.map(([name], i) => [name, sparseOf(indices[i], values[i], shapes[i])] as const),
      ...this.dense.map(([name], i) => [name, dense[i]] as const),
      ...this.ragged.map(([name], i) => [name, ragged[i]] as const),
    ]);
    return Object.fromEntries(this.#names.map((name) => [name, results.get(name)]));
  }
}

type Group = readonly (readonly [string, Feature])[];

const keysOf = (group: Group): string[] =>
  group.map(([name, feature]) => (feature.kind === "ragged" ? (feature.valueKey ?? name) : name));
const dtypesOf = (group: Group): DType[] => group.map(([, { dtype }]) => dtype);
const splitTypesOf = (group: Group): DType[] => group.map(() => "int64");

const denseShapeOf = ([, { kind, shape }]: [string, DenseFeature]): PartialShape =>
  kind === "sequence" ? [UNKNOWN, ...shape] : shape;

function defaultOf([name, feature]: [string, DenseFeature]): Tensor {
  const { shape, dtype, defaultValue } = feature;
  if (feature.kind === "sequence" && !feature.allowMissing) {
    throw invalidArgument(`Feature "${name}" is a sequence within an Example, so it must have allowMissing set.`);
  }
  // The ops read an empty default as none.
  if (feature.kind === "fixed" && defaultValue === undefined) return blank(dtype, [0]);
  const value = fillValue(defaultValue, dtype).ensureDType(dtype);
  return reshape(value, fromValues(feature.kind === "fixed" ? shape : [], "int32"));
}

/** One message becomes a scalar, and a batch must be a vector. */
function messagesOf(serialized: TensorLike<"string">, isBatch: boolean): Tensor {
  const messages = operand(serialized as TensorLike, "string");
  if (!isBatch) return reshape(messages, []);
  withRank(messages.partialShape, 1, "A batch of examples (the functions named parseSingle take one alone)");
  return messages;
}

/** A single example's ragged feature has no splits. */
function rowsOf(
  values: readonly RaggedOrDense[],
  splits: readonly Tensor[],
  isBatch: boolean,
): readonly RaggedOrDense[] {
  return isBatch ? values.map((own, i) => RaggedTensor.fromRowSplits(own, splits[i])) : values;
}

function parseExamples(serialized: TensorLike<"string">, features: Features, isBatch: boolean): unknown {
  const groups = new Groups(features);
  const { sparse, dense, ragged } = groups;
  const parsed = ParseExampleV2(
    {
      serialized: messagesOf(serialized, isBatch),
      names: [],
      sparse_keys: keysOf(sparse),
      dense_keys: keysOf(dense),
      ragged_keys: keysOf(ragged),
      dense_defaults: dense.map(defaultOf),
    },
    {
      num_sparse: sparse.length,
      sparse_types: dtypesOf(sparse),
      ragged_value_types: dtypesOf(ragged),
      ragged_split_types: splitTypesOf(ragged),
      dense_shapes: dense.map(denseShapeOf),
    },
  );
  const rows = rowsOf(parsed.ragged_values, parsed.ragged_row_splits, isBatch);
  return groups.collect(parsed.sparse_indices, parsed.sparse_values, parsed.sparse_shapes, parsed.dense_values, rows);
}

/** Parses a vector of serialized `Example` messages. Each result has the batch as its first axis. */
export function parseExample<F extends Features>(serialized: TensorLike<"string">, features: F): ParsedFeatures<F> {
  return parseExamples(serialized, features, true) as ParsedFeatures<F>;
}

/** Parses one serialized `Example` message. */
export function parseSingleExample<F extends Features>(serialized: TensorLike<"string">, features: F): ParsedSingle<F> {
  return parseExamples(serialized, features, false) as ParsedSingle<F>;
}

export interface SequenceExampleFeatures<C extends Features, S extends Features> {
  /** The features that an example has once. */
  readonly contextFeatures?: C;
  /** The features that it has for each step. A dense one is a `FixedLenSequenceFeature`. */
  readonly sequenceFeatures?: S;
}

/** The number of steps of each dense sequence, before padding. */
type SequenceLengths<S extends Features> = {
  -readonly [K in keyof S as S[K] extends FixedLenSequenceFeature ? K : never]: Tensor<"int64">;
};

function parseSequences(
  serialized: TensorLike<"string">,
  features: SequenceExampleFeatures<Features, Features>,
  isBatch: boolean,
) {
  const [context, lists] = [new Groups(features.contextFeatures ?? {}), new Groups(features.sequenceFeatures ?? {})];
  const mayBeMissing = lists.dense.map(([name, feature]) => {
    if (feature.kind === "sequence" && feature.defaultValue === undefined) return feature.allowMissing;
    throw invalidArgument(`The dense sequence "${name}" must be a FixedLenSequenceFeature with no defaultValue.`);
  });
  const parsed = ParseSequenceExampleV2(
    {
      serialized: messagesOf(serialized, isBatch),
      debug_name: [],
      context_sparse_keys: keysOf(context.sparse),
      context_dense_keys: keysOf(context.dense),
      context_ragged_keys: keysOf(context.ragged),
      feature_list_sparse_keys: keysOf(lists.sparse),
      feature_list_dense_keys: keysOf(lists.dense),
      feature_list_ragged_keys: keysOf(lists.ragged),
      feature_list_dense_missing_assumed_empty: mayBeMissing,
      context_dense_defaults: context.dense.map(defaultOf),
    },
    {
      Ncontext_sparse: context.sparse.length,
      context_sparse_types: dtypesOf(context.sparse),
      context_ragged_value_types: dtypesOf(context.ragged),
      context_ragged_split_types: splitTypesOf(context.ragged),
      context_dense_shapes: context.dense.map(denseShapeOf),
      Nfeature_list_sparse: lists.sparse.length,
      Nfeature_list_dense: lists.dense.length,
      feature_list_dense_types: dtypesOf(lists.dense),
      feature_list_sparse_types: dtypesOf(lists.sparse),
      feature_list_ragged_value_types: dtypesOf(lists.ragged),
      feature_list_ragged_split_types: splitTypesOf(lists.ragged),
      feature_list_dense_shapes: lists.dense.map(([, { shape }]) => shape),
    },
  );
  const steps = rowsOf(parsed.feature_list_ragged_values, parsed.feature_list_ragged_inner_splits, true);
  return {
    context: context.collect(
      parsed.context_sparse_indices,
      parsed.context_sparse_values,
      parsed.context_sparse_shapes,
      parsed.context_dense_values,
      rowsOf(parsed.context_ragged_values, parsed.context_ragged_row_splits, isBatch),
    ),
    sequences: lists.collect(
      parsed.feature_list_sparse_indices,
      parsed.feature_list_sparse_values,
      parsed.feature_list_sparse_shapes,
      parsed.feature_list_dense_values,
      rowsOf(steps, parsed.feature_list_ragged_outer_splits, isBatch),
    ),
    lengths: Object.fromEntries(
      lists.dense.map(([name], i) => [name, parsed.feature_list_dense_lengths[i]]),
    ) as unknown,
  };
}

/** Parses a vector of serialized `SequenceExample` messages. A sequence's first two axes are the batch and the steps. */
export function parseSequenceExample<
  C extends Features = Record<never, never>,
  S extends Features = Record<never, never>,
>(
  serialized: TensorLike<"string">,
  features: SequenceExampleFeatures<C, S>,
): { context: ParsedFeatures<C>; sequences: ParsedFeatures<S>; lengths: SequenceLengths<S> } {
  checkOptions("io.parseSequenceExample", features, ["contextFeatures", "sequenceFeatures"]);
  return parseSequences(serialized, features, true) as ReturnType<typeof parseSequenceExample<C, S>>;
}

/** Parses one serialized `SequenceExample` message. A sequence's first axis is the steps. */
export function parseSingleSequenceExample<
  C extends Features = Record<never, never>,
  S extends Features = Record<never, never>,
>(
  serialized: TensorLike<"string">,
  features: SequenceExampleFeatures<C, S>,
): { context: ParsedSingle<C>; sequences: ParsedFeatures<S> } {
  checkOptions("io.parseSingleSequenceExample", features, ["contextFeatures", "sequenceFeatures"]);
  const { context, sequences } = parseSequences(serialized, features, false);
  return { context: context as ParsedSingle<C>, sequences: sequences as ParsedFeatures<S> };
}
