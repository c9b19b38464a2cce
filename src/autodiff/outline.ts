import type { DType } from "../core/dtypes.ts";
import { internal } from "../core/errors.ts";
import type { Shape } from "../core/shape.ts";
import { type HostTensor, Tensor } from "../core/tensor.ts";

/** Stands in for a forward tensor whose value no gradient needs, so that its memory can be freed. */
export class Outline extends Tensor {
  constructor(dtype: DType, shape: Shape) {
    super(dtype, shape);
  }

  /** @internal */
  host(): HostTensor {
    throw internal("a gradient read a tensor that its op does not list in `saves`.");
  }
}
