// The second derivative of batch normalization.

import { indicesUpTo } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul, reshape, sub, sum } from "../compose.ts";
import { Cast } from "../math/cast.ts";
import { Rsqrt } from "../math/exponential.ts";
import { Mean } from "../reduction/reduce.ts";
import { channelAxis } from "./geometry.ts";

/** The gradients of `FusedBatchNormGrad`'s inputs, from those of its outputs. */
export function batchNormCurvature(
  upstream: Record<"x_backprop" | "scale_backprop" | "offset_backprop", Tensor>,
  forward: Record<"y_backprop" | "x" | "scale" | "reserve_space_1" | "reserve_space_2", Tensor>,
  { epsilon, data_format, is_training }: { epsilon: number; data_format: string; is_training: boolean },
): Record<"y_backprop" | "x" | "scale", Tensor> {
  const rank = forward.x.partialShape?.length ?? data_format.length;
  const axis = channelAxis(rank, data_format);
  const others = indicesUpTo(rank).toSpliced(axis, 1);
  const spread = (vector: Tensor): Tensor => reshape(vector, new Array<number>(rank).fill(1).with(axis, -1));
  const mean = (input: Tensor): Tensor => Mean({ input, reduction_indices: others }, { keep_dims: true });
  const narrow = (x: Tensor): Tensor => Cast({ x }, { DstT: forward.x.dtype });

  const [x, dy, ddx] = [forward.x, forward.y_backprop, upstream.x_backprop].map((value) =>
    Cast({ x: value }, { DstT: "float32" }),
  );
  const [scale, ddScale, ddOffset] = [forward.scale, upstream.scale_backprop, upstream.offset_backprop].map(spread);
  const centered = sub(x, is_training ? mean(x) : spread(forward.reserve_space_1));
  const variance = is_training ? mean(mul(centered, centered)) : spread(forward.reserve_space_2);
  const precision = Rsqrt({ x: add(variance, epsilon) });
  const unit = mul(centered, precision);
  const alongUnit = (value: Tensor): Tensor => mean(mul(value, unit));

  // Multiplies by the Jacobian of `unit` for `x`, which is symmetric.
  const throughUnit = (value: Tensor): Tensor =>
    mul(precision, is_training ? sub(sub(value, mean(value)), mul(unit, alongUnit(value))) : value);
  const [pulledDy, pulledDdx] = [throughUnit(dy), throughUnit(ddx)];
  const overlap = mul(ddx, pulledDy);

  let forX = mul(ddScale, pulledDy);
  if (is_training) {
    // The Jacobian itself changes with x.
    const turning = add(mul(alongUnit(dy), pulledDdx), mul(alongUnit(ddx), pulledDy));
    forX = sub(forX, mul(mul(scale, precision), add(mul(unit, mean(overlap)), turning)));
  }
  return {
    y_backprop: narrow(add(add(mul(scale, pulledDdx), mul(ddScale, unit)), ddOffset)),
    x: narrow(forX),
    scale: sum(overlap, others),
  };
}
