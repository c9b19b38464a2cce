import type { Tensor } from "../../core/tensor.ts";

type Squashing = "softmax" | "sigmoid";

const origins = /* @__PURE__ */ new WeakMap<Tensor, { logits: Tensor; by: Squashing }>();

export function rememberLogits(probabilities: Tensor, logits: Tensor, by: Squashing): Tensor {
  origins.set(probabilities, { logits, by });
  return probabilities;
}

/** What a softmax or a sigmoid was taken of. A cross-entropy works from that, since it is exact where probabilities underflow. */
export function logitsOf(probabilities: Tensor, by: Squashing = "softmax"): Tensor | undefined {
  const origin = origins.get(probabilities);
  return origin?.by === by ? origin.logits : undefined;
}
