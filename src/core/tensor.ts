/// <reference lib="esnext.disposable" preserve="true" />

import type { Handler } from "./context.ts";
import {
  type ComplexDType,
  type Content,
  type DType,
  dtypes,
  type Handle,
  type HandleDType,
  isHalf,
  isHandle,
  type Storage,
  type TypedArray,
  type TypedArrayTypes,
} from "./dtypes.ts";
import { failedPrecondition, invalidArgument, resourceExhausted } from "./errors.ts";
import { formatValues } from "./format.ts";
import { widen } from "./half.ts";
import type { Lease } from "./lease.ts";
import { exposeShape, formatShape, guardSize, type PartialShape, partialSizeOf, type Shape } from "./shape.ts";
import { decodeText } from "./text.ts";
import { requireExactSizes, UNKNOWN_SIZE } from "./unknown-size.ts";

/** A complex number, as `array()` gives it and `tensor()` takes it. */
export interface Complex {
  readonly real: number;
  readonly imag: number;
}

/** What `data()` gives: the typed array of the dtype, float32 for 16-bit floats, and text for strings. */
export type Data<D extends DType> = D extends "float16" | "bfloat16"
  ? Float32Array
  : D extends "string"
    ? string[]
    : D extends keyof TypedArrayTypes
      ? TypedArrayTypes[D]
      : never;

/** One element as a JavaScript value. */
export type Element<D extends DType> = D extends "int64" | "uint64"
  ? bigint
  : D extends "bool"
    ? boolean
    : D extends "string"
      ? string
      : D extends ComplexDType
        ? Complex
        : D extends HandleDType
          ? never
          : number;

/** A value, or arrays of values to any depth. */
export type Nested<T> = T | Nested<T>[];

/**
 * What `array()` gives. A tensor's type does not have its rank, so this can be used at any: index it once for each axis, or
 * assign it to `number[][]` or the like.
 */
export type AnyDepth<T> = AnyDepth<T>[] & T;

/** What `bytes()` gives: little-endian, row-major bytes, or one array of bytes for each string. */
export type Bytes<D extends DType> = D extends "string" ? Uint8Array[] : Uint8Array;

/** What is known of a tensor before an op runs. Shape functions work on this. */
export interface TensorInfo {
  readonly dtype: DType;
  readonly shape: PartialShape;
  /** The value, where it is known. It always is when the op runs. */
  readonly value?: HostTensor;
  /** The known elements of a small integer vector or scalar whose value is known in part, such as a shape. */
  readonly partialValue?: readonly (number | null)[];
  /** What a resource or variant holds. */
  readonly content?: Content;
}

/** The key of a member that exists only in types. It lets a signature tell a wide dtype from an exact one. */
export declare const mayHaveDType: unique symbol;

export interface Tensor<D extends DType = DType> {
  [mayHaveDType](dtype: D): void;
}

/** An immutable array of any rank. The garbage collector frees it. */
// biome-ignore lint/suspicious/noUnsafeDeclarationMerging: the merged member is never read
export abstract class Tensor<D extends DType = DType> {
  declare readonly dtype: D;

  /**
   * What is known of the shape. Tensors and cached plans share this array, so users only ever get copies of it.
   * @internal
   */
  declare readonly partialShape: PartialShape;

  /** @internal */
  constructor(dtype: D, partialShape: PartialShape) {
    this.dtype = dtype;
    this.partialShape = partialShape;
  }

  /**
   * The handler for ops on a tensor that is not in host memory, unless the context has a handler of its own.
   * @internal
   */
  get handler(): Handler | undefined {
    return undefined;
  }

  /**
   * False while `host()` must wait for `settled()`.
   * @internal
   */
  get hasArrived(): boolean {
    return true;
  }

  /**
   * The value in host memory. Throws where there is none to read now.
   * @internal
   */
  abstract host(): HostTensor<D>;

  /**
   * The value in host memory, once it has arrived.
   * @internal
   */
  async settled(): Promise<HostTensor<D>> {
    return this.host();
  }

