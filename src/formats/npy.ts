// NumPy's .npy: a header that is a Python dictionary, and then the elements.

import { fromRawBytes } from "../core/create.ts";
import { type DType, dtypes } from "../core/dtypes.ts";
import { blank, copyElements, fromStrings, stringsOf } from "../core/elements.ts";
import { dataLoss, invalidArgument, unimplemented } from "../core/errors.ts";
import { checkShape, formatShape, type Shape, sizeOf, stridesOf } from "../core/shape.ts";
import type { HostTensor } from "../core/tensor.ts";
import { decodeText, encodeText } from "../core/text.ts";
import { allocateBytes, concatBytes } from "../io/bytes.ts";
import { viewOf } from "./data-view.ts";

const MAGIC = Uint8Array.of(0x93, ...encodeText("NUMPY"));
/** The elements start at a multiple of this. */
const ALIGNMENT = 64;
/** NumPy's own limit. */
const MAX_HEADER_BYTES = 10_000;

const DTYPES_BY_CODE = new Map<string, DType>([
  ["b1", "bool"],
  ["i1", "int8"],
  ["i2", "int16"],
  ["i4", "int32"],
  ["i8", "int64"],
  ["u1", "uint8"],
  ["u2", "uint16"],
  ["u4", "uint32"],
  ["u8", "uint64"],
  ["f2", "float16"],
  ["f4", "float32"],
  ["f8", "float64"],
  ["c8", "complex64"],
  ["c16", "complex128"],
]);

interface Header {
  /** NumPy's name for the dtype, such as `<f4`. */
  readonly descr: string;
  readonly isColumnMajor: boolean;
  readonly shape: Shape;
}

/** The text is matched, never evaluated. */
function parseHeader(text: string): Header {
  const field = (name: string, value: RegExp): string => {
    const match = new RegExp(`['"]${name}['"]\\s*:\\s*${value.source}`).exec(text);
    if (!match) throw dataLoss(`its header has no sound ${name}.`);
    return match[1];
  };
  if (field("descr", /(.)/) === "[") throw unimplemented("arrays of records are not supported.");
  const sizes = field("shape", /\(([\d\s,L]*)\)/).match(/\d+/g) ?? [];
  return {
    descr: field("descr", /['"]([^'"]*)['"]/),
    isColumnMajor: field("fortran_order", /(True|False)/) === "True",
    shape: checkShape(sizes.map(Number)),
  };
}

function splitFile(bytes: Uint8Array): [Header, body: Uint8Array] {
  if (MAGIC.some((byte, i) => bytes[i] !== byte)) throw dataLoss("it is not a .npy file.");
  if (bytes.length < 12) throw dataLoss("it is cut short within its header.");
  const version = bytes[MAGIC.length];
  if (version < 1 || version > 3) throw unimplemented(`version ${version} of .npy is not supported.`);
  const [start, length] =
    version === 1 ? [10, viewOf(bytes).getUint16(8, true)] : [12, viewOf(bytes).getUint32(8, true)];
  if (length > MAX_HEADER_BYTES || start + length > bytes.length) {
    throw dataLoss(`the header of ${length} bytes at offset ${start} is cut short or too long.`);
  }
  return [parseHeader(decodeText(bytes.subarray(start, start + length))), bytes.subarray(start + length)];
}

function swapBytes(bytes: Uint8Array, unit: number): Uint8Array {
  return new Uint8Array(bytes.length).map((_, i) => bytes[i ^ (unit - 1)]);
}

/** Each string is padded with zeros to the same width. */
const withoutPadding = <T extends Uint8Array | Uint32Array>(padded: T): T =>
  padded.slice(0, padded.findLastIndex((unit) => unit !== 0) + 1) as T;

function fromUtf32(bytes: Uint8Array): Uint8Array {
  const points = withoutPadding(new Uint32Array(bytes.slice().buffer));
  return encodeText(Array.from(points, (point) => String.fromCodePoint(point)).join(""));
}

