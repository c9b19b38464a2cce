// Ops that give bools: comparisons, tests of floats, and logic.

import { modulus, splitParts } from "../../compiler/complex.ts";
import type { SizedInfo } from "../../compiler/sized-info.ts";
import { isNan, scalar, type Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { floatTypes, isComplex, isInexact, numericOrQuantizedTypes, realTypes } from "../../core/dtypes.ts";
import {
  broadcastShapes,
  type Dims,
  dimsCompatible,
  mergeShapes,
  type PartialDims,
  UNKNOWN,
} from "../../core/shape.ts";
import { equals, type Size } from "../../core/size.ts";
import type { Tensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { Cast } from "./cast.ts";
import { binary, unary } from "./elementwise.ts";

type Pair<T> = Readonly<Record<"x" | "y", T>>;

/** The pairs of sizes that are matched when two shapes are broadcast. */
function facingSizes(a: Dims, b: Dims): [Size, Size][] {
  return a.map((size, axis) => [size, b[axis - a.length + b.length] ?? 1]);
}

function canBroadcast(a: Dims, b: Dims): boolean {
  return facingSizes(a, b).every(
    ([left, right]) => left === 1 || right === 1 || dimsCompatible(left, right) || equals(left, 1) || equals(right, 1),
  );
}

/** The shape of a comparison that gives a scalar, not an error, for shapes that cannot be broadcast. */
function lenientShape(a: PartialDims, b: PartialDims): PartialDims {
  if (!a || !b) return null;
  if (!canBroadcast(a, b)) return [];
  const mayClash = facingSizes(a, b).some((sizes) => sizes.includes(UNKNOWN) && !sizes.includes(1));
  return mayClash ? null : broadcastShapes(a, b);
}

function equality(op: "eq" | "ne") {
  return {
    inputs: { x: "T", y: "T" },
    outputs: { z: "bool" },
    attrs: { T: attr.type(), incompatible_shape_error: attr.bool(true) },
    isElementwise: true,
    symbolic: true,
    shape: ({ x, y }: Pair<SizedInfo>, attrs: { incompatible_shape_error: boolean }) =>
      attrs.incompatible_shape_error ? broadcastShapes(x.shape, y.shape) : lenientShape(x.shape, y.shape),
    lower: ({ x, y }: Pair<Value>) => (canBroadcast(x.dims, y.dims) ? x.compare(op, y) : scalar(op === "ne", "bool")),
    gradient: null,
  } as const;
}

export const Equal = defineOp("Equal", equality("eq"));
export const NotEqual = defineOp("NotEqual", equality("ne"));

/** 1 where `x` is not zero and 0 where it is, in the dtype of `x`. */
export const indicatorOfNonzero = (x: Tensor): Tensor => Cast({ x: NotEqual({ x, y: 0 }) }, { DstT: x.dtype });

export const ApproximateEqual = defineOp("ApproximateEqual", {
  inputs: { x: "T", y: "T" },
  outputs: { z: "bool" },
  attrs: { T: attr.type(numericOrQuantizedTypes), tolerance: attr.float(1e-5) },
  shape: ({ x, y }) => mergeShapes(x.shape, y.shape, "x and y"),
  lower({ x, y }, { T, tolerance }) {
    if (isComplex(T)) return modulus(splitParts(x.sub(y))).le(tolerance);
    return isInexact(T) ? x.sub(y).abs().le(tolerance) : x.max(y).sub(x.min(y)).cast("float64").abs().le(tolerance);
  },
  gradient: null,
});

const ordering = { ...binary(realTypes), outputs: { z: "bool" }, gradient: null } as const;

export const Less = defineOp("Less", { ...ordering, lower: ({ x, y }) => x.lt(y) });
export const LessEqual = defineOp("LessEqual", { ...ordering, lower: ({ x, y }) => x.le(y) });
export const Greater = defineOp("Greater", { ...ordering, lower: ({ x, y }) => x.gt(y) });
export const GreaterEqual = defineOp("GreaterEqual", { ...ordering, lower: ({ x, y }) => x.ge(y) });

const floatTest = { ...unary(floatTypes), outputs: { y: "bool" }, gradient: null } as const;

export const IsNan = defineOp("IsNan", { ...floatTest, lower: ({ x }) => isNan(x) });
export const IsInf = defineOp("IsInf", { ...floatTest, lower: ({ x }) => x.abs().eq(Number.POSITIVE_INFINITY) });
export const IsFinite = defineOp("IsFinite", { ...floatTest, lower: ({ x }) => x.abs().lt(Number.POSITIVE_INFINITY) });

const connective = {
  isElementwise: true,
  inputs: { x: "bool", y: "bool" },
  outputs: { z: "bool" },
  attrs: {},
  symbolic: true,
  shape: ({ x, y }: Pair<SizedInfo>) => broadcastShapes(x.shape, y.shape),
  gradient: null,
} as const;

export const LogicalAnd = defineOp("LogicalAnd", { ...connective, lower: ({ x, y }) => x.and(y) });
export const LogicalOr = defineOp("LogicalOr", { ...connective, lower: ({ x, y }) => x.or(y) });

export const LogicalNot = defineOp("LogicalNot", {
  isElementwise: true,
  inputs: { x: "bool" },
  outputs: { y: "bool" },
  attrs: {},
  symbolic: true,
  shape: ({ x }) => x.shape,
  lower: ({ x }) => x.not(),
  gradient: null,
});
