// The optimizer steps with L1 and L2 regularisation built in, which linear models use to make their weights sparse.

import { attr } from "../../core/attrs.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, neg, sub } from "../compose.ts";
import { Cast } from "../math/cast.ts";
import { Equal } from "../math/comparison.ts";
import { Pow, Sqrt } from "../math/exponential.ts";
import { Maximum, Minimum, SelectV2 } from "../math/selection.ts";
import { defineDenseStep, defineSparseStep, rule } from "./steps.ts";

/** Moves `x` towards zero by `amount`, but not past it. */
const shrink = (x: Tensor, amount: Tensor): Tensor => sub(x, Maximum({ x: Minimum({ x, y: amount }), y: neg(amount) }));

const proximal = (weights: Tensor, grad: Tensor, rate: Tensor, l1: Tensor, l2: Tensor): Tensor =>
  div(shrink(sub(weights, mul(grad, rate)), mul(rate, l1)), add(mul(rate, l2), 1));

const penalties = { l1: "T", l2: "T" } as const;

export const ResourceApplyProximalGradientDescent = defineDenseStep(
  "ResourceApplyProximalGradientDescent",
  rule({ var: "resource", alpha: "T", ...penalties, delta: "T" }, {}, ({ var: weights, alpha, l1, l2, delta }) => ({
    var: proximal(weights, delta, alpha, l1, l2),
  })),
);
export const ResourceSparseApplyProximalGradientDescent = defineSparseStep(
  "ResourceSparseApplyProximalGradientDescent",
  rule({ var: "resource", alpha: "T", ...penalties, grad: "T" }, {}, ({ var: weights, alpha, l1, l2, grad }) => ({
    var: proximal(weights, grad, alpha, l1, l2),
  })),
);

const proximalAdagrad = rule(
  { var: "resource", accum: "resource", lr: "T", ...penalties, grad: "T" },
  {},
  ({ var: weights, accum, lr, l1, l2, grad }) => {
    const squares = add(accum, mul(grad, grad));
    return { var: proximal(weights, grad, div(lr, Sqrt({ x: squares })), l1, l2), accum: squares };
  },
);
export const ResourceApplyProximalAdagrad = defineDenseStep("ResourceApplyProximalAdagrad", proximalAdagrad);
export const ResourceSparseApplyProximalAdagrad = defineSparseStep(
  "ResourceSparseApplyProximalAdagrad",
  proximalAdagrad,
);

const dualAveraging = rule(
  {
    var: "resource",
    gradient_accumulator: "resource",
    gradient_squared_accumulator: "resource",
    grad: "T",
    lr: "T",
    ...penalties,
    global_step: "int64",
  },
  {},
  ({ gradient_accumulator, gradient_squared_accumulator, grad, lr, l1, l2, global_step }) => {
    const [total, squares] = [add(gradient_accumulator, grad), add(gradient_squared_accumulator, mul(grad, grad))];
    const steps = Cast({ x: global_step }, { DstT: grad.dtype });
    return {
      var: div(mul(shrink(neg(total), mul(l1, steps)), lr), add(mul(mul(l2, steps), lr), Sqrt({ x: squares }))),
      gradient_accumulator: total,
      gradient_squared_accumulator: squares,
    };
  },
);
export const ResourceApplyAdagradDA = defineDenseStep("ResourceApplyAdagradDA", dualAveraging);
export const ResourceSparseApplyAdagradDA = defineSparseStep("ResourceSparseApplyAdagradDA", dualAveraging);

const ftrlInputs = {
  var: "resource",
  accum: "resource",
  linear: "resource",
  grad: "T",
  lr: "T",
  ...penalties,
} as const;
const ftrlOptions = { multiply_linear_by_lr: attr.bool(false) };

function followLeader(
  values: Record<keyof typeof ftrlInputs | "lr_power", Tensor> & { readonly l2_shrinkage?: Tensor },
  { multiply_linear_by_lr }: { readonly multiply_linear_by_lr: boolean },
) {
  const { var: weights, accum, linear, grad, lr, l1, l2, l2_shrinkage, lr_power } = values;
  const squares = add(accum, mul(grad, grad));
  // The linear term is kept either as it is, or times the learning rate.
  const scaled = (x: Tensor): Tensor => (multiply_linear_by_lr ? mul(x, lr) : x);
  const [before, after] = [accum, squares].map((x) => {
    const power = Pow({ x, y: neg(lr_power) });
    return multiply_linear_by_lr ? power : div(power, lr);
  });
  const pulled = l2_shrinkage ? add(grad, mul(mul(l2_shrinkage, 2), weights)) : grad;
  const total = add(linear, sub(scaled(pulled), mul(sub(after, before), weights)));
  const excess = shrink(neg(total), scaled(l1));
  // A weight that has had no gradient yet has a divisor of zero.
  const next = SelectV2({
    condition: Equal({ x: excess, y: 0 }),
    t: 0,
    e: div(excess, add(after, scaled(mul(l2, 2)))),
  });
  return { var: next, accum: squares, linear: total };
}

const ftrl = rule({ ...ftrlInputs, lr_power: "T" }, ftrlOptions, followLeader);
export const ResourceApplyFtrl = defineDenseStep("ResourceApplyFtrl", ftrl);
export const ResourceSparseApplyFtrl = defineSparseStep("ResourceSparseApplyFtrl", ftrl);

const ftrlV2 = rule({ ...ftrlInputs, l2_shrinkage: "T", lr_power: "T" }, ftrlOptions, followLeader);
export const ResourceApplyFtrlV2 = defineDenseStep("ResourceApplyFtrlV2", ftrlV2);
export const ResourceSparseApplyFtrlV2 = defineSparseStep("ResourceSparseApplyFtrlV2", ftrlV2);
