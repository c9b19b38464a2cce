import { invalidArgument, resourceExhausted } from "./errors.ts";
import type { PartialShape } from "./shape.ts";
import type { HostTensor } from "./tensor.ts";

export type FloatDType = "float16" | "bfloat16" | "float32" | "float64";
export type SignedDType = "int8" | "int16" | "int32" | "int64";
export type UnsignedDType = "uint8" | "uint16" | "uint32" | "uint64";
export type IntegerDType = SignedDType | UnsignedDType;
export type IndexDType = "int32" | "int64";
export type ComplexDType = "complex64" | "complex128";
export type QuantizedDType = "qint8" | "quint8" | "qint16" | "quint16" | "qint32";
export type RealDType = FloatDType | IntegerDType;
export type InexactDType = FloatDType | ComplexDType;
export type NumericDType = RealDType | ComplexDType;
export type HandleDType = "resource" | "variant";

/** The element type of a tensor, by TensorFlow's name. */
export type DType = NumericDType | QuantizedDType | HandleDType | "bool" | "string";

/** The dtype and shape of what a variable or a tensor list holds. */
export interface Content {
  readonly dtype: DType;
  readonly shape: PartialShape;
}

/** The element of a `resource` or `variant` tensor. */
export interface Handle {
  readonly content?: Content;
  /** The tensors that it holds, which may lie on a GPU. */
  tensors?(): readonly HostTensor[];
  /** For a variable: another with the same value, which nothing else knows of. */
  snapshot?(): Handle;
}

/** The typed array of each dtype with a fixed size. 16-bit floats keep their bits, and complex numbers interleave their parts. */
export interface TypedArrayTypes {
  bool: Uint8Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  float16: Uint16Array;
  bfloat16: Uint16Array;
  float32: Float32Array;
  float64: Float64Array;
  complex64: Float32Array;
  complex128: Float64Array;
  qint8: Int8Array;
  quint8: Uint8Array;
  qint16: Int16Array;
  quint16: Uint16Array;
  qint32: Int32Array;
}

/** How each dtype is stored. */
export interface StorageTypes extends TypedArrayTypes {
  string: Uint8Array[];
  resource: Handle[];
  variant: Handle[];
}

export type Storage<D extends DType = DType> = StorageTypes[D];
export type TypedArray = TypedArrayTypes[keyof TypedArrayTypes];
export type NumberArray = Exclude<TypedArray, BigInt64Array | BigUint64Array>;

export type DTypeKind = "bool" | "signed" | "unsigned" | "float" | "complex" | "quantized" | "string" | "handle";

interface TypedArrayConstructor {
  new (length: number): TypedArray;
  new (buffer: ArrayBufferLike, byteOffset?: number, length?: number): TypedArray;
  readonly BYTES_PER_ELEMENT: number;
}

interface DTypeFacts {
  readonly kind: DTypeKind;
  /** The value in TensorFlow's `DataType` enum. */
  readonly code: number;
  /** Bytes per element; 0 for strings and handles, which have no fixed size. */
  readonly bytes: number;
  /** Slots of storage per element: 2 for complex numbers, else 1. */
  readonly width: 1 | 2;
  readonly array?: TypedArrayConstructor;
}

function facts(kind: DTypeKind, code: number, array?: TypedArrayConstructor): DTypeFacts {
  const width = kind === "complex" ? 2 : 1;
  return { kind, code, array, width, bytes: width * (array?.BYTES_PER_ELEMENT ?? 0) };
}

export const dtypes: Readonly<Record<DType, DTypeFacts>> = {
  float32: facts("float", 1, Float32Array),
  float64: facts("float", 2, Float64Array),
  int32: facts("signed", 3, Int32Array),
  uint8: facts("unsigned", 4, Uint8Array),
  int16: facts("signed", 5, Int16Array),
  int8: facts("signed", 6, Int8Array),
  string: facts("string", 7),
  complex64: facts("complex", 8, Float32Array),
  int64: facts("signed", 9, BigInt64Array),
  bool: facts("bool", 10, Uint8Array),
  qint8: facts("quantized", 11, Int8Array),
  quint8: facts("quantized", 12, Uint8Array),
  qint32: facts("quantized", 13, Int32Array),
  bfloat16: facts("float", 14, Uint16Array),
  qint16: facts("quantized", 15, Int16Array),
  quint16: facts("quantized", 16, Uint16Array),
  uint16: facts("unsigned", 17, Uint16Array),
  complex128: facts("complex", 18, Float64Array),
  float16: facts("float", 19, Uint16Array),
  resource: facts("handle", 20),
  variant: facts("handle", 21),
  uint32: facts("unsigned", 22, Uint32Array),
  uint64: facts("unsigned", 23, BigUint64Array),
};

