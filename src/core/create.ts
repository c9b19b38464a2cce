// Creates tensors from JavaScript values and bytes. The data is always copied, so later changes do not affect a tensor.

import { DESCRIPTION } from "./description.ts";
import {
  allocate,
  checkDType,
  type DType,
  dtypes,
  integerRange,
  isBig,
  isHalf,
  isHandle,
  type Storage,
  type TypedArray,
} from "./dtypes.ts";
import { invalidArgument } from "./errors.ts";
import { narrowBfloat16, narrowFloat16 } from "./half.ts";
import { checkShape, formatShape, MAX_RANK, type Shape, sizeOf } from "./shape.ts";
import { allocateSmall } from "./slabs.ts";
import { type Complex, HostTensor, Tensor } from "./tensor.ts";
import { encodeText } from "./text.ts";

/** One element as a user may write it. */
export type Scalar = number | bigint | boolean | string | Complex;

/** A scalar, a typed array, or arrays of those to any depth. */
export type Values<T = Scalar> = T | TypedArray | Uint8ClampedArray | readonly Values<T>[];

export function describeValue(value: unknown): string {
  if (DESCRIPTION in Object(value)) return Object(value)[DESCRIPTION];
  if (typeof value === "string") return JSON.stringify(value.slice(0, 40));
  if (value instanceof Tensor) return "a tensor";
  if (Array.isArray(value)) return "an array";
  if (typeof value === "function") return "a function";
  return typeof value === "object" && value !== null
    ? `an object (${value.constructor?.name ?? "Object"})`
    : String(value);
}

/** In a string tensor, a `Uint8Array` is one element. */
function isList(value: unknown, dtype: DType | undefined): value is ArrayLike<unknown> {
  if (Array.isArray(value)) return true;
  return ArrayBuffer.isView(value) && !(value instanceof DataView) && dtype !== "string";
}

/** Follows the first entry of each level, and returns the shape, the first element, and the list that holds it. */
function probe(values: unknown, dtype: DType | undefined): { shape: number[]; first: unknown; row: unknown } {
  const shape: number[] = [];
  let [first, row]: unknown[] = [values];
  while (isList(first, dtype)) {
    if (shape.length === MAX_RANK)
      throw invalidArgument(`The values are nested beyond the limit of ${MAX_RANK} levels.`);
    shape.push(first.length);
    [row, first] = [first, first[0]];
  }
  return { shape, first, row };
}

/** The dtype of each typed array, by its tag, which is the same in every realm and which `Buffer` inherits. */
const TYPED_ARRAY_DTYPES: Readonly<Record<string, DType>> = {
  Float16Array: "float16",
  Float32Array: "float32",
  Float64Array: "float64",
  Int8Array: "int8",
  Int16Array: "int16",
  Int32Array: "int32",
  BigInt64Array: "int64",
  Uint8Array: "uint8",
  Uint8ClampedArray: "uint8",
  Uint16Array: "uint16",
  Uint32Array: "uint32",
  BigUint64Array: "uint64",
};

const dtypeOfArray = (value: unknown): DType | undefined =>
  ArrayBuffer.isView(value) ? TYPED_ARRAY_DTYPES[(value as TypedArray)[Symbol.toStringTag]] : undefined;

/** The dtype that values imply by their JavaScript type. Plain numbers imply none, so that they can take any. */
export function impliedDType(values: unknown): DType | undefined {
  if (typeof values === "number") return undefined;
  const { first, row } = probe(values, undefined);
  if (ArrayBuffer.isView(row)) return dtypeOfArray(row);
  if (typeof first === "string") return "string";
  if (typeof first === "boolean") return "bool";
  if (typeof first === "bigint") return "int64";
  return isComplexValue(first) ? "complex64" : undefined;
}

function isComplexValue(value: unknown): value is Complex {
  const { real, imag } = (value ?? {}) as Partial<Complex>;
  return typeof real === "number" && typeof imag === "number";
}

type Writer = (value: unknown, index: number) => void;

