import { partialSizeOf, UNKNOWN } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../../ops/array/joins.ts";
import { Slice } from "../../ops/array/slices.ts";
import { reshape, shapeOf } from "../../ops/compose.ts";
import { Layer } from "./layer.ts";

/** Makes each example one vector. */
export class Flatten extends Layer {
  protected call(input: Tensor): Tensor {
    const features = partialSizeOf(input.shape.slice(1));
    if (features > 0) return reshape(input, [UNKNOWN, features]);
    const batch = Slice({ input: shapeOf(input), begin: [0], size: [1] });
    return reshape(input, ConcatV2({ values: [batch, [features]], axis: 0 }));
  }
}