function decodeElements(descr: string, shape: Shape, body: Uint8Array): HostTensor {
  const [, order, kind, digits] = /^([<>|=]?)([a-zA-Z])(\d+)$/.exec(descr) ?? [];
  const dtype = kind === "S" || kind === "U" ? "string" : DTYPES_BY_CODE.get(kind + digits);
  if (!dtype) {
    const advice = descr.includes("O") ? " Such arrays are pickled; save them with astype(str) or astype(bytes)." : "";
    throw unimplemented(`NumPy's dtype ${JSON.stringify(descr)} is not supported.${advice}`);
  }
  const width = Number(digits) * (kind === "U" ? 4 : 1);
  const count = sizeOf(shape);
  if (!(count * Math.max(width, 1) <= body.length)) {
    throw dataLoss(
      `it is cut short after ${body.length} bytes of elements, too few for ${descr} ${formatShape(shape)}.`,
    );
  }
  const stored = new Uint8Array(body.buffer, body.byteOffset, count * width);
  const unit = kind === "S" ? 1 : kind === "U" ? 4 : width / dtypes[dtype].width;
  const bytes = order === ">" ? swapBytes(stored, unit) : stored;
  if (dtype !== "string") return fromRawBytes(bytes, dtype, shape);
  const elements = Array.from({ length: count }, (_, i) => bytes.subarray(i * width, (i + 1) * width));
  return fromStrings(shape, elements.map(kind === "U" ? fromUtf32 : withoutPadding));
}

function fromColumnMajor(stored: HostTensor): HostTensor {
  const { dtype, shape, size } = stored;
  const [result, strides] = [blank(dtype, shape), stridesOf(shape)];
  for (let from = 0; from < size; from++) {
    let to = 0;
    for (let axis = 0, rest = from; rest > 0; rest = Math.floor(rest / shape[axis++])) {
      to += (rest % shape[axis]) * strides[axis];
    }
    copyElements(stored, from, result, to);
  }
  return result;
}

export function npyToTensor(bytes: Uint8Array): HostTensor {
  const [{ descr, isColumnMajor, shape }, body] = splitFile(bytes);
  const tensor = decodeElements(descr, shape, body);
  return isColumnMajor ? fromColumnMajor(tensor) : tensor;
}

function encodeElements(tensor: HostTensor): [descr: string, body: Uint8Array] {
  if (tensor.dtype === "string") {
    const strings = stringsOf(tensor);
    if (strings.some((text) => text.at(-1) === 0))
      throw invalidArgument(
        "A string that ends in a zero byte cannot be written, since NumPy pads strings with zeros.",
      );
    const width = strings.reduce((widest, text) => Math.max(widest, text.length), 1);
    const body = allocateBytes(strings.length * width);
    for (const [i, text] of strings.entries()) body.set(text, i * width);
    return [`|S${width}`, body];
  }
  const plain = tensor.dtype.replace(/^q/, "");
  const code = [...DTYPES_BY_CODE].find(([, dtype]) => dtype === plain)?.[0];
  if (!code) throw unimplemented(`NumPy has no ${tensor.dtype}. Cast the tensor to another dtype first.`);
  return [(dtypes[tensor.dtype].bytes === 1 ? "|" : "<") + code, tensor.rawBytes()];
}

export function tensorToNpy(tensor: HostTensor): Uint8Array {
  const [descr, body] = encodeElements(tensor);
  const sizes = tensor.rank === 1 ? `${tensor.size},` : tensor.dims.join(", ");
  const text = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${sizes}), }`;
  const start = MAGIC.length + 4;
  const length = Math.ceil((start + text.length + 1) / ALIGNMENT) * ALIGNMENT - start;
  const versionAndLength = Uint8Array.of(1, 0, length, length >> 8);
  return concatBytes([MAGIC, versionAndLength, encodeText(`${text.padEnd(length - 1)}\n`), body]);
}
