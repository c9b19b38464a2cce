// A cross-entropy works from logits where it can find them, since those stay exact where probabilities underflow.

import type { Tensor } from "../../core/tensor.ts";
import { SymbolicTensor } from "../../graph/graph.ts";

const origins = /* @__PURE__ */ new WeakMap<Tensor, Tensor>();

export function rememberLogits(probabilities: Tensor, logits: Tensor): Tensor {
  origins.set(probabilities, logits);
  return probabilities;
}

/**
 * The logits behind some predictions, by Keras's rules. Its own softmax and sigmoid give up their input to any
 * cross-entropy, even one of the other kind. In a trace, so does the plain op that the cross-entropy expects.
 */
export function logitsOf(predictions: Tensor, expected: "Softmax" | "Sigmoid"): Tensor | undefined {
  const remembered = origins.get(predictions);
  if (remembered || !(predictions instanceof SymbolicTensor)) return remembered;
  const { type, inputs } = predictions.operation;
  // A constant or a placeholder may stand in for a tensor from outside the trace, which is the one that tapes know.
  return type === expected && !["Const", "Placeholder"].includes(inputs[0].operation.type) ? inputs[0] : undefined;
}
