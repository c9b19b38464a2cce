// QuantizeAndDequantize: floats scaled to integers of a few bits, rounded, and scaled back.

import { checked } from "../../compiler/builders.ts";
import { select, type Value, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { floatTypes } from "../../core/dtypes.ts";
import { scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, mergeShapes, type PartialShape, type Shape, UNKNOWN, withRankAtLeast } from "../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import type { AttrValues } from "../definition.ts";
import { knownScalar } from "../inference.ts";

const rangeInputs = { input: "T", input_min: "T", input_max: "T" } as const;
const roundTripAttrs = {
  signed_input: attr.bool(true),
  num_bits: attr.int(8),
  range_given: attr.bool(false),
  T: attr.type(floatTypes),
  round_mode: attr.oneOf(["HALF_TO_EVEN", "HALF_UP"], "HALF_TO_EVEN"),
  narrow_range: attr.bool(false),
  axis: attr.int(-1),
};

type Ranged<T> = Readonly<Record<keyof typeof rangeInputs, T>>;
type Settings = AttrValues<typeof roundTripAttrs>;

/** This axis does not mean the last: it asks for one range for the whole tensor. */
const WHOLE_TENSOR = -1;

const LARGEST_FLOAT32 = (2 - 2 ** -23) * 2 ** 127;

/** The shape that a range has: a scalar, or one entry for each index of the axis. */
function rangeShape(input: TensorInfo, axis: number): Shape {
  if (axis < WHOLE_TENSOR) throw invalidArgument(`axis must be at least -1, but is ${axis}.`);
  return axis === WHOLE_TENSOR ? [] : [withRankAtLeast(input.shape, axis + 1, "input")?.[axis] ?? UNKNOWN];
}

function checkRange({ input_min, input_max }: Ranged<TensorInfo>, wanted: Shape): void {
  mergeShapes(input_min.shape, wanted, "input_min and the range of input");
  mergeShapes(input_max.shape, wanted, "input_max and the range of input");
}

function roundTripShape(given: Ranged<TensorInfo>, settings: Omit<Settings, "round_mode">): PartialShape {
  const { num_bits, signed_input, range_given, axis } = settings;
  const most = signed_input ? 61 : 62;
  if (num_bits < 1 || num_bits > most) throw invalidArgument(`num_bits must be from 1 to ${most}, but is ${num_bits}.`);
  const wanted = rangeShape(given.input, axis);
  if (range_given) checkRange(given, wanted);
  return given.input.shape;
}

const alongAxis = (bound: Value, input: Value, axis: number): Value =>
  bound.reshape(input.shape.map((size, i) => (i === axis ? size : 1)));

function rangeOf({ input, input_min, input_max }: Ranged<Value>, { range_given, axis }: Settings): Value[] {
  if (!range_given) {
    const others = indicesUpTo(input.rank).filter((other) => other !== axis);
    return [input.reduce("min", others, true), input.reduce("max", others, true)];
  }
  const fail = (): Error => invalidArgument("input_min must not be greater than input_max.");
  const min = checked(input_min, input_min.le(input_max).not(), input_min, fail);
  return [min, input_max].map((bound) => alongAxis(bound, input, axis));
}

function roundTrip(given: Ranged<Value>, settings: Settings): Value {
  const { input } = given;
  const { signed_input, num_bits, narrow_range, range_given, round_mode } = settings;
  const [min, max] = rangeOf(given, settings);
  const first = input.like(signed_input ? -(2 ** (num_bits - 1)) + Number(narrow_range) : 0);
  const last = input.like(2 ** (signed_input ? num_bits - 1 : num_bits) - 1);

  // The scale comes from whichever bound allows the smaller one, and the other bound is widened to match.
  const largest = input.dtype === "float64" ? Number.MAX_VALUE : LARGEST_FLOAT32;
  const allowed = (level: Value, bound: Value): Value => select(level.mul(bound).gt(0), level.div(bound), largest);
  const [fromMin, fromMax] = [allowed(first, min), allowed(last, max)];
  const minDecides = fromMin.lt(fromMax);
  const step = select(minDecides, min.div(first), max.div(last));
  const [low, high] = [select(minDecides, min, first.mul(step)), select(minDecides, last.mul(step), max)];

  const scaled = (range_given ? input.min(high).max(low) : input).mul(fromMin.min(fromMax));
  return (round_mode === "HALF_UP" ? scaled.add(0.5).apply("floor") : scaled.apply("round")).mul(step);
}

const roundTripOp = {
  inputs: rangeInputs,
  outputs: { output: "T" },
  attrs: roundTripAttrs,
  shape: roundTripShape,
  lower: roundTrip,
} as const;

const straightThrough = { saves: [], input: (upstream: Tensor) => upstream } as const;

export const QuantizeAndDequantizeV2 = defineOp("QuantizeAndDequantizeV2", {
  ...roundTripOp,
  gradient: straightThrough,
});

export const QuantizeAndDequantizeV3 = defineOp("QuantizeAndDequantizeV3", {
  inputs: { ...rangeInputs, num_bits: "int32" },
  outputs: { output: "T" },
  attrs: {
    signed_input: attr.bool(true),
    range_given: attr.bool(true),
    T: attr.type(floatTypes),
    narrow_range: attr.bool(false),
    axis: attr.int(-1),
  },
  shape: (given, attrs) => roundTripShape(given, { ...attrs, num_bits: knownScalar(given.num_bits, "num_bits") ?? 1 }),
  constantInputs: ["num_bits"],
  lower: (given, attrs) =>
    roundTrip(given, { ...attrs, num_bits: scalarOf(given.num_bits), round_mode: "HALF_TO_EVEN" }),
  gradient: straightThrough,
});

export const QuantizeAndDequantizeV4 = defineOp("QuantizeAndDequantizeV4", {
  ...roundTripOp,
  gradient: {
    saves: ["input", "input_min", "input_max"],
    all(gradients, { input, input_min, input_max }, { axis }) {
      const found = QuantizeAndDequantizeV4Grad({ gradients, input, input_min, input_max }, { axis });
      return { input: found.input_backprop, input_min: found.input_min_backprop, input_max: found.input_max_backprop };
    },
  },
});

export const QuantizeAndDequantizeV4Grad = defineOp("QuantizeAndDequantizeV4Grad", {
  inputs: { gradients: "T", ...rangeInputs },
  outputs: { input_backprop: "T", input_min_backprop: "T", input_max_backprop: "T" },
  attrs: { T: attr.type(floatTypes), axis: attr.int(-1) },
  shape(given, { axis }) {
    const range = rangeShape(given.input, axis);
    checkRange(given, range);
    const shape = mergeShapes(given.gradients.shape, given.input.shape, "gradients and input");
    return { input_backprop: shape, input_min_backprop: range, input_max_backprop: range };
  },
  lower({ gradients, input, input_min, input_max }, { axis }) {
    const within = input.ge(alongAxis(input_min, input, axis)).and(input.le(alongAxis(input_max, input, axis)));
    const none = zeros(input.dtype, input_min.shape);
    return {
      input_backprop: gradients.mul(within.cast(input.dtype)),
      input_min_backprop: none,
      input_max_backprop: none,
    };
  },
  gradient: {
    saves: ["input", "input_min", "input_max"],
    gradients: ({ input_backprop: gradients }, { input, input_min, input_max }, { axis }) =>
      QuantizeAndDequantizeV4Grad({ gradients, input, input_min, input_max }, { axis }).input_backprop,
  },
});

/** The first form, whose range is in attributes. */
export const QuantizeAndDequantize = defineOp("QuantizeAndDequantize", {
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: {
    signed_input: attr.bool(true),
    num_bits: attr.int(8),
    range_given: attr.bool(false),
    input_min: attr.float(0),
    input_max: attr.float(0),
    T: attr.type(floatTypes),
  },
  shape: ({ input }) => input.shape,
  expand: ({ input }, { input_min, input_max, ...grid }) =>
    QuantizeAndDequantizeV2({ input, input_min, input_max }, grid),
  gradient: straightThrough,
});
