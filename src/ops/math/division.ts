// Division that rounds or guards against zero, remainders and reciprocals.

import { select, type Value } from "../../compiler/value.ts";
import {
  type DType,
  floatTypes,
  indexTypes,
  inexactTypes,
  isFloat,
  isInteger,
  numericTypes,
  realTypes,
  signedTypes,
} from "../../core/dtypes.ts";
import { floorDiv, floorMod, lessThan } from "../../core/size.ts";
import type { Tensor } from "../../core/tensor.ts";
import { symbolicArithmetic } from "../array/inference.ts";
import { conj, mul, neg, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Square } from "./arithmetic.ts";
import { indicatorOfNonzero } from "./comparison.ts";
import { binary, gradientFromResult, unary } from "./elementwise.ts";
import { conjugate, flowingBack } from "./formulas.ts";
import { floorQuotient, floorRemainder, quotient, remainder } from "./quotients.ts";

/** 16-bit floats arrive as float32, but their quotient must be narrowed before it is rounded to an integer. */
const floatQuotient = (x: Value, y: Value, dtype: DType): Value => x.div(y).cast(dtype).cast(x.dtype);

export const FloorDiv = defineOp("FloorDiv", {
  ...binary(numericTypes),
  partialValue: symbolicArithmetic((x, y) => (lessThan(0, y) ? floorDiv(x, y) : null)),
  lower: ({ x, y }, { T }) => (isInteger(T) ? floorQuotient(x, y) : floatQuotient(x, y, T).apply("floor")),
  gradient: null,
});

export const TruncateDiv = defineOp("TruncateDiv", {
  ...binary(numericTypes),
  lower: ({ x, y }, { T }) => (isFloat(T) ? floatQuotient(x, y, T).apply("trunc") : quotient(x, y)),
  gradient: null,
});

export const FloorMod = defineOp("FloorMod", {
  ...binary(realTypes),
  partialValue: symbolicArithmetic((x, y) => (lessThan(0, y) ? floorMod(x, y) : null)),
  lower: ({ x, y }) => floorRemainder(x, y),
  gradient: {
    saves: ["x", "y"],
    x: (upstream, { x }) => unbroadcast(upstream, x),
    y: (upstream, { x, y }) => unbroadcast(mul(upstream, neg(FloorDiv({ x, y }))), y),
  },
});

export const Mod = defineOp("Mod", {
  ...binary([...floatTypes, ...indexTypes]),
  lower: ({ x, y }) => remainder(x, y),
});

export const TruncateMod = defineOp("TruncateMod", {
  ...binary([...floatTypes, ...indexTypes]),
  lower: ({ x, y }) => remainder(x, y),
});

export const DivNoNan = defineOp("DivNoNan", {
  ...binary(inexactTypes),
  lower: ({ x, y }) => select(y.eq(0), 0, x.div(y)),
  gradient: {
    saves: ["x", "y"],
    x: (upstream, { x, y }) => unbroadcast(DivNoNan({ x: upstream, y: conj(y) }), x),
    y: (upstream, { x, y }) => unbroadcast(mul(upstream, conj(DivNoNan({ x: DivNoNan({ x: neg(x), y }), y }))), y),
  },
});

export const Xdivy = defineOp("Xdivy", {
  ...binary(inexactTypes),
  lower: ({ x, y }) => select(x.eq(0), 0, x.div(y)),
  // TensorFlow takes no conjugates here.
  gradient: {
    saves: ["x", "y"],
    x: (upstream, { x, y }) => unbroadcast(mul(upstream, Xdivy({ x: indicatorOfNonzero(x), y })), x),
    y: (upstream, { x, y }) => unbroadcast(mul(upstream, Xdivy({ x: neg(x), y: Square({ x: y }) })), y),
  },
});

const reciprocal = {
  ...unary([...inexactTypes, ...signedTypes]),
  lower: ({ x }: { x: Value }): Value => quotient(x.like(1), x),
  gradient: { saves: ["y"], x: (dy: Tensor, { y }: { y: Tensor }): Tensor => ReciprocalGrad({ y, dy }) },
} as const;

const reciprocalGrad = {
  ...gradientFromResult,
  lower: ({ y, dy }: { y: Value; dy: Value }): Value => flowingBack(dy, dy.neg().mul(conjugate(y).square())),
  gradient: {
    saves: ["y", "dy"],
    y: (upstream: Tensor, { y, dy }: { y: Tensor; dy: Tensor }): Tensor => mul(mul(dy, -2), conj(mul(upstream, y))),
    dy: (upstream: Tensor, { y }: { y: Tensor }): Tensor => ReciprocalGrad({ y: conj(y), dy: upstream }),
  },
} as const;

export const Reciprocal = defineOp("Reciprocal", reciprocal);
export const ReciprocalGrad = defineOp("ReciprocalGrad", reciprocalGrad);

// The names that older graphs use.
export const Inv = defineOp("Inv", reciprocal);
export const InvGrad = defineOp("InvGrad", reciprocalGrad);
