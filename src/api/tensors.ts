// Making tensors and variables, and calling any op by name.

import { fromRawBytes, fromValues, type Values } from "../core/create.ts";
import type { DType } from "../core/dtypes.ts";
import { invalidArgument } from "../core/errors.ts";
import { checkOptions } from "../core/options.ts";
import type { Shape } from "../core/shape.ts";
import { type Complex, Tensor } from "../core/tensor.ts";
import { densify } from "../ops/compose.ts";
import { IndexedSlices } from "../ops/indexed-slices.ts";
import { type InitialValue, Variable, type VariableOptions } from "../ops/state/variable.ts";

type Entries<V> = V extends readonly (infer E)[] ? E : V;

interface TypedArrays {
  float32: Float32Array;
  float64: Float64Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array | Uint8ClampedArray;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
}

type DTypeOfElement<E> = [E] extends [never]
  ? "float32"
  : E extends TypedArrays[keyof TypedArrays]
    ? { [D in keyof TypedArrays]: E extends TypedArrays[D] ? D : never }[keyof TypedArrays]
    : E extends bigint
      ? "int64"
      : E extends string
        ? "string"
        : E extends boolean
          ? "bool"
          : E extends Complex
            ? "complex64"
            : E extends readonly unknown[]
              ? DType
              : "float32";

/** The dtype that plain values take when none is given. */
export type ImpliedDType<V> = DTypeOfElement<Entries<Entries<Entries<Entries<Entries<Entries<V>>>>>>>;

export interface TensorOptions<D extends DType = DType> {
  readonly dtype?: D;
  /** Lays the values out in this shape, row by row. */
  readonly shape?: Shape;
}

/**
 * A tensor with a copy of the values: a scalar, a typed array, or nested arrays. Unless a dtype is given, a typed
 * array keeps its own, plain numbers are float32, and bigints are int64. A value that an integer dtype cannot hold is refused.
 */
export function tensor<D extends DType>(values: Values, options: TensorOptions<D> & { readonly dtype: D }): Tensor<D>;
export function tensor<V extends Values>(values: V, options?: TensorOptions<never>): Tensor<ImpliedDType<V>>;
export function tensor(values: Values, options?: TensorOptions): Tensor;
export function tensor(values: Values, options: TensorOptions = {}): Tensor {
  checkOptions("tensor", options, ["dtype", "shape"]);
  return fromValues(values, options.dtype as DType | undefined, options.shape as Shape | undefined);
}

/** A tensor with a copy of little-endian, row-major bytes. Strings take one array of bytes for each element. */
export function fromBytes<D extends DType>(
  bytes: Uint8Array | readonly Uint8Array[],
  options: { readonly dtype: D; readonly shape: Shape },
): Tensor<D> {
  checkOptions("fromBytes", options, ["dtype", "shape"]);
  return fromRawBytes(bytes, options.dtype, options.shape);
}

/** A tensor as it is, a variable's current value, slices made dense, or plain values as `tensor` makes them. */
export function convertToTensor<D extends DType>(
  value: Tensor<D> | IndexedSlices<D>,
  options?: { readonly dtype?: D },
): Tensor<D>;
export function convertToTensor<D extends DType>(
  value: Tensor<D> | IndexedSlices<D> | Values,
  options: { readonly dtype: D },
): Tensor<D>;
export function convertToTensor<V extends Values>(value: V): Tensor<ImpliedDType<V>>;
export function convertToTensor(value: Tensor | IndexedSlices | Values, options?: { readonly dtype?: DType }): Tensor;
export function convertToTensor(
  value: Tensor | IndexedSlices | Values,
  options: { readonly dtype?: DType } = {},
): Tensor {
  const { dtype } = checkOptions("convertToTensor", options, ["dtype"]);
  if (!(value instanceof Tensor || value instanceof IndexedSlices)) return fromValues(value, dtype);
  if (dtype && value.dtype !== dtype)
    throw invalidArgument(`convertToTensor: ${dtype} was asked for, but the tensor is ${value.dtype}. Use tf.cast.`);
  return densify(value).operand();
}

/** A variable that starts with the given value. */
export function variable<D extends DType>(
  initialValue: Tensor<D> | (() => Tensor<D>),
  options?: VariableOptions<D>,
): Variable<D>;
export function variable<D extends DType>(
  initialValue: InitialValue<D>,
  options: VariableOptions<D> & { readonly dtype: D },
): Variable<D>;
export function variable<V extends Values>(
  initialValue: V | (() => V),
  options?: VariableOptions<never>,
): Variable<ImpliedDType<V>>;
export function variable(initialValue: InitialValue<DType>, options?: VariableOptions): Variable {
  checkOptions("variable", options, ["dtype", "trainable", "name", "shape"]);
  return new Variable(initialValue, options);
}