  /**
   * What an op receives when it is given this object. A variable gives its current value.
   * @internal
   */
  operand(): Tensor<D> {
    return this;
  }

  /** @internal */
  info(): TensorInfo {
    return { dtype: this.dtype, shape: this.partialShape };
  }

  /**
   * The size of each dimension. While a function is traced, a size that is not known yet throws when it is used as a
   * number. `tf.shape` gives such a size as a tensor, and `staticShape` tells which are known.
   */
  get shape(): Shape {
    return exposeShape(this.dims, UNKNOWN_SIZE);
  }

  /** What is known of the shape while a function is traced: -1 for an unknown size, and `null` for an unknown rank. */
  get staticShape(): PartialShape {
    return exposeShape(this.partialShape);
  }

  /**
   * `shape` for the library's own code: not copied, and with -1 for an unknown size.
   * @internal
   */
  get dims(): Shape {
    if (this.partialShape) return this.partialShape;
    requireExactSizes();
    throw failedPrecondition(
      "This tensor's rank is not known until the function runs. Use tf.shape(tensor) or tf.rank(tensor), " +
        "or give the function a more exact inputSignature.",
    );
  }

  get rank(): number {
    return this.dims.length;
  }

  /** The number of elements. As in `shape`, one that is not known yet throws when it is used as a number. */
  get size(): number {
    return guardSize(partialSizeOf(this.partialShape));
  }

  /** This tensor, typed with the dtype that it is checked to have. */
  ensureDType<E extends DType>(dtype: E): Tensor<E> {
    if ((dtype as DType) !== this.dtype)
      throw invalidArgument(`Expected a ${dtype} tensor, but this one is ${this.dtype}.`);
    return this as Tensor as Tensor<E>;
  }

  /** A flat, row-major copy of the elements. Complex numbers interleave their real and imaginary parts. */
  dataSync(): Data<D> {
    const { dtype, storage } = readable(this);
    if (dtype === "string") return (storage as Uint8Array[]).map(decodeText) as Data<D>;
    return (isHalf(dtype) ? widen(dtype, storage as Uint16Array) : storage.slice()) as Data<D>;
  }

  /** As `dataSync`, but waits for a value that is still on a device. */
  async data(): Promise<Data<D>> {
    return (await this.settled()).dataSync();
  }

  /** The elements as nested arrays; a scalar gives its one value. */
  // The dtype comes from `this`, since `D` in the result would keep a `Tensor<D>` from being a `Tensor`.
  arraySync<E extends DType>(this: { readonly dtype: E }): AnyDepth<Element<E>> {
    const tensor = readable(this as Tensor<E>);
    checkNestedSize(tensor.dims);
    let next = 0;
    const build = (axis: number): unknown =>
      axis === tensor.rank
        ? tensor.elementAt(next++)
        : Array.from({ length: tensor.dims[axis] }, () => build(axis + 1));
    return build(0) as AnyDepth<Element<E>>;
  }

  /** As `arraySync`, but waits for a value that is still on a device. */
  async array<E extends DType>(this: { readonly dtype: E }): Promise<AnyDepth<Element<E>>> {
    return (await (this as Tensor<E>).settled()).arraySync();
  }

  /** The value of a tensor that has exactly one element. */
  item(): Element<D> {
    const tensor = readable(this);
    if (tensor.size !== 1) {
      throw invalidArgument(`item() needs exactly one element, but the shape is ${formatShape(tensor.dims)}.`);
    }
    return tensor.elementAt(0) as Element<D>;
  }

  /** A copy of the exact bytes: the inverse of `fromBytes`. */
  async bytes(): Promise<Bytes<D>> {
    const tensor = readable(await this.settled());
    if (tensor.dtype === "string")
      return (tensor.storage as Uint8Array[]).map((text) => new Uint8Array(text)) as Bytes<D>;
    return tensor.rawBytes().slice() as Bytes<D>;
  }

  /** The dtype, the shape and, where they can be read, the first and last values along each axis. */
  toString(): string {
    return `Tensor ${this.dtype} ${formatShape(this.partialShape)}`;
  }

