import type { Tensor } from "../core/tensor.ts";
import { Sigmoid } from "../ops/math/exponential.ts";
import { Tanh } from "../ops/math/hyperbolic.ts";
import { Relu } from "../ops/nn/activations.ts";
import { Softmax } from "../ops/nn/softmax.ts";
import { lookUp } from "./names.ts";

export type ActivationName = "linear" | "relu" | "sigmoid" | "softmax" | "tanh";

/** An activation by name, or any function of a tensor. */
export type ActivationLike = ActivationName | ((x: Tensor) => Tensor);

const logitsByProbabilities = new WeakMap<Tensor, Tensor>();

/** What a softmax was taken of. A cross-entropy works from that, as in Keras, since it is exact where probabilities underflow. */
export const logitsOf = (probabilities: Tensor): Tensor | undefined => logitsByProbabilities.get(probabilities);

const ACTIVATIONS: Record<ActivationName, (x: Tensor) => Tensor> = {
  linear: (x) => x,
  relu: (features) => Relu({ features }),
  sigmoid: (x) => Sigmoid({ x }),
  tanh: (x) => Tanh({ x }),
  softmax(logits) {
    const probabilities = Softmax({ logits });
    logitsByProbabilities.set(probabilities, logits);
    return probabilities;
  },
};

export function getActivation(activation: ActivationLike = "linear"): (x: Tensor) => Tensor {
  return typeof activation === "function" ? activation : lookUp(ACTIVATIONS, activation, "activation");
}
