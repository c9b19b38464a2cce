// Dtypes, shapes and tensors to and from their protocol buffers.

import { create } from "@bufbuild/protobuf";
import { BinaryReader, BinaryWriter } from "@bufbuild/protobuf/wire";
import { fromRawBytes } from "../core/create.ts";
import { type DType, dtypes, isHandle } from "../core/dtypes.ts";
import { blank, fromStrings, stringsOf } from "../core/elements.ts";
import { invalidArgument, unimplemented } from "../core/errors.ts";
import { checkShape, formatShape, type PartialShape, type Shape, sizeOf, toPartialShape } from "../core/shape.ts";
import type { HostTensor } from "../core/tensor.ts";
import { type TensorProto, TensorProtoSchema } from "./protos/tensor_pb.ts";
import { type TensorShapeProto, TensorShapeProtoSchema } from "./protos/tensor_shape_pb.ts";
import { type DataType, DataTypeSchema } from "./protos/types_pb.ts";

/** The code of a TF1 reference is this much more than that of the dtype it refers to. */
const REFERENCE_OFFSET = 100;

const DTYPES_BY_CODE = new Map(Object.entries(dtypes).map(([name, { code }]) => [code, name as DType]));

/** The dtype of a `DataType` code. A reference gives the dtype that it refers to. */
export function dtypeFromProto(code: number): DType {
  const dtype = DTYPES_BY_CODE.get(code > REFERENCE_OFFSET ? code - REFERENCE_OFFSET : code);
  if (dtype) return dtype;
  const name = code === 0 ? undefined : DataTypeSchema.value[code as DataType]?.name;
  throw name ? unimplemented(`The dtype ${name} is not supported.`) : invalidArgument(`No dtype has the code ${code}.`);
}

export const dtypeToProto = (dtype: DType): DataType => dtypes[dtype].code as DataType;

/** A missing message is a scalar's shape. */
export function shapeFromProto(proto: TensorShapeProto | undefined): PartialShape {
  return toPartialShape(proto?.unknownRank ? null : (proto?.dim ?? []).map(({ size }) => Number(size)));
}

export function shapeToProto(shape: PartialShape): TensorShapeProto {
  return create(TensorShapeProtoSchema, { unknownRank: !shape, dim: shape?.map((size) => ({ size: BigInt(size) })) });
}

type ListField = Extract<keyof TensorProto, `${string}Val`>;

/** The list that holds each dtype. Those not named here use `intVal`. */
const LIST_FIELDS: Partial<Record<DType, ListField>> = {
  float16: "halfVal",
  bfloat16: "halfVal",
  float32: "floatVal",
  float64: "doubleVal",
  complex64: "scomplexVal",
  complex128: "dcomplexVal",
  int64: "int64Val",
  uint32: "uint32Val",
  uint64: "uint64Val",
  bool: "boolVal",
  string: "stringVal",
};

const listFieldOf = (dtype: DType): ListField => LIST_FIELDS[dtype] ?? "intVal";

function refuseHandle(dtype: DType): void {
  if (isHandle(dtype)) throw unimplemented(`A ${dtype} tensor cannot be stored in a TensorProto.`);
}

/** Packed strings are all their lengths, as varints, and then all their bytes. */
function unpackStrings(content: Uint8Array, shape: Shape): HostTensor {
  const damaged = (cause?: unknown): Error =>
    invalidArgument(`${content.length} bytes do not hold the strings of shape ${formatShape(shape)}.`, { cause });
  if (sizeOf(shape) > content.length) throw damaged();
  const reader = new BinaryReader(content);
  let lengths: number[];
  try {
    lengths = Array.from({ length: sizeOf(shape) }, () => reader.uint32());
  } catch (cause) {
    throw damaged(cause);
  }
  let end = reader.pos;
  if (lengths.reduce((sum, length) => sum + length, end) !== content.length) throw damaged();
  const strings = lengths.map((length) => {
    end += length;
    return new Uint8Array(content.subarray(end - length, end));
  });
  return fromStrings(shape, strings);
}

function packStrings(strings: readonly Uint8Array[]): Uint8Array {
  const writer = new BinaryWriter();
  for (const text of strings) writer.uint32(text.length);
  for (const text of strings) writer.raw(text);
  return writer.finish();
}

/** A list may be short: its last element then repeats, and an empty one stands for zeros. */
function fromList(list: readonly unknown[], dtype: DType, shape: Shape): HostTensor {
  const { width } = dtypes[dtype];
  if (list.length % width !== 0) throw invalidArgument(`${list.length} parts do not make whole complex numbers.`);
  const tensor = blank(dtype, shape);
  const slots = tensor.storage as unknown[];
  const given = Math.min(list.length, slots.length);
  // A decoded string is a view that would keep the whole message alive, and change with it.
  for (let i = 0; i < given; i++) slots[i] = dtype === "string" ? new Uint8Array(list[i] as Uint8Array) : list[i];
  if (given > 0) for (let i = given; i < slots.length; i++) slots[i] = slots[i - width];
  return tensor;
}

/** A tensor with a copy of the message's elements. */
export function tensorFromProto(proto: TensorProto): HostTensor {
  const dtype = dtypeFromProto(proto.dtype);
  const shape = checkShape(shapeFromProto(proto.tensorShape));
  refuseHandle(dtype);
  const content = proto.tensorContent;
  if (content.length === 0 || sizeOf(shape) === 0) return fromList(proto[listFieldOf(dtype)], dtype, shape);
  return dtype === "string" ? unpackStrings(content, shape) : fromRawBytes(content, dtype, shape);
}

/**
 * A message that may share the tensor's memory. `"content"` packs the elements into bytes, and `"list"` puts them in
 * the list for their dtype. Only the C++ side of TensorFlow reads packed strings, so strings are listed by default.
 */
export function tensorToProto(
  tensor: HostTensor,
  encoding: "content" | "list" = tensor.dtype === "string" ? "list" : "content",
): TensorProto {
  const { dtype, shape, storage } = tensor;
  refuseHandle(dtype);
  const header = { dtype: dtypeToProto(dtype), tensorShape: shapeToProto(shape) };
  if (encoding === "content") {
    const tensorContent = dtype === "string" ? packStrings(stringsOf(tensor)) : tensor.rawBytes();
    return create(TensorProtoSchema, { ...header, tensorContent });
  }
  const list = Array.from(storage as ArrayLike<unknown>);
  return create(TensorProtoSchema, { ...header, [listFieldOf(dtype)]: dtype === "bool" ? list.map(Boolean) : list });
}
