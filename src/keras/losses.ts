import { softmaxCrossEntropyWithLogits, sparseSoftmaxCrossEntropyWithLogits } from "../api/nn/index.ts";
import type { Values } from "../core/create.ts";
import { blame } from "../core/errors.ts";
import type { Tensor } from "../core/tensor.ts";
import { div, mul, neg, sub, sum } from "../ops/compose.ts";
import { Log } from "../ops/math/exponential.ts";
import { ClipByValue } from "../ops/math/selection.ts";
import { Mean } from "../ops/reduction/reduce.ts";
import { logitsOf } from "./activations.ts";
import { snakeCase } from "./names.ts";
import { classNumbers, denseTargets, meanOfAll, toTensor } from "./targets.ts";

export interface LossOptions {
  readonly name?: string;
}

export interface CrossentropyOptions extends LossOptions {
  /** Whether predictions are logits. By default they are probabilities. */
  readonly fromLogits?: boolean;
}

/** Keras keeps probabilities this far from 0 and 1. */
const EPSILON = 1e-7;

const logOfClipped = (t: Tensor): Tensor =>
  Log({ x: ClipByValue({ t, clip_value_min: EPSILON, clip_value_max: 1 - EPSILON }) });

/** What training makes small. A subclass gives the loss of each example in `call`. */
export abstract class Loss {
  readonly name: string;

  constructor(options: LossOptions = {}) {
    this.name = options.name ?? snakeCase(new.target.name);
  }

  protected abstract call(yTrue: Tensor, yPred: Tensor): Tensor;

  /** The mean loss of a batch. */
  apply(yTrue: Tensor | Values, yPred: Tensor | Values): Tensor {
    try {
      return meanOfAll(this.call(toTensor(yTrue), toTensor(yPred)));
    } catch (error) {
      throw blame(error, this.name);
    }
  }
}

/** Cross-entropy for targets that are class numbers. */
export class SparseCategoricalCrossentropy extends Loss {
  readonly fromLogits: boolean;

  constructor(options: CrossentropyOptions = {}) {
    super(options);
    this.fromLogits = options.fromLogits ?? false;
  }

  protected call(yTrue: Tensor, yPred: Tensor): Tensor {
    const logits = this.fromLogits ? yPred : (logitsOf(yPred) ?? logOfClipped(yPred));
    return sparseSoftmaxCrossEntropyWithLogits(classNumbers(yTrue, yPred), logits);
  }
}

/** Cross-entropy for targets that are one-hot, or any distribution over the classes. */
export class CategoricalCrossentropy extends Loss {
  readonly fromLogits: boolean;

  constructor(options: CrossentropyOptions = {}) {
    super(options);
    this.fromLogits = options.fromLogits ?? false;
  }

  protected call(yTrue: Tensor, yPred: Tensor): Tensor {
    const [targets, logits] = [denseTargets(yTrue, yPred), this.fromLogits ? yPred : logitsOf(yPred)];
    if (logits) return softmaxCrossEntropyWithLogits(targets, logits);
    return neg(sum(mul(targets, logOfClipped(div(yPred, sum(yPred, -1, true)))), -1));
  }
}

export class MeanSquaredError extends Loss {
  protected call(yTrue: Tensor, yPred: Tensor): Tensor {
    const error = sub(yPred, denseTargets(yTrue, yPred));
    return Mean({ input: mul(error, error), reduction_indices: -1 });
  }
}
