// Fake quantisation: floats snapped to an even grid between two bounds, for training. Which step a value lands on
// depends on float32 rounding, so the arithmetic is in TensorFlow's order.

import { scalar, select, type Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  indicesUpTo,
  mergeDims,
  mergeShapes,
  type PartialShape,
  type Shape,
  UNKNOWN,
  withRank,
  withRankAtLeast,
} from "../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import type { AttrValues } from "../definition.ts";

const gridAttrs = { num_bits: attr.int(8), narrow_range: attr.bool(false) };
const fixedAttrs = { min: attr.float(-6), max: attr.float(6), ...gridAttrs };

type GridAttrs = AttrValues<typeof gridAttrs>;
type FixedAttrs = AttrValues<typeof fixedAttrs>;
type Bounded<T> = Readonly<Record<"inputs" | "min" | "max", T>>;

interface Grid {
  readonly low: Value;
  readonly high: Value;
  readonly step: Value;
  readonly inverseStep: Value;
}

/** The grid nearest to `[min, max]` that has zero exactly on it. */
function nudgedGrid(min: Value, max: Value, { num_bits, narrow_range }: GridAttrs): Grid {
  const [first, last] = [min.like(narrow_range ? 1 : 0), min.like(2 ** num_bits - 1)];
  const step = max.sub(min).div(last.sub(first));
  const zero = first.sub(min.div(step)).max(first).min(last).add(0.5).apply("floor");
  return {
    low: first.sub(zero).mul(step),
    high: last.sub(zero).mul(step),
    step,
    inverseStep: last.sub(first).div(max.sub(min)),
  };
}

const fixedGrid = (attrs: FixedAttrs): Grid =>
  nudgedGrid(scalar(attrs.min, "float32"), scalar(attrs.max, "float32"), attrs);

function snap(x: Value, { low, high, step, inverseStep }: Grid, divides = false): Value {
  const zero = low.neg().mul(inverseStep).add(0.5).apply("floor");
  const shifted = x.min(high).max(low).sub(low);
  const steps = divides ? shifted.div(step) : shifted.mul(inverseStep);
  return steps.sub(zero).add(0.5).apply("floor").mul(step);
}

const masked = (gradients: Value, mask: Value): Value => gradients.mul(mask.cast("float32"));

/** Bounds that are both zero have not been set yet. */
const isUnset = (min: Value, max: Value): Value => min.eq(0).and(max.eq(0));

function checkBits({ num_bits }: GridAttrs): void {
  if (num_bits < 2 || num_bits > 16) throw invalidArgument(`num_bits must be from 2 to 16, but is ${num_bits}.`);
}

function checkFixed(attrs: FixedAttrs): void {
  checkBits(attrs);
  if (!(attrs.min < attrs.max))
    throw invalidArgument(`min must be less than max, but they are ${attrs.min} and ${attrs.max}.`);
}

export const FakeQuantWithMinMaxArgs = defineOp("FakeQuantWithMinMaxArgs", {
  inputs: { inputs: "float32" },
  outputs: { outputs: "float32" },
  attrs: fixedAttrs,
  shape({ inputs }, attrs) {
    checkFixed(attrs);
    return inputs.shape;
  },
  lower: ({ inputs }, attrs) => snap(inputs, fixedGrid(attrs)),
  gradient: {
    saves: ["inputs"],
    inputs: (gradients, { inputs }, attrs) => FakeQuantWithMinMaxArgsGradient({ gradients, inputs }, attrs),
  },
});

export const FakeQuantWithMinMaxArgsGradient = defineOp("FakeQuantWithMinMaxArgsGradient", {
  inputs: { gradients: "float32", inputs: "float32" },
  outputs: { backprops: "float32" },
  attrs: fixedAttrs,
  shape({ gradients, inputs }, attrs) {
    checkFixed(attrs);
    return mergeShapes(gradients.shape, inputs.shape, "gradients and inputs");
  },
  lower({ gradients, inputs }, attrs) {
    const { low, high } = fixedGrid(attrs);
    return masked(gradients, inputs.ge(low).and(inputs.le(high)));
  },
});

/** The shape of the bounds: scalars, or one for each channel of the last axis. */
function boundsShape({ inputs, min, max }: Bounded<TensorInfo>, perChannel: boolean): Shape {
  const rank = perChannel ? 1 : 0;
  const shape = mergeShapes(withRank(min.shape, rank, "min"), withRank(max.shape, rank, "max"), "min and max") as Shape;
  const channels = withRankAtLeast(inputs.shape, rank, "inputs")?.at(-1) ?? UNKNOWN;
  return shape.map((size) => mergeDims(size, channels, "the length of min and the last size of inputs"));
}

function defineVarsGradient(name: string, perChannel: boolean) {
  return defineOp(name, {
    inputs: { gradients: "float32", inputs: "float32", min: "float32", max: "float32" },
    outputs: { backprops_wrt_input: "float32", backprop_wrt_min: "float32", backprop_wrt_max: "float32" },
    attrs: gridAttrs,
    shape(given, attrs) {
      checkBits(attrs);
      const bounds = boundsShape(given, perChannel);
      const shape = mergeShapes(given.gradients.shape, given.inputs.shape, "gradients and inputs");
      return { backprops_wrt_input: shape, backprop_wrt_min: bounds, backprop_wrt_max: bounds };
    },
    lower({ gradients, inputs, min, max }, attrs) {
      const { low, high } = nudgedGrid(min, max, attrs);
      const unset = isUnset(min, max);
      const total = (mask: Value): Value =>
        select(unset, 0, masked(gradients, mask).sum(indicesUpTo(inputs.rank - min.rank)));
      return {
        backprops_wrt_input: masked(gradients, inputs.ge(low).and(inputs.le(high)).or(unset)),
        backprop_wrt_min: total(inputs.lt(low)),
        backprop_wrt_max: total(inputs.gt(high)),
      };
    },
  });
}

export const FakeQuantWithMinMaxVarsGradient = defineVarsGradient("FakeQuantWithMinMaxVarsGradient", false);
export const FakeQuantWithMinMaxVarsPerChannelGradient = defineVarsGradient(
  "FakeQuantWithMinMaxVarsPerChannelGradient",
  true,
);

function defineVars(name: string, perChannel: boolean) {
  const backward = perChannel ? FakeQuantWithMinMaxVarsPerChannelGradient : FakeQuantWithMinMaxVarsGradient;
  return defineOp(name, {
    inputs: { inputs: "float32", min: "float32", max: "float32" },
    outputs: { outputs: "float32" },
    attrs: gridAttrs,
    shape(given, attrs): PartialShape {
      checkBits(attrs);
      boundsShape(given, perChannel);
      return given.inputs.shape;
    },
    // Of the three ops, only the one with scalar variables divides by the step.
    lower: ({ inputs, min, max }, attrs) =>
      select(isUnset(min, max), 0, snap(inputs, nudgedGrid(min, max, attrs), !perChannel)),
    gradient: {
      saves: ["inputs", "min", "max"],
      all(gradients, { inputs, min, max }, attrs): Bounded<Tensor> {
        const found = backward({ gradients, inputs, min, max }, attrs);
        return { inputs: found.backprops_wrt_input, min: found.backprop_wrt_min, max: found.backprop_wrt_max };
      },
    },
  });
}

export const FakeQuantWithMinMaxVars = defineVars("FakeQuantWithMinMaxVars", false);
export const FakeQuantWithMinMaxVarsPerChannel = defineVars("FakeQuantWithMinMaxVarsPerChannel", true);
