import { checkDType, type DType } from "../core/dtypes.ts";
import { formatShape, type PartialShape, type ShapeLike, shapesCompatible, toPartialShape } from "../core/shape.ts";
import type { Tensor } from "../core/tensor.ts";
import type { TensorLike } from "../core/tensor-like.ts";

/** Describes tensors by dtype and partial shape. */
export class TensorSpec<D extends DType = DType> {
  /** -1 stands for any size, and `null` for any rank. */
  readonly shape: PartialShape;
  readonly dtype: D;
  readonly name: string | undefined;

  /** In `shape`, `null` or -1 stands for any size; a `shape` of `null` is any rank. The dtype is float32 by default. */
  constructor(shape: ShapeLike, dtype?: D, name?: string) {
    this.shape = toPartialShape(shape);
    this.dtype = checkDType(dtype ?? "float32") as D;
    this.name = name;
  }

  isCompatibleWith(tensor: Tensor): boolean {
    return tensor.dtype === this.dtype && shapesCompatible(tensor.partialShape, this.shape);
  }

  toString(): string {
    return `${this.dtype} ${formatShape(this.shape)}`;
  }
}

/** A spec, or arrays and plain objects of specs to any depth. */
export type TensorSpecNest = TensorSpec | readonly TensorSpecNest[] | { readonly [key: string]: TensorSpecNest };

/** A tensor in place of each spec: what a traced callback receives. */
export type TensorsFor<S> = {
  -readonly [K in keyof S]: S[K] extends TensorSpec<infer D> ? Tensor<D> : TensorsFor<S[K]>;
};

/** A tensor or plain values in place of each spec: what a caller may give. */
export type ValuesFor<S> = {
  -readonly [K in keyof S]: S[K] extends TensorSpec<infer D> ? TensorLike<D> : ValuesFor<S[K]>;
};
