import type { FloatDType, IndexDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import { mergeShapes } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../../ops/array/joins.ts";
import { add, mul, neg, reshape, reshapeLike, sub } from "../../ops/compose.ts";
import { GreaterEqual } from "../../ops/math/comparison.ts";
import { Exp, Log1p } from "../../ops/math/exponential.ts";
import { SelectV2 } from "../../ops/math/selection.ts";
import { Softplus } from "../../ops/nn/activations.ts";
import { L2Loss } from "../../ops/nn/norms.ts";
import { SoftmaxCrossEntropyWithLogits, SparseSoftmaxCrossEntropyWithLogits } from "../../ops/nn/softmax.ts";
import { InTopKV2 } from "../../ops/nn/top-k.ts";
import { operand, operands } from "../math/operands.ts";
import type { IndexLike, TensorLike, UnaryFunction } from "../types.ts";
import { lastSize, leadingSizes, moveAxis } from "./axes.ts";
import type { AxisOptions } from "./options.ts";

const isMatrix = (x: Tensor): boolean => x.partialShape?.length === 2;

/** One row for each example. */
const rowsOf = (x: Tensor): Tensor => reshape(x, ConcatV2({ values: [[-1], lastSize(x)], axis: 0 }));

/** The cross-entropy of `softmax(logits)` against the probabilities in `labels`. The result lacks the classes' axis. */
export function softmaxCrossEntropyWithLogits<D extends FloatDType = "float32">(
  labels: TensorLike<NoInfer<D>>,
  logits: TensorLike<D>,
  options: AxisOptions = {},
): Tensor<D> {
  const { axis = -1 } = checkOptions("nn.softmaxCrossEntropyWithLogits", options, ["axis"]);
  const [targets, features] = operands(labels, logits).map((x) => moveAxis(x, axis, -1));
  if (isMatrix(features) && isMatrix(targets))
    return SoftmaxCrossEntropyWithLogits({ features, labels: targets }).loss as Tensor<D>;
  const { loss } = SoftmaxCrossEntropyWithLogits({ features: rowsOf(features), labels: rowsOf(targets) });
  return reshape(loss, leadingSizes(features)) as Tensor<D>;
}

/** The cross-entropy of `softmax(logits)` against the class numbers in `labels`, whose shape the result has. */
export function sparseSoftmaxCrossEntropyWithLogits<D extends FloatDType = "float32">(
  labels: IndexLike,
  logits: TensorLike<D>,
): Tensor<D> {
  const [classes, features] = [operand(labels, "int32"), operand(logits)];
  if (isMatrix(features)) return SparseSoftmaxCrossEntropyWithLogits({ features, labels: classes }).loss as Tensor<D>;
  const examples = features.partialShape?.slice(0, -1) ?? null;
  mergeShapes(
    classes.partialShape,
    examples,
    "sparseSoftmaxCrossEntropyWithLogits: labels and logits without its last axis",
  );
  const { loss } = SparseSoftmaxCrossEntropyWithLogits({ features: rowsOf(features), labels: reshape(classes, [-1]) });
  return reshapeLike(loss, classes) as Tensor<D>;
}

/** The cross-entropy of `sigmoid(logits)` against the probabilities in `labels`, element by element. */
export function sigmoidCrossEntropyWithLogits<D extends FloatDType = "float32">(
  labels: TensorLike<NoInfer<D>>,
  logits: TensorLike<D>,
): Tensor<D> {
  const [z, x] = operands(labels, logits);
  mergeShapes(z.partialShape, x.partialShape, "sigmoidCrossEntropyWithLogits: labels and logits");
  // max(x, 0) - x * z + log(1 + exp(-abs(x))), with selects so that the gradient is right at 0 too.
  const condition = GreaterEqual({ x, y: 0 });
  const tail = Log1p({ x: Exp({ x: SelectV2({ condition, t: neg(x), e: x }) }) });
  return add(sub(SelectV2({ condition, t: x, e: 0 }), mul(x, z)), tail) as Tensor<D>;
}

/** `sigmoidCrossEntropyWithLogits`, with the loss of the positive class multiplied by `posWeight`. */
export function weightedCrossEntropyWithLogits<D extends FloatDType = "float32">(
  labels: TensorLike<NoInfer<D>>,
  logits: TensorLike<D>,
  posWeight: TensorLike<NoInfer<D>>,
): Tensor<D> {
  const [z, x] = operands(labels, logits);
  mergeShapes(z.partialShape, x.partialShape, "weightedCrossEntropyWithLogits: labels and logits");
  const positive = mul(mul(z, posWeight), Softplus({ features: neg(x) }));
  return add(positive, mul(sub(1, z), Softplus({ features: x }))) as Tensor<D>;
}

/** Half the sum of the squares of all elements. */
export const l2Loss = ((t: TensorLike): Tensor => L2Loss({ t })) as UnaryFunction<FloatDType>;

/** For each row of `predictions`, whether the class in `targets` is among its `k` largest. Ties count as among them. */
export function inTopK<I extends IndexDType = "int32">(
  targets: TensorLike<I>,
  predictions: TensorLike<"float32">,
  k: TensorLike<NoInfer<I>>,
): Tensor<"bool"> {
  return InTopKV2({ predictions, targets, k }) as Tensor<"bool">;
}
