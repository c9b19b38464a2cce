import type { Tensor } from "../../core/tensor.ts";
import { add, reshapeLike, shapeOf, sub } from "../compose.ts";
import { Range } from "../math/sequences.ts";
import { Prod } from "../reduction/reduce.ts";
import { UnsortedSegmentSum } from "../segment/unsorted.ts";

/**
 * The gradient of an op that only copies elements of `input`, or writes zeros. `move` applies the op to an int32 tensor
 * of positions, which shows where each element came from.
 */
export function gradientOfMove(upstream: Tensor, input: Tensor, move: (labels: Tensor) => Tensor): Tensor {
  const count = Prod({ input: shapeOf(input), reduction_indices: 0 });
  // Labels start at 1, so that a written zero becomes the segment -1, which is dropped.
  const labels = reshapeLike(Range({ start: 1, limit: add(count, 1), delta: 1 }), input);
  const sums = UnsortedSegmentSum({ data: upstream, segment_ids: sub(move(labels), 1), num_segments: count });
  return reshapeLike(sums, input);
}
