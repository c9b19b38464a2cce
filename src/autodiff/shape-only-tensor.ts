import type { DType } from "../core/dtypes.ts";
import { internal } from "../core/errors.ts";
import type { Shape } from "../core/shape.ts";
import { type HostTensor, Tensor } from "../core/tensor.ts";

/** Replaces a forward tensor when the gradient needs only its dtype and shape, so that its memory can be freed. */
export class ShapeOnlyTensor extends Tensor {
  constructor(dtype: DType, shape: Shape) {
    super(dtype, shape);
  }

  /** @internal */
  host(): HostTensor {
    throw internal("a gradient read a tensor that its op does not list in `saves`.");
  }
}