function writerFor(dtype: DType, storage: Storage): Writer {
  const slots = storage as unknown as unknown[];
  const refuse = (value: unknown, reason = ""): never => {
    throw invalidArgument(`Cannot make ${describeValue(value)} into ${dtype}${reason}.`);
  };
  const toNumber = (value: unknown): number =>
    typeof value === "number"
      ? value
      : typeof value === "bigint" || typeof value === "boolean"
        ? Number(value)
        : refuse(value);

  switch (dtypes[dtype].kind) {
    case "float": {
      const encode = dtype === "float16" ? narrowFloat16 : dtype === "bfloat16" ? narrowBfloat16 : undefined;
      return (value, index) => {
        slots[index] = encode ? encode(toNumber(value)) : toNumber(value);
      };
    }
    case "complex":
      return (value, index) => {
        slots[2 * index] = isComplexValue(value) ? value.real : toNumber(value);
        slots[2 * index + 1] = isComplexValue(value) ? value.imag : 0;
      };
    case "bool":
      return (value, index) => {
        const bit = toNumber(value);
        slots[index] = bit === 0 || bit === 1 ? bit : refuse(value, ": only 0 and 1 stand for false and true");
      };
    case "string":
      return (value, index) => {
        if (typeof value === "string") slots[index] = encodeText(value);
        else slots[index] = value instanceof Uint8Array ? new Uint8Array(value) : refuse(value);
      };
    default: {
      const [low, high] = integerRange(dtype);
      const big = isBig(dtype);
      return (value, index) => {
        const whole = typeof value === "bigint" ? value : toNumber(value);
        if (typeof whole === "number" && !Number.isInteger(whole)) refuse(value, ": it is not a whole number");
        if (whole < low || whole > high) refuse(value, `: the range is ${low} to ${high}`);
        if (typeof whole === "number" && !Number.isSafeInteger(whole))
          refuse(value, ": write it as a bigint to be exact");
        slots[index] = big ? BigInt(whole) : Number(whole);
      };
    }
  }
}

/** Whether a typed array can be copied as it is, with no check of each element. */
function copiesDirectly(list: ArrayLike<unknown>, dtype: DType): boolean {
  if (!ArrayBuffer.isView(list) || dtype === "bool" || isHalf(dtype) || dtypes[dtype].width === 2) return false;
  if (dtype === "float32" || dtype === "float64") return typeof list[0] === "number";
  return dtypeOfArray(list) === dtype;
}

/** A tensor of the given values. Without a dtype, plain numbers are float32. With a shape, they are laid out in it. */
export function fromValues<D extends DType>(values: unknown, wanted?: D, shape?: Shape): HostTensor<D> {
  const dtype = wanted === undefined ? (impliedDType(values) ?? "float32") : checkDType(wanted);
  if (isHandle(dtype)) throw invalidArgument(`Cannot make ${describeValue(values)} into a ${dtype} handle.`);
  const own = probe(values, dtype).shape;
  const count = sizeOf(own);
  const storage = allocateSmall(dtype, count) ?? allocate(dtype, count);
  const write = writerFor(dtype, storage);

  let next = 0;
  const visit = (value: unknown, axis: number): void => {
    const list = isList(value, dtype);
    if (list !== axis < own.length || (list && value.length !== own[axis])) {
      throw invalidArgument(
        `The values are not rectangular: the first entries give the shape ${formatShape(own)}, but element ${next} ` +
          `starts ${list ? `an array of ${value.length}` : describeValue(value)} at depth ${axis}.`,
      );
    }
    if (list && wanted === undefined && (dtypeOfArray(value) ?? dtype) !== dtype)
      throw invalidArgument(`The values start as ${dtype}, but then hold ${describeValue(value)}. Give a dtype.`);
    if (!list) write(value, next++);
    else if (axis === own.length - 1 && copiesDirectly(value, dtype)) {
      (storage as Float32Array).set(value as Float32Array, next);
      next += value.length;
    } else for (let i = 0; i < value.length; i++) visit(value[i], axis + 1);
  };
  visit(values, 0);

  const final = shape ? checkShape(shape) : own;
  if (sizeOf(final) !== count) {
    throw invalidArgument(`The shape ${formatShape(final)} needs ${sizeOf(final)} values, but ${count} were given.`);
  }
  return new HostTensor(dtype as D, final, storage as Storage<D>);
}

/** A tensor from little-endian, row-major bytes, or from one array of bytes for each string. */
export function fromRawBytes<D extends DType>(
  bytes: Uint8Array | readonly Uint8Array[],
  dtype: D,
  shape: Shape,
): HostTensor<D> {
  if (checkDType(dtype) === "string") {
    if (!Array.isArray(bytes))
      throw invalidArgument("A string tensor needs an array with one Uint8Array for each element.");
    return fromValues(bytes, dtype, shape);
  }
  if (isHandle(dtype) || !(bytes instanceof Uint8Array)) {
    throw invalidArgument(`Cannot make ${describeValue(bytes)} into the bytes of a ${dtype} tensor.`);
  }
  const checked = checkShape(shape);
  const needed = sizeOf(checked) * dtypes[dtype].bytes;
  if (bytes.length !== needed) {
    throw invalidArgument(`${dtype} ${formatShape(checked)} takes ${needed} bytes, but ${bytes.length} were given.`);
  }
  const tensor = new HostTensor(dtype, checked, allocate(dtype, sizeOf(checked)));
  tensor.rawBytes().set(dtype === "bool" ? bytes.map((byte) => (byte ? 1 : 0)) : bytes);
  return tensor;
}
