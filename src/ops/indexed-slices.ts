import type { DType, IndexDType } from "../core/dtypes.ts";
import { Composite } from "../core/nest.ts";
import type { Tensor } from "../core/tensor.ts";

/** A sparse gradient: row `indices[i]` of a tensor of `denseShape` gets `values[i]`. Repeated rows add up. */
export class IndexedSlices<D extends DType = DType> extends Composite {
  readonly values: Tensor<D>;
  readonly indices: Tensor<IndexDType>;
  readonly denseShape: Tensor<IndexDType>;

  constructor(values: Tensor<D>, indices: Tensor, denseShape: Tensor) {
    super();
    this.values = values;
    this.indices = indices as Tensor<IndexDType>;
    this.denseShape = denseShape as Tensor<IndexDType>;
  }

  get dtype(): D {
    return this.values.dtype;
  }

  /** @internal */
  components(): Tensor[] {
    return [this.values, this.indices, this.denseShape];
  }

  /** @internal */
  withComponents([values, indices, denseShape]: Tensor[]): IndexedSlices {
    return new IndexedSlices(values, indices, denseShape);
  }
}
