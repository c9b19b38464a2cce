// Softmax over the last axis, and the cross-entropies built on it.

import { checkedIndices, iota } from "../../compiler/builders.ts";
import { broadcastAll, select, type Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { floatTypes, indexTypes } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { broadcastShapes, mergeDims, withRank, withRankAtLeast } from "../../core/shape.ts";
import { equals } from "../../core/size.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul, neg, reshape, sub, sum, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";

/** Each row is shifted so that its largest logit is 0, which keeps the exponentials from overflowing. */
function normalized(logits: Value): { probabilities: Value; logProbabilities: Value } {
  const classes = [logits.rank - 1];
  const shifted = logits.sub(logits.reduce("max", classes, true));
  const weights = shifted.exp();
  const total = weights.sum(classes, true);
  return { probabilities: weights.mul(total.reciprocal()), logProbabilities: shifted.sub(total.log()) };
}

function throughSoftmax(upstream: Tensor, softmax: Tensor): Tensor {
  return mul(sub(upstream, sum(mul(upstream, softmax), -1, true)), softmax);
}

export const Softmax = defineOp("Softmax", {
  inputs: { logits: "T" },
  batchInputs: ["logits"],
  outputs: { softmax: "T" },
  attrs: { T: attr.type(floatTypes) },
  symbolic: true,
  shape: ({ logits }) => withRankAtLeast(logits.shape, 1, "logits"),
  lower: ({ logits }) => normalized(logits).probabilities,
  gradient: { saves: ["softmax"], logits: (upstream, { softmax }) => throughSoftmax(upstream, softmax) },
});

export const LogSoftmax = defineOp("LogSoftmax", {
  inputs: { logits: "T" },
  batchInputs: ["logits"],
  outputs: { logsoftmax: "T" },
  attrs: { T: attr.type(floatTypes) },
  symbolic: true,
  shape: ({ logits }) => withRankAtLeast(logits.shape, 1, "logits"),
  lower: ({ logits }) => normalized(logits).logProbabilities,
  gradient: {
    saves: ["logsoftmax"],
    logits: (upstream, { logsoftmax }) => sub(upstream, mul(sum(upstream, -1, true), Softmax({ logits: logsoftmax }))),
  },
});

type LossAndBackprop = Record<"loss" | "backprop", Tensor | null>;

const column = (vector: Tensor): Tensor => reshape(vector, [-1, 1]);

/** The `backprop` output is the loss's gradient. It has an upstream gradient only in a second derivative. */
function logitsGradient(upstream: LossAndBackprop, { features, backprop }: Record<"features" | "backprop", Tensor>) {
  const first = upstream.loss && mul(column(upstream.loss), backprop);
  const second = upstream.backprop && throughSoftmax(upstream.backprop, Softmax({ logits: features }));
  return (first && second ? add(first, second) : (first ?? second)) as Tensor;
}

export const SoftmaxCrossEntropyWithLogits = defineOp("SoftmaxCrossEntropyWithLogits", {
  inputs: { features: "T", labels: "T" },
  outputs: { loss: "T", backprop: "T" },
  attrs: { T: attr.type(floatTypes) },
  symbolic: true,
  shape({ features, labels }) {
    const shape = withRank(broadcastShapes(features.shape, labels.shape), 2, "the broadcast of features and labels");
    return { loss: [shape[0]], backprop: shape };
  },
  lower(inputs) {
    const [features, labels] = broadcastAll([inputs.features, inputs.labels]);
    const { probabilities, logProbabilities } = normalized(features);
    return { loss: labels.mul(logProbabilities.neg()).sum([1]), backprop: probabilities.sub(labels) };
  },
  gradient: {
    saves: ["features", "backprop"],
    keepsMissingUpstream: true,
    features: (upstream, forward) => unbroadcast(logitsGradient(upstream, forward), forward.features),
    labels: ({ loss }: LossAndBackprop, { features, labels }) =>
      loss && unbroadcast(mul(column(loss), neg(LogSoftmax({ logits: features }))), labels),
  },
});

export const SparseSoftmaxCrossEntropyWithLogits = defineOp("SparseSoftmaxCrossEntropyWithLogits", {
  inputs: { features: "T", labels: "Tlabels" },
  outputs: { loss: "T", backprop: "T" },
  attrs: { T: attr.type(floatTypes), Tlabels: attr.type(indexTypes, "int64") },
  symbolic: true,
  shape({ features, labels }) {
    const [rows, classes] = withRank(features.shape, 2, "features");
    const batch = mergeDims(rows, withRank(labels.shape, 1, "labels")[0], "the rows of features and of labels");
    if (equals(classes, 0)) throw invalidArgument("features must have at least one class, but has none.");
    return { loss: [batch], backprop: [batch, classes] };
  },
  lower({ features, labels }) {
    const classes = features.dims[1];
    const isLabel = checkedIndices(labels, classes, "labels")
      .expandDims(1)
      .eq(iota([classes]));
    const { probabilities, logProbabilities } = normalized(features);
    return {
      loss: select(isLabel, logProbabilities.neg(), 0).sum([1]),
      backprop: select(isLabel, probabilities.sub(1), probabilities),
    };
  },
  gradient: { saves: ["features", "backprop"], keepsMissingUpstream: true, features: logitsGradient },
});
