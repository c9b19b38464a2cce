// Tensors from the bytes of strings, and back.

import { toBinary } from "@bufbuild/protobuf";
import { attr } from "../../core/attrs.ts";
import type { DType } from "../../core/dtypes.ts";
import { dtypes, floatTypes, inexactTypes, signedTypes } from "../../core/dtypes.ts";
import { blank, fromStrings, stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Shape } from "../../core/shape.ts";
import { mergeDims, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { decompress } from "../../formats/decompress.node.ts";
import { decodeMessage } from "../../formats/message.ts";
import { TensorProtoSchema } from "../../formats/protos/tensor_pb.ts";
import { tensorFromProto, tensorToProto } from "../../formats/tensor-proto.ts";
import { defineOp } from "../define.ts";
import { knownScalar } from "../inference.ts";

function elementsIn(byteCount: number, dtype: DType, what: string): number {
  const { bytes } = dtypes[dtype];
  if (byteCount % bytes === 0) return byteCount / bytes;
  throw invalidArgument(`${what} is ${byteCount}, which is not a multiple of the ${bytes} bytes of one ${dtype}.`);
}

/** Reads each string as one row of `shape`. A string that is too long is cut, and a short one is padded with zeros. */
function decodeRows(strings: readonly Uint8Array[], dtype: DType, shape: Shape, littleEndian: boolean): HostTensor {
  const result = blank(dtype, shape);
  const bytes = result.rawBytes();
  const rowBytes = bytes.length / strings.length;
  for (const [row, text] of strings.entries()) bytes.set(text.subarray(0, rowBytes), row * rowBytes);

  const wordBytes = dtypes[dtype].bytes / dtypes[dtype].width;
  if (!littleEndian) for (let at = 0; at < bytes.length; at += wordBytes) bytes.subarray(at, at + wordBytes).reverse();
  if (dtype === "bool") bytes.set(bytes.map(Math.sign));
  return result;
}

export const DecodeRaw = defineOp("DecodeRaw", {
  inputs: { bytes: "string" },
  outputs: { output: "out_type" },
  attrs: {
    out_type: attr.type([...inexactTypes, ...signedTypes, "uint16", "uint8", "bool"]),
    little_endian: attr.bool(true),
  },
  shape: ({ bytes }) => bytes.shape && [...bytes.shape, UNKNOWN],
  kernel({ bytes }, { out_type, little_endian }) {
    const strings = stringsOf(bytes);
    const length = strings[0]?.length ?? 0;
    for (const text of strings) mergeDims(length, text.length, "the lengths of all the strings");
    return decodeRows(
      strings,
      out_type,
      [...bytes.dims, elementsIn(length, out_type, "the length of the strings")],
      little_endian,
    );
  },
  gradient: null,
});

export const DecodePaddedRaw = defineOp("DecodePaddedRaw", {
  inputs: { input_bytes: "string", fixed_length: "int32" },
  outputs: { output: "out_type" },
  attrs: { out_type: attr.type([...floatTypes, ...signedTypes, "uint16", "uint8"]), little_endian: attr.bool(true) },
  shape({ input_bytes, fixed_length }, { out_type }) {
    const length = knownScalar(fixed_length, "fixed_length");
    if (length !== undefined && length <= 0) throw invalidArgument(`fixed_length must be positive, but is ${length}.`);
    const width = length === undefined ? UNKNOWN : elementsIn(length, out_type, "fixed_length");
    return input_bytes.shape && [...input_bytes.shape, width];
  },
  kernel: ({ input_bytes }, { out_type, little_endian }, { shapes }) =>
    decodeRows(stringsOf(input_bytes), out_type, shapes, little_endian),
  gradient: null,
});

export const DecodeCompressed = defineOp("DecodeCompressed", {
  inputs: { bytes: "string" },
  outputs: { output: "string" },
  attrs: { compression_type: attr.string("") },
  shape({ bytes }, { compression_type }) {
    if (["", "ZLIB", "GZIP"].includes(compression_type)) return bytes.shape;
    throw invalidArgument(`compression_type must be "", "ZLIB" or "GZIP", but is "${compression_type}".`);
  },
  kernel({ bytes }, { compression_type }) {
    if (compression_type === "") return bytes;
    return fromStrings(
      bytes.dims,
      stringsOf(bytes).map((text) => decompress(text, compression_type as "ZLIB" | "GZIP")),
    );
  },
});

export const ParseTensor = defineOp("ParseTensor", {
  inputs: { serialized: "string" },
  outputs: { output: "out_type" },
  attrs: { out_type: attr.type() },
  shape({ serialized }) {
    withRank(serialized.shape, 0, "serialized");
    return null;
  },
  kernel({ serialized }, { out_type }) {
    const tensor = tensorFromProto(decodeMessage(TensorProtoSchema, stringsOf(serialized)[0]));
    if (tensor.dtype === out_type) return tensor;
    throw invalidArgument(`out_type is ${out_type}, but the serialized tensor is ${tensor.dtype}.`);
  },
  gradient: null,
});

export const SerializeTensor = defineOp("SerializeTensor", {
  inputs: { tensor: "T" },
  outputs: { serialized: "string" },
  attrs: { T: attr.type() },
  shape: () => [],
  kernel: ({ tensor }) => fromStrings([], [toBinary(TensorProtoSchema, tensorToProto(tensor))]),
  gradient: null,
});