  /** Frees the tensor's memory on a GPU now, as `using` does at the end of a block. Elsewhere it does nothing. */
  [Symbol.dispose](): void {}

  /**
   * Notes that a variable, a tape or the queue holds this tensor, so that disposing of it must free nothing.
   * @internal
   */
  keep(): void {}

  /** Keeps `a + b` and `a > b` from quietly working on text. */
  [Symbol.toPrimitive](hint: string): string {
    if (hint === "string") return this.toString();
    throw invalidArgument(
      "JavaScript's operators do not work on tensors. Use tf.add, tf.greater and the like, item() for a " +
        "scalar's value, or toString() for text.",
    );
  }

  /** @internal */
  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return this.toString();
  }
}

/** Nested arrays lie on JavaScript's heap, and an engine that runs out of that ends the process. */
const [MAX_NESTED_VALUES, MAX_NESTED_ARRAYS] = [2 ** 26, 2 ** 24];

function checkNestedSize(shape: Shape): void {
  let [arrays, values] = [0, 1];
  for (const size of shape) [arrays, values] = [arrays + values, values * size];
  if (arrays <= MAX_NESTED_ARRAYS && values <= MAX_NESTED_VALUES) return;
  throw resourceExhausted(
    `The shape ${formatShape(shape)} is beyond the limit of ${MAX_NESTED_VALUES} values in ${MAX_NESTED_ARRAYS} ` +
      "nested arrays. Use data(), which gives one flat typed array.",
  );
}

function readable(tensor: Tensor): HostTensor {
  if (isHandle(tensor.dtype))
    throw invalidArgument(`A ${tensor.dtype} tensor is a handle, and has no elements to read.`);
  return tensor.host();
}

/** A tensor whose elements lie in host memory. Nothing writes to `storage` once an op has returned it. */
export class HostTensor<D extends DType = DType> extends Tensor<D> {
  declare readonly storage: Storage<D>;

  constructor(dtype: D, shape: Shape, storage: Storage<D>) {
    super(dtype, shape);
    this.storage = storage;
  }

  /** @internal */
  host(): HostTensor<D> {
    return this;
  }

  /** @internal */
  override info(): TensorInfo {
    const content = isHandle(this.dtype) ? (this.storage as Handle[])[0]?.content : undefined;
    return { dtype: this.dtype, shape: this.partialShape, value: this, content };
  }

  /** Whether the elements are only on the GPU, so that `storage` must wait for `settled()`. */
  get isOnDevice(): boolean {
    return false;
  }

  /**
   * The lease on the memory of a GPU's result. Its first holder is the call that launched the kernel.
   * @internal
   */
  get deviceLease(): Lease | undefined {
    return undefined;
  }

  /** The deferred bounds checks of a tensor on the GPU, unless all have passed. It rejects with the error of one that fails. */
  get checks(): Promise<void> | undefined {
    return undefined;
  }

  /** The same storage under another shape of the same size. */
  withShape(shape: Shape): HostTensor<D> {
    return new HostTensor(this.dtype, shape, this.storage);
  }

  /** The storage of a dtype of fixed size as bytes, not copied. */
  rawBytes(): Uint8Array {
    const { buffer, byteOffset, byteLength } = this.storage as TypedArray;
    return new Uint8Array(buffer, byteOffset, byteLength);
  }

  elementAt(index: number): Element<DType> {
    const dtype: DType = this.dtype;
    const { storage } = this;
    if (dtype === "string") return decodeText(storage[index] as Uint8Array);
    if (dtype === "bool") return storage[index] !== 0;
    if (isHalf(dtype)) return widen(dtype, (storage as Uint16Array).subarray(index, index + 1))[0];
    if (dtypes[dtype].width === 2)
      return { real: storage[2 * index] as number, imag: storage[2 * index + 1] as number };
    return storage[index] as number | bigint;
  }

  override toString(): string {
    if (isHandle(this.dtype)) return super.toString();
    return `${super.toString()}\n${formatValues(this.dtype, this.dims, (index) => this.elementAt(index))}`;
  }
}
