// The optimizer steps that TensorFlow's graphs hold. A dense step is reads, arithmetic and assignments, so it fuses with
// the gradient before it. `use_locking` changes nothing, since no two steps ever overlap.

import { attr } from "../../core/attrs.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, sub } from "../compose.ts";
import { Abs } from "../math/arithmetic.ts";
import { Sqrt } from "../math/exponential.ts";
import { Maximum } from "../math/selection.ts";
import { defineDenseStep, defineSparseStep, rule } from "./steps.ts";

const sqrt = (x: Tensor): Tensor => Sqrt({ x });
const max = (x: Tensor, y: Tensor): Tensor => Maximum({ x, y });

/** Moves an average towards a sample, keeping `decay` of the distance. */
const blend = (average: Tensor, sample: Tensor, decay: Tensor): Tensor =>
  add(average, mul(sub(sample, average), sub(1, decay)));

const gradientDescent = rule({ var: "resource", alpha: "T", delta: "T" }, {}, ({ var: weights, alpha, delta }) => ({
  var: sub(weights, mul(delta, alpha)),
}));
export const ResourceApplyGradientDescent = defineDenseStep("ResourceApplyGradientDescent", gradientDescent);

const momentum = rule(
  { var: "resource", accum: "resource", lr: "T", grad: "T", momentum: "T" },
  { use_nesterov: attr.bool(false) },
  ({ var: weights, accum, lr, grad, momentum }, { use_nesterov }) => {
    const advance = (velocity: Tensor): Tensor => add(mul(velocity, momentum), grad);
    const velocity = advance(accum);
    return { var: sub(weights, mul(use_nesterov ? advance(velocity) : velocity, lr)), accum: velocity };
  },
);
export const ResourceApplyMomentum = defineDenseStep("ResourceApplyMomentum", momentum);
export const ResourceSparseApplyMomentum = defineSparseStep("ResourceSparseApplyMomentum", momentum);

const kerasMomentum = rule(
  { var: "resource", accum: "resource", lr: "T", grad: "T", momentum: "T" },
  { use_nesterov: attr.bool(false) },
  ({ var: weights, accum, lr, grad, momentum }, { use_nesterov }) => {
    const advance = (velocity: Tensor): Tensor => sub(mul(velocity, momentum), mul(grad, lr));
    const velocity = advance(accum);
    return { var: add(weights, use_nesterov ? advance(velocity) : velocity), accum: velocity };
  },
);
export const ResourceApplyKerasMomentum = defineDenseStep("ResourceApplyKerasMomentum", kerasMomentum);
export const ResourceSparseApplyKerasMomentum = defineSparseStep("ResourceSparseApplyKerasMomentum", kerasMomentum);

const adagrad = rule(
  { var: "resource", accum: "resource", lr: "T", grad: "T" },
  { update_slots: attr.bool(true) },
  ({ var: weights, accum, lr, grad }, { update_slots }) => {
    const squares = update_slots ? add(accum, mul(grad, grad)) : accum;
    return { var: sub(weights, div(mul(grad, lr), sqrt(squares))), accum: squares };
  },
);
export const ResourceApplyAdagrad = defineDenseStep("ResourceApplyAdagrad", adagrad);
export const ResourceSparseApplyAdagrad = defineSparseStep("ResourceSparseApplyAdagrad", adagrad);

const adagradV2 = rule(
  { var: "resource", accum: "resource", lr: "T", epsilon: "T", grad: "T" },
  { update_slots: attr.bool(true) },
  ({ var: weights, accum, lr, epsilon, grad }, { update_slots }) => {
    const squares = update_slots ? add(accum, mul(grad, grad)) : accum;
    return { var: sub(weights, div(mul(grad, lr), add(sqrt(squares), epsilon))), accum: squares };
  },
);
export const ResourceApplyAdagradV2 = defineDenseStep("ResourceApplyAdagradV2", adagradV2);
export const ResourceSparseApplyAdagradV2 = defineSparseStep("ResourceSparseApplyAdagradV2", adagradV2);

const rmsProp = rule(
  { var: "resource", ms: "resource", mom: "resource", lr: "T", rho: "T", momentum: "T", epsilon: "T", grad: "T" },
  {},
  ({ var: weights, ms, mom, lr, rho, momentum, epsilon, grad }) => {
    const meanSquare = blend(ms, mul(grad, grad), rho);
    const velocity = add(mul(mom, momentum), div(mul(grad, lr), sqrt(add(meanSquare, epsilon))));
    return { var: sub(weights, velocity), ms: meanSquare, mom: velocity };
  },
);
export const ResourceApplyRMSProp = defineDenseStep("ResourceApplyRMSProp", rmsProp);
export const ResourceSparseApplyRMSProp = defineSparseStep("ResourceSparseApplyRMSProp", rmsProp);

