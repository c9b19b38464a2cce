// Powers, roots, exponentials and logarithms.

import { checked } from "../../compiler/builders.ts";
import { select, type Value } from "../../compiler/value.ts";
import { inexactTypes, isComplex, isInteger, signedTypes } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, conj, div, mul, neg, sub, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Square } from "./arithmetic.ts";
import { Greater, indicatorOfNonzero, NotEqual } from "./comparison.ts";
import { Xdivy } from "./division.ts";
import { binary, gradientFromResult, unary } from "./elementwise.ts";
import { conjugate, flowingBack, power, rsqrt, sigmoid } from "./formulas.ts";
import { SelectV2 } from "./selection.ts";

export const Exp = defineOp("Exp", {
  ...unary(inexactTypes),
  lower: ({ x }) => x.exp(),
  gradient: { saves: ["y"], x: (upstream, { y }) => mul(upstream, conj(y)) },
});

export const Expm1 = defineOp("Expm1", {
  ...unary(inexactTypes),
  lower: ({ x }) => x.apply("expm1"),
  gradient: { saves: ["x"], x: (upstream, { x }) => mul(upstream, Exp({ x: conj(x) })) },
});

export const Log = defineOp("Log", {
  ...unary(inexactTypes),
  lower: ({ x }) => x.log(),
  gradient: { saves: ["x"], x: (upstream, { x }) => div(upstream, conj(x)) },
});

export const Log1p = defineOp("Log1p", {
  ...unary(inexactTypes),
  lower: ({ x }) => x.apply("log1p"),
  gradient: { saves: ["x"], x: (upstream, { x }) => div(upstream, add(conj(x), 1)) },
});

// TensorFlow takes no conjugates in the gradients of Xlogy and Xlog1py.

export const Xlogy = defineOp("Xlogy", {
  ...binary(inexactTypes),
  lower: ({ x, y }) => select(x.eq(0), 0, x.mul(y.log())),
  gradient: {
    saves: ["x", "y"],
    x: (upstream, { x, y }) => unbroadcast(mul(upstream, Xlogy({ x: indicatorOfNonzero(x), y })), x),
    y: (upstream, { x, y }) => unbroadcast(mul(upstream, Xdivy({ x, y })), y),
  },
});

export const Xlog1py = defineOp("Xlog1py", {
  ...binary(inexactTypes),
  lower: ({ x, y }) => select(x.eq(0), 0, x.mul(y.apply("log1p"))),
  gradient: {
    saves: ["x", "y"],
    x: (upstream, { x, y }) => unbroadcast(mul(upstream, Xlog1py({ x: indicatorOfNonzero(x), y })), x),
    y: (upstream, { x, y }) => unbroadcast(mul(upstream, Xdivy({ x, y: add(y, 1) })), y),
  },
});

function checkedExponent(y: Value): Value {
  return checked(y, y.lt(0), y, (given, position) =>
    invalidArgument(`integers cannot be raised to a negative power, but y has ${given.elementAt(position)}.`),
  );
}

/** `log(x)`, but zero where that is not finite or not real, so that no NaN reaches the exponent's gradient. */
function logOrZero(x: Tensor): Tensor {
  const condition = isComplex(x.dtype) ? NotEqual({ x, y: 0 }) : Greater({ x, y: 0 });
  return Log({ x: SelectV2({ condition, t: x, e: 1 }) });
}

export const Pow = defineOp("Pow", {
  ...binary([...inexactTypes, ...signedTypes]),
  lower: ({ x, y }, { T }) => power(x, isInteger(T) ? checkedExponent(y) : y),
  gradient: {
    saves: ["x", "y", "z"],
    x: (upstream, { x, y }) => unbroadcast(mul(mul(upstream, conj(y)), Pow({ x: conj(x), y: sub(conj(y), 1) })), x),
    y: (upstream, { x, y, z }) => unbroadcast(mul(mul(upstream, conj(z)), logOrZero(conj(x))), y),
  },
});

export const Sqrt = defineOp("Sqrt", {
  ...unary(inexactTypes),
  lower: ({ x }) => x.sqrt(),
  gradient: { saves: ["y"], x: (dy, { y }) => SqrtGrad({ y, dy }) },
});

export const SqrtGrad = defineOp("SqrtGrad", {
  ...gradientFromResult,
  lower: ({ y, dy }) => flowingBack(dy, dy.mul(0.5).div(conjugate(y))),
  gradient: {
    saves: ["y", "z"],
    y: (upstream, { y, z }) => mul(neg(conj(div(upstream, y))), z),
    dy: (upstream, { y }) => mul(div(upstream, y), 0.5),
  },
});

export const Rsqrt = defineOp("Rsqrt", {
  ...unary(inexactTypes),
  lower: ({ x }) => rsqrt(x),
  gradient: { saves: ["y"], x: (dy, { y }) => RsqrtGrad({ y, dy }) },
});

export const RsqrtGrad = defineOp("RsqrtGrad", {
  ...gradientFromResult,
  lower({ y, dy }) {
    const root = conjugate(y);
    return flowingBack(dy, dy.mul(root).mul(root.square()).mul(-0.5));
  },
  gradient: {
    saves: ["y", "dy"],
    y: (upstream, { y, dy }) => mul(mul(dy, -1.5), conj(mul(upstream, Square({ x: y })))),
    dy: (upstream, { y }) => RsqrtGrad({ y: conj(y), dy: upstream }),
  },
});

export const Sigmoid = defineOp("Sigmoid", {
  ...unary(inexactTypes),
  lower: ({ x }) => sigmoid(x),
  gradient: { saves: ["y"], x: (dy, { y }) => SigmoidGrad({ y: conj(y), dy }) },
});

export const SigmoidGrad = defineOp("SigmoidGrad", {
  ...gradientFromResult,
  lower: ({ y, dy }) => dy.mul(y).mul(y.like(1).sub(y)),
  gradient: {
    saves: ["y", "dy"],
    y: (upstream, { y, dy }) => mul(upstream, conj(mul(dy, sub(1, mul(y, 2))))),
    dy: (upstream, { y }) => SigmoidGrad({ y: conj(y), dy: upstream }),
  },
});
