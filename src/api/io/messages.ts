// Sparse tensors and protocol buffers, to and from strings.

import type { DType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { DecodeJSONExample } from "../../ops/parsing/json-examples.ts";
import { DecodeProtoV2, EncodeProto } from "../../ops/parsing/protos.ts";
import { DeserializeManySparse, SerializeManySparse, SerializeSparse } from "../../ops/sparse/serialization.ts";
import { SparseTensor } from "../sparse/sparse-tensor.ts";
import type { TensorLike } from "../types.ts";

const partsOf = ({ indices, values, denseShape }: SparseTensor) => ({
  sparse_indices: indices,
  sparse_values: values,
  sparse_shape: denseShape,
});

/** A sparse tensor as three strings. */
export const serializeSparse = (spInput: SparseTensor): Tensor<"string"> =>
  SerializeSparse(partsOf(spInput)) as Tensor<"string">;

/** Three strings for each row of a sparse tensor. */
export const serializeManySparse = (spInput: SparseTensor): Tensor<"string"> =>
  SerializeManySparse(partsOf(spInput)) as Tensor<"string">;

/** Stacks `[count, 3]` serialized sparse tensors. */
export function deserializeManySparse<D extends DType>(
  serializedSparse: TensorLike<"string">,
  dtype: D,
): SparseTensor<D> {
  const parts = DeserializeManySparse({ serialized_sparse: serializedSparse }, { dtype });
  return new SparseTensor(parts.sparse_indices, parts.sparse_values as Tensor<D>, parts.sparse_shape);
}

/** Turns `Example` messages in JSON into the bytes that `parseExample` reads. */
export const decodeJsonExample = (jsonExamples: TensorLike<"string">): Tensor<"string"> =>
  DecodeJSONExample({ json_examples: jsonExamples }) as Tensor<"string">;

/**
 * Some fields of serialized messages, each padded along a new last axis, and how many values each really has.
 * `descriptorSource` is the path of a file from `protoc --descriptor_set_out --include_imports`.
 */
export function decodeProto(
  bytes: TensorLike<"string">,
  messageType: string,
  fieldNames: readonly string[],
  outputTypes: readonly DType[],
  descriptorSource: string,
): { sizes: Tensor<"int32">; values: readonly Tensor[] } {
  return DecodeProtoV2(
    { bytes },
    {
      message_type: messageType,
      field_names: fieldNames,
      output_types: outputTypes,
      descriptor_source: descriptorSource,
    },
  ) as never;
}

/** The inverse of `decodeProto`. */
export function encodeProto(
  sizes: TensorLike<"int32">,
  values: readonly Tensor[],
  fieldNames: readonly string[],
  messageType: string,
  descriptorSource: string,
): Tensor<"string"> {
  return EncodeProto(
    { sizes, values },
    { message_type: messageType, field_names: fieldNames, descriptor_source: descriptorSource },
  ) as Tensor<"string">;
}
