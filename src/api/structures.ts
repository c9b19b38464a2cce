// Converts between JavaScript values and a SavedModel's descriptions of a function's arguments and results. Tensors are
// always visited in Python's order: a named tuple's by its fields, and a dict's by its sorted keys.

import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { describeValue } from "../core/create.ts";
import type { DType } from "../core/dtypes.ts";
import { invalidArgument, unimplemented } from "../core/errors.ts";
import { isPlainObject } from "../core/nest.ts";
import { MAX_RANK } from "../core/shape.ts";
import type { Tensor } from "../core/tensor.ts";
import {
  TypeSpecProto_TypeSpecClass as SpecClass,
  type StructuredValue,
  StructuredValueSchema,
  type TypeSpecProto,
} from "../formats/protos/struct_pb.ts";
import {
  dtypeFromProto,
  dtypeToProto,
  shapeFromProto,
  shapeToProto,
  tensorFromProto,
} from "../formats/tensor-proto.ts";
import { TensorSpec } from "../graph/tensor-spec.ts";
import { RaggedTensor } from "./ragged/ragged-tensor.ts";
import { SparseTensor } from "./sparse/sparse-tensor.ts";

export type SavedStructure = StructuredValue | undefined;

/** The entries of a list or a tuple. */
export function itemsOf(structure: SavedStructure): StructuredValue[] | undefined {
  const kind = structure?.kind;
  return kind?.case === "listValue" || kind?.case === "tupleValue" ? kind.value.values : undefined;
}

/** The entries of a dict or a named tuple. */
export function fieldsOf(structure: SavedStructure): [string, SavedStructure][] | undefined {
  const kind = structure?.kind;
  if (kind?.case === "namedTupleValue") return kind.value.values.map(({ key, value }) => [key, value]);
  if (kind?.case !== "dictValue") return undefined;
  const { fields } = kind.value;
  return Object.keys(fields)
    .sort()
    .map((key) => [key, fields[key]]);
}

export function tensorSpecOf(structure: SavedStructure): TensorSpec | undefined {
  const kind = structure?.kind;
  if (kind?.case !== "tensorSpecValue" && kind?.case !== "boundedTensorSpecValue") return undefined;
  return new TensorSpec(
    shapeFromProto(kind.value.shape),
    dtypeFromProto(kind.value.dtype),
    kind.value.name || undefined,
  );
}

/** A kind of value that is made of several tensors. */
export interface CompositeKind {
  readonly name: string;
  readonly specs: readonly TensorSpec[];
  /** Gives `undefined` for a value of another kind. */
  split(value: unknown): Tensor[] | undefined;
  join(components: Tensor[]): unknown;
}

function compositeKind({ typeSpecClass, typeSpecClassName, typeState }: TypeSpecProto): CompositeKind {
  const [shape, dtype, raggedRank] = (itemsOf(typeState) ?? []).map(plainValueOf) as [number[] | null, DType, number];
  if (typeSpecClass === SpecClass.SPARSE_TENSOR_SPEC) {
    const rank = shape?.length ?? null;
    return {
      name: "SparseTensor",
      specs: [new TensorSpec([null, rank], "int64"), new TensorSpec([null], dtype), new TensorSpec([rank], "int64")],
      split: (value) => (value instanceof SparseTensor ? value.components() : undefined),
      join: ([indices, values, denseShape]) =>
        new SparseTensor(indices as Tensor<"int64">, values, denseShape as Tensor<"int64">),
    };
  }
  if (typeSpecClass === SpecClass.RAGGED_TENSOR_SPEC && raggedRank > 0 && raggedRank < MAX_RANK) {
    const splits = Array.from({ length: raggedRank }, () => new TensorSpec([null], "int64"));
    return {
      name: "RaggedTensor",
      specs: [new TensorSpec(shape && [null, ...shape.slice(raggedRank + 1)], dtype), ...splits],
      split: (value) => (value instanceof RaggedTensor ? [value.flatValues, ...value.nestedRowSplits] : undefined),
      join: ([flat, ...nested]) =>
        nested.reduceRight<Tensor | RaggedTensor>(
          (values, row) => RaggedTensor.fromRowSplits(values, row as Tensor<"int64">),
          flat,
        ),
    };
  }
  throw unimplemented(`a saved function cannot take or give a ${typeSpecClassName || "value of an unknown type"}.`);
}

