// Ops that take each element from one of their inputs.

import { select, type Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { isComplex, numericOrQuantizedTypes, realPartOf, realTypes } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  broadcastShapes,
  formatShape,
  mergeDims,
  mergeShapes,
  type PartialDims,
  shapesCompatible,
} from "../../core/shape.ts";
import { greatest, least } from "../../core/size.ts";
import type { Tensor } from "../../core/tensor.ts";
import { symbolicArithmetic } from "../array/inference.ts";
import { unbroadcast, zerosLike } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Greater, GreaterEqual, Less, LessEqual, LogicalOr } from "./comparison.ts";
import { binary } from "./elementwise.ts";

const choice = {
  inputs: { condition: "bool", t: "T", e: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type() },
  movesOnly: true,
} as const;

/** `x` where the condition holds, and zero elsewhere. */
export const keepWhere = (condition: Tensor, x: Tensor): Tensor => SelectV2({ condition, t: x, e: 0 });

/** Zero where the condition holds, and `x` elsewhere. */
export const dropWhere = (condition: Tensor, x: Tensor): Tensor => SelectV2({ condition, t: 0, e: x });

export const SelectV2 = defineOp("SelectV2", {
  isElementwise: true,
  ...choice,
  symbolic: true,
  shape: ({ condition, t, e }) => broadcastShapes(condition.shape, broadcastShapes(t.shape, e.shape)),
  lower: ({ condition, t, e }) => select(condition, t, e),
  gradient: {
    saves: ["condition"],
    t: (upstream, { condition, t }) => unbroadcast(keepWhere(condition, upstream), t),
    e: (upstream, { condition, e }) => unbroadcast(dropWhere(condition, upstream), e),
  },
});

/** A scalar condition chooses a whole branch, a vector chooses rows, and any other chooses elements. */
function selectedShape(condition: PartialDims, branches: PartialDims): PartialDims {
  if (!condition || condition.length === 0) return branches;
  if (condition.length > 1 || branches?.length === 0) return mergeShapes(condition, branches, "condition and t");
  return branches?.with(0, mergeDims(condition[0], branches[0], "the lengths of condition and t")) ?? null;
}

export const Select = defineOp("Select", {
  ...choice,
  symbolic: true,
  shape: ({ condition, t, e }) => selectedShape(condition.shape, mergeShapes(t.shape, e.shape, "t and e")),
  lower: ({ condition, t, e }) => select(condition.reshape(t.dims.map((_, axis) => condition.dims[axis] ?? 1)), t, e),
  gradient: {
    saves: ["condition"],
    t: (upstream, { condition }) => Select({ condition, t: upstream, e: zerosLike(upstream) }),
    e: (upstream, { condition }) => Select({ condition, t: zerosLike(upstream), e: upstream }),
  },
});

// In a tie, Maximum and Minimum give the whole gradient to x.

export const Maximum = defineOp("Maximum", {
  ...binary(realTypes),
  partialValue: symbolicArithmetic(greatest),
  lower: ({ x, y }) => x.max(y),
  gradient: {
    saves: ["x", "y"],
    x: (upstream, { x, y }) => unbroadcast(keepWhere(GreaterEqual({ x, y }), upstream), x),
    y: (upstream, { x, y }) => unbroadcast(dropWhere(GreaterEqual({ x, y }), upstream), y),
  },
});

export const Minimum = defineOp("Minimum", {
  ...binary(realTypes),
  partialValue: symbolicArithmetic(least),
  lower: ({ x, y }) => x.min(y),
  gradient: {
    saves: ["x", "y"],
    x: (upstream, { x, y }) => unbroadcast(keepWhere(LessEqual({ x, y }), upstream), x),
    y: (upstream, { x, y }) => unbroadcast(dropWhere(LessEqual({ x, y }), upstream), y),
  },
});

/** This uses selects, so that a limit that is NaN has no effect. */
function clip(x: Value, low: Value, high: Value): Value {
  const capped = select(x.gt(high), high, x);
  return select(capped.lt(low), low, capped);
}

export const ClipByValue = defineOp("ClipByValue", {
  inputs: { t: "T", clip_value_min: "T", clip_value_max: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type(numericOrQuantizedTypes) },
  symbolic: true,
  shape({ t, ...limits }) {
    for (const [name, { shape }] of Object.entries(limits)) {
      if (shape?.length === 0 || shapesCompatible(shape, t.shape)) continue;
      throw invalidArgument(
        `${name} must be a scalar or have the shape of t, ${formatShape(t.shape)}, but has ${formatShape(shape)}.`,
      );
    }
    return t.shape;
  },
  lower({ t, clip_value_min, clip_value_max }, { T }) {
    if (!isComplex(T)) return clip(t, clip_value_min, clip_value_max);
    const partsOf = (z: Value): Value => z.bitcast(realPartOf(T));
    return clip(partsOf(t), partsOf(clip_value_min), partsOf(clip_value_max)).bitcast(T);
  },
  gradient: {
    saves: ["t", "clip_value_min", "clip_value_max"],
    t: (upstream, { t, clip_value_min, clip_value_max }) =>
      dropWhere(LogicalOr({ x: Less({ x: t, y: clip_value_min }), y: Greater({ x: t, y: clip_value_max }) }), upstream),
    clip_value_min: (upstream, { t, clip_value_min }) =>
      unbroadcast(keepWhere(Less({ x: t, y: clip_value_min }), upstream), clip_value_min),
    clip_value_max: (upstream, { t, clip_value_max }) =>
      unbroadcast(keepWhere(Greater({ x: t, y: clip_value_max }), upstream), clip_value_max),
  },
});
