// The optimizer steps that TensorFlow's graphs hold. Each is reads, arithmetic and assignments, so it fuses with the
// gradient before it. `use_locking` changes nothing, since no two steps ever overlap.

import { attr } from "../../core/attrs.ts";
import { type DType, numericOrQuantizedTypes } from "../../core/dtypes.ts";
import { mergeShapes, type PartialShape, withRank } from "../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../core/tensor.ts";
import { add, div, mul, sub } from "../compose.ts";
import { defineOp } from "../define.ts";
import type { Arguments, AttrSpecs, AttrValues } from "../definition.ts";
import { Sqrt } from "../math/exponential.ts";
import { AssignVariableOp, ReadVariableOp, variableShape } from "./variables.ts";

type Variables<I extends Arguments> = { [K in keyof I as I[K] extends "resource" ? K : never]: Tensor };

/**
 * `step` gets the inputs, with each variable's value in place of its handle, and gives the new values. Variables and
 * the gradient have one shape, and all other inputs are scalars.
 */
function defineStep<const I extends Arguments, A extends AttrSpecs>(
  name: string,
  inputs: I,
  options: A,
  step: (values: Record<keyof I, Tensor>, options: AttrValues<A>) => Variables<I>,
) {
  const attrs = { T: attr.type(numericOrQuantizedTypes), use_locking: attr.bool(false), ...options };
  return defineOp(name, {
    inputs,
    outputs: {},
    attrs,
    effect: "write",
    shape(given, { T }) {
      let shape: PartialShape = null;
      for (const [key, info] of Object.entries(given as Record<string, TensorInfo>)) {
        if (inputs[key] === "resource") shape = mergeShapes(shape, variableShape(info, T as DType), `var and ${key}`);
        else if (key === "grad" || key === "delta") shape = mergeShapes(shape, info.shape, `var and ${key}`);
        else withRank(info.shape, 0, key);
      }
    },
    expand(given, chosen) {
      const operands = given as Record<string, Tensor>;
      const values = Object.entries(operands).map(([key, operand]) => [
        key,
        inputs[key] === "resource" ? ReadVariableOp({ resource: operand }, { dtype: chosen.T as DType }) : operand,
      ]);
      const updated = step(Object.fromEntries(values), chosen as AttrValues<A>) as Record<string, Tensor>;
      for (const [key, value] of Object.entries(updated)) AssignVariableOp({ resource: operands[key], value });
    },
  });
}

const sqrt = (x: Tensor): Tensor => Sqrt({ x });

/** Moves an average towards a sample, keeping `decay` of the distance. */
const blend = (average: Tensor, sample: Tensor, decay: Tensor): Tensor =>
  add(average, mul(sub(sample, average), sub(1, decay)));

export const ResourceApplyGradientDescent = defineStep(
  "ResourceApplyGradientDescent",
  { var: "resource", alpha: "T", delta: "T" },
  {},
  ({ var: weights, alpha, delta }) => ({ var: sub(weights, mul(delta, alpha)) }),
);

export const ResourceApplyMomentum = defineStep(
  "ResourceApplyMomentum",
  { var: "resource", accum: "resource", lr: "T", grad: "T", momentum: "T" },
  { use_nesterov: attr.bool(false) },
  ({ var: weights, accum, lr, grad, momentum }, { use_nesterov }) => {
    const advance = (velocity: Tensor): Tensor => add(mul(velocity, momentum), grad);
    const velocity = advance(accum);
    return { var: sub(weights, mul(use_nesterov ? advance(velocity) : velocity, lr)), accum: velocity };
  },
);

export const ResourceApplyKerasMomentum = defineStep(
  "ResourceApplyKerasMomentum",
  { var: "resource", accum: "resource", lr: "T", grad: "T", momentum: "T" },
  { use_nesterov: attr.bool(false) },
  ({ var: weights, accum, lr, grad, momentum }, { use_nesterov }) => {
    const advance = (velocity: Tensor): Tensor => sub(mul(velocity, momentum), mul(grad, lr));
    const velocity = advance(accum);
    return { var: add(weights, use_nesterov ? advance(velocity) : velocity), accum: velocity };
  },
);

export const ResourceApplyAdagrad = defineStep(
  "ResourceApplyAdagrad",
  { var: "resource", accum: "resource", lr: "T", grad: "T" },
  { update_slots: attr.bool(true) },
  ({ var: weights, accum, lr, grad }, { update_slots }) => {
    const squares = update_slots ? add(accum, mul(grad, grad)) : accum;
    return { var: sub(weights, div(mul(grad, lr), sqrt(squares))), accum: squares };
  },
);

export const ResourceApplyAdagradV2 = defineStep(
  "ResourceApplyAdagradV2",
  { var: "resource", accum: "resource", lr: "T", epsilon: "T", grad: "T" },
  { update_slots: attr.bool(true) },
  ({ var: weights, accum, lr, epsilon, grad }, { update_slots }) => {
    const squares = update_slots ? add(accum, mul(grad, grad)) : accum;
    return { var: sub(weights, div(mul(grad, lr), add(sqrt(squares), epsilon))), accum: squares };
  },
);

export const ResourceApplyRMSProp = defineStep(
  "ResourceApplyRMSProp",
  { var: "resource", ms: "resource", mom: "resource", lr: "T", rho: "T", momentum: "T", epsilon: "T", grad: "T" },
  {},
  ({ var: weights, ms, mom, lr, rho, momentum, epsilon, grad }) => {
    const meanSquare = blend(ms, mul(grad, grad), rho);
    const velocity = add(mul(mom, momentum), div(mul(grad, lr), sqrt(add(meanSquare, epsilon))));
    return { var: sub(weights, velocity), ms: meanSquare, mom: velocity };
  },
);

export const ResourceApplyAdam = defineStep(
  "ResourceApplyAdam",
  {
    var: "resource",
    m: "resource",
    v: "resource",
    beta1_power: "T",
    beta2_power: "T",
    lr: "T",
    beta1: "T",
    beta2: "T",
    epsilon: "T",
    grad: "T",
  },
  { use_nesterov: attr.bool(false) },
  ({ var: weights, m, v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad }, { use_nesterov }) => {
    const rate = div(mul(lr, sqrt(sub(1, beta2_power))), sub(1, beta1_power));
    const [mean, meanSquare] = [blend(m, grad, beta1), blend(v, mul(grad, grad), beta2)];
    const direction = use_nesterov ? blend(mean, grad, beta1) : mean;
    return { var: sub(weights, div(mul(direction, rate), add(sqrt(meanSquare), epsilon))), m: mean, v: meanSquare };
  },
);
