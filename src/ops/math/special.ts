// Special functions. Those that are not primitives have kernels of their own.

import type { Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { floatTypes } from "../../core/dtypes.ts";
import { broadcastShapes, mergeShapes, type PartialShape } from "../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../core/tensor.ts";
import { add, div, mul, neg, sub, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Sign, Square } from "./arithmetic.ts";
import { Equal } from "./comparison.ts";
import { unary } from "./elementwise.ts";
import { erfSlope } from "./erf.ts";
import { Exp, Log, Xlog1py, Xlogy } from "./exponential.ts";
import { SelectV2 } from "./selection.ts";
import {
  bessel,
  DAWSON,
  EXPONENTIAL_INTEGRAL,
  INCOMPLETE_BETA,
  incompleteGamma,
  POLYGAMMA,
  SPENCE,
  ZETA,
} from "./series-functions.ts";
import { mapSeries, type SeriesFunction } from "./series-kernel.ts";

const wideFloatTypes = ["float32", "float64"] as const;

function ofOneNumber(series: SeriesFunction) {
  return { ...unary(floatTypes), lower: ({ x }: { x: Value }): Value => mapSeries(series, x) } as const;
}

/** `slope`, with `limit` in place of the 0 / 0 that it has where `x` is `point`. */
export function withLimit(slope: Tensor, x: Tensor, point: number, limit: number): Tensor {
  return SelectV2({ condition: Equal({ x, y: point }), t: limit, e: slope });
}

export const Erfinv = defineOp("Erfinv", {
  ...unary(floatTypes),
  lower: ({ x }) => x.apply("erfinv"),
  gradient: { saves: ["y"], x: (upstream, { y }) => div(upstream, erfSlope(y)) },
});

export const Ndtri = defineOp("Ndtri", {
  ...unary(floatTypes),
  lower: ({ x }) => x.apply("ndtri"),
  gradient: {
    saves: ["y"],
    x: (upstream, { y }) => mul(mul(upstream, Math.sqrt(2 * Math.PI)), Exp({ x: mul(Square({ x: y }), 0.5) })),
  },
});

export const Lgamma = defineOp("Lgamma", {
  ...unary(floatTypes),
  lower: ({ x }) => x.apply("lgamma"),
  gradient: { saves: ["x"], x: (upstream, { x }) => mul(upstream, Digamma({ x })) },
});

export const Digamma = defineOp("Digamma", {
  ...unary(floatTypes),
  lower: ({ x }) => x.apply("digamma"),
  gradient: { saves: ["x"], x: (upstream, { x }) => mul(upstream, Polygamma({ a: 1, x })) },
});

const ofParameterAndPoint = {
  inputs: { a: "T", x: "T" },
  outputs: { z: "T" },
  attrs: { T: attr.type(wideFloatTypes) },
  shape: ({ a, x }: { a: TensorInfo; x: TensorInfo }) => broadcastShapes(a.shape, x.shape),
} as const;

export const Polygamma = defineOp("Polygamma", {
  ...ofParameterAndPoint,
  lower: ({ a, x }) => mapSeries(POLYGAMMA, a, x),
  gradient: {
    saves: ["a", "x"],
    x: (upstream, { a, x }) => unbroadcast(mul(upstream, Polygamma({ a: add(a, 1), x })), x),
  },
});

export const Zeta = defineOp("Zeta", {
  inputs: { x: "T", q: "T" },
  outputs: { z: "T" },
  attrs: { T: attr.type(wideFloatTypes) },
  shape: ({ x, q }) => broadcastShapes(x.shape, q.shape),
  lower: ({ x, q }) => mapSeries(ZETA, x, q),
  gradient: {
    saves: ["x", "q"],
    q: (upstream, { x, q }) => unbroadcast(mul(upstream, mul(neg(x), Zeta({ x: add(x, 1), q }))), q),
  },
});

type GammaInputs<T> = Readonly<Record<"a" | "x", T>>;

function gammaDensity(a: Tensor, x: Tensor): Tensor {
  return Exp({ x: sub(sub(mul(sub(a, 1), Log({ x })), x), Lgamma({ x: a })) });
}

function gammaPart(part: "lower" | "upper") {
  const signed = (upstream: Tensor): Tensor => (part === "lower" ? upstream : neg(upstream));
  return {
    ...ofParameterAndPoint,
    attrs: { T: attr.type(floatTypes) },
    lower: ({ a, x }: GammaInputs<Value>): Value => mapSeries(incompleteGamma(part), a, x),
    gradient: {
      saves: ["a", "x"],
      a: (upstream: Tensor, { a, x }: GammaInputs<Tensor>): Tensor =>
        unbroadcast(mul(signed(upstream), IgammaGradA({ a, x })), a),
      x: (upstream: Tensor, { a, x }: GammaInputs<Tensor>): Tensor =>
        unbroadcast(mul(signed(upstream), gammaDensity(a, x)), x),
    },
  } as const;
}

export const Igamma = defineOp("Igamma", gammaPart("lower"));
export const Igammac = defineOp("Igammac", gammaPart("upper"));

export const IgammaGradA = defineOp("IgammaGradA", {
  ...ofParameterAndPoint,
  lower: ({ a, x }) => mapSeries(incompleteGamma("slope"), a, x),
});

function betaDensity(a: Tensor, b: Tensor, x: Tensor): Tensor {
  const logBeta = sub(add(Lgamma({ x: a }), Lgamma({ x: b })), Lgamma({ x: add(a, b) }));
  return Exp({ x: sub(add(Xlog1py({ x: sub(b, 1), y: neg(x) }), Xlogy({ x: sub(a, 1), y: x })), logBeta) });
}

export const Betainc = defineOp("Betainc", {
  inputs: { a: "T", b: "T", x: "T" },
  outputs: { z: "T" },
  attrs: { T: attr.type(wideFloatTypes) },
  shape({ a, b, x }) {
    // Only scalars broadcast.
    const shapes = [a.shape, b.shape, x.shape].filter((shape) => shape?.length !== 0);
    if (shapes.length === 0) return [];
    return shapes.reduce<PartialShape>(
      (sofar, shape) => mergeShapes(sofar, shape, "a, b and x, unless scalars,"),
      null,
    );
  },
  lower: ({ a, b, x }) => mapSeries(INCOMPLETE_BETA, a, b, x),
  gradient: {
    saves: ["a", "b", "x"],
    x: (upstream, { a, b, x }) => unbroadcast(mul(upstream, betaDensity(a, b, x)), x),
  },
});

export const BesselI0 = defineOp("BesselI0", {
  ...ofOneNumber(bessel(0, false)),
  gradient: { saves: ["x"], x: (upstream, { x }) => mul(upstream, BesselI1({ x })) },
});

export const BesselI1 = defineOp("BesselI1", {
  ...ofOneNumber(bessel(1, false)),
  gradient: {
    saves: ["x", "y"],
    // The slope at 0 is a half, but TensorFlow gives 1.
    x: (upstream, { x, y }) => mul(upstream, withLimit(sub(BesselI0({ x }), div(y, x)), x, 0, 1)),
  },
});

export const BesselI0e = defineOp("BesselI0e", {
  ...ofOneNumber(bessel(0, true)),
  gradient: { saves: ["x", "y"], x: (upstream, { x, y }) => mul(upstream, sub(BesselI1e({ x }), mul(Sign({ x }), y))) },
});

export const BesselI1e = defineOp("BesselI1e", {
  ...ofOneNumber(bessel(1, true)),
  gradient: {
    saves: ["x", "y"],
    x: (upstream, { x, y }) =>
      mul(upstream, withLimit(sub(BesselI0e({ x }), mul(y, add(Sign({ x }), div(1, x)))), x, 0, 0.5)),
  },
});

export const Dawsn = defineOp("Dawsn", {
  ...ofOneNumber(DAWSON),
  gradient: { saves: ["x", "y"], x: (upstream, { x, y }) => mul(upstream, sub(1, mul(mul(x, 2), y))) },
});

export const Expint = defineOp("Expint", {
  ...ofOneNumber(EXPONENTIAL_INTEGRAL),
  gradient: { saves: ["x"], x: (upstream, { x }) => div(mul(upstream, Exp({ x })), x) },
});

export const Spence = defineOp("Spence", {
  ...ofOneNumber(SPENCE),
  gradient: { saves: ["x"], x: (upstream, { x }) => mul(upstream, withLimit(div(Log({ x }), sub(1, x)), x, 1, -1)) },
});