export const indexTypes = ["int32", "int64"] as const;
export const floatTypes = ["float16", "bfloat16", "float32", "float64"] as const;
export const complexTypes = ["complex64", "complex128"] as const;
export const signedTypes = ["int8", "int16", "int32", "int64"] as const;
export const unsignedTypes = ["uint8", "uint16", "uint32", "uint64"] as const;
export const quantizedTypes = ["qint8", "quint8", "qint16", "quint16", "qint32"] as const;
export const integerTypes = [...signedTypes, ...unsignedTypes] as const;
export const inexactTypes = [...floatTypes, ...complexTypes] as const;
export const realTypes = [...floatTypes, ...integerTypes] as const;
export const numericTypes = [...realTypes, ...complexTypes] as const;
/** TensorFlow's `numbertype`. */
export const numericOrQuantizedTypes = [...numericTypes, ...quantizedTypes] as const;

export const isDType = (name: unknown): name is DType => typeof name === "string" && Object.hasOwn(dtypes, name);
export const isFloat = (dtype: DType): dtype is FloatDType => dtypes[dtype].kind === "float";
export const isComplex = (dtype: DType): dtype is ComplexDType => dtypes[dtype].kind === "complex";
export const isInexact = (dtype: DType): dtype is InexactDType => isFloat(dtype) || isComplex(dtype);
export const isHandle = (dtype: DType): dtype is HandleDType => dtypes[dtype].kind === "handle";
export const isHalf = (dtype: DType): dtype is "float16" | "bfloat16" => dtype === "float16" || dtype === "bfloat16";
/** Whether elements are `bigint`s. */
export const isBig = (dtype: DType): dtype is "int64" | "uint64" => dtype === "int64" || dtype === "uint64";

export function isInteger(dtype: DType): dtype is IntegerDType {
  const { kind } = dtypes[dtype];
  return kind === "signed" || kind === "unsigned";
}

/** The dtype of a complex number's parts; any other dtype is its own. */
export function realPartOf(dtype: DType): DType {
  if (dtype === "complex64") return "float32";
  return dtype === "complex128" ? "float64" : dtype;
}

/** The smallest and largest value of an integer or quantised dtype. */
export function integerRange(dtype: DType): readonly [bigint, bigint] {
  const bits = BigInt(8 * dtypes[dtype].bytes);
  return dtype.includes("uint") ? [0n, (1n << bits) - 1n] : [-(1n << (bits - 1n)), (1n << (bits - 1n)) - 1n];
}

const LARGEST_FLOATS = {
  float16: 65504,
  bfloat16: 2 ** 128 - 2 ** 120,
  float32: 2 ** 128 - 2 ** 104,
  float64: Number.MAX_VALUE,
};

/** The least and the greatest finite value of a real dtype. */
export function finiteRange(dtype: DType): readonly [number | bigint, number | bigint] {
  return isFloat(dtype) ? [-LARGEST_FLOATS[dtype], LARGEST_FLOATS[dtype]] : integerRange(dtype);
}

export function checkDType(name: unknown): DType {
  if (isDType(name)) return name;
  throw invalidArgument(`${String(name)} is not a dtype. The dtypes are ${Object.keys(dtypes).join(", ")}.`);
}

/** Kernels index with 32-bit integers. */
export const MAX_ELEMENTS = 2 ** 31 - 1;

/** Strings and handles are stored on JavaScript's heap, and an engine that runs out of heap ends the process. */
const MAX_HEAP_ELEMENTS = 2 ** 24;

const EMPTY_STRING = new Uint8Array(0);

export function checkElementCount(count: number): void {
  if (count > MAX_ELEMENTS) {
    throw resourceExhausted(`A tensor of ${count} elements is beyond the limit of ${MAX_ELEMENTS}.`);
  }
}

/** Storage for `count` elements, all zero or empty. */
export function allocate<D extends DType>(dtype: D, count: number): Storage<D> {
  checkElementCount(count);
  const { array, width } = dtypes[dtype];
  if (!array && count > MAX_HEAP_ELEMENTS)
    throw resourceExhausted(`A ${dtype} tensor of ${count} elements is beyond the limit of ${MAX_HEAP_ELEMENTS}.`);
  try {
    return (array ? new array(count * width) : new Array(count).fill(EMPTY_STRING)) as Storage<D>;
  } catch (cause) {
    throw resourceExhausted(`There is no memory for ${count} ${dtype} elements.`, { cause });
  }
}

/** The same memory, read as another dtype of fixed size. */
export function reinterpretStorage<D extends DType>(storage: TypedArray, dtype: D): Storage<D> {
  const array = dtypes[dtype].array as TypedArrayConstructor;
  const length = storage.byteLength / array.BYTES_PER_ELEMENT;
  if (storage.byteOffset % array.BYTES_PER_ELEMENT !== 0) return new array(storage.slice().buffer) as Storage<D>;
  return new array(storage.buffer, storage.byteOffset, length) as Storage<D>;
}
