import { fromValues, type Values } from "../../core/create.ts";
import type { DType } from "../../core/dtypes.ts";
import { Composite } from "../../core/nest.ts";
import { exposeShape, formatShape, guardSize, type PartialShape, partialSizeOf, type Shape } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { shapeFrom } from "../../ops/inference.ts";
import { checkSparse } from "../../ops/sparse/entries.ts";
import { operand } from "../math/operands.ts";
import type { IndexLike, UncheckedTensor } from "../types.ts";
import { asInt64 } from "./operands.ts";

/** A sparse tensor of dtype `D`, or one whose dtype the compiler does not know exactly. */
export type SparseLike<D extends DType = DType> =
  SparseTensor<D> | (SparseTensor & { readonly values: UncheckedTensor });

/** A tensor of which only some elements are stored: `values[i]` lies at `indices[i]`, and all the rest are zero. */
export class SparseTensor<D extends DType = DType> extends Composite {
  /** The coordinates of each value, as `[count, rank]`. Most functions need them in row-major order. */
  readonly indices: Tensor<"int64">;
  readonly values: Tensor<D>;
  readonly denseShape: Tensor<"int64">;

  /** Plain values take the dtype that `tf.tensor` gives them. */
  constructor(indices: IndexLike, values: Tensor<D> | (DType extends D ? Values : never), denseShape: IndexLike) {
    super();
    this.denseShape = asInt64(denseShape);
    // An empty array does not say how many columns it has.
    const isBare = Array.isArray(indices) && indices.length === 0;
    this.indices = isBare
      ? fromValues([], "int64", [0, Math.max(partialSizeOf(this.denseShape.partialShape), 0)])
      : asInt64(indices);
    this.values = operand(values) as Tensor<D>;
    checkSparse(this.indices.info(), this.values.info(), this.denseShape.info());
  }

  get dtype(): D {
    return this.values.dtype;
  }

  /** The dense shape. A size that is unknown while tracing throws when it is used as a number. */
  get shape(): Shape | null {
    return this.staticShape?.map(guardSize) ?? null;
  }

  /** As `shape`, with -1 for an unknown size. */
  get staticShape(): PartialShape {
    return exposeShape(shapeFrom(this.denseShape.info(), "denseShape"));
  }

  /** A sparse tensor with other values at the same indices. */
  withValues<E extends DType>(values: Tensor<E>): SparseTensor<E> {
    return new SparseTensor<E>(this.indices, values, this.denseShape);
  }

  /** The dtype, the shape, the indices and the values. */
  override toString(): string {
    return `SparseTensor ${this.dtype} ${formatShape(this.staticShape)}\nindices: ${String(this.indices)}\nvalues: ${String(this.values)}`;
  }

  /** @internal */
  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return this.toString();
  }

  /** @internal */
  components(): Tensor[] {
    return [this.indices, this.values, this.denseShape];
  }

  /** @internal */
  withComponents([indices, values, denseShape]: Tensor[]): SparseTensor {
    return new SparseTensor<DType>(indices, values, denseShape);
  }
}
