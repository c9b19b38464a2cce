// The two ops that came before ParseSequenceExampleV2. They take their keys in other ways, and have no ragged features.

import { attr } from "../../core/attrs.ts";
import { fromValues } from "../../core/create.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { stringsOf } from "../../core/elements.ts";
import { type PartialShape, withRank } from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { decodeText } from "../../core/text.ts";
import { defineOp } from "../define.ts";
import type { AttrValues } from "../definition.ts";
import { attrSpecs, ParseSequenceExampleV2 } from "./sequence-examples.ts";

const withoutRagged = <T extends object>(table: T) =>
  Object.fromEntries(Object.entries(table).filter(([name]) => !name.includes("ragged"))) as Omit<
    T,
    `${string}ragged${string}`
  >;

const sharedAttrs = { ...withoutRagged(attrSpecs), Ncontext_dense: attrSpecs.Ncontext_sparse };
const outputs = {
  context_sparse_indices: "Ncontext_sparse * int64",
  context_sparse_values: "list(context_sparse_types)",
  context_sparse_shapes: "Ncontext_sparse * int64",
  context_dense_values: "list(Tcontext_dense)",
  feature_list_sparse_indices: "Nfeature_list_sparse * int64",
  feature_list_sparse_values: "list(feature_list_sparse_types)",
  feature_list_sparse_shapes: "Nfeature_list_sparse * int64",
  feature_list_dense_values: "list(feature_list_dense_types)",
} as const;

type SharedAttrs = AttrValues<typeof sharedAttrs>;
type Keys = Record<
  `${"context" | "feature_list"}_${"sparse" | "dense"}_keys` | "feature_list_dense_missing_assumed_empty",
  readonly string[]
>;
type Given<T> = Record<"serialized" | "debug_name", T> & { readonly context_dense_defaults: readonly T[] };
type Parsed<T> = Record<keyof typeof outputs | "feature_list_dense_lengths", readonly T[]>;

const laterAttrs = (attrs: SharedAttrs) =>
  Object.fromEntries(
    Object.entries(attrSpecs).map(([name, spec]) => [name, attrs[name as keyof SharedAttrs] ?? spec.default]),
  );

function parsedShapes(
  { serialized, context_dense_defaults }: Given<TensorInfo>,
  attrs: SharedAttrs,
): Parsed<PartialShape> {
  const { op } = ParseSequenceExampleV2;
  const unknowns = op.inputs.slice(1, -1).map((): TensorInfo => ({ dtype: "string", shape: null }));
  const shapes = op
    .infer([serialized, ...unknowns, ...context_dense_defaults], laterAttrs(attrs))
    .map(({ shape }) => shape);
  return op.packResults(shapes, laterAttrs(attrs)) as Parsed<PartialShape>;
}

function parse(
  { serialized, context_dense_defaults }: Given<HostTensor>,
  keys: Keys,
  attrs: SharedAttrs,
): Parsed<HostTensor> {
  const listed = (names: readonly string[] = []): Tensor => fromValues(names, "string");
  const mayBeMissing = keys.feature_list_dense_keys.map((key) =>
    keys.feature_list_dense_missing_assumed_empty.includes(key),
  );
  const inputs = {
    serialized,
    debug_name: listed(),
    context_sparse_keys: listed(keys.context_sparse_keys),
    context_dense_keys: listed(keys.context_dense_keys),
    context_ragged_keys: listed(),
    feature_list_sparse_keys: listed(keys.feature_list_sparse_keys),
    feature_list_dense_keys: listed(keys.feature_list_dense_keys),
    feature_list_ragged_keys: listed(),
    feature_list_dense_missing_assumed_empty: fromValues(mayBeMissing, "bool"),
    context_dense_defaults,
  };
  const results = Object.entries(inContext(EAGER, () => ParseSequenceExampleV2(inputs, laterAttrs(attrs))));
  return Object.fromEntries(results.map(([name, list]) => [name, list.map((tensor) => tensor.host())])) as never;
}

export const ParseSequenceExample = defineOp("ParseSequenceExample", {
  inputs: { serialized: "string", debug_name: "string", context_dense_defaults: "list(Tcontext_dense)" },
  outputs: { ...outputs, feature_list_dense_lengths: "Nfeature_list_dense * int64" },
  attrs: {
    feature_list_dense_missing_assumed_empty: attr.strings(),
    context_sparse_keys: attr.strings(),
    context_dense_keys: attr.strings(),
    feature_list_sparse_keys: attr.strings(),
    feature_list_dense_keys: attr.strings(),
    ...sharedAttrs,
  },
  shape(inputs, attrs) {
    withRank(inputs.serialized.shape, 1, "serialized");
    return parsedShapes(inputs, attrs);
  },
  kernel: (inputs, attrs) => parse(inputs, attrs, attrs),
  gradient: null,
});

export const ParseSingleSequenceExample = defineOp("ParseSingleSequenceExample", {
  inputs: {
    serialized: "string",
    feature_list_dense_missing_assumed_empty: "string",
    context_sparse_keys: "Ncontext_sparse * string",
    context_dense_keys: "Ncontext_dense * string",
    feature_list_sparse_keys: "Nfeature_list_sparse * string",
    feature_list_dense_keys: "Nfeature_list_dense * string",
    context_dense_defaults: "list(Tcontext_dense)",
    debug_name: "string",
  },
  outputs,
  attrs: sharedAttrs,
  shape(inputs, attrs) {
    withRank(inputs.serialized.shape, 0, "serialized");
    return parsedShapes(inputs, attrs);
  },
  kernel(inputs, attrs) {
    const named = Object.entries(inputs).filter(([name]) => /_(keys|empty)$/.test(name));
    const keys = Object.fromEntries(
      named.map(([name, given]) => [name, [given].flat().flatMap(stringsOf).map(decodeText)]),
    );
    return parse(inputs, keys as never, attrs);
  },
  gradient: null,
});
