// Encodes an element as records: one `TensorProto` per tensor, with sparse and ragged tensors packed as variants.

import { create, toBinary } from "@bufbuild/protobuf";
import { BinaryReader, BinaryWriter } from "@bufbuild/protobuf/wire";
import { RaggedTensor } from "../../api/ragged/ragged-tensor.ts";
import { SparseTensor } from "../../api/sparse/sparse-tensor.ts";
import { fieldsOf, itemsOf, type SavedStructure, tensorSpecOf, toStructure, tupleOf } from "../../api/structures.ts";
import type { DType } from "../../core/dtypes.ts";
import { dataLoss, unimplemented } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { formatShape, indicesUpTo, type Shape } from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { decodeMessage } from "../../formats/message.ts";
import { VariantTensorDataProtoSchema } from "../../formats/protos/snapshot_pb.ts";
import {
  TypeSpecProto_TypeSpecClass as SpecClass,
  type StructuredValue,
  StructuredValueSchema,
} from "../../formats/protos/struct_pb.ts";
import { type TensorProto, TensorProtoSchema } from "../../formats/protos/tensor_pb.ts";
import { dtypeToProto, shapeToProto, tensorFromProto, tensorToProto } from "../../formats/tensor-proto.ts";
import type { TensorSpec } from "../../graph/tensor-spec.ts";

export type Component = Tensor | SparseTensor | RaggedTensor;

const RAGGED_VARIANT = "RaggedTensorVariant";
const TENSOR_VARIANT = "tensorflow::Tensor";

export const storedDType = (component: Component): DType => (component instanceof Tensor ? component.dtype : "variant");

const packed = (tensor: Tensor): TensorProto => tensorToProto(tensor.host(), "content");

/** A variant tensor's content is the lengths of its entries, and then the entries. */
function variants(shape: Shape, typeName: string, entries: readonly (readonly Tensor[])[]): TensorProto {
  const schema = VariantTensorDataProtoSchema;
  const encoded = entries.map((tensors) =>
    toBinary(schema, create(schema, { typeName, tensors: tensors.map(packed) })),
  );
  const writer = new BinaryWriter();
  for (const entry of encoded) writer.uint32(entry.length);
  for (const entry of encoded) writer.raw(entry);
  const header = { dtype: dtypeToProto("variant"), tensorShape: shapeToProto(shape) };
  return create(TensorProtoSchema, { ...header, tensorContent: writer.finish() });
}

function toProto(component: Component): TensorProto {
  if (component instanceof Tensor) return packed(component);
  if (component instanceof RaggedTensor)
    return variants([], RAGGED_VARIANT, [[...component.nestedRowSplits, component.flatValues]]);
  const parts = component.components().map((part) => [part]);
  return variants([parts.length], TENSOR_VARIANT, parts);
}

export const encodeComponent = (component: Component): Uint8Array => toBinary(TensorProtoSchema, toProto(component));

function tensorsOfVariants({ tensorContent }: TensorProto, count: number): Tensor[] {
  const reader = new BinaryReader(tensorContent);
  const lengths = indicesUpTo(count).map(() => reader.uint32());
  let end = reader.pos;
  return lengths.flatMap((length) => {
    end += length;
    const entry = decodeMessage(VariantTensorDataProtoSchema, tensorContent.subarray(end - length, end));
    return entry.tensors.map(tensorFromProto);
  });
}

function decodeComponent(structure: SavedStructure, record: Uint8Array): Component {
  const proto = decodeMessage(TensorProtoSchema, record);
  const spec = tensorSpecOf(structure);
  if (spec) {
    const tensor = tensorFromProto(proto);
    if (spec.isCompatibleWith(tensor)) return tensor;
    throw dataLoss(`a tensor is ${tensor.dtype} ${formatShape(tensor.dims)}, but the dataset's spec says ${spec}.`);
  }
  const type = structure?.kind.case === "typeSpecValue" ? structure.kind.value : undefined;
  if (type?.typeSpecClass === SpecClass.SPARSE_TENSOR_SPEC) {
    const [indices, values, denseShape] = tensorsOfVariants(proto, 3);
    return new SparseTensor(indices.ensureDType("int64"), values, denseShape.ensureDType("int64"));
  }
  if (type?.typeSpecClass !== SpecClass.RAGGED_TENSOR_SPEC)
    throw unimplemented(`elements that hold a ${type?.typeSpecClassName ?? "value of this kind"} are not supported.`);
  const tensors = tensorsOfVariants(proto, 1);
  const [flatValues] = tensors.splice(-1);
  return tensors.length === 0 ? flatValues : RaggedTensor.fromNestedRowSplits(flatValues, tensors as Tensor<"int64">[]);
}

/** Converts a saved structure to arrays and objects, calling `fill` for each component. */
export function mapStructure(structure: SavedStructure, fill: (component: SavedStructure) => unknown): unknown {
  const [items, fields] = [itemsOf(structure), fieldsOf(structure)];
  if (items) return items.map((item) => mapStructure(item, fill));
  if (fields) return Object.fromEntries(fields.map(([key, field]) => [key, mapStructure(field, fill)]));
  return structure?.kind.case === "noneValue" ? null : fill(structure);
}

export function decodeElement(structure: SavedStructure, records: readonly Uint8Array[]): unknown {
  let next = 0;
  return mapStructure(structure, (component) => decodeComponent(component, records[next++]));
}

function describeComposite({ shape, dtype }: TensorSpec, sample: SparseTensor | RaggedTensor): StructuredValue {
  const typeOf = (name: DType) =>
    create(StructuredValueSchema, { kind: { case: "tensorDtypeValue", value: dtypeToProto(name) } });
  const sizes = create(StructuredValueSchema, { kind: { case: "tensorShapeValue", value: shapeToProto(shape) } });
  const value =
    sample instanceof RaggedTensor
      ? {
          typeSpecClass: SpecClass.RAGGED_TENSOR_SPEC,
          typeSpecClassName: "RaggedTensorSpec",
          typeState: tupleOf([sizes, typeOf(dtype), toStructure(sample.raggedRank), typeOf("int64")]),
          numFlatComponents: sample.raggedRank + 1,
        }
      : {
          typeSpecClass: SpecClass.SPARSE_TENSOR_SPEC,
          typeSpecClassName: "SparseTensorSpec",
          typeState: tupleOf([sizes, typeOf(dtype)]),
          numFlatComponents: 3,
        };
  return create(StructuredValueSchema, { kind: { case: "typeSpecValue", value } });
}

/** Encodes a nest of specs. The `sample` element shows which are sparse or ragged. Arrays become tuples. */
export function describeElements(specs: unknown, sample: unknown): StructuredValue {
  const describe = (key: string | number, spec: unknown): StructuredValue =>
    describeElements(spec, (sample as Record<string, unknown> | undefined)?.[key]);
  if (Array.isArray(specs)) return tupleOf(specs.map((spec, i) => describe(i, spec)));
  if (isPlainObject(specs)) {
    const fields = Object.fromEntries(Object.entries(specs).map(([key, spec]) => [key, describe(key, spec)]));
    return create(StructuredValueSchema, { kind: { case: "dictValue", value: { fields } } });
  }
  const isComposite = sample instanceof SparseTensor || sample instanceof RaggedTensor;
  return isComposite ? describeComposite(specs as TensorSpec, sample) : toStructure(specs);
}
