// Activation functions, each with the op that is its gradient.

import type { SizedInfo } from "../../compiler/sized-info.ts";
import { select, type Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { type DType, floatTypes, realTypes } from "../../core/dtypes.ts";
import { mergeShapes } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { mul, neg, zerosLike } from "../compose.ts";
import { defineOp } from "../define.ts";

function activation(types: readonly DType[]) {
  return {
    inputs: { features: "T" },
    outputs: { activations: "T" },
    attrs: { T: attr.type(types) },
    symbolic: true,
    isElementwise: true,
    shape: ({ features }: { features: SizedInfo }) => features.shape,
  } as const;
}

/** The signature of a gradient that is worked out from the activation's input. */
function gradientFromFeatures(types: readonly DType[]) {
  return {
    inputs: { gradients: "T", features: "T" },
    outputs: { backprops: "T" },
    attrs: { T: attr.type(types) },
    symbolic: true,
    isElementwise: true,
    shape: ({ gradients, features }: Record<"gradients" | "features", SizedInfo>) =>
      mergeShapes(gradients.shape, features.shape, "gradients and features"),
  } as const;
}

/** The signature of a gradient that is worked out from the activation's output. */
const gradientFromOutputs = {
  inputs: { gradients: "T", outputs: "T" },
  outputs: { backprops: "T" },
  attrs: { T: attr.type(floatTypes) },
  symbolic: true,
  isElementwise: true,
  shape: ({ gradients, outputs }: Record<"gradients" | "outputs", SizedInfo>) =>
    mergeShapes(gradients.shape, outputs.shape, "gradients and outputs"),
} as const;

/** A product and not a select, so that a NaN or infinite gradient propagates, as it does in TensorFlow. */
const masked = (gradients: Value, mask: Value): Value => gradients.mul(mask.cast(gradients.dtype));

/** The second derivative of a piecewise linear function. */
const noCurvature = (_: Tensor, { features }: { features: Tensor }): Tensor => zerosLike(features);

export const Relu = defineOp("Relu", {
  ...activation([...realTypes, "qint8"]),
  lower: ({ features }) => features.max(0),
  gradient: {
    saves: ["activations"],
    features: (gradients, { activations }) => ReluGrad({ gradients, features: activations }),
  },
});

export const ReluGrad = defineOp("ReluGrad", {
  ...gradientFromFeatures(realTypes),
  lower: ({ gradients, features }) => masked(gradients, features.gt(0)),
  gradient: {
    saves: ["features"],
    gradients: (gradients, { features }) => ReluGrad({ gradients, features }),
    features: noCurvature,
  },
});

export const Relu6 = defineOp("Relu6", {
  ...activation(realTypes),
  lower: ({ features }) => features.max(0).min(6),
  gradient: {
    saves: ["activations"],
    features: (gradients, { activations }) => Relu6Grad({ gradients, features: activations }),
  },
});

export const Relu6Grad = defineOp("Relu6Grad", {
  ...gradientFromFeatures(realTypes),
  lower: ({ gradients, features }) => masked(gradients, features.gt(0).and(features.lt(6))),
  gradient: {
    saves: ["features"],
    gradients: (gradients, { features }) => Relu6Grad({ gradients, features }),
    features: noCurvature,
  },
});

const leakyAttrs = { alpha: attr.float(0.2), T: attr.type(floatTypes, "float32") };

export const LeakyRelu = defineOp("LeakyRelu", {
  ...activation(floatTypes),
  attrs: leakyAttrs,
  // A select, because max(x, alpha * x) is wrong once alpha exceeds 1.
  lower: ({ features: x }, { alpha }) => select(x.gt(0), x, x.mul(alpha)),
  gradient: {
    saves: ["features"],
    features: (gradients, { features }, attrs) => LeakyReluGrad({ gradients, features }, attrs),
  },
});

export const LeakyReluGrad = defineOp("LeakyReluGrad", {
  ...gradientFromFeatures(floatTypes),
  attrs: leakyAttrs,
  lower: ({ gradients, features }, { alpha }) => select(features.gt(0), gradients, gradients.mul(alpha)),
  gradient: {
    saves: ["features"],
    gradients: (gradients, { features }, attrs) => LeakyReluGrad({ gradients, features }, attrs),
    features: noCurvature,
  },
});

/** The slopes of Elu and Selu grow at the same rate as a negative output, and are constant elsewhere. */
function exponentialCurvature(
  upstream: Tensor,
  { gradients, outputs }: Record<"gradients" | "outputs", Tensor>,
): Tensor {
  return ReluGrad({ gradients: mul(upstream, gradients), features: neg(outputs) });
}

export const Elu = defineOp("Elu", {
  ...activation(floatTypes),
  lower: ({ features: x }) => select(x.lt(0), x.apply("expm1"), x),
  gradient: {
    saves: ["activations"],
    features: (gradients, { activations }) => EluGrad({ gradients, outputs: activations }),
  },
});

export const EluGrad = defineOp("EluGrad", {
  ...gradientFromOutputs,
  lower: ({ gradients, outputs }) => select(outputs.lt(0), outputs.add(1).mul(gradients), gradients),
  gradient: {
    saves: ["gradients", "outputs"],
    gradients: (gradients, { outputs }) => EluGrad({ gradients, outputs }),
    outputs: exponentialCurvature,
  },
});

// From Klambauer and others, "Self-Normalizing Neural Networks": lambda, and lambda times alpha.
const SELU_SCALE = 1.0507009873554805;
const SELU_DEPTH = 1.7580993408473768;

export const Selu = defineOp("Selu", {
  ...activation(floatTypes),
  lower: ({ features: x }) => select(x.lt(0), x.apply("expm1").mul(SELU_DEPTH), x.mul(SELU_SCALE)),
  gradient: {
    saves: ["activations"],
    features: (gradients, { activations }) => SeluGrad({ gradients, outputs: activations }),
  },
});

export const SeluGrad = defineOp("SeluGrad", {
  ...gradientFromOutputs,
  lower: ({ gradients, outputs }) => gradients.mul(select(outputs.lt(0), outputs.add(SELU_DEPTH), SELU_SCALE)),
  gradient: {
    saves: ["gradients", "outputs"],
    gradients: (gradients, { outputs }) => SeluGrad({ gradients, outputs }),
    outputs: exponentialCurvature,
  },
});

export const Softplus = defineOp("Softplus", {
  ...activation(floatTypes),
  // log(1 + exp(x)), in a form that cannot overflow.
  lower: ({ features: x }) => x.max(0).add(x.abs().neg().exp().apply("log1p")),
  gradient: { saves: ["features"], features: (gradients, { features }) => SoftplusGrad({ gradients, features }) },
});

export const SoftplusGrad = defineOp("SoftplusGrad", {
  ...gradientFromFeatures(floatTypes),
  lower: ({ gradients, features }) => gradients.div(features.neg().exp().add(1)),
  gradient: {
    saves: ["features", "backprops"],
    gradients: (gradients, { features }) => SoftplusGrad({ gradients, features }),
    // The slope of sigmoid(x) is sigmoid(x) * sigmoid(-x).
    features: (upstream, { features, backprops }) =>
      SoftplusGrad({ gradients: mul(upstream, backprops), features: neg(features) }),
  },
});

export const Softsign = defineOp("Softsign", {
  ...activation(floatTypes),
  lower: ({ features: x }) => x.div(x.abs().add(1)),
  gradient: { saves: ["features"], features: (gradients, { features }) => SoftsignGrad({ gradients, features }) },
});

export const SoftsignGrad = defineOp("SoftsignGrad", {
  ...gradientFromFeatures(floatTypes),
  lower: ({ gradients, features }) => gradients.div(features.abs().add(1).square()),
});
