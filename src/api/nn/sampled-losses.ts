// Losses for very many classes, which compute the logits of only the true classes and a few others.

import type { FloatDType } from "../../core/dtypes.ts";
import { finiteRange } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import { Tensor } from "../../core/tensor.ts";
import { ConcatV2, SplitV } from "../../ops/array/joins.ts";
import { ExpandDims, Size } from "../../ops/array/shapes.ts";
import { StopGradient } from "../../ops/basic.ts";
import { add, mul, onesLike, reshape, reshapeLike, sub, sum, zerosLike } from "../../ops/compose.ts";
import { ComputeAccidentalHits } from "../../ops/distributions/candidates.ts";
import { Equal } from "../../ops/math/comparison.ts";
import { Log } from "../../ops/math/exponential.ts";
import { MatMul } from "../../ops/math/products.ts";
import { SelectV2 } from "../../ops/math/selection.ts";
import { Any } from "../../ops/reduction/reduce.ts";
import { gather } from "../indexing/gather.ts";
import { cast } from "../math/cast.ts";
import { operand } from "../math/operands.ts";
import { type Candidates, logUniformCandidateSampler } from "../random/candidates.ts";
import type { SeedOptions } from "../random/options.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import { lastSize } from "./axes.ts";
import { sigmoidCrossEntropyWithLogits, softmaxCrossEntropyWithLogits } from "./losses.ts";

export interface SampledLossOptions extends SeedOptions {
  /** The number of true classes of each example; 1 by default. */
  readonly numTrue?: number;
  /** From `tf.random.logUniformCandidateSampler` by default, which expects the frequent classes first. */
  readonly sampledValues?: Candidates;
  /** Leaves out a drawn class where it is a true one. By default the softmax loss does, and NCE does not. */
  readonly removeAccidentalHits?: boolean;
}

/** The loss of each example, from `[numClasses, width]` weights, `[batch, numTrue]` labels and `[batch, width]` inputs. */
export type SampledLoss = <D extends FloatDType = "float32">(
  weights: TensorLike<FloatDType>,
  biases: TensorLike<FloatDType>,
  labels: IndexLike,
  inputs: TensorLike<D>,
  numSampled: number,
  numClasses: number,
  options?: SampledLossOptions,
) => Tensor<D>;

const expand = (input: Tensor, dim: number): Tensor => ExpandDims({ input, dim });

function sampledLoss(
  name: string,
  removesHits: boolean,
  loss: (labels: Tensor, logits: Tensor) => Tensor,
): SampledLoss {
  return (weights, biases, labels, inputs, numSampled, numClasses, options = {}) => {
    checkOptions(name, options, ["numTrue", "sampledValues", "removeAccidentalHits", "seed"]);
    const { numTrue = 1, removeAccidentalHits = removesHits, seed } = options;
    const [x, classes] = [operand(inputs), cast(labels instanceof Tensor ? labels : operand(labels, "int64"), "int64")];
    const drawn =
      options.sampledValues ?? logUniformCandidateSampler(classes, numTrue, numSampled, true, numClasses, { seed });
    const indices = ConcatV2({ values: [reshape(classes, [-1]), drawn.sampledCandidates], axis: 0 }) as Tensor<"int64">;
    const size_splits = ConcatV2({ values: [reshape(Size({ input: classes }), [1]), [-1]], axis: 0 });
    const [[trueRows, drawnRows], [trueBiases, drawnBiases]] = [weights, biases].map((table) =>
      SplitV(
        { value: cast(gather(table, indices), x.dtype as FloatDType), size_splits, split_dim: 0 },
        { num_split: 2 },
      ),
    );
    const corrected = (logits: Tensor, count: Tensor): Tensor =>
      sub(logits, cast(Log({ x: StopGradient({ input: count }) }), x.dtype as FloatDType));
    const dots = sum(
      mul(expand(x, 1), reshape(trueRows, ConcatV2({ values: [[-1, numTrue], lastSize(x)], axis: 0 }))),
      2,
    );
    const ofTrue = corrected(add(dots, reshapeLike(trueBiases, dots)), drawn.trueExpectedCount);
    let ofDrawn = corrected(
      add(MatMul({ a: x, b: drawnRows }, { transpose_b: true }), drawnBiases),
      drawn.sampledExpectedCount,
    );
    if (removeAccidentalHits) {
      // A mask keeps every shape fixed, so that a whole step compiles into one piece.
      const matches = Equal({ x: reshape(classes, [-1, numTrue, 1]), y: drawn.sampledCandidates });
      // Half the range leaves room to subtract the largest logit.
      const t = (finiteRange(x.dtype)[0] as number) / 2;
      ofDrawn = SelectV2({ condition: Any({ input: matches, reduction_indices: 1 }), t, e: ofDrawn });
    }
    const targets = ConcatV2({ values: [mul(onesLike(ofTrue), 1 / numTrue), zerosLike(ofDrawn)], axis: 1 });
    return loss(targets, ConcatV2({ values: [ofTrue, ofDrawn], axis: 1 })) as never;
  };
}

/** An estimate of the softmax cross-entropy, for training. Evaluate with the full softmax. */
export const sampledSoftmaxLoss = /* @__PURE__ */ sampledLoss(
  "nn.sampledSoftmaxLoss",
  true,
  softmaxCrossEntropyWithLogits,
);

/** The loss of noise-contrastive estimation, which tells true classes from drawn ones. */
export const nceLoss = /* @__PURE__ */ sampledLoss("nn.nceLoss", false, (labels, logits) =>
  sum(sigmoidCrossEntropyWithLogits(labels, logits), 1),
);

/** For each candidate that is a true class: the example, the candidate's position, and the least float32. */
export function computeAccidentalHits(
  trueClasses: TensorLike<"int64">,
  sampledCandidates: TensorLike<"int64">,
  numTrue: number,
): { indices: Tensor<"int32">; ids: Tensor<"int64">; weights: Tensor<"float32"> } {
  return ComputeAccidentalHits(
    { true_classes: trueClasses, sampled_candidates: sampledCandidates },
    { num_true: numTrue },
  ) as never;
}