export const compositeOf = (structure: SavedStructure): CompositeKind | undefined =>
  structure?.kind.case === "typeSpecValue" ? compositeKind(structure.kind.value) : undefined;

/** Builds a structure's JavaScript form. `next` returns the value for each tensor in turn. */
export function pack(structure: SavedStructure, next: (spec: TensorSpec) => unknown, joins = true): unknown {
  const [items, fields] = [itemsOf(structure), fieldsOf(structure)];
  if (items) return items.map((item) => pack(item, next, joins));
  if (fields) return Object.fromEntries(fields.map(([key, field]) => [key, pack(field, next, joins)]));
  const [spec, composite] = [tensorSpecOf(structure), compositeOf(structure)];
  if (spec) return next(spec);
  if (!composite) return leafOf(structure);
  const components = composite.specs.map(next);
  return joins ? composite.join(components as Tensor[]) : components;
}

function leafOf(structure: SavedStructure): unknown {
  const kind = structure?.kind;
  switch (kind?.case) {
    case "int64Value":
      return Number(kind.value);
    case "float64Value":
    case "stringValue":
    case "boolValue":
      return kind.value;
    case "tensorShapeValue":
      return shapeFromProto(kind.value);
    case "tensorDtypeValue":
      return dtypeFromProto(kind.value);
    case "tensorValue":
    case "numpyValue":
      return tensorFromProto(kind.value);
    default:
      return null;
  }
}

/** The structure with a spec for each tensor, and a list of specs for each composite. */
export const plainValueOf = (structure: SavedStructure): unknown => pack(structure, (spec) => spec, false);

export function flatSpecsOf(structure: SavedStructure): TensorSpec[] {
  const specs: TensorSpec[] = [];
  pack(structure, (spec) => specs.push(spec), false);
  return specs;
}

type Kind = MessageInitShape<typeof StructuredValueSchema>["kind"];

const structured = (kind: Kind): StructuredValue => create(StructuredValueSchema, { kind });

export const tupleOf = (values: StructuredValue[]): StructuredValue =>
  structured({ case: "tupleValue", value: { values } });

export const namedTupleOf = (name: string, fields: Readonly<Record<string, unknown>>): StructuredValue =>
  structured({
    case: "namedTupleValue",
    value: { name, values: Object.entries(fields).map(([key, value]) => ({ key, value: toStructure(value) })) },
  });

/** Describes a nest of specs and plain values. */
export function toStructure(value: unknown): StructuredValue {
  if (value instanceof TensorSpec) {
    const spec = { name: value.name, shape: shapeToProto(value.shape), dtype: dtypeToProto(value.dtype) };
    return structured({ case: "tensorSpecValue", value: spec });
  }
  if (Array.isArray(value)) return structured({ case: "listValue", value: { values: Array.from(value, toStructure) } });
  if (isPlainObject(value)) {
    const fields = Object.fromEntries(Object.entries(value).map(([key, field]) => [key, toStructure(field)]));
    return structured({ case: "dictValue", value: { fields } });
  }
  if (value === null || value === undefined) return structured({ case: "noneValue", value: {} });
  if (typeof value === "boolean") return structured({ case: "boolValue", value });
  if (typeof value === "string") return structured({ case: "stringValue", value });
  if (typeof value === "bigint" || Number.isSafeInteger(value)) {
    return structured({ case: "int64Value", value: BigInt(value as number) });
  }
  if (typeof value === "number") return structured({ case: "float64Value", value });
  throw invalidArgument(`A saved function takes and gives only tensors and plain values, not ${describeValue(value)}.`);
}
