import type { DType } from "../../core/dtypes.ts";
import { numbersOf } from "../../core/elements.ts";
import { Composite } from "../../core/nest.ts";
import type { Element, Nested, Tensor } from "../../core/tensor.ts";
import { asInt64, asTensor } from "../sparse/operands.ts";
import type { IndexLike, TensorLike } from "../types.ts";

/** What the rows of a ragged tensor are cut from. */
export type RaggedValues<D extends DType> = RaggedTensor<D> | Tensor<D> | TensorLike<D>;

/** A tensor whose rows differ in length: row `i` is `values` from `rowSplits[i]` up to `rowSplits[i + 1]`. */
export class RaggedTensor<D extends DType = DType> extends Composite {
  /** All the rows, joined. It is itself ragged when there are several ragged dimensions. */
  readonly values: Tensor<D> | RaggedTensor<D>;
  readonly rowSplits: Tensor<"int64">;

  private constructor(values: Tensor<D> | RaggedTensor<D>, rowSplits: Tensor<"int64">) {
    super();
    this.values = values;
    this.rowSplits = rowSplits;
  }

  /** Cuts `values` into rows at `rowSplits`, which rise from 0 to the number of values. */
  static fromRowSplits<D extends DType = "float32">(values: RaggedValues<D>, rowSplits: IndexLike): RaggedTensor<D> {
    return new RaggedTensor<D>(
      values instanceof RaggedTensor ? values : asTensor<D>(values as TensorLike),
      asInt64(rowSplits),
    );
  }

  get dtype(): D {
    return this.values.dtype;
  }

  /** The dense tensor under all the ragged dimensions. */
  get flatValues(): Tensor<D> {
    return this.values instanceof RaggedTensor ? this.values.flatValues : this.values;
  }

  /** The row splits of each ragged dimension, from the outermost. */
  get nestedRowSplits(): Tensor<"int64">[] {
    return [this.rowSplits, ...(this.values instanceof RaggedTensor ? this.values.nestedRowSplits : [])];
  }

  /** The number of ragged dimensions. */
  get raggedRank(): number {
    return this.nestedRowSplits.length;
  }

  /** The same rows, over other flat values. */
  withFlatValues<E extends DType>(flatValues: Tensor<E>): RaggedTensor<E> {
    const values = this.values instanceof RaggedTensor ? this.values.withFlatValues(flatValues) : flatValues;
    return RaggedTensor.fromRowSplits<E>(values, this.rowSplits);
  }

  /** The rows as nested arrays. */
  arraySync(): Nested<Element<D>>[] {
    const values = this.values.arraySync() as Nested<Element<D>>[];
    const splits = Array.from(numbersOf(this.rowSplits.host()));
    return splits.slice(1).map((end, row) => values.slice(splits[row], end));
  }

  /** @internal */
  components(): unknown[] {
    return [this.values, this.rowSplits];
  }

  /** @internal */
  withComponents([values, rowSplits]: [Tensor | RaggedTensor, Tensor<"int64">]): RaggedTensor {
    return new RaggedTensor(values, rowSplits);
  }
}
