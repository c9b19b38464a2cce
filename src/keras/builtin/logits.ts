// A cross-entropy uses the logits when it can find them, since they stay exact where probabilities underflow.

import type { Tensor } from "../../core/tensor.ts";
import { SymbolicTensor } from "../../graph/graph.ts";

const origins = /* @__PURE__ */ new WeakMap<Tensor, Tensor>();

export function rememberLogits(probabilities: Tensor, logits: Tensor): Tensor {
  origins.set(probabilities, logits);
  return probabilities;
}

/**
 * Finds the logits of some predictions, by Keras's rules. Any cross-entropy uses the input of Keras's own softmax or
 * sigmoid activation. In a trace, it also uses the input of the `expected` op.
 */
export function logitsOf(predictions: Tensor, expected: "Softmax" | "Sigmoid"): Tensor | undefined {
  const remembered = origins.get(predictions);
  if (remembered || !(predictions instanceof SymbolicTensor)) return remembered;
  const { type, inputs } = predictions.operation;
  // A constant or a placeholder may represent a tensor from outside the trace, and tapes know only the outer tensor.
  return type === expected && !["Const", "Placeholder"].includes(inputs[0].operation.type) ? inputs[0] : undefined;
}