const adamScalars = {
  beta1_power: "T",
  beta2_power: "T",
  lr: "T",
  beta1: "T",
  beta2: "T",
  epsilon: "T",
  grad: "T",
} as const;
type AdamValues = Record<keyof typeof adamScalars | "var" | "m" | "v", Tensor>;

/** The new moments, and the new weights for a direction and a mean square. */
function adamStep({ var: weights, m, v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad }: AdamValues) {
  const rate = div(mul(lr, sqrt(sub(1, beta2_power))), sub(1, beta1_power));
  const descend = (direction: Tensor, meanSquare: Tensor): Tensor =>
    sub(weights, div(mul(direction, rate), add(sqrt(meanSquare), epsilon)));
  return { m: blend(m, grad, beta1), v: blend(v, mul(grad, grad), beta2), descend };
}

const adam = rule(
  { var: "resource", m: "resource", v: "resource", ...adamScalars },
  { use_nesterov: attr.bool(false) },
  (values, { use_nesterov }) => {
    const { m, v, descend } = adamStep(values);
    return { var: descend(use_nesterov ? blend(m, values.grad, values.beta1) : m, v), m, v };
  },
);
export const ResourceApplyAdam = defineDenseStep("ResourceApplyAdam", adam);

const amsgrad = rule(
  { var: "resource", m: "resource", v: "resource", vhat: "resource", ...adamScalars },
  {},
  (values) => {
    const { m, v, descend } = adamStep(values);
    const vhat = max(values.vhat, v);
    return { var: descend(m, vhat), m, v, vhat };
  },
);
export const ResourceApplyAdamWithAmsgrad = defineDenseStep("ResourceApplyAdamWithAmsgrad", amsgrad);

const adaMax = rule(
  {
    var: "resource",
    m: "resource",
    v: "resource",
    beta1_power: "T",
    lr: "T",
    beta1: "T",
    beta2: "T",
    epsilon: "T",
    grad: "T",
  },
  {},
  ({ var: weights, m, v, beta1_power, lr, beta1, beta2, epsilon, grad }) => {
    const [mean, peak] = [blend(m, grad, beta1), max(mul(v, beta2), Abs({ x: grad }))];
    return { var: sub(weights, mul(div(lr, sub(1, beta1_power)), div(mean, add(peak, epsilon)))), m: mean, v: peak };
  },
);
export const ResourceApplyAdaMax = defineDenseStep("ResourceApplyAdaMax", adaMax);

const adadelta = rule(
  { var: "resource", accum: "resource", accum_update: "resource", lr: "T", rho: "T", epsilon: "T", grad: "T" },
  {},
  ({ var: weights, accum, accum_update, lr, rho, epsilon, grad }) => {
    const meanSquare = blend(accum, mul(grad, grad), rho);
    const update = mul(div(sqrt(add(accum_update, epsilon)), sqrt(add(meanSquare, epsilon))), grad);
    return {
      var: sub(weights, mul(update, lr)),
      accum: meanSquare,
      accum_update: blend(accum_update, mul(update, update), rho),
    };
  },
);
export const ResourceApplyAdadelta = defineDenseStep("ResourceApplyAdadelta", adadelta);
export const ResourceSparseApplyAdadelta = defineSparseStep("ResourceSparseApplyAdadelta", adadelta);

const centeredRMSProp = rule(
  {
    var: "resource",
    mg: "resource",
    ms: "resource",
    mom: "resource",
    lr: "T",
    rho: "T",
    momentum: "T",
    epsilon: "T",
    grad: "T",
  },
  {},
  ({ var: weights, mg, ms, mom, lr, rho, momentum, epsilon, grad }) => {
    const [mean, meanSquare] = [blend(mg, grad, rho), blend(ms, mul(grad, grad), rho)];
    const deviation = sqrt(add(sub(meanSquare, mul(mean, mean)), epsilon));
    const velocity = add(mul(mom, momentum), div(mul(grad, lr), deviation));
    return { var: sub(weights, velocity), mg: mean, ms: meanSquare, mom: velocity };
  },
);
export const ResourceApplyCenteredRMSProp = defineDenseStep("ResourceApplyCenteredRMSProp", centeredRMSProp);
export const ResourceSparseApplyCenteredRMSProp = defineSparseStep(
  "ResourceSparseApplyCenteredRMSProp",
  centeredRMSProp,
);
