// Reading and changing shapes, and the functions that leave a tensor's elements as they are.

import type { DType, IndexDType, NumericDType, QuantizedDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import { type ShapeLike, toPartialShape, UNKNOWN, unguardSize } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Bitcast, EnsureShape, IdentityN } from "../../ops/array/identities.ts";
import { BroadcastArgs, BroadcastTo, ExpandDims, Rank, Reshape, Shape, Size, Squeeze } from "../../ops/array/shapes.ts";
import { Identity, StopGradient } from "../../ops/basic.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import { type SizesLike, toMatchingSizes, toSizes } from "./arguments.ts";

export interface ShapeOptions<D extends IndexDType = IndexDType> {
  /** The dtype of the result; int32 by default. */
  readonly outType?: D;
}

/** The sizes of `x` as a vector. Unlike `x.shape`, it also gives the sizes that are unknown while tracing. */
export function shape<D extends IndexDType = "int32">(x: TensorLike, options?: ShapeOptions<D>): Tensor<NoInfer<D>> {
  return Shape({ input: x }, { out_type: checkOptions("shape", options, ["outType"]).outType }) as Tensor<D>;
}

/** The number of elements of `x`, as a scalar. */
export function size<D extends IndexDType = "int32">(x: TensorLike, options?: ShapeOptions<D>): Tensor<NoInfer<D>> {
  return Size({ input: x }, { out_type: checkOptions("size", options, ["outType"]).outType }) as Tensor<D>;
}

/** The number of axes of `x`, as a scalar. */
export function rank(x: TensorLike): Tensor<"int32"> {
  return Rank({ input: x }) as Tensor<"int32">;
}

/** The same elements in another shape. One size may be -1, and is then inferred. */
export function reshape<D extends DType = "float32">(x: TensorLike<D>, shape: SizesLike): Tensor<D> {
  // One unknown size from another tensor's `shape` is inferred, like a -1.
  const sizes = Array.isArray(shape) ? shape.map(unguardSize) : [];
  const isInferred = sizes.filter((size) => size === UNKNOWN).length === 1;
  return Reshape({ tensor: x, shape: toSizes(isInferred ? sizes : shape) }) as Tensor<D>;
}

/** Inserts an axis of size 1. An `axis` of -1 puts it last. */
export function expandDims<D extends DType = "float32">(x: TensorLike<D>, axis: IndexLike): Tensor<D> {
  return ExpandDims({ input: x, dim: axis }) as Tensor<D>;
}

export interface SqueezeOptions {
  /** The axes to remove, which must have size 1. By default, all that do. */
  readonly axis?: number | readonly number[];
}

/** Removes axes of size 1. */
export function squeeze<D extends DType = "float32">(x: TensorLike<D>, options?: SqueezeOptions): Tensor<D> {
  return Squeeze(
    { input: x },
    { squeeze_dims: [checkOptions("squeeze", options, ["axis"]).axis ?? []].flat() },
  ) as Tensor<D>;
}

/** `x` stretched to a shape by NumPy's rules of broadcasting. */
export function broadcastTo<D extends DType = "float32">(x: TensorLike<D>, shape: SizesLike): Tensor<D> {
  return BroadcastTo({ input: x, shape: toSizes(shape) }) as Tensor<D>;
}

/** The shape that two shapes broadcast to, as a vector. */
export function broadcastDynamicShape(a: SizesLike, b: SizesLike): Tensor<IndexDType> {
  const [s0, s1] = toMatchingSizes(a, b);
  return BroadcastArgs({ s0, s1 }) as Tensor<IndexDType>;
}

/** Returns `x`, and checks its shape at run time. While tracing, the result has this static shape. */
export function ensureShape<D extends DType = "float32">(x: TensorLike<D>, shape: ShapeLike): Tensor<D> {
  return EnsureShape({ input: x }, { shape: toPartialShape(shape) }) as Tensor<D>;
}

/** A tensor with the value that `x` has now. */
export function identity<D extends DType = "float32">(x: TensorLike<D>): Tensor<D> {
  return Identity({ input: x }) as Tensor<D>;
}

/** `identity` for several tensors of any dtypes, in one op. */
export function identityN<const T extends readonly Tensor[]>(
  values: T,
): { -readonly [K in keyof T]: Tensor<T[K]["dtype"]> } {
  return IdentityN({ input: values }) as never;
}

/** The value of `x`, through which no gradient flows. */
export function stopGradient<D extends DType = "float32">(x: TensorLike<D>): Tensor<D> {
  return StopGradient({ input: x }) as Tensor<D>;
}

/** The same bits as another dtype. A narrower one adds a last axis, and a wider one takes it away. */
export function bitcast<D extends NumericDType | QuantizedDType>(
  x: TensorLike<NumericDType | QuantizedDType>,
  dtype: D,
): Tensor<D> {
  return Bitcast({ input: x }, { type: dtype }) as Tensor<D>;
}
