// Maps between activations and their Keras names.

import type { Tensor } from "../core/tensor.ts";
import * as builtin from "./builtin/activations.ts";
import { nameIn } from "./builtin/resolve.ts";
import { lookUp } from "./names.ts";
import { findRegistered, Serializable } from "./serialization.ts";

export { logitsOf } from "./builtin/logits.ts";

export type ActivationName =
  | "celu"
  | "elu"
  | "exponential"
  | "gelu"
  | "glu"
  | "hard_shrink"
  | "hard_sigmoid"
  | "hard_silu"
  | "hard_swish"
  | "hard_tanh"
  | "leaky_relu"
  | "linear"
  | "log_sigmoid"
  | "log_softmax"
  | "mish"
  | "relu"
  | "relu6"
  | "selu"
  | "sigmoid"
  | "silu"
  | "soft_shrink"
  | "softmax"
  | "softplus"
  | "softsign"
  | "sparse_plus"
  | "sparse_sigmoid"
  | "sparsemax"
  | "squareplus"
  | "swish"
  | "tanh"
  | "tanh_shrink";

/** An activation by name, any function of a tensor, or a layer without weights such as `LeakyReLU`. */
export type ActivationLike = ActivationName | ((x: Tensor) => Tensor) | { apply(x: Tensor): Tensor };

export type Activate = (x: Tensor) => Tensor;

/** Of two names for a function, the first is the one that Keras writes. */
const activations = (): Record<ActivationName, Activate> => ({
  celu: builtin.celu,
  elu: builtin.elu,
  exponential: builtin.exponential,
  gelu: builtin.gelu,
  glu: builtin.glu,
  hard_shrink: builtin.hardShrink,
  hard_sigmoid: builtin.hardSigmoid,
  hard_silu: builtin.hardSilu,
  hard_swish: builtin.hardSilu,
  hard_tanh: builtin.hardTanh,
  leaky_relu: builtin.leakyRelu,
  linear: builtin.linear,
  log_sigmoid: builtin.logSigmoid,
  log_softmax: builtin.logSoftmax,
  mish: builtin.mish,
  relu: builtin.relu,
  relu6: builtin.relu6,
  selu: builtin.selu,
  sigmoid: builtin.sigmoid,
  silu: builtin.silu,
  soft_shrink: builtin.softShrink,
  softmax: builtin.softmax,
  softplus: builtin.softplus,
  softsign: builtin.softsign,
  sparse_plus: builtin.sparsePlus,
  sparse_sigmoid: builtin.sparseSigmoid,
  sparsemax: builtin.sparsemax,
  squareplus: builtin.squareplus,
  swish: builtin.silu,
  tanh: builtin.tanh,
  tanh_shrink: builtin.tanhShrink,
});

export function getActivation(activation?: ActivationLike | null): Activate {
  if (activation instanceof Serializable) return (x) => (activation as { apply: Activate }).apply(x);
  const given = nameIn(activation) ?? "linear";
  const own = typeof given === "string" ? findRegistered(given) : given;
  return typeof own === "function" ? (own as Activate) : lookUp(activations(), given, "activation");
}

/** Keras's name for an activation, if it has one. */
export function nameOfActivation(activation: ActivationLike): string | undefined {
  const activate = getActivation(activation);
  return Object.entries(activations()).find(([, known]) => known === activate)?.[0];
}
