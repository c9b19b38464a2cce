// The ops that make tables: by name, anonymously, and in the form that TF1 graphs have.

import { attr } from "../../core/attrs.ts";
import type { DType } from "../../core/dtypes.ts";
import { fromHandle } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, isFullyKnown, type PartialShape, type Shape } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import type { ArgumentTypes, AttrSpecs, AttrValues, Named } from "../definition.ts";
import { DenseTable } from "./dense-table.ts";
import { type HandleType, type Sharing, shareTable } from "./handles.ts";
import { StaticTable } from "./static-table.ts";
import { Table, type TableContent } from "./table.ts";

const sharingAttrs = {
  container: attr.string(""),
  shared_name: attr.string(""),
  use_node_name_sharing: attr.bool(false),
};
const scalarAttrs = { key_dtype: attr.type(), value_dtype: attr.type() };
const tensorAttrs = { ...scalarAttrs, value_shape: attr.shape([]) };
const denseAttrs = { ...tensorAttrs, initial_num_buckets: attr.int(131072), max_load_factor: attr.float(0.8) };

interface ContentAttrs {
  readonly key_dtype: DType;
  readonly value_dtype: DType;
  readonly value_shape?: PartialShape;
}

function describeContent(
  { key_dtype, value_dtype, value_shape = [] }: ContentAttrs,
  keyShape: Shape = [],
): TableContent {
  if (!value_shape || !isFullyKnown(value_shape)) {
    throw invalidArgument(`value_shape must be fully known, but is ${formatShape(value_shape)}.`);
  }
  return { dtype: value_dtype, shape: value_shape, keyDType: key_dtype, keyShape };
}

interface TableKind<I extends ArgumentTypes, A extends AttrSpecs> {
  readonly inputs: I;
  readonly attrs: A;
  readonly create: (inputs: Named<I, HostTensor>, attrs: AttrValues<A>) => Table;
}

const kind = <const I extends ArgumentTypes, A extends AttrSpecs>(parts: TableKind<I, A>): TableKind<I, A> => parts;

const staticKind = kind({
  inputs: {},
  attrs: scalarAttrs,
  create: (_, attrs) => new StaticTable(describeContent(attrs)),
});
const scalarKind = kind({ inputs: {}, attrs: scalarAttrs, create: (_, attrs) => new Table(describeContent(attrs)) });
const tensorKind = kind({ inputs: {}, attrs: tensorAttrs, create: (_, attrs) => new Table(describeContent(attrs)) });
const denseKind = kind({
  inputs: { empty_key: "key_dtype", deleted_key: "key_dtype" },
  attrs: denseAttrs,
  create: ({ empty_key, deleted_key }, attrs) =>
    new DenseTable(describeContent(attrs, empty_key.dims), {
      emptyKey: empty_key,
      deletedKey: deleted_key,
      initialCount: attrs.initial_num_buckets,
      maxLoadFactor: attrs.max_load_factor,
    }),
});

/** A dense table's keys take their shape from an input, so only the other kinds say what they hold beforehand. */
const staticContent = (inputs: object, attrs: object): TableContent | undefined =>
  "empty_key" in inputs ? undefined : describeContent(attrs as ContentAttrs);

function defineShared<I extends ArgumentTypes, A extends AttrSpecs>(
  name: string,
  type: HandleType,
  table: TableKind<I, A>,
) {
  return defineOp(name, {
    inputs: table.inputs,
    outputs: { table_handle: type },
    attrs: { ...sharingAttrs, ...table.attrs },
    effect: "own",
    shape: () => (type === "resource" ? [] : [2]),
    content: type === "resource" ? staticContent : undefined,
    kernel: (inputs, attrs, site) =>
      shareTable(type, table.create(inputs, attrs as AttrValues<A>), attrs as unknown as Sharing, site),
    gradient: null,
  });
}

function defineAnonymous<I extends ArgumentTypes, A extends AttrSpecs>(name: string, table: TableKind<I, A>) {
  return defineOp(name, {
    inputs: table.inputs,
    outputs: { table_handle: "resource" },
    attrs: table.attrs,
    effect: "own",
    shape: () => [],
    content: staticContent,
    kernel: (inputs, attrs) => fromHandle("resource", table.create(inputs, attrs)),
    gradient: null,
  });
}

export const HashTableV2 = defineShared("HashTableV2", "resource", staticKind);
export const MutableHashTableV2 = defineShared("MutableHashTableV2", "resource", scalarKind);
export const MutableHashTableOfTensorsV2 = defineShared("MutableHashTableOfTensorsV2", "resource", tensorKind);
export const MutableDenseHashTableV2 = defineShared("MutableDenseHashTableV2", "resource", denseKind);

export const AnonymousHashTable = defineAnonymous("AnonymousHashTable", staticKind);
export const AnonymousMutableHashTable = defineAnonymous("AnonymousMutableHashTable", scalarKind);
export const AnonymousMutableHashTableOfTensors = defineAnonymous("AnonymousMutableHashTableOfTensors", tensorKind);
export const AnonymousMutableDenseHashTable = defineAnonymous("AnonymousMutableDenseHashTable", denseKind);

export const HashTable = defineShared("HashTable", "ref(string)", staticKind);
export const MutableHashTable = defineShared("MutableHashTable", "ref(string)", scalarKind);
export const MutableHashTableOfTensors = defineShared("MutableHashTableOfTensors", "ref(string)", tensorKind);
